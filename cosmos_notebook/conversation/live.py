"""Drives the agent through one live turn."""

from __future__ import annotations

import json
import time
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from ..agent.process import BRIDGE as BRIDGE_TITLE
from ..agent.process import Agent, bridge_message, bridge_news
from ..client.commands import message_fields
from ..client.turn import Image, Notice
from ..errors import AgentExited, AgentTimeout, CommandRefused, CosmosError, TurnFailed
from ..protocol.events import Event, MessageEnd, MessageUpdate
from ..protocol.ui import DialogRequest
from ..sessions.redaction import CONTEXT_TAG
from ..text import count, dollars, well_formed
from .answers import MAX_ATTEMPTS
from .dialog import Dialog, Reply, Verdict
from .gate import Gate, no_valid_answer
from .job import Cancelled, Job
from .question import Rules
from .steering import Steering

_MENTION_SILENCE = 10
_CHECK_PULSE = 15
_PULSE_DEADLINE = 30
_ABORT_DEADLINE = 3
_START_DEADLINE = 5
_BARE_PROMPT = "Answer briefly and directly."
_AGENT_TOOLS = {"all": None, "kernel": ["read"], "none": []}


class LiveTurn:
    """`take` hears the agent's events, on the job's thread, from before `run` until it ends."""

    def __init__(self, job: Job, gate: Gate, rules: Rules) -> None:
        self.sent = False
        self.briefed = False
        self.left_steers_behind = False
        self.forgot = False
        self._tools = rules.tools
        self._job = job
        self._gate = gate
        self._rules = rules
        self._fold = gate.fold
        self._steering = Steering(job, gate.fold, gate.ledger)
        self._context = ""
        self._heard = time.monotonic()
        self._activity = ""
        self._pulse: tuple[Future[Any], float] | None = None
        self._run_to_come: Future[None] | None = None
        self._streamed = False
        self._stopping = False

    @property
    def has_tools(self) -> bool:
        return self._agent.bridged and self._tools != "none"

    def choose_tools(self, agent: Agent) -> None:
        self._agent = agent
        if agent.served and not agent.served.tools and self._tools != "none":
            self._tools = "none"
            self._job.turn.footnotes.append("No tools: the server says that this model has none.")

    def run(self, agent: Agent, prompt: str, images: list[Image], context: str) -> None:
        """Raises Cancelled or a CosmosError, but only once the agent has stopped."""
        self._agent, self._context, self._heard = agent, context, time.monotonic()
        if context and not agent.bridged and not prompt.startswith("/"):
            prompt, self.briefed = f"{context}\n\n{prompt}", True
        self._job.on_tick = self._watch_silence
        try:
            self._prompt(prompt, images)
            self._insist_on_answer()
            self._check_outcome(images)
        except BaseException:
            self._stop()
            raise
        finally:
            self._job.on_tick = lambda: None
            self.left_steers_behind = self._steering.end()

    def take(self, agent: Agent, event: Event, received: float) -> None:
        self._heard, turn = time.monotonic(), self._job.turn
        if self._activity:
            turn.activity, self._activity = self._activity, ""
        if isinstance(event, DialogRequest):
            self._take_dialog(agent, event, received)
            return
        if news := bridge_news(event):
            self._take_window_news(news)
            return
        self._fold.apply(event)
        if event.type == "compaction_end":
            self.forgot = True
        elif isinstance(event, MessageUpdate):
            if not self._streamed and event.assistant_message_event.delta:
                self._streamed = True
                self._job.paint_soon()
        elif event.type == "agent_start":
            if self._run_to_come:
                self._run_to_come.set_result(None)
                self._run_to_come = None
            if self._stopping:  # The first abort came before there was a run.
                agent.connection.request({"type": "abort"})
        elif isinstance(event, MessageEnd) and not self._stopping:
            limit = self._rules.max_cost
            if limit is not None and (turn.cost or 0) > limit:
                raise TurnFailed(
                    f"The turn was stopped at {dollars(turn.cost)}, past its limit of "
                    f"{dollars(limit)}. Raise --max-cost, or the max_cost setting, to go on."
                )

    def _prompt(self, prompt: str, images: list[Image]) -> None:
        job, connection = self._job, self._agent.connection
        command = {"type": "prompt", **message_fields(well_formed(prompt), images)}
        self.sent = True
        try:
            job.wait(connection.request(command))
        except CommandRefused as refusal:
            if not self._agent.model:
                raise self._agent.model_problem from None
            raise TurnFailed(refusal.reason) from None
        self._steering.begin(connection)
        job.wait(connection.idle())
        if self._run_to_come:  # One that a /command starts looks idle while we prepare it.
            with suppress(AgentTimeout):
                job.wait(self._run_to_come, _START_DEADLINE)
            job.wait(connection.idle())
        while job.dialogs:  # An extension need not wait for the dialog that it opens.
            job.wait(job.dialogs[0].answer)
            job.wait(connection.idle())

    def _insist_on_answer(self) -> None:
        delivery, job, agent = self._gate.delivery, self._job, self._agent
        error = self._fold.error
        if self._format and error and agent.explain(error).kind == "request":
            agent.refuses_schemas = True
            self._prompt("Answer that.", [])
        while delivery and not delivery.delivered and not self._fold.error:
            if job.wait(job.errand(lambda: delivery.take_text(job.turn.text))):
                return
            if len(delivery.failures) >= MAX_ATTEMPTS:
                raise no_valid_answer(delivery)
            self._context = ""
            wanted = delivery.instructions(with_tool=self.has_tools)
            self._prompt(f"{delivery.failures[-1]}\n{wanted}", [])

    @property
    def _format(self) -> dict[str, Any] | None:
        delivery = self._gate.delivery
        usable = self._tools == "none" and not self._agent.refuses_schemas
        return delivery.wanted.format if delivery and usable else None

    def _check_outcome(self, images: list[Image]) -> None:
        turn, model = self._job.turn, self._agent.model
        if not model:
            if self.briefed:
                raise self._agent.model_problem
            return
        shown = len(images) + sum(len(call.images) for call in turn.tool_calls)
        if shown and "image" not in model.get("input", ["image"]):
            left_out = (
                f"{model.full_name} cannot see images, so it got none of {count(shown, 'image')}."
            )
            turn.blocks.append(Notice(left_out, "warning"))
        if not turn.model:
            return
        if self._fold.error:
            failure = self._agent.explain(self._fold.error)
            turn.blocks.append(Notice("What the provider said", detail=failure.said))
            raise TurnFailed(failure.sentence)
        if not turn.text.strip() and not turn.tool_calls:
            raise TurnFailed(
                f"{model.full_name} gave an empty answer. Run it again, add `--tools none` for a "
                "small model, or choose another with `%auggie model`."
            )

    def _take_window_news(self, news: dict[str, Any]) -> None:
        server, served, turn = self._agent.server, self._agent.served, self._job.turn
        if not server or not served or self._stopping:
            return
        size = f"the model's context of {served.window:,} tokens"
        if news.get("overflows"):
            raise TurnFailed(
                f"This turn needs about {news.get('tokens'):,} tokens and room to answer, more "
                f"than {size}. {server.more_context} and connect again, or send less, as with "
                "`--tools none`."
            )
        self.forgot = self.forgot or bool(news.get("leftOut"))
        done = [f"left out {count(news['leftOut'], 'earlier turn')}"] if news.get("leftOut") else []
        done += ["cut tool results"] if news.get("cut") else []
        turn.panels["window"] = f"To fit {size}, the request {' and '.join(done)}."

    def _take_dialog(self, agent: Agent, request: DialogRequest, received: float) -> None:
        def send(reply: dict[str, Any]) -> None:
            agent.connection.answer(request.id, json.dumps(reply))

        message = bridge_message(request.get("placeholder"))
        if self._stopping:
            agent.connection.answer(request.id, None)
        elif request.title != BRIDGE_TITLE:
            self._gate.ledger.cannot_repeat("asked you a question")
            relay_dialog(self._job, agent, request, received)
        elif message.get("op") == "prepare":
            self._run_to_come = self._run_to_come or Future()
            bare, served, self.briefed = self._tools == "none", agent.served, True
            send(
                {
                    "tools": [] if bare else [tool.to_wire() for tool in self._gate.tools.values()],
                    "agentTools": _AGENT_TOOLS[self._tools],
                    "bare": bare,
                    "system": _BARE_PROMPT if bare else self._gate.workspace.system_prompt,
                    "context": well_formed(self._context),
                    "format": self._format,
                    "window": served.window if served and served.slides else None,
                    "refused": agent.model is None,
                }
            )
        elif message.get("op") == "gate":
            self._gate.decide(message, send)
        else:
            self._gate.run(message, send)

    def _watch_silence(self) -> None:
        now, turn = time.monotonic(), self._job.turn
        if self._job.dialogs or self._gate.calls_under_way or self._stopping:
            self._heard, self._pulse = now, None
        silence = now - self._heard
        if self._pulse and not self._pulse[0].done() and now - self._pulse[1] > _PULSE_DEADLINE:
            raise AgentTimeout("The agent froze, and was ended. The next turn restarts it.")
        if silence > _CHECK_PULSE and (not self._pulse or self._pulse[0].done()):
            self._pulse = (self._agent.connection.request({"type": "get_state"}), now)
        if silence < _MENTION_SILENCE:
            return
        self._activity = self._activity or turn.activity
        turn.activity = f"{self._activity} (silent for {silence:.0f} s)"
        in_a_tool = any(call.status == "running" for call in turn.tool_calls)
        if silence > self._rules.silence_limit and not in_a_tool:
            raise AgentTimeout(
                f"The model's provider was silent for {silence:.0f} s. Run the cell again, or "
                "raise the silence_limit setting."
            )

    def _stop(self) -> None:
        """Abort the run, and end an agent that will not stop."""
        job, connection = self._job, self._agent.connection
        self._stopping = True
        job.drop_dialogs()
        for call in job.turn.tool_calls:
            if call.status in ("running", "waiting"):
                call.status = "stopped"
        connection.request({"type": "abort"})
        with suppress(AgentExited):
            try:
                job.wait(connection.idle(), _ABORT_DEADLINE, firm=True)
            except (CosmosError, Cancelled):
                self._agent.close()


def relay_dialog(job: Job, agent: Agent, request: DialogRequest, received: float) -> None:
    """Put an extension's dialog to the user, and leave a line about it in the transcript."""
    dialog = Dialog.of(request, received)

    def send(answer: Future[Reply]) -> None:
        reply = answer.result()
        agent.connection.answer(request.id, None if isinstance(reply, Verdict) else reply)

    job.then(dialog.answer, lambda _: job.turn.blocks.append(Notice(dialog.summary())))
    dialog.answer.add_done_callback(send)
    job.open(dialog)


def as_context(*sections: str) -> str:
    body = "\n\n".join(filter(None, sections)).replace(f"</{CONTEXT_TAG}", f"</ {CONTEXT_TAG}")
    return f"<{CONTEXT_TAG}>\n{body}\n</{CONTEXT_TAG}>" if body else ""
