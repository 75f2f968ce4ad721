"""Drives pi through one turn."""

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
from ...protocol.ui import DialogRequest
from ...text import count, dollars, well_formed
from ...turns.actions import Other
from ...turns.turn import Image, Notice, ToolCall
from ..interface import Host, Permission, Prompt, TurnReport
from .calls import action_of, arguments_for, moved_to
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
_AGENT_TOOLS = {"all": None, "kernel": ["read"], "none": []}
_ReplyToBridge = Callable[[dict[str, Any]], None]


class TurnDriver:
    """One turn on the wire. It lives on its job's thread, where `take` hears the events."""

    def __init__(self, job: Job, agent: AgentProcess, prompt: Prompt, host: Host) -> None:
        self._briefed = False  # The agent has been given this turn's settings and context.
        self._forgot = False
        self._unrepeatable: str | None = None
        self.left_steers_behind = False
        self._job = job
        self._agent = agent
        self._prompt = prompt
        self._host = host
        self._fold = TurnFold(job.turn)
        self._steering = Steering(job, self._fold)
        self._watchdog = Watchdog(job, agent, prompt.silence_limit)
        self._context = prompt.context
        self._context_images = prompt.context_images
        self._approved: dict[str, ToolCall] = {}
        self._sent: runs.Run | None = None
        self._run_to_come: Future[None] | None = None  # Done when the briefed run starts.
        self._streamed = False
        self._stopping = False

    def finish(self) -> TurnReport:
        """Returns once the turn has an outcome and the agent has stopped."""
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
            transcript, failure, self._briefed, self._forgot, self._why_unrepeatable()
        )

    def _why_unrepeatable(self) -> str | None:
        if self._job.turn.tool_calls and not self._agent.bridged:
            return "used tools that we could not watch"
        return "was steered" if self._steering.was_used else self._unrepeatable

    def take(self, agent: AgentProcess, event: Event, received: float) -> None:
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
            if call.action == Other():
                call.action = action_of(call.name, call.arguments, agent.launch.cwd)
        limit = self._prompt.max_cost
        cost = self._job.turn.cost or 0
        if isinstance(event, MessageUpdate):
            if not self._streamed and event.assistant_message_event.delta:
                self._streamed = True
                self._job.paint_soon()
        elif event.type == "compaction_end":
            self._forgot = True
        elif event.type == "agent_start" and self._run_to_come:
            self._run_to_come.set_result(None)
            self._run_to_come = None
        elif (
            isinstance(event, MessageEnd)
            and not self._stopping
            and limit is not None
            and cost > limit
        ):
            raise TurnFailed(
                f"The turn was stopped at {dollars(cost)}, past its limit of {dollars(limit)}. "
                "Raise --max-cost, or the max_cost setting, to go on."
            )

    def _give_up_on_a_dead_server(self, retry: AutoRetryStart) -> None:
        """pi would wait 14 seconds. That suits a network, but not a server that is not running."""
        if retry.attempt > 1 and self._agent.has_own_server:
            failure = self._agent.explain(retry.error_message)
            if failure.kind == FailureKind.CONNECTION:
                raise failure.error()

    def _converse(self) -> None:
        agent = self._agent
        fold = self._fold
        text = self._prompt.text
        first, *rest = text.split(None, 1)
        images = self._prompt.images
        if any(first == f"/{command.name}" for command in agent.slash_commands):
            # pi ends a command's name only at a space, and people also end it with a line.
            text = " ".join([first, *rest])
            self._unrepeatable = "ran one of the agent's /commands"
        elif self._context and not agent.bridged:
            text = f"{self._context}\n\n{text}"
            self._briefed = True
            images = [*images, *self._context_images]
        self._job.on_tick = self._watchdog.check
        try:
            self._send_patiently(text, images)
            if (
                self._schema
                and fold.error
                and agent.explain(fold.error).kind == FailureKind.REQUEST
            ):
                agent.refuses_schemas = True
                self._send_patiently("Answer that.", [])
            while not fold.error and (more := self._host.follow_up()):
                self._context = ""
                self._context_images = []
                self._send_patiently(more, [])
            self._check_outcome()
        except BaseException:
            self._stop()
            raise
        finally:
            self._job.on_tick = lambda: None
            self.left_steers_behind = self._steering.end()

    def _send_patiently(self, text: str, images: Sequence[Image]) -> None:
        """pi gives up on a quota that speaks of billing, or that outlasts its own retries."""
        self._send(text, images)
        for _ in range(_MAX_QUOTA_WAITS):
            failure = self._agent.explain(self._fold.error or "")
            seconds = failure.retry_after
            if failure.kind != FailureKind.RATE or not seconds or seconds > _LONGEST_QUOTA_WAIT:
                return
            self._fold.await_retry(f"Retry in {seconds:.3g} s", failure.said)
            self._job.on_tick = lambda: None  # This silence is ours.
            with suppress(AgentTimeout):
                self._job.wait(Future[None](), seconds)
            self._watchdog = Watchdog(self._job, self._agent, self._prompt.silence_limit)
            self._job.on_tick = self._watchdog.check
            self._context = ""
            self._context_images = []
            self._send("Go on.", [])

    def _send(self, text: str, images: Sequence[Image]) -> None:
        job = self._job
        connection = self._agent.connection
        command = {"type": "prompt", **message_fields(well_formed(text), images)}
        self._sent = self._agent.runs.submit(runs.Run(command, folds=False))
        try:
            job.wait(self._sent.accepted)
        except CommandRefused as refusal:
            raise (
                TurnFailed(refusal.reason) if self._agent.model else self._agent.model_problem
            ) from None
        self._steering.begin(connection)
        job.wait(self._sent.done)
        if text.startswith("/") and not (self._run_to_come or job.turn.messages):
            with suppress(AgentTimeout):  # Nothing on the wire says that a run is about to start.
                job.wait(Future[None](), _COMMAND_GRACE)
            job.wait(connection.idle())
        if self._run_to_come:  # One that a /command starts looks idle while we prepare it.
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
        if self._sent and not agent.runs.abandon(self._sent):
            agent.connection.request({"type": "abort"})  # A /command may have started another.
        with suppress(AgentExited):
            try:
                job.wait(agent.connection.idle(), _ABORT_DEADLINE, firm=True)
            except (CosmosError, Cancelled):
                agent.close()

    @property
    def _schema(self) -> dict[str, Any] | None:
        return None if self._agent.refuses_schemas else self._prompt.schema

    def _check_outcome(self) -> None:
        turn = self._job.turn
        model = self._agent.model
        if not model and self._briefed:
            raise self._agent.model_problem
        if not model or not turn.model:
            return
        shown = len(self._prompt.images) + len(self._prompt.context_images)
        shown += sum(len(call.images) for call in turn.tool_calls)
        if shown and not info_of(model).sees_images:
            blind = (
                f"{model.full_name} cannot see images, so it went without {count(shown, 'image')}."
            )
            if self._agent.server:
                blind += " If it can, connect again with `--images`."
            turn.blocks.append(Notice(blind, "warning"))
        if self._fold.error:
            failure = self._agent.explain(self._fold.error)
            turn.blocks.append(Notice("What the provider said", detail=failure.said))
            raise failure.error()
        if not turn.text.strip() and not turn.tool_calls:
            raise TurnFailed(
                f"{model.full_name} gave an empty answer. Run it again, add `--tools none` for a "
                "small model, or choose another with `%auggie model`."
            )

    def _take_window_news(self, news: dict[str, Any]) -> None:
        server = self._agent.server
        served = self._agent.served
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
        self._forgot |= left_out > 0
        done = []
        if left_out:
            done.append(f"left out {count(left_out, 'earlier turn')}")
        if news["cut"]:
            done.append("cut tool results")
        self._job.turn.panels["window"] = f"To fit {size}, the request {' and '.join(done)}."

    def _take_dialog(self, agent: AgentProcess, request: DialogRequest, received: float) -> None:
        if request.title == BRIDGE:
            self._take_bridge_request(agent, request)
        elif self._stopping:
            agent.connection.answer(request.id, None)
        else:
            self._unrepeatable = self._unrepeatable or "asked you a question"
            relay_dialog(self._job, agent, request, received)

    def _take_bridge_request(self, agent: AgentProcess, request: DialogRequest) -> None:
        def reply(fields: dict[str, Any]) -> None:
            agent.connection.answer(request.id, bridge_json(fields))

        message = bridge_message(request.get("placeholder"))
        operation = message.get("op")
        if operation == "prepare":
            reply(self._brief_bridge())
        elif operation == "mask":
            reply(masking_reply(message.get("value"), self._host.mask))
        elif self._stopping:
            agent.connection.answer(request.id, None)
        elif operation == "gate":
            self._gate(message, agent.launch.cwd, reply)
        else:
            self._run_approved(str(message.get("id")), reply)

    def _gate(self, message: dict[str, Any], folder: Path, reply: _ReplyToBridge) -> None:
        """Have the host decide whether a call may run."""
        call_id = str(message.get("id"))
        call = self._fold.call(call_id, str(message.get("name")), arguments_in(message))
        moved = self._moved(call)
        opens = None if moved else message.get("opens")
        call.action = action_of(call.name, call.arguments, folder, opens, self._host.here())

        def pass_on(permission: Permission) -> None:
            if permission.allowed:
                self._approved[call_id] = call
            decision = {
                "allow": permission.allowed,
                "reason": permission.words,
                "note": permission.words,
                "result": permission.result,
                "changes": moved | (arguments_for(permission.change) if permission.change else {}),
            }
            reply(decision)

        self._host.permit(call, self._calls_after(call_id), pass_on)

    def _moved(self, call: ToolCall) -> dict[str, Any]:
        here = self._host.here()
        return {} if here == self._agent.launch.cwd else moved_to(here, call.name, call.arguments)

    def _run_approved(self, call_id: str, reply: _ReplyToBridge) -> None:
        """It runs as it was approved, whatever the bridge says of it now."""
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
        said = next((m for m in reversed(self._job.turn.messages) if m.role == "assistant"), None)
        calls = [
            ToolCall(str(part.get("id")), str(part.get("name")), arguments)
            for part in (said.parts if said else ())
            if part.type == "toolCall" and isinstance(arguments := part.get("arguments"), dict)
        ]
        for call in calls:
            call.action = action_of(
                call.name, call.arguments, self._agent.launch.cwd, here=self._host.here()
            )
        return list(dropwhile(lambda call: call.id != call_id, calls))[1:]

    def _brief_bridge(self) -> dict[str, Any]:
        """This turn's settings. The bridge asks for them just before the agent starts a run."""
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
            "window": served.window if served and served.slides else None,
            "refused": self._stopping or self._agent.model is None,
        }
