"""Drives pi through one turn.

A run is pi's work on one prompt. A turn takes several if it retries or follows up. The bridge is
our extension inside pi, whose requests come as dialogs. Before each run it asks to be briefed,
that is, given the turn's tools, settings and context. The fold builds the Turn from pi's events.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path
from typing import Any

from ...client import runs
from ...client.commands import message_fields
from ...client.fold import TurnFold
from ...errors import (
    AgentExited,
    AgentTimeout,
    CommandRefused,
    CosmosError,
    FailureKind,
    TurnFailed,
)
from ...jobs.job import Cancelled, Job
from ...protocol.events import AutoRetryStart, Event, MessageEnd, MessageUpdate, ToolExecutionStart
from ...protocol.messages import Model
from ...protocol.ui import DialogRequest
from ...text import count, dollars, well_formed
from ...turns.actions import Other
from ...turns.turn import Image, Notice, ToolCall
from ..interface import Host, Permission, Prompt, TurnReport
from .calls import action_of, arguments_for, arguments_to_start_from
from .models import info_of
from .process import BRIDGE, AgentProcess, bridge_json, bridge_message, bridge_news
from .routing import arguments_in, masking_reply, relay_dialog
from .steering import Steering
from .transcripts import transcript_of
from .watchdog import Watchdog

_ABORT_DEADLINE = 3
_START_DEADLINE = 5
_COMMAND_GRACE = 0.3
_MAX_QUOTA_WAITS = 3
_LONGEST_QUOTA_WAIT = 90
# pi's own tools in each tool set. None is all.
_AGENT_TOOLS = {"all": None, "kernel": ["read"], "none": []}
_ReplyToBridge = Callable[[dict[str, Any]], None]


class TurnDriver:
    """One turn on the wire. It lives on its job's thread, where `take` hears the events."""

    def __init__(self, job: Job, agent: AgentProcess, prompt: Prompt, host: Host) -> None:
        self._briefed = False  # The agent has been given this turn's settings and context.
        self._forgot = False  # The model no longer sees all earlier turns.
        self._unrepeatable: str | None = None  # What happened that a replay could not do.
        self.left_steers_behind = False  # pi may still hold a steer that it did not read.
        self._job = job
        self._agent = agent
        self._prompt = prompt
        self._host = host
        self._fold = TurnFold(job.turn)
        self._steering = Steering(job, self._fold)
        self._watchdog = Watchdog(job, agent, prompt.silence_limit)
        self._context = prompt.context  # Emptied once sent, so that later runs do not repeat it.
        self._context_images = prompt.context_images
        self._approved: dict[str, ToolCall] = {}  # Calls that may run, by id.
        self._latest_run: runs.Run | None = None
        self._run_to_come: Future[None] | None = None  # Done when the briefed run starts.
        self._has_streamed = False
        self._stopping = False

    def finish(self) -> TurnReport:
        """Run the turn, and return once it has an outcome and the agent has stopped."""
        failure: CosmosError | None = None
        try:
            self._converse()
            self._fold.finish()
        except Cancelled:
            self._fold.finish(aborted=True)
        except AgentExited as death:
            advice = "The next turn restarts it on the same conversation."
            failure = TurnFailed(f"{death}\n{advice}", kind=FailureKind.DIED)
        except CosmosError as error:
            failure = error
        if failure:
            self._fold.finish(error=str(failure))
        turn = self._job.turn
        if self._briefed:
            turn.context = self._prompt.context
            turn.context_images = list(self._prompt.context_images)
        transcript = transcript_of([turn], turn.messages)
        return TurnReport(
            transcript,
            failure,
            briefed=self._briefed,
            forgot=self._forgot,
            unrepeatable=self._why_unrepeatable(),
        )

    def _why_unrepeatable(self) -> str | None:
        if self._job.turn.tool_calls and not self._agent.bridged:
            return "used tools that we could not watch"
        return "was steered" if self._steering.was_used else self._unrepeatable

    def take(self, agent: AgentProcess, event: Event, received: float) -> None:
        """Handle one event from pi, which came at the monotonic time `received`."""
        self._watchdog.hear(event)
        if isinstance(event, AutoRetryStart) and not self._stopping:
            self._give_up_on_a_dead_server(event)
        if isinstance(event, DialogRequest):
            self._take_dialog(agent, event, received)
        elif news := bridge_news(event):
            self._take_window_news(news)
        else:
            self._fold.apply(event)
        if isinstance(event, ToolExecutionStart):
            call = self._fold.call(event.tool_call_id, event.tool_name)
            if call.action == Other():  # Still the default, as when the call was never gated.
                call.action = action_of(call.name, call.arguments, agent.launch.cwd)
        self._note_progress(event)

    def _note_progress(self, event: Event) -> None:
        """Act on the first words, a compaction, the start of a run, or the end of a message."""
        if isinstance(event, MessageUpdate):
            if not self._has_streamed and event.assistant_message_event.delta:
                self._has_streamed = True
                self._job.paint_soon()
        elif event.type == "compaction_end":
            self._forgot = True
        elif event.type == "agent_start" and self._run_to_come:
            self._run_to_come.set_result(None)
            self._run_to_come = None
        elif isinstance(event, MessageEnd) and not self._stopping:
            self._check_cost()

    def _check_cost(self) -> None:
        limit = self._prompt.max_cost
        cost = self._job.turn.cost or 0
        if limit is not None and cost > limit:
            raise TurnFailed(
                f"The turn was stopped at {dollars(cost)}, past its limit of {dollars(limit)}. "
                "Raise --max-cost, or the max_cost setting, to go on."
            )

    def _give_up_on_a_dead_server(self, retry: AutoRetryStart) -> None:
        """Fail the turn at pi's second retry if the user's own server does not answer.

        pi would wait 14 seconds. That suits a network, but not a server that is not running.
        """
        if retry.attempt > 1 and self._agent.has_own_server:
            failure = self._agent.explain(retry.error_message)
            if failure.kind == FailureKind.CONNECTION:
                raise failure.error()

    def _converse(self) -> None:
        """Send the prompt and any follow-ups. Whatever is raised, the agent is stopped first."""
        text, images = self._first_message()
        self._job.on_tick = self._watchdog.check
        try:
            self._send_patiently(text, images)
            if self._may_have_refused_schema():
                self._agent.refuses_schemas = True  # So the next run asks for no schema.
                self._send_patiently("Answer that.", [])
            while not self._fold.error:
                follow_up = self._host.follow_up()  # What to tell a model that finished too soon.
                if not follow_up:
                    break
                self._drop_context()
                self._send_patiently(follow_up, [])
            self._check_outcome()
        except BaseException:
            self._stop()
            raise
        finally:
            self._job.on_tick = lambda: None
            self.left_steers_behind = self._steering.end()

    def _first_message(self) -> tuple[str, Sequence[Image]]:
        """Return the text and images of the turn's first prompt.

        The bridge usually delivers the context. With no bridge, it is added to any prompt here but
        a /command.
        """
        text = self._prompt.text
        images = self._prompt.images
        first_word, *rest = text.split(None, 1)
        if any(first_word == f"/{command.name}" for command in self._agent.slash_commands):
            # pi wants a space after a command's name, where the user may have typed a newline.
            text = " ".join([first_word, *rest])
            self._unrepeatable = "ran one of the agent's /commands"
        elif self._context and not self._agent.bridged:
            text = f"{self._context}\n\n{text}"
            self._briefed = True
            images = [*images, *self._context_images]
        return text, images

    def _may_have_refused_schema(self) -> bool:
        """Whether the server rejected, as a bad request, one that asked for structured output."""
        error = self._fold.error
        if not (self._schema and error):
            return False
        return self._agent.explain(error).kind == FailureKind.REQUEST

    def _drop_context(self) -> None:
        """Keep the context out of this turn's later runs, since the model has it already."""
        self._context = ""
        self._context_images = []

    def _send_patiently(self, text: str, images: Sequence[Image]) -> None:
        """Send a prompt.

        If it ends at a rate limit that names a short wait, wait and go on. pi itself gives up on a
        limit that speaks of billing, or that outlasts its own retries.
        """
        self._send(text, images)
        for _ in range(_MAX_QUOTA_WAITS):
            failure = self._agent.explain(self._fold.error or "")
            seconds = failure.retry_after
            if failure.kind != FailureKind.RATE or not seconds or seconds > _LONGEST_QUOTA_WAIT:
                return
            self._fold.await_retry(f"Retry in {seconds:.3g} s", failure.said)
            self._job.on_tick = lambda: None  # Our own pause must not count as pi's silence.
            self._pause(seconds)
            self._watchdog = Watchdog(self._job, self._agent, self._prompt.silence_limit)
            self._job.on_tick = self._watchdog.check
            self._drop_context()
            self._send("Go on.", [])

    def _pause(self, seconds: float) -> None:
        """Let time pass, while the job still hears events and can be cancelled."""
        with suppress(AgentTimeout):
            never_done = Future[None]()
            self._job.wait(never_done, timeout=seconds)

    def _send(self, text: str, images: Sequence[Image]) -> None:
        """Send one prompt, and wait until pi has finished all that follows from it."""
        command = {"type": "prompt", **message_fields(well_formed(text), images)}
        run = runs.Run(command, folds=False)  # `take` folds the events of all the turn's runs.
        self._latest_run = self._agent.runs.submit(run)
        try:
            self._job.wait(self._latest_run.accepted)
        except CommandRefused as refusal:
            if not self._agent.model:
                raise self._agent.model_problem from None
            raise TurnFailed(refusal.reason) from None
        self._steering.begin(self._agent.connection)
        self._job.wait(self._latest_run.done)
        self._wait_for_extensions(is_command=text.startswith("/"))

    def _wait_for_extensions(self, *, is_command: bool) -> None:
        """Wait for a run or a dialog that an extension starts after the prompt seems done."""
        job = self._job
        connection = self._agent.connection
        if is_command and not (self._run_to_come or job.turn.messages):
            self._pause(_COMMAND_GRACE)  # Nothing on the wire says that a run is about to start.
            job.wait(connection.idle())
        if self._run_to_come:  # pi looks idle between a run's briefing and its start.
            with suppress(AgentTimeout):
                job.wait(self._run_to_come, _START_DEADLINE)
            job.wait(connection.idle())
        while job.dialogs:  # An extension need not wait for the dialog that it opens.
            job.wait(job.dialogs[0].answer)
            job.wait(connection.idle())

    def _stop(self) -> None:
        """Abort the run, and end an agent that will not stop."""
        job = self._job
        agent = self._agent
        self._stopping = True
        job.on_tick = lambda: None
        job.drop_dialogs()
        self._fold.stop_calls()
        if self._latest_run:
            has_sent_abort = agent.runs.abandon(self._latest_run)
            if not has_sent_abort:  # Our run is not under way, but a /command's may be.
                agent.connection.request({"type": "abort"})
        with suppress(AgentExited):
            try:
                # A firm wait goes on although the job is cancelled.
                job.wait(agent.connection.idle(), _ABORT_DEADLINE, firm=True)
            except (CosmosError, Cancelled):
                agent.close()

    @property
    def _schema(self) -> dict[str, Any] | None:
        return None if self._agent.refuses_schemas else self._prompt.schema

    def _check_outcome(self) -> None:
        """Raise if the turn had no model, ended in a provider's error, or gave an empty answer."""
        turn = self._job.turn
        model = self._agent.model
        if not model and self._briefed:  # A run was begun, so a model was needed.
            raise self._agent.model_problem
        if not model or not turn.model:  # No model was asked, as with most /commands.
            return
        self._warn_of_unseen_images(model)
        if self._fold.error:
            failure = self._agent.explain(self._fold.error)
            turn.blocks.append(Notice("What the provider said", detail=failure.said))
            raise failure.error()
        if not turn.text.strip() and not turn.tool_calls:
            raise TurnFailed(
                f"{model.full_name} gave an empty answer. Run it again, add `--tools none` for a "
                "small model, or choose another with `%auggie model`."
            )

    def _warn_of_unseen_images(self, model: Model) -> None:
        turn = self._job.turn
        images = len(self._prompt.images) + len(self._prompt.context_images)
        images += sum(len(call.images) for call in turn.tool_calls)
        if not images or info_of(model).sees_images:
            return
        text = f"{model.full_name} cannot see images, so it was not sent {count(images, 'image')}."
        if self._agent.server:  # It came from `%auggie connect`.
            text += " If it does take images, connect again with `--images`."
        turn.blocks.append(Notice(text, "warning"))

    def _take_window_news(self, news: dict[str, Any]) -> None:
        """Show what the bridge left out to fit a small context, or fail if nothing would fit."""
        server = self._agent.server  # None unless it came from `%auggie connect`.
        served = self._agent.served  # The model, as that server describes it.
        if not server or not served or self._stopping:
            return
        size = f"the model's context of {served.window:,} tokens"
        left_out = news["leftOut"]
        if news["overflows"]:
            raise TurnFailed(
                f"This turn needs about {news['tokens']:,} tokens and room to answer, more than "
                f"{size}. {server.more_context} and connect again, or send less, as with "
                "`--tools none`."
            )
        measures = []
        if left_out:
            self._forgot = True
            measures.append(f"left out {count(left_out, 'earlier turn')}")
        if news["cut"]:
            measures.append("cut tool results")
        self._job.turn.panels["window"] = f"To fit {size}, the request {' and '.join(measures)}."

    def _take_dialog(self, agent: AgentProcess, request: DialogRequest, received: float) -> None:
        """Answer the bridge. Another extension's dialog goes to the user while the turn runs."""
        if request.title == BRIDGE:
            self._take_bridge_request(agent, request)
        elif self._stopping:
            agent.cancel_dialog(request.id)
        else:
            self._unrepeatable = self._unrepeatable or "asked you a question"
            relay_dialog(self._job, agent, request, received)

    def _take_bridge_request(self, agent: AgentProcess, request: DialogRequest) -> None:
        """Answer a request to brief the bridge, to mask a value, or to gate or run a call."""

        def reply(fields: dict[str, Any]) -> None:
            agent.connection.answer(request.id, bridge_json(fields))

        message = bridge_message(request.get("placeholder"))
        operation = message.get("op")
        if operation == "prepare":
            reply(self._brief_bridge())
        elif operation == "mask":
            reply(masking_reply(message.get("value"), self._host.mask))
        elif self._stopping:
            agent.cancel_dialog(request.id)  # The bridge takes that as a denial.
        elif operation == "gate":
            self._gate(message, agent.launch.cwd, reply)
        else:
            self._run_approved(str(message.get("id")), reply)

    def _gate(self, message: dict[str, Any], folder: Path, reply: _ReplyToBridge) -> None:
        """Have the host decide whether a call may run, and reply with that and any new input."""
        call_id = str(message.get("id"))
        call = self._fold.call(call_id, str(message.get("name")), arguments_in(message))
        after_cd = self._arguments_after_cd(call)
        # The file that pi says it would open, which no longer holds if we change the path.
        opens = None if after_cd else message.get("opens")
        call.action = action_of(
            call.name, call.arguments, folder, opens=opens, here=self._host.here()
        )

        def pass_on(permission: Permission) -> None:
            if permission.allowed:
                self._approved[call_id] = call
            edited = arguments_for(permission.change) if permission.change else {}
            decision = {
                "allow": permission.allowed,
                "reason": permission.words,  # For a denied call.
                "note": permission.words,  # For an allowed call, to be added to its result.
                "result": permission.result,  # If given, it replaces the call's result.
                "changes": after_cd | edited,
            }
            reply(decision)

        self._host.permit(call, self._calls_after(call_id), pass_on)

    def _arguments_after_cd(self, call: ToolCall) -> dict[str, Any]:
        """Return the arguments to change if a %cd has left pi in another folder than the kernel."""
        here = self._host.here()
        return (
            {}
            if here == self._agent.launch.cwd
            else arguments_to_start_from(here, call.name, call.arguments)
        )

    def _run_approved(self, call_id: str, reply: _ReplyToBridge) -> None:
        """Run a call of one of our tools as it was approved, whatever the bridge says of it now."""
        if call_id not in self._approved:
            reply({"error": "Denied: this call was not approved."})
            return
        call = self._approved.pop(call_id)

        def report(ends_turn: bool) -> None:
            self._watchdog.calls_under_way -= 1
            content = [{"type": "text", "text": call.output}, *map(Image.to_wire, call.images)]
            result = {"content": content, "terminate": ends_turn}
            if call.status == "failed":
                result["error"] = call.output
            reply(result)

        self._watchdog.calls_under_way += 1
        self._host.run(call, report)

    def _calls_after(self, call_id: str) -> list[ToolCall]:
        """Return the calls that follow this one in the model's latest message."""
        newest_first = reversed(self._job.turn.messages)
        latest = next((message for message in newest_first if message.role == "assistant"), None)
        if not latest:
            return []
        calls = []
        for part in latest.parts:
            arguments = part.get("arguments")
            if part.type == "toolCall" and isinstance(arguments, dict):
                call = ToolCall(str(part.get("id")), str(part.get("name")), arguments)
                call.action = action_of(
                    call.name, arguments, self._agent.launch.cwd, here=self._host.here()
                )
                calls.append(call)
        from_this_call = list(dropwhile(lambda call: call.id != call_id, calls))
        return from_this_call[1:]

    def _brief_bridge(self) -> dict[str, Any]:
        """Return this turn's settings for the bridge, and note that a run is about to start."""
        prompt = self._prompt
        served = self._agent.served
        self._run_to_come = self._run_to_come or Future()
        self._briefed = True
        return {
            "tools": prompt.tools,
            "agentTools": _AGENT_TOOLS[prompt.tool_set],
            "bare": prompt.tool_set == "none",
            "system": prompt.system,
            "context": self._context,
            # Not with the prompt, where pi 1.11 takes a tenth of a second to scale them again.
            "pictures": [*map(Image.to_wire, self._context_images)],
            "format": self._schema,
            # Given a size of context, the bridge leaves out old turns to fit it.
            "window": served.window if served and served.slides else None,
            # If this is true, the bridge aborts the run before the model is asked.
            "refused": self._stopping or self._agent.model is None,
        }
