"""An agent that speaks ACP, as an Agent.

`agents/interface.py` and `agents/optional.py` say what each public method promises. ACP cannot
rewind a session or add to its history, so we open a new one and tell it the earlier turns as text.
The dialect is what we know of this agent in particular. The server offers it our tools by MCP.
"""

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
from .connection import AcpConnection, Message, Refused
from .dialects import Dialect
from .driver import AcpDriver, with_next_step
from .gating import NOT_NOW, answer_question
from .session import DEADLINE, AcpSession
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
        self._connection: AcpConnection | None = None
        self._server: ToolServer | None = None
        self._greeting: Message = {}  # Its reply to `initialize`.
        self._session: AcpSession | None = None
        self._commands: list[AgentCommand] = []
        self._history: Sequence[Transcript] = ()
        self._running: tuple[Job, AcpDriver] | None = None

    def prepare(self, profile: Profile) -> None:
        """Only check that the agent is installed, and start nothing.

        It takes seconds and hundreds of megabytes to start, which a replay must not pay.
        """
        self._dialect.command()

    def start(self, job: Job, profile: Profile) -> Abilities:
        """Launch the agent, unless it is running with the same folder and `trust_folder`."""
        has_changed = _launch_settings(profile) != _launch_settings(self._profile)
        self._profile = profile
        if has_changed or not (self._connection and self._connection.is_alive):
            job.turn.activity = f"Starting {self._dialect.title}"
            self._launch(job)
        job.turn.activity = "Working"
        return self._abilities

    def ensure_session(self, job: Job) -> None:
        """Open a session if there is none, since only that shows models, commands and sign-in."""
        if not self._session:
            self._open_session(job, prompt=None)

    def check_tools(self, job: Job) -> None:
        """Raise SetupError unless the agent asks our server for its tools in time."""
        self.ensure_session(job)
        assert self._server
        if not self._server.listed.wait(_TOOLS_DEADLINE):
            raise SetupError(self._no_tools_warning)

    def describe(self) -> Description:
        connection = self._connection
        session = self._session
        return Description(
            state="running" if connection and connection.is_alive else "not running",
            process_id=connection.process_id if connection else None,
            command=connection.command if connection else (),
            abilities=self._abilities,
            models=session.models if session else (),
            commands=self._commands,
            log=connection.log if connection else "",
        )

    def begin_conversation(self, title: str | None) -> None:
        self._history = ()

    def set_history(self, job: Job, transcripts: Sequence[Transcript]) -> None:
        self._history = transcripts

    def run(self, job: Job, prompt: Prompt, host: Host) -> TurnReport:
        """Drive the agent through one turn, in a session that is told all the earlier ones."""
        session = self._session_for(job, prompt)
        session.queue_missed_turns(self._history)  # They are sent along with the prompt.
        sees_images = bool(self._capability("promptCapabilities").get("image"))
        folder = self._profile.folder
        driver = AcpDriver(job, session, prompt, host, folder, sees_images=sees_images)
        self._running = (job, driver)
        try:
            report = driver.finish()
        finally:
            self._running = None
        session.known_turns.append(report.transcript)
        if report.failure:  # We cannot tell how much of the prompt it has kept.
            session.settings = None  # These match no prompt's, so the next turn opens a session.
        elif prompt.tools and self._server and not self._server.listed.is_set():
            job.turn.blocks.append(Notice(self._no_tools_warning, "warning"))
        return report

    def take_outside_turns(self) -> list[Transcript | None]:
        """Return nothing, since this agent takes no turn that a job has not started."""
        return []

    def messages_in(self, transcript: Transcript) -> list[Any]:
        """Return nothing, since ACP gives us no messages in the agent's own form."""
        return []

    def abort(self) -> None:
        """Do nothing, since this agent takes no turn that a job has not started."""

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
        chosen = self._session.model if self._session else ""
        model = ModelInfo(dialect.name, chosen or "default", priced=dialect.has_cost)
        caveat = ""
        if not dialect.guards_secrets:
            template = _READS_SECRETS if dialect.asks else _NEVER_ASKS
            caveat = template.format(dialect.title)
        return Abilities(model, gated=dialect.asks, caveat=caveat)

    @property
    def _no_tools_warning(self) -> str:
        lack = (
            f"{self._dialect.title} has not taken our tools, so it cannot use the kernel or cells."
        )
        return f"{lack} {self._dialect.without_tools}"

    def _capability(self, name: str) -> Message:
        return (self._greeting.get("agentCapabilities") or {}).get(name) or {}

    def _launch(self, job: Job) -> None:
        """Start our tool server and the agent's process, and agree on the protocol's version."""
        self.close()
        dialect = self._dialect
        command = [*dialect.command(), *dialect.flags(self._profile)]
        self._server = ToolServer(self._take_request)
        try:
            environment = {**os.environ, **dialect.environment(self._profile, self._server)}
            self._connection = AcpConnection(command, self._profile.folder, environment, self._hear)
            about = {"name": "cosmos-notebook", "version": "1"}
            greeting = self._connection.request(
                "initialize", protocolVersion=_VERSION, clientCapabilities={}, clientInfo=about
            )
            self._greeting = job.wait(greeting, DEADLINE)
            version = self._greeting.get("protocolVersion")
            if version != _VERSION:
                raise SetupError(
                    f"{dialect.title} speaks version {version} of ACP, and we speak 1."
                )
        except BaseException as error:
            self.close()
            if isinstance(error, AgentExited | AgentTimeout | Refused):
                advice = "Check that its command starts an ACP agent. `%auggie logs` has its log."
                raise SetupError(f"{dialect.title} did not start. {error}\n{advice}") from None
            raise

    def _session_for(self, job: Job, prompt: Prompt) -> AcpSession:
        """Return the session for this prompt, with the user's model and thinking chosen.

        The present one goes on while the history only grows and its settings stay the same.
        """
        session = self._session
        if not (session and session.can_go_on(self._history, _session_settings(prompt))):
            session = self._open_session(job, prompt)
        try:
            session.choose(job, self._profile.model, self._profile.thinking)
        except (Refused, AgentExited) as error:
            raise with_next_step(error, self._dialect) from None
        return session

    def _open_session(self, job: Job, prompt: Prompt | None) -> AcpSession:
        """Replace the session with a new one that has this prompt's tools and system prompt.

        With no prompt it has neither, and serves only to show what the agent offers.
        """
        assert self._connection
        assert self._server
        dialect = self._dialect
        self._end_session()
        self._server.offer(prompt.tools if prompt else [])
        by_http = bool(self._capability("mcpCapabilities").get("http"))
        servers = []
        if not dialect.takes_server_at_start:  # Otherwise `_launch` has told it of the server.
            servers.append(self._server.session_entry(by_http=by_http))
        options = dialect.session_options(self._profile, prompt.tool_set if prompt else "all")
        opening = self._connection.request(
            "session/new", cwd=str(self._profile.folder), mcpServers=servers, **options
        )
        try:
            opened = job.wait(opening, DEADLINE)
            settings = _session_settings(prompt) if prompt else None
            session = AcpSession(dialect, self._connection, opened, settings)
            session.make_it_ask(job)
        except (Refused, AgentExited) as error:
            raise with_next_step(error, dialect) from None
        if prompt:
            rules = f"{prompt.system}\n{_OUR_TOOLS}" if prompt.tools else prompt.system
            # ACP has no system prompt, so this goes before the session's first prompt.
            session.preamble.append(f"<instructions>\n{rules}\n</instructions>")
        self._session = session
        return session

    def _end_session(self) -> None:
        """Drop the session, and close it if the agent can, since it may keep a process for each."""
        if self._session and "close" in self._capability("sessionCapabilities"):
            self._session.connection.request("session/close", sessionId=self._session.id)
        self._session = None

    def _hear(self, connection: AcpConnection, message: Message) -> None:
        """Take a request or notification from the agent, on the reader's thread.

        The running turn gets most of them. With no turn running, permission is refused.
        """
        is_a_question = message["method"] == "session/request_permission"
        update = (message.get("params") or {}).get("update") or {}
        if "id" in message and not is_a_question:  # We serve no other kind of request.
            connection.decline(message)
        elif update.get("sessionUpdate") == "available_commands_update":
            self._commands = [
                AgentCommand(
                    str(command.get("name")), self._dialect.title, str(command.get("description"))
                )
                for command in update.get("availableCommands") or []
            ]
        elif running := self._running:
            job, driver = running
            job.post(partial(driver.take, connection, message))
        elif is_a_question:
            answer_question(connection, message, allowed=False)

    def _take_request(self, request: Request) -> None:
        """Pass a call of one of our tools to the running turn. This runs on a server thread."""
        if running := self._running:
            job, driver = running
            job.post(partial(driver.gating.take_request, request))
        else:
            request.refuse(NOT_NOW)


def _launch_settings(profile: Profile) -> object:
    """Return the choices that a running process cannot change, for comparison."""
    return profile.cwd, profile.trust_folder


def _session_settings(prompt: Prompt) -> object:
    """Return the parts of a prompt that an open session cannot change, for comparison."""
    return prompt.system, prompt.tool_set, prompt.tools
