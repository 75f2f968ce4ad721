"""Takes a turn's calls through our gate one at a time: those of our tools, and the agent's own."""

import json
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...errors import TurnFailed
from ...jobs.job import Job
from ...threads import settle
from ...turns.actions import Harmless
from ...turns.turn import Image, Notice, ToolCall
from ..interface import Host, Permission, Prompt
from .calls import AgentCall
from .connection import Connection, Message
from .tool_server import Request

NOT_NOW = "Denied: no turn is running."
_ENDED = {"completed": "done", "failed": "failed"}


class Gating:
    """It lives on its job's thread."""

    def __init__(self, job: Job, host: Host, prompt: Prompt, folder: Path, title: str) -> None:
        self._job = job
        self._host = host
        self._prompt = prompt
        self._folder = folder
        self._title = title
        self._tools = [each["name"] for each in prompt.tools]
        self._calls: dict[str, AgentCall] = {}
        self._requests: dict[Request, ToolCall] = {}  # Those that have no result yet.
        self._questions: list[Callable[[], None]] = []  # Each takes back a question of the agent's.
        self._steps: deque[Callable[[], None]] = deque()  # The first is under way.
        self._has_ended = False

    @property
    def is_waiting(self) -> bool:
        """For us, or for a call that is running."""
        return bool(self._steps) or any(c.status == "running" for c in self._job.turn.tool_calls)

    def check_nothing_waits(self) -> None:
        for request in self._requests:
            self._give_up(request)

    def end(self) -> None:
        """Nothing runs from now on."""
        self._has_ended = True
        self._steps.clear()
        for request in self._requests:
            settle(request.result, None)
        for withdraw in self._questions:
            withdraw()
        self._questions = []
        for call in self._job.turn.tool_calls:
            if call.status in ("running", "waiting"):
                call.status = "stopped"

    def take_request(self, request: Request) -> None:
        """A call of one of our tools."""
        if self._has_ended or request.name not in self._tools:
            request.refuse(NOT_NOW if self._has_ended else f"There is no tool {request.name}.")
            return
        call = ToolCall(f"ours:{id(request)}:{request.began}", request.name, request.arguments)
        self._requests[request] = call
        self._job.then(request.given_up, lambda _: self._give_up(request))
        self._in_turn(partial(self._permit_ours, request, call))

    def take_update(self, update: Message) -> None:
        call = self._merged(update)
        if call.is_ours(self._tools) or call.kind == "think":
            return
        status = _ENDED.get(str(call.said.get("status")))
        if not call.was_asked and (status or call.said.get("status") == "in_progress"):
            self._show(call)
            for each in call.shown:
                self._host.expect(each)
        for each in (each for each in call.shown if each.status == "running"):
            each.output = self._host.mask(call.output())
            if status:
                each.status = "done" if status == "done" else "failed"
            if status and not call.was_asked:
                self._host.note_unasked(each)

    def take_question(self, connection: Connection, question: Message) -> None:
        """The agent asks for permission."""
        call = self._merged(question["params"].get("toolCall") or {})
        answer = partial(answer_question, connection, question)
        if self._has_ended:
            answer(None)
        elif call.is_ours(self._tools):
            answer(True)  # Our server gates it.
        elif call.asks_to_upload:
            self._warn(f"{self._title} asked to index or upload this folder, and was told no.")
            answer(False)
        else:
            call.was_asked = True
            self._show(call)
            withdraw = partial(answer, None)
            self._questions.append(withdraw)

            def reply(allowed: bool) -> None:
                self._questions.remove(withdraw)
                answer(allowed)
                self._next()

            self._in_turn(partial(self._permit_own, call.shown, reply))

    def _merged(self, update: Message) -> AgentCall:
        call = self._calls.setdefault(str(update.get("toolCallId")), AgentCall())
        call.merge(update)
        return call

    def _show(self, call: AgentCall) -> None:
        """Later updates may say more of it."""
        blocks = self._job.turn.blocks
        for at, new in enumerate(call.as_calls(self._folder)):
            if at == len(call.shown):
                call.shown.append(new)
                blocks.append(new)
            elif call.shown[at].status == "running":
                vars(call.shown[at]).update(
                    name=new.name, arguments=new.arguments, action=new.action
                )

    def _permit_own(
        self, calls: list[ToolCall], reply: Callable[[bool], None], at: int = 0
    ) -> None:
        def take(permission: Permission) -> None:
            if self._has_ended:
                return
            if not permission.allowed or permission.change:  # We cannot alter what it writes.
                for each in calls:
                    each.status = "denied" if each.status in ("running", "waiting") else each.status
                calls[at].output = permission.words or ""
                reply(False)
            elif at + 1 < len(calls):
                self._permit_own(calls, reply, at + 1)
            else:
                reply(True)

        tool_set = self._prompt.tool_set
        if tool_set == "none" or (
            tool_set == "kernel" and not isinstance(calls[at].action, Harmless)
        ):
            calls[at].decision = f"--tools {tool_set}"
            take(Permission(False))
        else:
            self._host.permit(calls[at], calls[at + 1 :], take)

    def _permit_ours(self, request: Request, call: ToolCall) -> None:
        def take(permission: Permission) -> None:
            if self._has_ended:
                return
            if permission.allowed:
                self._host.run(call, lambda _: report())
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
            self._next()

        self._job.turn.blocks.append(call)
        self._job.turn.activity = "Running tools"
        later = [each for each in self._requests.values() if each is not call]
        self._host.permit(call, later, take)

    def _give_up(self, request: Request) -> None:
        if request in self._requests and not self._has_ended:
            raise TurnFailed(
                f"{self._title} stopped waiting for {request.name} after "
                f"{time.monotonic() - request.began:.0f} s, which is its own limit. Nothing more "
                "of this turn was run. Ask again, and answer sooner or give it less to do."
            )

    def _in_turn(self, step: Callable[[], None]) -> None:
        self._steps.append(step)
        if len(self._steps) == 1:
            step()

    def _next(self) -> None:
        if self._steps:
            self._steps.popleft()
        if self._steps:
            self._steps[0]()

    def _warn(self, text: str) -> None:
        self._job.turn.blocks.append(Notice(text, "warning"))


def _as_prose(result: str) -> str:
    """Gemini CLI parses a result that is JSON, and then fails the call unless it is an object."""
    try:
        json.loads(result)
    except (ValueError, RecursionError):
        return result
    return f"Result: {result}"


def answer_question(connection: Connection, question: Message, allowed: bool | None) -> None:
    """Never with "always", which the agent would keep in its own settings."""
    wanted = {True: "allow_once", False: "reject_once", None: ""}[allowed]
    options = question["params"].get("options") or []
    chosen = next((each["optionId"] for each in options if each.get("kind") == wanted), None)
    outcome = {"outcome": "selected", "optionId": chosen} if chosen else {"outcome": "cancelled"}
    connection.answer(question, {"outcome": outcome})
