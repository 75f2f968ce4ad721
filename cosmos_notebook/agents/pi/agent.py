"""pi as an Agent, with the abilities of `agents/optional.py`.

`agents/interface.py` and that file say what each public method promises. An outside turn is one
that pi took while no job of ours was running, as when an extension or its client prompted it.

The router's `heard_by` gives a job all of pi's events, and its `attended_by` only shows what pi's
extensions ask or say. The session file's `note_start` keeps where a turn begins, for a rewind, and
returns that turn's transcript.
"""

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
        # The file and offset at which each outside turn began.
        self._outside_turns: deque[tuple[SessionFile, int]] = deque()
        self._router = EventRouter(permits, self._note_outside_turn)
        self._supervisor = AgentSupervisor(self._router.route)
        # Which process has read which file. None if it must read the file again.
        self._loaded: tuple[AgentProcess, SessionFile] | None = None
        # The process whose untrusted folder we have warned about.
        self._warned_about: AgentProcess | None = None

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
        """Make pi remember these turns and no others, unless it does already."""
        if self._loaded == (self._process, self._file) and self._file.holds(transcripts):
            return
        try:
            with self._router.attended_by(job):
                self._load(job, transcripts)
        except AgentTimeout:
            self._process.close()  # pi is stuck, so the next turn starts a new process.
            raise
        except OSError as error:
            raise SetupError(f"Cannot write the agent's session file: {error}.") from None

    def run(self, job: Job, prompt: Prompt, host: Host) -> TurnReport:
        """Drive pi through one turn, and note where that turn begins in the session file."""
        agent = self._process
        if not agent.model and not prompt.text.startswith("/"):  # A /command may need no model.
            raise agent.model_problem
        self._warn_once_of_distrust(job, agent)
        start = self._file.size
        driver = TurnDriver(job, agent, prompt, host)
        with self._router.heard_by(job, driver.take):
            report = driver.finish()
        may_have_compacted = report.forgot  # The model no longer sees all earlier turns.
        compaction = self._file.compaction_since(start) if may_have_compacted else []
        if compaction:  # It goes into the transcript, so that a replay compacts too.
            messages = [*report.transcript.messages, *compaction]
            report = replace(report, transcript=replace(report.transcript, messages=messages))
        self._file.note_start(report.transcript, start)
        self._file.keep_private()
        if driver.left_steers_behind:
            self._loaded = None  # A reload drops them. pi would add them to the next prompt.
        return report

    def _warn_once_of_distrust(self, job: Job, agent: AgentProcess) -> None:
        """On a process's first turn, say what of an untrusted folder it has not loaded."""
        if self._warned_about is agent:
            return
        if unused := agent.unused_from_folder():
            job.turn.blocks.append(Notice(_DISTRUSTED.format(" and ".join(unused)), "warning"))
        self._warned_about = agent

    def take_outside_turns(self) -> list[Transcript | None]:
        """Return an empty transcript for each outside turn, which holds its place in the file.

        If pi has moved to another session, the list has None, and then what that session holds.
        """
        followed = self._follow_to_other_session()
        if followed is not None:
            self._outside_turns.clear()
            return [None, *followed]
        taken = [self._outside_turns.popleft() for _ in range(len(self._outside_turns))]
        starts = [start for file, start in taken if file is self._file]
        return [self._file.note_start(Transcript(agent=KIND), start) for start in starts]

    def messages_in(self, transcript: Transcript) -> list[Message]:
        return [
            Message.model_validate(message)
            for message in messages_for(transcript)
            if message.get("role") != COMPACTION
        ]

    def close(self) -> None:
        self._supervisor.close()

    def abort(self) -> None:
        """Stop a run that no job started."""
        if agent := self._supervisor.ready:
            agent.connection.request({"type": "abort"})

    def compact(self, job: Job, instructions: str) -> tuple[Transcript, Usage | None]:
        start = self._file.size
        command = {"type": "compact"}
        if instructions:
            command["customInstructions"] = instructions
        job.turn.activity = "Compacting the conversation"
        try:
            with self._router.attended_by(job):
                reply = job.wait(self._process.connection.request(command), _COMPACTION_DEADLINE)
        finally:
            if job.cancelled:
                self._process.close()  # pi 0.74.2 cannot abort a compaction.
        usage = reply.data.get("usage") if isinstance(reply.data, dict) else None
        compaction = Transcript(agent=KIND, messages=self._file.compaction_since(start))
        spent = Usage.model_validate(usage) if usage else None
        return self._file.note_start(compaction, start), spent

    def providers(self) -> list[str]:
        """Return pi's providers, without the servers of `%auggie connect`."""
        agent = self._supervisor.agent
        if not agent:
            return []
        return sorted(agent.providers.keys() - {server.name for server in agent.launch.servers})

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
        """Set the title, and tell pi now if it has this file open. Otherwise `_load` tells it."""
        self._file.title = title
        if self._pi_has_file_open:
            self._command(job, "set_session_name", name=title)

    def save(self, transcripts: Sequence[Transcript]) -> None:
        """Make the session file, if there is one, end in these turns.

        pi must then read it again.
        """
        self._loaded = None
        with suppress(OSError):  # The next turn tries again, and says so.
            self._file.rewrite(transcripts)

    def saved(self) -> list[SavedConversation]:
        return saved_in(sessions_folder(self._process.get_state().data), self._process.launch.cwd)

    def resume(self, saved: SavedConversation, *, copy: bool) -> Transcript | None:
        """Go on in a saved conversation or a copy, and return what was said.

        Returns None if another conversation has it open.
        """
        title = saved.session.name
        file = SessionFile(f"{title} (copy)" if copy and title else title)
        path = copy_of(saved) if copy else saved.path
        if path == self._file.path:  # Our own lock must not keep us out.
            self._file.release()
        has_lock = file.continue_at(path, folder_of(saved.session))
        if not has_lock:
            return None
        self._continue_in(file)
        return self._adopt_as_transcript(saved.session)

    def delete(self, path: Path) -> bool:
        return delete_session(path)

    def turns_in(self, session: Session) -> list[Turn]:
        said = [entry.message for entry in session.entries if isinstance(entry, MessageEntry)]
        return turns_in(said, folder_of(session))

    @property
    def _pi_has_file_open(self) -> bool:
        """Whether a process is running that has read our session file as it is now."""
        return self._loaded == (self._supervisor.ready, self._file)

    def _note_outside_turn(self) -> None:
        self._outside_turns.append((self._file, self._file.size))

    def _continue_in(self, file: SessionFile) -> None:
        self._file.release()
        self._file = file

    def _adopt_as_transcript(self, session: Session) -> Transcript:
        """Return all that the model sees of a session as one transcript, which starts our file."""
        messages = messages_seen(session)
        turns = turns_in(messages, folder_of(session))
        return self._file.note_start(transcript_of(turns, messages), offset=0)

    def _follow_to_other_session(self) -> list[Transcript] | None:
        """If its client or an extension has moved pi to another session, go on in that one.

        Returns what that session holds, or None if pi has not moved or we cannot tell.
        """
        if not self._pi_has_file_open:
            return None
        try:
            reply = self._process.connection.request({"type": "get_state"}).result(_STATE_DEADLINE)
        except (CosmosError, TimeoutError):  # The turn itself finds out what is wrong.
            return None
        state = typed(reply, Response[State]).data  # Data of an odd shape stays unparsed.
        if not (isinstance(state, State) and state.session_file):
            return None
        path = Path(state.session_file)
        if path == self._file.path:
            return None
        file = SessionFile(state.session_name)
        self._continue_in(file)
        file.continue_at(path, self._process.launch.cwd)
        self._loaded = (self._process, file)
        with suppress(SessionError):  # A new session has no file yet.
            return [self._adopt_as_transcript(read_session(path))]
        return []

    def _load(self, job: Job, transcripts: Sequence[Transcript]) -> None:
        """Write these turns to the session file, and have pi read it or begin an empty session."""
        agent = self._process
        file = self._file
        state = self._state(job)
        settings = _setting_entries(agent, state)
        self._loaded = None
        path = file.write(transcripts, agent.launch.cwd, sessions_folder(state), settings)
        if path and file.mended:
            job.turn.blocks.append(Notice(_MENDED, "warning"))
        has_switched = self._switch_session(job, path)
        if has_switched:
            state = self._state(job)
        if file.title and file.title != state.session_name:
            self._command(job, "set_session_name", name=file.title)
        if state.session_file:  # pi chooses the path of an empty session itself.
            file.continue_at(Path(state.session_file), agent.launch.cwd)
            file.keep_private()
        self._loaded = (agent, file)

    def _switch_session(self, job: Job, path: Path | None) -> bool:
        """Have pi read the session file at `path`, or with None begin an empty session.

        Returns False if there was nothing to do, because a new process has an empty session.
        """
        agent = self._process
        reply = None
        if path:
            reply = self._command(job, "switch_session", sessionPath=str(path))
        elif agent.has_had_session:
            reply = self._command(job, "new_session")
        agent.has_had_session = True
        if reply and isinstance(reply.data, dict) and reply.data.get("cancelled"):
            raise TurnFailed("An extension of the agent refused to change the conversation.")
        return bool(reply)

    def _command(self, job: Job, kind: str, **fields: Any) -> Response[Any]:
        return job.wait(
            self._process.connection.request({"type": kind, **fields}), _COMMAND_DEADLINE
        )

    def _state(self, job: Job) -> State:
        state = typed(self._command(job, "get_state"), Response[State]).data
        return state if isinstance(state, State) else State()


def _setting_entries(agent: AgentProcess, state: State) -> list[dict[str, Any]]:
    """Return the session entries that keep pi on its present model and level of thinking."""
    entries: list[dict[str, Any]] = []
    if agent.model:
        model = {"provider": agent.model.provider, "modelId": agent.model.id}
        entries.append({"type": "model_change", **model})
    if state.thinking_level:
        entries.append({"type": "thinking_level_change", "thinkingLevel": state.thinking_level})
    return entries
