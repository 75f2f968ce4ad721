"""pi as an Agent, and what else a subcommand can ask of it."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..client.connection import typed
from ..client.turn import Notice
from ..errors import AgentTimeout, CosmosError, SessionError, SetupError, TurnFailed
from ..jobs.job import Job
from ..protocol.messages import Usage
from ..protocol.responses import Response, State
from ..sessions.reading import read_session
from .failures import Failure
from .interface import Abilities, Exchange, Host, Prompt, Report
from .launch import Profile
from .process import AgentProcess, sessions_folder
from .routing import EventRouter, Permits
from .run import Run
from .saved import Saved
from .session_file import SessionFile
from .supervisor import AgentSupervisor

_COMMAND_DEADLINE = 30
_COMPACTION_DEADLINE = 900
_STATE_DEADLINE = 1
_MENDED = (
    "The agent's session file had lost entries, as happens when a disk is full. The turns that "
    "this kernel knows have been written again."
)
_DISTRUSTED = "This folder's own {} were not used. To use them: %config Auggie.trust_folder = True"


class AgentSession:
    """One conversation's agent process and session file. Its running job owns this.

    `start` comes first in each job. `failure` is the provider's, if that ended the last turn.
    """

    process: AgentProcess

    def __init__(self, permits: Permits = lambda *_: False) -> None:
        self.file = SessionFile()
        self._unseen: deque[tuple[SessionFile, int]] = deque()
        self._router = EventRouter(
            permits, lambda: self._unseen.append((self.file, self.file.size))
        )
        self.supervisor = AgentSupervisor(self._router.route)
        self._loaded: tuple[AgentProcess, SessionFile] | None = None
        self._warned: AgentProcess | None = None
        self.failure: Failure | None = None

    def start(self, job: Job, profile: Profile) -> Abilities:
        with self._router.attended_by(job):
            starting = self.supervisor.start(profile)
            if not starting.done():
                job.turn.activity = "Starting the agent"
            agent = self.process = job.wait(starting)
        job.turn.activity = "Working"
        model = agent.model
        tools = agent.bridged and (agent.served is None or agent.served.tools)
        name, priced = (model.full_name, model.has_price) if model else ("", True)
        return Abilities(name, priced, agent.bridged, tools)

    def set_history(self, job: Job, exchanges: Sequence[Exchange]) -> None:
        if self._loaded == (self.process, self.file) and self.file.holds(exchanges):
            return
        try:
            with self._router.attended_by(job):
                self._load(job, exchanges)
        except AgentTimeout:
            self.process.close()
            raise
        except OSError as error:
            raise SetupError(f"Cannot write the agent's session file: {error}.") from None

    def run(self, job: Job, prompt: Prompt, host: Host) -> Report:
        agent = self.process
        if not agent.model and not prompt.text.startswith("/"):
            raise agent.model_problem
        if self._warned is not agent and (unused := agent.unused_from_folder()):
            job.turn.blocks.append(Notice(_DISTRUSTED.format(" and ".join(unused)), "warning"))
        self._warned = agent
        run = Run(job, agent, prompt, host)
        self.file.note_start(run.report.exchange, self.file.size)
        with self._router.heard_by(job, run.take):
            run.finish()
        self.file.keep_private()
        self.failure = run.failure
        if run.left_steers_behind:
            self._loaded = None  # Or the agent would add them to the next prompt.
        return run.report

    def take_unseen(self) -> list[Exchange | None]:
        if (followed := self._follow_agent()) is not None:
            self._unseen.clear()
            return [None, *followed]
        taken = [self._unseen.popleft() for _ in range(len(self._unseen))]
        return [file.note_start(Exchange(), at) for file, at in taken if file is self.file]

    def continue_in(self, file: SessionFile) -> None:
        self.file.release()
        self.file = file

    def close(self) -> None:
        self.supervisor.close()

    def abort(self) -> None:
        """Stop a run that no job started."""
        if agent := self.supervisor.ready:
            agent.connection.request({"type": "abort"})

    def compact(self, job: Job, instructions: str) -> float | None:
        """Returns its cost, if the agent says."""
        wire = {"type": "compact"} | ({"customInstructions": instructions} if instructions else {})
        job.turn.activity = "Compacting the conversation"
        try:
            with self._router.attended_by(job):
                done = job.wait(self.process.connection.request(wire), _COMPACTION_DEADLINE)
        finally:
            if job.cancelled:
                self.process.close()  # pi 0.74.2 cannot abort a compaction.
        usage = done.data.get("usage") if isinstance(done.data, dict) else None
        return Usage.model_validate(usage).dollars if usage else None

    def rename(self, job: Job) -> None:
        self._command(job, "set_session_name", name=self.file.title)

    def _follow_agent(self) -> list[Exchange] | None:
        """Its client or an extension can move it to another session. Returns what that holds."""
        if not (self._loaded and self._loaded == (self.supervisor.ready, self.file)):
            return None
        try:
            reply = self.process.connection.request({"type": "get_state"}).result(_STATE_DEADLINE)
        except (CosmosError, TimeoutError):  # The turn itself finds out what is wrong.
            return None
        state = typed(reply, Response[State]).data
        if not (isinstance(state, State) and state.session_file):
            return None
        if (path := Path(state.session_file)) == self.file.path:
            return None
        self.continue_in(file := SessionFile(state.session_name))
        file.continue_at(path, self.process.launch.cwd)
        self._loaded = (self.process, file)
        with suppress(SessionError):  # A new session has no file yet.
            if said := Saved(path, read_session(path)).messages:
                return [file.note_start(Exchange([each.to_wire() for each in said]), 0)]
        return []

    def _load(self, job: Job, exchanges: Sequence[Exchange]) -> None:
        agent = self.process
        file = self.file
        state = self._state(job)
        settings: list[dict[str, Any]] = []
        if agent.model:
            model = {"provider": agent.model.provider, "modelId": agent.model.id}
            settings += [{"type": "model_change", **model}]
        if state.thinking_level:
            settings += [{"type": "thinking_level_change", "thinkingLevel": state.thinking_level}]
        self._loaded = None
        switched = None
        if path := file.write(exchanges, agent.launch.cwd, sessions_folder(state), settings):
            job.turn.blocks += [Notice(_MENDED, "warning")] * file.mended
            switched = self._command(job, "switch_session", sessionPath=str(path))
        elif agent.used:
            switched = self._command(job, "new_session")
        agent.used = True
        if switched and isinstance(switched.data, dict) and switched.data.get("cancelled"):
            raise TurnFailed("An extension of the agent refused to change the conversation.")
        state = self._state(job) if switched else state
        if file.title and file.title != state.session_name:
            self.rename(job)
        if state.session_file:
            file.continue_at(Path(state.session_file), agent.launch.cwd)
            file.keep_private()
        self._loaded = (agent, file)

    def _command(self, job: Job, kind: str, **fields: Any) -> Response[Any]:
        return job.wait(
            self.process.connection.request({"type": kind, **fields}), _COMMAND_DEADLINE
        )

    def _state(self, job: Job) -> State:
        state = typed(self._command(job, "get_state"), Response[State]).data
        return state if isinstance(state, State) else State()
