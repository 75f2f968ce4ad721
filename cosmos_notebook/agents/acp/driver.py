"""Drives an ACP agent through one turn.

The dialect is what we know of this agent in particular. `gating` takes its tool calls through our
approval. A steer is a message that the user sends while the turn runs.
"""

import re
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path

from ...errors import AgentExited, AgentTimeout, CosmosError, FailureKind, SetupError, TurnFailed
from ...jobs.job import Cancelled, Job
from ...text import count, dollars, one_line, well_formed
from ...turns.transcript import Transcript, entries_of
from ...turns.turn import Image, Notice
from ...turns.usage import Usage
from ..interface import Host, Prompt, TurnReport
from .connection import GARBLED, NOT_SIGNED_IN, AcpConnection, Message, Refused
from .dialects import Dialect
from .folding import add_words, show_plan, tokens_in
from .gating import Gating
from .session import AcpSession

_COMMAND = re.compile(r"/[\w:-]+(?:\s|$)")
_CANCEL_DEADLINE = 5
_SILENCE_BEFORE_MENTION = 10


class AcpDriver:
    """One turn on the wire. It lives on its job's thread, where `take` hears the agent."""

    def __init__(
        self,
        job: Job,
        session: AcpSession,
        prompt: Prompt,
        host: Host,
        folder: Path,
        *,
        sees_images: bool,
    ) -> None:
        self.gating = Gating(job, host, prompt, folder, session.dialect.title)
        self._job = job
        self._turn = job.turn
        self._session = session
        self._prompt = prompt
        self._host = host
        self._sees_images = sees_images
        # A /command is sent alone, with no context.
        self._is_a_command = bool(_COMMAND.match(prompt.text))
        self._unrepeatable = "ran one of the agent's /commands" if self._is_a_command else None
        self._sent: Future[Message] | None = None  # The reply to the latest prompt.
        self._heard_at = time.monotonic()
        self._is_stopping = False

    def finish(self) -> TurnReport:
        """Run the turn, and return once it has an outcome and the agent has stopped."""
        turn = self._turn
        dialect = self._session.dialect
        began = time.monotonic()
        failure: CosmosError | None = None
        turn.model = f"{dialect.name}/{self._session.model or 'default'}"
        try:
            self._converse()
            turn.status = "completed"
        except Cancelled:
            turn.status = "aborted"
        except CosmosError as error:
            failure = with_next_step(error, dialect)
            turn.status = "failed"
            turn.error = str(failure)
        turn.seconds = time.monotonic() - began
        if not self._is_a_command:
            turn.context = self._prompt.context
            turn.context_images = list(self._prompt.context_images)
        transcript = Transcript(entries_of([turn]), dialect.name)
        return TurnReport(
            transcript, failure, briefed=not self._is_a_command, unrepeatable=self._unrepeatable
        )

    def take(self, connection: AcpConnection, message: Message) -> None:
        """Handle a request or notification from the agent. Other sessions' updates are ignored."""
        self._heard_at = time.monotonic()
        self._turn.gone_quiet = False
        params = message.get("params") or {}
        if message["method"] == "session/request_permission":
            self.gating.take_question(connection, message)
        elif message["method"] == GARBLED:
            said = one_line(params["line"], limit=80)
            self._warn(f"A line from the agent was not understood, and was skipped: {said}")
        elif params.get("sessionId") == self._session.id:
            self._take_update(params.get("update") or {})

    def _take_update(self, update: Message) -> None:
        match update.get("sessionUpdate"):
            case "agent_message_chunk":
                if not self._turn.text:  # Show the answer's first words at once.
                    self._job.paint_soon()
                add_words(self._turn, "text", update.get("content"))
            case "agent_thought_chunk":
                add_words(self._turn, "thinking", update.get("content"))
            case "tool_call" | "tool_call_update":
                self.gating.take_update(update)
            case "plan":
                show_plan(self._turn, update.get("entries") or [])
            case "usage_update" if (update.get("cost") or {}).get("currency") == "USD":
                self._note_cost(float(update["cost"]["amount"]))

    def _note_cost(self, session_total: float) -> None:
        """Add the growth of the session's cost to the turn, and fail a turn past its limit."""
        self._turn.usage += Usage(cost=max(0.0, session_total - self._session.cost))
        self._session.cost = session_total
        limit = self._prompt.max_cost
        cost = self._turn.cost or 0
        if limit is not None and cost > limit and not self._is_stopping:
            raise TurnFailed(
                f"The turn was stopped at {dollars(cost)}, past its limit of {dollars(limit)}. "
                "Raise --max-cost, or the max_cost setting, to go on."
            )

    def _converse(self) -> None:
        """Send the prompt and any follow-ups. Whatever is raised, the agent is stopped first."""
        job = self._job
        job.on_tick = self._check_silence
        job.on_steer = self._steer
        try:
            self._send_first_prompt()
            while follow_up := self._host.follow_up():
                self._send([follow_up], images=[])
            if not (self._turn.blocks or self._is_a_command):
                raise TurnFailed("The agent gave an empty answer. `%auggie logs` may say why.")
        except BaseException:
            self._stop()
            raise
        finally:
            self.gating.end()
            job.on_tick = lambda: None
            job.on_steer = lambda: None

    def _send_first_prompt(self) -> None:
        """Send a /command alone, and any other prompt after the session's preamble and the context.

        The preamble is what the session has yet to be told: its instructions and earlier turns.
        """
        prompt = self._prompt
        if self._is_a_command:
            if self._session.is_behind:  # Its preamble still holds earlier turns.
                self._warn("This command does not see the earlier turns until the next prompt.")
            self._send([prompt.text], images=[])
            return
        preamble = self._host.mask(self._session.preamble)
        self._session.preamble = []
        images = [*prompt.images, *prompt.context_images]
        self._send([*preamble, prompt.context, prompt.text], images)

    def _send(self, texts: Sequence[str], images: Sequence[Image]) -> None:
        """Send the texts as one prompt, and wait until the agent has finished with it."""
        session = self._session
        content = [{"type": "text", "text": well_formed("\n\n".join(filter(None, texts)))}]
        if self._sees_images:
            content += map(Image.to_wire, images)
        elif images:
            self._warn(
                f"This agent takes no images, so it was not sent {count(len(images), 'image')}."
            )
        self._sent = session.connection.request(
            "session/prompt", sessionId=session.id, prompt=content
        )
        self._steer()  # Steers may have been waiting since before this prompt.
        reply = self._job.wait(self._sent)
        self._turn.usage += tokens_in(reply)
        self.gating.fail_if_calls_abandoned()  # The agent may have finished without our answer.
        reason = reply.get("stopReason")
        self._turn.cut_off = reason in ("max_tokens", "max_turn_requests")
        if self._turn.cut_off:
            self._warn("The agent reached its limit, so the answer is cut off.")
        elif reason == "refusal":
            raise TurnFailed("The model refused to go on. Put it in other words.")

    def _stop(self) -> None:
        """Cancel the prompt that is under way, and end an agent that will not stop."""
        connection = self._session.connection
        self._is_stopping = True
        self._job.on_tick = lambda: None
        self._job.drop_dialogs()
        if not self._sent or self._sent.done():
            return
        connection.notify("session/cancel", sessionId=self._session.id)
        self.gating.end()  # No call may run while we wait for the agent to stop.
        with suppress(Refused, AgentExited):
            try:
                # A firm wait goes on although the job is cancelled. Cost may be noted meanwhile.
                reply = self._job.wait(self._sent, _CANCEL_DEADLINE, firm=True)
            except (AgentTimeout, Cancelled):
                connection.close()
            else:
                self._turn.usage += tokens_in(reply)

    def _steer(self) -> None:
        """Send the user's waiting messages into the turn, or warn that this agent takes none."""
        session = self._session
        while self._job.unsent_steers:
            text = self._job.unsent_steers.popleft()
            if not session.dialect.steers:
                self._warn(f"{session.dialect.title} takes no steering. Ask it next: {text}")
                continue
            content = [{"type": "text", "text": text}]
            sent = session.connection.request(
                "_session/steering", sessionId=session.id, prompt=content
            )
            self._unrepeatable = "was steered"
            self._job.then(sent, partial(self._note_steer, text))

    def _note_steer(self, text: str, sent: Future[Message]) -> None:
        if error := sent.exception():
            self._warn(f"Not sent: {text} ({error})")
        else:
            self._turn.blocks.append(Notice(f"You steered: {text}"))

    def _check_silence(self) -> None:
        """Show a long silence, and raise past the limit.

        Time on dialogs and calls does not count.
        """
        now = time.monotonic()
        if self._job.dialogs or self.gating.is_waiting:
            self._heard_at = now
        silence = now - self._heard_at
        if silence > self._prompt.silence_limit:
            raise AgentTimeout(
                f"{self._session.dialect.title} was silent for {silence:.0f} s. Run it again, "
                "or raise the silence_limit setting. `%auggie logs` may say why."
            )
        if silence >= _SILENCE_BEFORE_MENTION:
            self._turn.gone_quiet = True
            self._turn.activity = f"Working (silent for {silence:.0f} s)"

    def _warn(self, text: str) -> None:
        self._turn.blocks.append(Notice(text, "warning"))


def with_next_step(error: CosmosError, dialect: Dialect) -> CosmosError:
    """Return a refusal or an exit as an error with the next step, and any other error as it is."""
    if isinstance(error, Refused) and error.code == NOT_SIGNED_IN:
        words = (
            f"{dialect.title} is not signed in. {dialect.signing_in} Then run `%auggie restart`."
        )
        return SetupError(words, kind=FailureKind.KEY)
    if isinstance(error, Refused):
        return TurnFailed(f"{dialect.title} failed: {one_line(str(error), limit=600)}")
    if isinstance(error, AgentExited):
        advice = "The next turn starts it again. `%auggie logs` has its log."
        return TurnFailed(f"{error}\n{advice}", kind=FailureKind.DIED)
    return error
