"""Takes a turn's calls through our gate one at a time: those of our tools, and the agent's own.

A request is a call of one of our tools, which comes through the tool server. A question is the
agent asking permission for a call. An update is its news of a call. A step takes one request or
question through the gate, which is the host's approval, and ends by calling `_finish_step`.

An AgentCall is shown in the turn as one ToolCall, or as one for each file that it changes. Those
are its parts.
"""

import json
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...errors import TurnFailed
from ...jobs.job import Job
from ...turns.actions import Harmless
from ...turns.turn import Image, Notice, ToolCall
from ..interface import Host, Permission, Prompt
from .calls import AgentCall
from .connection import AcpConnection, Message
from .tool_server import Request

NOT_NOW = "Denied: no turn is running."
_WOULD_LOSE_SECRETS = "Not written, because it has *** where the file has a secret."


class Gating:
    """The calls of one turn. It lives on its job's thread."""

    def __init__(
        self, job: Job, host: Host, prompt: Prompt, folder: Path, agent_title: str
    ) -> None:
        self._job = job
        self._host = host
        self._prompt = prompt
        self._folder = folder
        self._agent_title = agent_title
        self._tools = [tool["name"] for tool in prompt.tools]
        self._calls: dict[str, AgentCall] = {}
        self._requests: dict[Request, ToolCall] = {}  # The requests that have no result yet.
        # For each open question, a function that answers it as cancelled.
        self._withdrawals: list[Callable[[], None]] = []
        self._steps: deque[Callable[[], None]] = deque()  # The first is under way.
        self._has_ended = False

    @property
    def is_waiting(self) -> bool:
        """Whether the agent is waiting for us, or for a call that is running."""
        calls = self._job.turn.tool_calls
        return bool(self._steps) or any(call.status == "running" for call in calls)

    def fail_if_calls_abandoned(self) -> None:
        """Fail the turn if the agent has finished its prompt with a request still unanswered."""
        for request in self._requests:
            self._fail_if_unanswered(request)

    def end(self) -> None:
        """Drop all that is waiting and mark unfinished calls as stopped.

        Nothing runs from now on.
        """
        self._has_ended = True
        self._steps.clear()
        for request in self._requests:
            request.leave_unanswered()
        for withdraw in self._withdrawals:
            withdraw()
        self._withdrawals = []
        for call in self._job.turn.tool_calls:
            if call.status in ("running", "waiting"):
                call.status = "stopped"

    def take_request(self, request: Request) -> None:
        """Queue a call of one of our tools, or refuse it if we have no such tool or have ended."""
        if self._has_ended:
            request.refuse(NOT_NOW)
            return
        if request.name not in self._tools:
            request.refuse(f"There is no tool {request.name}.")
            return
        call = ToolCall(f"ours:{id(request)}:{request.began}", request.name, request.arguments)
        self._requests[request] = call
        self._job.then(request.given_up, lambda _: self._fail_if_unanswered(request))
        self._queue_step(partial(self._permit_and_run_ours, request, call))

    def take_update(self, update: Message) -> None:
        """Show the progress of an agent's own call, and tell the host if it did not ask."""
        call = self._merged(update)
        # A call of ours is shown when it comes as a request. One that only thinks is not shown.
        if call.is_ours(self._tools) or call.kind == "think":
            return
        status = call.fields.get("status")
        has_ended = status in ("completed", "failed")
        if not call.was_asked and (has_ended or status == "in_progress"):
            self._show(call)
            for part in call.parts:
                self._host.expect(part)  # It might never ask, so the host prepares now.
        for part in call.parts:
            if part.status != "running":
                continue
            part.output = self._host.mask(call.output())
            if has_ended:
                part.status = "done" if status == "completed" else "failed"
                if not call.was_asked:
                    self._host.note_unasked(part)

    def take_question(self, connection: AcpConnection, question: Message) -> None:
        """Answer a question at once if the user has no say in it, or else queue it for the gate."""
        call = self._merged(question["params"].get("toolCall") or {})
        answer = partial(answer_question, connection, question)
        if self._has_ended:
            answer(allowed=None)  # None cancels the question.
        elif call.is_ours(self._tools):
            answer(allowed=True)  # It is gated when it comes as a request.
        elif call.asks_to_upload:
            self._warn(
                f"{self._agent_title} asked to index or upload this folder, and was told no."
            )
            answer(allowed=False)
        else:
            self._queue_question(call, answer)

    def _queue_question(self, call: AgentCall, answer: Callable[[bool | None], None]) -> None:
        """Show a call and queue it for the gate. `answer` gets whether it may run.

        If the turn ends first, `answer` gets None.
        """
        call.was_asked = True
        self._show(call)
        withdraw = partial(answer, None)
        self._withdrawals.append(withdraw)

        def reply(allowed: bool) -> None:
            self._withdrawals.remove(withdraw)
            answer(allowed)
            self._finish_step()

        self._queue_step(partial(self._permit_parts, call.parts, reply))

    def _merged(self, update: Message) -> AgentCall:
        """Merge an update into the call that it is about, and return that call."""
        call = self._calls.setdefault(str(update.get("toolCallId")), AgentCall())
        call.merge(update)
        return call

    def _show(self, call: AgentCall) -> None:
        """Add a call's new parts to the turn, and bring its running parts up to date."""
        for index, latest in enumerate(call.latest_parts(self._folder)):
            if index == len(call.parts):
                call.parts.append(latest)
                self._job.turn.blocks.append(latest)
            elif call.parts[index].status == "running":
                part = call.parts[index]
                part.name = latest.name
                part.arguments = latest.arguments
                part.action = latest.action

    def _permit_parts(
        self, parts: list[ToolCall], reply: Callable[[bool], None], index: int = 0
    ) -> None:
        """Have the host decide on each part from `index` on, and reply whether all may run.

        The agent runs all the parts of a call or none, so one refusal denies them all.
        """
        call = parts[index]
        later = parts[index + 1 :]

        def take(permission: Permission) -> None:
            if self._has_ended:
                return
            # A `change` puts masked secrets back, but we cannot alter what the agent writes.
            if not permission.allowed or permission.change:
                for part in parts:
                    if part.status in ("running", "waiting"):
                        part.status = "denied"
                call.output = _WOULD_LOSE_SECRETS if permission.change else permission.words or ""
                reply(False)
            elif index + 1 < len(parts):
                self._permit_parts(parts, reply, index + 1)
            else:
                reply(True)

        if _is_ruled_out(call, self._prompt.tool_set):
            call.decision = f"--tools {self._prompt.tool_set}"
            take(Permission(allowed=False))
        else:
            self._host.permit(call, later, take)

    def _permit_and_run_ours(self, request: Request, call: ToolCall) -> None:
        """Have the host decide on a call of our tool, run it if allowed, and answer the request."""

        def take(permission: Permission) -> None:
            if self._has_ended:
                return
            if permission.allowed:
                self._host.run(call, lambda _ends_the_turn: report())
            else:
                call.output = permission.words or "Denied."
                report()

        def report() -> None:
            content = [
                {"type": "text", "text": _as_prose(call.output)},
                *map(Image.to_wire, call.images),
            ]
            request.answer(content, failed=call.status != "done")
            del self._requests[request]
            self._finish_step()

        self._job.turn.blocks.append(call)
        self._job.turn.activity = "Running tools"
        later = [other for other in self._requests.values() if other is not call]
        self._host.permit(call, later, take)

    def _fail_if_unanswered(self, request: Request) -> None:
        """Fail the turn if a request that the agent no longer waits for still has no result."""
        if request in self._requests and not self._has_ended:
            raise TurnFailed(
                f"{self._agent_title} stopped waiting for {request.name} after "
                f"{time.monotonic() - request.began:.0f} s, which is its own limit. Nothing more "
                "of this turn was run. Ask again, and answer sooner or give it less to do."
            )

    def _queue_step(self, step: Callable[[], None]) -> None:
        """Run a step now, or after those that are ahead of it."""
        self._steps.append(step)
        if len(self._steps) == 1:
            step()

    def _finish_step(self) -> None:
        """Drop the step that was under way, and begin the next."""
        if self._steps:  # The end of the turn may have emptied the queue.
            self._steps.popleft()
        if self._steps:
            self._steps[0]()

    def _warn(self, text: str) -> None:
        self._job.turn.blocks.append(Notice(text, "warning"))


def _is_ruled_out(call: ToolCall, tool_set: str) -> bool:
    """Whether the turn's `--tools` forbids this call of one of the agent's own tools."""
    if tool_set == "kernel":  # This leaves the agent only its tools that read.
        return not isinstance(call.action, Harmless)
    return tool_set == "none"


def _as_prose(result: str) -> str:
    """Return a result so that it does not parse as JSON.

    Gemini CLI parses a result that is JSON, and then fails the call unless it is an object.
    """
    try:
        json.loads(result)
    except (ValueError, RecursionError):
        return result
    return f"Result: {result}"


def answer_question(connection: AcpConnection, question: Message, allowed: bool | None) -> None:
    """Allow or reject a call once, or with None cancel the question.

    We never choose "always", which the agent would keep in its own settings.
    """
    wanted = {True: "allow_once", False: "reject_once", None: ""}[allowed]
    options = question["params"].get("options") or []
    chosen = next((option["optionId"] for option in options if option.get("kind") == wanted), None)
    outcome = {"outcome": "selected", "optionId": chosen} if chosen else {"outcome": "cancelled"}
    connection.answer(question, {"outcome": outcome})
