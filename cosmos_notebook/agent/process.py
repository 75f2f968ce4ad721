"""A running agent, with the bridge if it can load it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..client.blocking import AgentClient
from ..client.connection import Listener
from ..client.transport import SubprocessTransport
from ..errors import AgentExited, CommandRefused, SetupError, UsageError, suggest
from ..protocol.messages import Model
from ..protocol.responses import SlashCommand, State
from .home import cosmos_home
from .launch import Launch
from .node import find_node, node_version

BRIDGE_TITLE = "cosmos-notebook:bridge"
_BRIDGE_COMMAND = "cosmos-notebook"
_BRIDGE_FILE = Path(__file__).with_name("bridge.js")
NO_MODEL = (
    "The agent has no model. Run `%auggie login anthropic` (or another provider) to give it a "
    "key, or `%auggie connect http://localhost:11434` to use a local server."
)


class Agent(AgentClient):
    """A client whose dialogs go to `listener`, with what it learned at start."""

    def __init__(self, launch: Launch, args: Sequence[str], listener: Listener) -> None:
        if not launch.cwd.is_dir():
            raise SetupError(f"The agent's folder {launch.cwd} does not exist. Check `cwd`.")
        guard = ["--no-extensions"] if launch.extensions_off else []
        self.launch = launch
        self.process = SubprocessTransport(
            launch.command, args=[*guard, *args], cwd=launch.cwd, env=launch.env
        )
        super().__init__(self.process)
        self.connection = self._connection
        self._stop_handling_ui()
        self.connection.subscribe(listener)
        self.model: Model | None = None
        self.models: list[Model] = []
        self.slash_commands: list[SlashCommand] = []
        self.bridged = False
        self.used = False

    @property
    def alive(self) -> bool:
        return self.process.exit_code is None and not self.connection.ended.done()

    def get_ready(self) -> None:
        """Shake hands, and learn what the agent has."""
        self.start()
        self.models = self.get_available_models().data.models
        model = self.get_state().data.model
        # With no key, pi reports a placeholder.
        self.model = model if model and model.id != "unknown" else None
        try:
            commands = self.get_commands().data.commands
        except CommandRefused:
            commands = []
        self.bridged = any(each.name == _BRIDGE_COMMAND for each in commands)
        self.slash_commands = [each for each in commands if each.name != _BRIDGE_COMMAND]

    def find_model(self, typed: str) -> Model:
        """The model with this name or id, or the only one whose name holds this text."""
        if not self.models:
            raise SetupError(NO_MODEL)
        wanted = typed.lower()
        found = [m for m in self.models if m.full_name.lower() == wanted]
        found = found or [m for m in self.models if m.id.lower() == wanted]
        found = found or [m for m in self.models if wanted in m.full_name.lower()]
        if len(found) == 1:
            return found[0]
        if found:
            names = ", ".join(model.full_name for model in found[:8])
            raise UsageError(f"{typed!r} fits several models: {names}. Give the full name.")
        hint = suggest(typed, [name for m in self.models for name in (m.full_name, m.id)])
        raise UsageError(f"No model {typed!r} has a key.{hint} `%auggie model` lists them.")


def sessions_folder(state: State) -> Path:
    return Path(state.session_file).parent if state.session_file else cosmos_home() / "sessions"


def bridge_args() -> list[str]:
    return ["-e", str(_BRIDGE_FILE)]


def start_failure(error: AgentExited) -> SetupError:
    advice = "Run `%auggie doctor`."
    if "SyntaxError" in error.stderr:
        found = ".".join(map(str, node_version(find_node())))
        advice = f"Node {found} may be too old for it: pi 1.10 needs Node 22.19 or later."
    elif error.exit_code == 127:
        find_node()
    return SetupError(f"The agent did not start. {error}\n{advice}")
