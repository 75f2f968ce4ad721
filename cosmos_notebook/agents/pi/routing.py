"""Who hears an agent's events: the job that is running, or with none the next one.

The bridge is our extension inside pi. Its requests come as dialogs with the title BRIDGE.
"""

import json
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

from ...client.fold import TurnFold
from ...jobs.job import Job
from ...protocol.events import Event
from ...protocol.ui import (
    ConfirmRequest,
    DialogRequest,
    EditorRequest,
    Notify,
    SelectRequest,
    UIRequest,
)
from ...text import one_line
from ...turns.dialogs import Dialog, DialogReply, Verdict
from ...turns.turn import Notice, ToolCall
from ..interface import Permits
from ..profile import Profile
from ..secrets import masker_for
from .calls import action_of
from .process import BRIDGE, AgentProcess, bridge_message

Hearer = Callable[[AgentProcess, Event, float], None]  # Takes the monotonic time of arrival last.
_MAX_HELD = 200


class EventRouter:
    """Passes each event to the running job, or with none answers it or holds it for the next.

    The reader thread and the running job share this, under its lock. `permits` decides the tool
    calls between turns, and `on_run` is called when pi starts a run between turns.
    """

    def __init__(self, permits: Permits, on_run: Callable[[], None]) -> None:
        self._permits = permits
        self._on_run = on_run
        self._hearer: Hearer | None = None
        self._held: deque[tuple[AgentProcess, Event, float]] = deque(maxlen=_MAX_HELD)
        self._lock = threading.Lock()

    def route(self, agent: AgentProcess, event: Event) -> None:
        with self._lock:
            hear = self._hearer or self._take_between_turns
            hear(agent, event, time.monotonic())

    @contextmanager
    def heard_by(self, job: Job, take: Hearer) -> Iterator[None]:
        """Within the block, have `take` get the held events and each new one, on the job's thread.

        Events that the job has not reached when the block ends go to `_take_leftover`.
        """
        unheard: deque[tuple[AgentProcess, Event, float]] = deque()

        def take_next() -> None:
            if unheard:
                take(*unheard.popleft())

        def post(agent: AgentProcess, event: Event, received: float) -> None:
            unheard.append((agent, event, received))
            job.post(take_next)

        with self._lock:
            self._hearer = post
            while self._held:
                agent, event, received = self._held.popleft()
                if agent.alive:
                    post(agent, event, received)
        try:
            yield
        finally:
            with self._lock:
                self._hearer = None
                while unheard:
                    self._take_leftover(*unheard.popleft())

    def _take_leftover(self, agent: AgentProcess, event: Event, received: float) -> None:
        """Handle an event that came too late for its job.

        The bridge's request is cancelled, another extension's is held, and all else is dropped.
        """
        if isinstance(event, UIRequest) and event.get("title") == BRIDGE:
            agent.cancel_dialog(event.id)
        elif isinstance(event, UIRequest):
            self._held.append((agent, event, received))

    def attended_by(self, job: Job) -> AbstractContextManager[None]:
        """Return a block in which a job shows what extensions ask or say, and no other events.

        This is for work that is not a turn, such as starting pi. The bridge is answered as it is
        between turns.
        """
        fold = TurnFold(job.turn)

        def take(agent: AgentProcess, event: Event, received: float) -> None:
            if isinstance(event, DialogRequest) and event.title == BRIDGE:
                self._take_between_turns(agent, event, received)
            elif isinstance(event, DialogRequest):
                relay_dialog(job, agent, event, received)
            elif isinstance(event, UIRequest) or event.type == "extension_error":
                fold.apply(event)

        return self.heard_by(job, take)

    def _take_between_turns(self, agent: AgentProcess, event: Event, received: float) -> None:
        """Handle an event that no turn hears: answer the bridge, and hold what extensions show.

        A dialog that holds up a run or the agent's start is cancelled, since nobody would see it.
        """
        if event.type == "agent_start":
            self._on_run()
        elif isinstance(event, DialogRequest) and event.title == BRIDGE:
            # The bridge puts its request, as JSON, in the dialog's placeholder.
            reply = self._reply_between_turns(agent, bridge_message(event.get("placeholder")))
            agent.connection.answer(event.id, json.dumps(reply))
        elif isinstance(event, DialogRequest) and (agent.connection.busy or not agent.is_ready):
            agent.cancel_dialog(event.id)
            note = f"{one_line(event.title)} → cancelled, because no cell was running"
            notice = Notify(type="extension_ui_request", id=event.id, method="notify", message=note)
            self._held.append((agent, notice, received))
        elif isinstance(event, UIRequest) or event.type == "extension_error":
            self._held.append((agent, event, received))

    def _reply_between_turns(self, agent: AgentProcess, message: dict[str, Any]) -> dict[str, Any]:
        """Answer the bridge between turns: we offer no tools, and `permits` gates pi's own."""
        folder = agent.launch.cwd
        if message.get("op") == "mask":
            masker = masker_for(Profile(cwd=str(folder), servers=agent.launch.servers))
            return masking_reply(message.get("value"), masker.data)
        if message.get("op") == "prepare":  # A run is starting. `refused` makes the bridge end it.
            return {"tools": [], "refused": agent.model is None}
        call = ToolCall(id="", name=str(message.get("name")), arguments=arguments_in(message))
        # `opens` is the file that pi says the call would open.
        call.action = action_of(call.name, call.arguments, folder, opens=message.get("opens"))
        refusal = "Denied: no cell is running, so nobody can approve this."
        # A request to gate a call reads `allow` and `reason`. One to run our tool reads `error`.
        return {"allow": self._permits(call, folder), "reason": refusal, "error": refusal}


def masking_reply(value: Any, mask: Callable[[Any], Any]) -> dict[str, Any]:
    """Return the reply to the bridge's request to mask a value.

    A value with no secret is not sent back, since pi 0.74.2 reads a long line slowly.
    """
    masked = mask(value)
    return {"unchanged": True} if masked == value else {"value": masked}


def arguments_in(message: dict[str, object]) -> dict[str, object]:
    """Return the arguments of the call that the bridge asks about, always as a dict."""
    given = message.get("input")
    return given if isinstance(given, dict) else {"input": given}


def relay_dialog(job: Job, agent: AgentProcess, request: DialogRequest, received: float) -> None:
    """Put an extension's dialog to the user, and leave a line about it in the transcript."""
    dialog = _dialog_of(request, received)

    def send(answer: Future[DialogReply]) -> None:
        reply = answer.result()
        if isinstance(reply, Verdict):  # Only our own approvals give one, and pi cannot take it.
            agent.cancel_dialog(request.id)
        else:
            agent.connection.answer(request.id, reply)

    job.then(dialog.answer, lambda _: job.turn.blocks.append(Notice(dialog.summary())))
    dialog.answer.add_done_callback(send)
    job.open(dialog)


def _dialog_of(request: DialogRequest, received: float) -> Dialog:
    deadline = received + request.timeout / 1000 if request.timeout else None
    make_dialog = partial(Dialog, title=request.title, deadline=deadline)
    match request:
        case ConfirmRequest():
            return make_dialog("confirm", message=request.message or "")
        case SelectRequest():
            return make_dialog("select", options=request.options)
        case EditorRequest():
            return make_dialog("editor", text=request.prefill or "")
        case _:
            return make_dialog("input", text=request.get("placeholder") or "")
