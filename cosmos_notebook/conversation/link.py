"""A conversation's line to its agent: who hears the events, and which session it is on."""

from __future__ import annotations

import json
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from ..agent.launch import Profile
from ..agent.process import BRIDGE as BRIDGE_TITLE
from ..agent.process import Agent, bridge_message, sessions_folder
from ..client.connection import typed
from ..client.fold import TurnFold
from ..errors import AgentTimeout, SetupError, TurnFailed
from ..protocol.events import Event
from ..protocol.responses import Response, State
from ..protocol.ui import DialogRequest, Notify, UIRequest
from ..text import one_line
from .approval import only_reads_inside
from .history import Exchange, History
from .job import Job
from .live import relay_dialog
from .slot import AgentSlot

_Hearer = Callable[[Agent, Event, float], None]
_MAX_HELD = 200
_COMMAND_DEADLINE = 30


class Link:
    """`allows_all` rules tool calls between turns, which only `auggie.client` can cause."""

    def __init__(self) -> None:
        self.slot = AgentSlot(self._route)
        self.history = History()
        self.allows_all: Callable[[], bool] = lambda: False
        self._hearer: _Hearer | None = None
        self._held: deque[tuple[Agent, Event, float]] = deque(maxlen=_MAX_HELD)
        self._routing = threading.Lock()
        self._agreed_with: Agent | None = None

    @contextmanager
    def heard_by(self, job: Job, take: _Hearer) -> Iterator[None]:
        """Hand a job the requests that came between turns, and every event from now on."""

        unheard: deque[tuple[Agent, Event, float]] = deque()

        def post(agent: Agent, event: Event, received: float) -> None:
            unheard.append((agent, event, received))
            job.post(lambda: take(*unheard.popleft()) if unheard else None)

        with self._routing:
            self._hearer = post
            while self._held:
                agent, event, received = self._held.popleft()
                if agent.alive:
                    post(agent, event, received)
        try:
            yield
        finally:
            with self._routing:
                self._hearer = None
            while unheard:  # These came as the job ended, and belong to the next.
                agent, event, _ = unheard.popleft()
                if isinstance(event, UIRequest) and event.get("title") == BRIDGE_TITLE:
                    agent.connection.answer(event.id, None)
                elif isinstance(event, UIRequest):
                    self._take_between_turns(agent, event)

    def attended_by(self, job: Job) -> AbstractContextManager[None]:
        """For work that is no turn: the job shows what extensions ask, and nothing else."""
        fold = TurnFold(job.turn)

        def take(agent: Agent, event: Event, received: float) -> None:
            if isinstance(event, DialogRequest) and event.title == BRIDGE_TITLE:
                self._take_between_turns(agent, event)
            elif isinstance(event, DialogRequest):
                relay_dialog(job, agent, event, received)
            elif isinstance(event, Notify):
                fold.apply(event)

        return self.heard_by(job, take)

    def agent_for(self, job: Job, profile: Profile) -> Agent:
        """A running agent whose session is this history."""
        starting = self.slot.start(profile)
        if not starting.done():
            job.turn.activity = "Starting the agent"
        agent = job.wait(starting)
        if agent is not self._agreed_with or not self.history.agrees:
            try:
                self._agree(job, agent)
            except AgentTimeout:
                agent.close()
                raise
            except OSError as error:
                raise SetupError(f"Cannot write the agent's session file: {error}.") from None
        job.turn.activity = "Working"
        return agent

    def command(self, job: Job, agent: Agent, kind: str, **fields: Any) -> Response[Any]:
        return job.wait(agent.connection.request({"type": kind, **fields}), _COMMAND_DEADLINE)

    def state(self, job: Job, agent: Agent) -> State:
        state = typed(self.command(job, agent, "get_state"), Response[State]).data
        return state if isinstance(state, State) else State()

    def _agree(self, job: Job, agent: Agent) -> None:
        history, folder = self.history, agent.launch.cwd
        state = self.state(job, agent)
        settings: list[dict[str, Any]] = []
        if agent.model:
            model = {"provider": agent.model.provider, "modelId": agent.model.id}
            settings += [{"type": "model_change", **model}]
        if state.thinking_level:
            settings += [{"type": "thinking_level_change", "thinkingLevel": state.thinking_level}]
        history.agrees = False
        if file := history.write(folder, sessions_folder(state), settings):
            switched = self.command(job, agent, "switch_session", sessionPath=str(file))
        elif agent.used:
            switched = self.command(job, agent, "new_session")
        else:
            switched = None
        agent.used = True
        if switched and isinstance(switched.data, dict) and switched.data.get("cancelled"):
            raise TurnFailed("An extension of the agent refused to change the conversation.")
        state = self.state(job, agent) if switched else state
        if history.title and history.title != state.session_name:
            self.command(job, agent, "set_session_name", name=history.title)
        history.file = Path(state.session_file) if state.session_file else None
        history.files |= {history.file} if history.file else set()
        history.folder, history.agrees, self._agreed_with = folder, True, agent

    def _route(self, agent: Agent, event: Event) -> None:
        with self._routing:
            if self._hearer:
                self._hearer(agent, event, time.monotonic())
            else:
                self._take_between_turns(agent, event)

    def _take_between_turns(self, agent: Agent, event: Event) -> None:
        if event.type == "agent_start":
            # We did not see what was said, so no later turn may replay.
            self.history.add(Exchange(uuid.uuid4().hex, [], offset=self.history.file_size))
        elif isinstance(event, DialogRequest) and event.title == BRIDGE_TITLE:
            message = bridge_message(event.get("placeholder"))
            agent.connection.answer(event.id, json.dumps(self._reply_unwatched(agent, message)))
        elif isinstance(event, DialogRequest) and (agent.connection.busy or not self.slot.ready):
            agent.connection.answer(event.id, None)
            note = f"{one_line(event.title)} → cancelled, because no cell was running"
            notice = Notify(type="extension_ui_request", id=event.id, method="notify", message=note)
            self._held.append((agent, notice, time.monotonic()))
        elif isinstance(event, UIRequest) or event.type == "extension_error":
            self._held.append((agent, event, time.monotonic()))

    def _reply_unwatched(self, agent: Agent, message: dict[str, Any]) -> dict[str, Any]:
        arguments = message.get("input")
        reads = isinstance(arguments, dict) and only_reads_inside(
            str(message.get("name")), arguments, agent.launch.cwd
        )
        refusal = "Denied: no cell is running, so nobody can approve this."
        allow = reads or self.allows_all()
        return {
            "tools": [],
            "refused": agent.model is None,
            "allow": allow,
            "reason": refusal,
            "error": refusal,
        }
