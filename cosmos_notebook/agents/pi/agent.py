"""pi as an Agent, with all that is optional."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...client.connection import typed
from ...errors import AgentTimeout, CosmosError, SessionError, SetupError, TurnFailed
from ...jobs.job import Job
from ...protocol.messages import Message
from ...protocol.responses import Response, State
from ...sessions.entries import MessageEntry
from ...sessions.reading import Session, read_session
from ...turns.transcript import Transcript
from ...turns.turn import Notice, Turn
from ...turns.usage import Usage
from ..interface import Abilities, Description, Host, Permits, Prompt, TurnReport
from ..optional import SessionPlace
from ..profile import Profile
from ..saved import SavedConversation
from .driver import TurnDriver
from .plain import PlainRequests
from .process import AgentProcess, sessions_folder
from .routing import EventRouter
from .saved import copy_of, delete_session, folder_of, messages_seen, saved_in
from .session_file import SessionFile
from .supervisor import AgentSupervisor
from .transcripts import COMPACTION, KIND, messages_for, transcript_of, turns_in

_COMMAND_DEADLINE = 30
_COMPACTION_DEADLINE = 900
_STATE_DEADLINE = 1
_PING_SECONDS = 120
_MENDED = (
    "The agent's session file had lost entries, as happens when a disk is full. The turns that "
    "this kernel knows have been written again."
)
_DISTRUSTED = "This folder's own {} were not used. To use them: %config Auggie.trust_folder = True"


class PiAgent:
    """One conversation's process and session file. Its running job owns this."""

    kind = KIND
    _process: AgentProcess

    def __init__(self, permits: Permits) -> None:
        self._file = SessionFile()
        self._unseen: deque[tuple[SessionFile, int]] = deque()
        self._router = EventRouter(permits, self._note_unseen_turn)
        self._supervisor = AgentSupervisor(self._router.route)
        self._loaded: tuple[AgentProcess, SessionFile] | None = None
        self._warned: AgentProcess | None = None

    def prepare(self, profile: Profile) -> None:
        self._supervisor.start(profile)

    def start(self, job: Job, profile: Profile) -> Abilities:
        with self._router.attended_by(job):
            starting = self._supervisor.start(profile)
            if not starting.done():
                job.turn.activity = "Starting the agent"
            self._process = job.wait(starting)
        job.turn.activity = "Working"
        return self._process.abilities

    def describe(self) -> Description:
        return self._supervisor.describe()

    def begin_conversation(self, title: str | None) -> None:
        self._continue_in(SessionFile(title))

    def set_history(self, job: Job, transcripts: Sequence[Transcript]) -> None:
        if self._loaded == (self._process, self._file) and self._file.holds(transcripts):
            return
        try:
            with self._router.attended_by(job):
                self._load(job, transcripts)
        except AgentTimeout:
            self._process.close()
            raise
        except OSError as error:
            raise SetupError(f"Cannot write the agent's session file: {error}.") from None

    def run(self, job: Job, prompt: Prompt, host: Host) -> TurnReport:
        agent = self._process
        if not agent.model and not prompt.text.startswith("/"):
            raise agent.model_problem
        if self._warned is not agent and (unused := agent.unused_from_folder()):
            job.turn.blocks.append(Notice(_DISTRUSTED.format(" and ".join(unused)), "warning"))
        self._warned = agent
        start = self._file.size
        driver = TurnDriver(job, agent, prompt, host)
        with self._router.heard_by(job, driver.take):
            report = driver.finish()
        if report.forgot and (compaction := self._file.compaction_since(start)):
            messages = [*report.transcript.messages, *compaction]
            report = replace(report, transcript=replace(report.transcript, messages=messages))
        self._file.note_start(report.transcript, start)
        self._file.keep_private()
        if driver.left_steers_behind:
            self._loaded = None  # Or the agent would add them to the next prompt.
        return report

    def take_unseen(self) -> list[Transcript | None]:
        if (followed := self._follow_agent()) is not None:
            self._unseen.clear()
            return [None, *followed]
        taken = [self._unseen.popleft() for _ in range(len(self._unseen))]
        starts = [start for file, start in taken if file is self._file]
        return [self._file.note_start(Transcript(agent=KIND), start) for start in starts]

    def messages_in(self, transcript: Transcript) -> list[Message]:
        return [
            Message.model_validate(each)
            for each in messages_for(transcript)
            if each.get("role") != COMPACTION
        ]

    def close(self) -> None:
        self._supervisor.close()

    def abort(self) -> None:
        """Stop a run that no job started."""
        if agent := self._supervisor.ready:
            agent.connection.request({"type": "abort"})

    def compact(self, job: Job, instructions: str) -> tuple[Transcript, Usage | None]:
        start = self._file.size
        wire = {"type": "compact"} | ({"customInstructions": instructions} if instructions else {})
        job.turn.activity = "Compacting the conversation"
        try:
            with self._router.attended_by(job):
                done = job.wait(self._process.connection.request(wire), _COMPACTION_DEADLINE)
        finally:
            if job.cancelled:
                self._process.close()  # pi 0.74.2 cannot abort a compaction.
        usage = done.data.get("usage") if isinstance(done.data, dict) else None
        compaction = Transcript((), KIND, self._file.compaction_since(start))
        used = Usage.model_validate(usage) if usage else None
        return self._file.note_start(compaction, start), used

    def providers(self) -> list[str]:
        if not (agent := self._supervisor.agent):
            return []
        return sorted(agent.providers.keys() - {each.name for each in agent.launch.servers})

    def key_in_use(self) -> str:
        return self._process.key_in_use()

    def ping(self, job: Job) -> None:
        reply = job.wait(self._process.ping(_PING_SECONDS), _PING_SECONDS + 5)
        if error := reply.get("errorMessage"):
            raise self._process.explain(error).error()

    def client(self) -> AgentProcess:
        return self._process

    def plain_sender(self, profile: Profile) -> PlainRequests:
        return PlainRequests(self._supervisor, profile)

    def place(self) -> SessionPlace:
        return SessionPlace(self._file.title, self._file.path, self._file.paths)

    def rename(self, job: Job, title: str) -> None:
        self._file.title = title
        if self._loaded == (self._supervisor.ready, self._file):
            self._command(job, "set_session_name", name=title)

    def save(self, transcripts: Sequence[Transcript]) -> None:
        self._loaded = None
        with suppress(OSError):  # The next turn tries again, and says so.
            self._file.rewrite(transcripts)

    def saved(self) -> list[SavedConversation]:
        return saved_in(sessions_folder(self._process.get_state().data), self._process.launch.cwd)

    def resume(self, saved: SavedConversation, *, copy: bool) -> Transcript | None:
        title = saved.session.name
        file = SessionFile(f"{title} (copy)" if copy and title else title)
        self._file.release()
        if not file.continue_at(copy_of(saved) if copy else saved.path, folder_of(saved.session)):
            return None
        self._continue_in(file)
        return self._all_said_in(saved.session)

    def delete(self, path: Path) -> bool:
        return delete_session(path)

    def turns_in(self, session: Session) -> list[Turn]:
        said = [each.message for each in session.entries if isinstance(each, MessageEntry)]
        return turns_in(said, folder_of(session))

    def _note_unseen_turn(self) -> None:
        self._unseen.append((self._file, self._file.size))

    def _continue_in(self, file: SessionFile) -> None:
        self._file.release()
        self._file = file

    def _all_said_in(self, session: Session) -> Transcript:
        said = messages_seen(session)
        return self._file.note_start(transcript_of(turns_in(said, folder_of(session)), said), 0)

    def _follow_agent(self) -> list[Transcript] | None:
        """Its client or an extension can move it to another session. Returns what that holds."""
        if not (self._loaded and self._loaded == (self._supervisor.ready, self._file)):
            return None
        try:
            reply = self._process.connection.request({"type": "get_state"}).result(_STATE_DEADLINE)
        except (CosmosError, TimeoutError):  # The turn itself finds out what is wrong.
            return None
        state = typed(reply, Response[State]).data
        if not (isinstance(state, State) and state.session_file):
            return None
        if (path := Path(state.session_file)) == self._file.path:
            return None
        file = SessionFile(state.session_name)
        self._continue_in(file)
        file.continue_at(path, self._process.launch.cwd)
        self._loaded = (self._process, file)
        with suppress(SessionError):  # A new session has no file yet.
            said = self._all_said_in(read_session(path))
            return [said]
        return []

    def _load(self, job: Job, transcripts: Sequence[Transcript]) -> None:
        agent = self._process
        file = self._file
        state = self._state(job)
        settings: list[dict[str, Any]] = []
        if agent.model:
            model = {"provider": agent.model.provider, "modelId": agent.model.id}
            settings += [{"type": "model_change", **model}]
        if state.thinking_level:
            settings += [{"type": "thinking_level_change", "thinkingLevel": state.thinking_level}]
        self._loaded = None
        switched = None
        if path := file.write(transcripts, agent.launch.cwd, sessions_folder(state), settings):
            if file.mended:
                job.turn.blocks.append(Notice(_MENDED, "warning"))
            switched = self._command(job, "switch_session", sessionPath=str(path))
        elif agent.used:
            switched = self._command(job, "new_session")
        agent.used = True
        if switched and isinstance(switched.data, dict) and switched.data.get("cancelled"):
            raise TurnFailed("An extension of the agent refused to change the conversation.")
        state = self._state(job) if switched else state
        if file.title and file.title != state.session_name:
            self._command(job, "set_session_name", name=file.title)
        if state.session_file:
            file.continue_at(Path(state.session_file), agent.launch.cwd)
            file.keep_private()
        self._loaded = (agent, file)

    def _command(self, job: Job, kind: str, **fields: Any) -> Response[Any]:
        return job.wait(
            self._process.connection.request({"type": kind, **fields}), _COMMAND_DEADLINE
        )

    def _state(self, job: Job) -> State:
        state = typed(self._command(job, "get_state"), Response[State]).data
        return state if isinstance(state, State) else State()
