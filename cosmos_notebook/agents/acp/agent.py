"""An agent that speaks ACP, as an Agent."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

from ...errors import AgentExited, AgentTimeout, SetupError
from ...jobs.job import Job
from ...turns.transcript import Transcript
from ...turns.turn import Notice
from ..interface import Abilities, AgentCommand, Description, Host, Prompt, TurnReport
from ..models import ModelInfo
from ..profile import Profile
from .connection import Connection, Message, Refused
from .dialects import Dialect
from .driver import AcpDriver, explained
from .gating import NOT_NOW, answer_question
from .session import DEADLINE, Session
from .tool_server import Request, ToolServer

_VERSION = 1
_NEVER_ASKS = (
    "We cannot make {} ask, so it may run commands, change files and read secrets without a "
    "question. Our own tools still ask."
)
_READS_SECRETS = (
    "{} asks before it changes anything, but it can read files without asking, and we "
    "can hide only some secrets. What it reads by itself goes to its model unmasked."
)
_OUR_TOOLS = (
    "The tools named here are those of the MCP server `notebook`. Never read or write the open "
    "notebook's .ipynb file with your own tools."
)
_TOOLS_DEADLINE = 15


class AcpAgent:
    """One conversation's process and session. Its running job owns this."""

    def __init__(self, dialect: Dialect) -> None:
        self.kind = dialect.name
        self._dialect = dialect
        self._profile = Profile()
        self._connection: Connection | None = None
        self._server: ToolServer | None = None
        self._greeting: Message = {}  # Its reply to `initialize`.
        self._session: Session | None = None
        self._commands: list[AgentCommand] = []
        self._history: Sequence[Transcript] = ()
        self._running: tuple[Job, AcpDriver] | None = None

    def prepare(self, profile: Profile) -> None:
        """It takes seconds and hundreds of megabytes to start, which a replay must not pay."""
        self._dialect.command()

    def start(self, job: Job, profile: Profile) -> Abilities:
        is_elsewhere = _place_of(profile) != _place_of(self._profile)
        self._profile = profile
        if is_elsewhere or not (self._connection and self._connection.is_alive):
            job.turn.activity = f"Starting {self._dialect.title}"
            self._launch(job)
        job.turn.activity = "Working"
        return self._abilities

    def look_around(self, job: Job) -> None:
        if not self._session:
            self._open_session(job, None)

    def check_tools(self, job: Job) -> None:
        self.look_around(job)
        assert self._server
        if not self._server.listed.wait(_TOOLS_DEADLINE):
            raise SetupError(self._without_tools)

    def describe(self) -> Description:
        connection = self._connection
        session = self._session
        return Description(
            "running" if connection and connection.is_alive else "not running",
            connection.process_id if connection else None,
            connection.command if connection else (),
            self._abilities,
            models=session.models if session else (),
            commands=self._commands,
            log=connection.log if connection else "",
        )

    def begin_conversation(self, title: str | None) -> None:
        self._history = ()

    def set_history(self, job: Job, transcripts: Sequence[Transcript]) -> None:
        self._history = transcripts

    def run(self, job: Job, prompt: Prompt, host: Host) -> TurnReport:
        session = self._session_for(job, prompt)
        session.retell(self._history)
        sees_images = bool(self._capability("promptCapabilities").get("image"))
        folder = self._profile.folder
        driver = AcpDriver(job, session, prompt, host, folder, sees_images=sees_images)
        self._running = (job, driver)
        try:
            report = driver.finish()
        finally:
            self._running = None
        session.told.append(report.transcript)
        if report.failure:  # We cannot tell how much of the prompt it has kept.
            session.made_for = None
        elif prompt.tools and self._server and not self._server.listed.is_set():
            job.turn.blocks.append(Notice(self._without_tools, "warning"))
        return report

    def take_unseen(self) -> list[Transcript | None]:
        return []

    def messages_in(self, transcript: Transcript) -> list[Any]:
        return []

    def abort(self) -> None:
        """It takes no turn that a job has not started."""

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        if self._server:
            self._server.close()
        self._server = None
        self._session = None

    @property
    def _abilities(self) -> Abilities:
        dialect = self._dialect
        chosen = self._session and self._session.model
        model = ModelInfo(dialect.name, chosen or "default", dialect.has_cost)
        caveat = _READS_SECRETS if dialect.asks else _NEVER_ASKS
        said = "" if dialect.guards_secrets else caveat.format(dialect.title)
        return Abilities(model, gated=dialect.asks, caveat=said)

    @property
    def _without_tools(self) -> str:
        lack = (
            f"{self._dialect.title} has not taken our tools, so it cannot use the kernel or cells."
        )
        return f"{lack} {self._dialect.without_tools}"

    def _capability(self, name: str) -> Message:
        return (self._greeting.get("agentCapabilities") or {}).get(name) or {}

    def _launch(self, job: Job) -> None:
        self.close()
        dialect = self._dialect
        command = [*dialect.command(), *dialect.flags(self._profile)]
        self._server = ToolServer(self._take_request)
        try:
            environment = {**os.environ, **dialect.environment(self._profile, self._server)}
            self._connection = Connection(command, self._profile.folder, environment, self._hear)
            about = {"name": "cosmos-notebook", "version": "1"}
            greeting = self._connection.request(
                "initialize", protocolVersion=_VERSION, clientCapabilities={}, clientInfo=about
            )
            self._greeting = job.wait(greeting, DEADLINE)
            if (version := self._greeting.get("protocolVersion")) != _VERSION:
                raise SetupError(
                    f"{dialect.title} speaks version {version} of ACP, and we speak 1."
                )
        except BaseException as error:
            self.close()
            if isinstance(error, AgentExited | AgentTimeout | Refused):
                advice = "Check that its command starts an ACP agent. `%auggie logs` has its log."
                raise SetupError(f"{dialect.title} did not start. {error}\n{advice}") from None
            raise

    def _session_for(self, job: Job, prompt: Prompt) -> Session:
        """It goes on while the history only grows, and the tools stay the same."""
        session = self._session
        goes_on = session and list(self._history[: len(session.told)]) == session.told
        if not (session and goes_on and session.made_for == _setting_of(prompt)):
            session = self._open_session(job, prompt)
        try:
            session.choose(job, self._profile.model, self._profile.thinking)
        except (Refused, AgentExited) as error:
            raise explained(error, self._dialect) from None
        return session

    def _open_session(self, job: Job, prompt: Prompt | None) -> Session:
        assert self._connection
        assert self._server
        dialect = self._dialect
        self._end_session()
        self._server.offer(prompt.tools if prompt else [])
        by_http = bool(self._capability("mcpCapabilities").get("http"))
        servers = [] if dialect.takes_server_at_start else [self._server.described(by_http=by_http)]
        options = dialect.session_options(self._profile, prompt.tool_set if prompt else "all")
        opening = self._connection.request(
            "session/new", cwd=str(self._profile.folder), mcpServers=servers, **options
        )
        try:
            opened = job.wait(opening, DEADLINE)
            session = Session(dialect, self._connection, opened, prompt and _setting_of(prompt))
            session.make_it_ask(job)
        except (Refused, AgentExited) as error:
            raise explained(error, dialect) from None
        if prompt:
            rules = f"{prompt.system}\n{_OUR_TOOLS}" if prompt.tools else prompt.system
            session.unsaid.append(f"<instructions>\n{rules}\n</instructions>")
        self._session = session
        return session

    def _end_session(self) -> None:
        """An agent may keep a process for each."""
        if self._session and "close" in self._capability("sessionCapabilities"):
            self._session.connection.request("session/close", sessionId=self._session.id)
        self._session = None

    def _hear(self, connection: Connection, message: Message) -> None:
        """On the reader's thread."""
        is_a_question = message["method"] == "session/request_permission"
        update = (message.get("params") or {}).get("update") or {}
        if "id" in message and not is_a_question:
            connection.decline(message)
        elif update.get("sessionUpdate") == "available_commands_update":
            self._commands = [
                AgentCommand(
                    str(each.get("name")), self._dialect.title, str(each.get("description"))
                )
                for each in update.get("availableCommands") or []
            ]
        elif running := self._running:
            job, driver = running
            job.post(partial(driver.take, connection, message))
        elif is_a_question:
            answer_question(connection, message, False)

    def _take_request(self, request: Request) -> None:
        """On a thread of the server's."""
        if running := self._running:
            job, driver = running
            job.post(partial(driver.gating.take_request, request))
        else:
            request.refuse(NOT_NOW)


def _place_of(profile: Profile) -> object:
    return profile.cwd, profile.trust_folder


def _setting_of(prompt: Prompt) -> object:
    return prompt.system, prompt.tool_set, prompt.tools
