"""A running agent, with the bridge if it can load it."""

import itertools
import json
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...client.blocking import AgentClient
from ...client.connection import Listener
from ...client.transport import SubprocessTransport
from ...errors import AgentExited, CommandRefused, CosmosError, FailureKind, SetupError
from ...protocol.events import Event
from ...protocol.framing import repair
from ...protocol.messages import Model
from ...protocol.responses import SlashCommand, State
from ...protocol.ui import SetStatus
from ...text import well_formed
from ...threads import settle
from ..failures import Failure, explain_failure
from ..home import cosmos_home
from ..interface import Abilities
from ..keys import keys_file
from ..models import NO_MODEL, find_model
from ..servers import ServedModel, Server, is_loopback
from .launch import Launch
from .models import describe_key, info_of, is_incidental, usual_model
from .node import find_node, node_version

BRIDGE = "cosmos-notebook:bridge"
_BRIDGE_COMMAND = "cosmos-notebook"
_BRIDGE_ARGS = ("-e", str(Path(__file__).with_name("bridge") / "main.js"))
_BRIDGE_DEADLINE = 60


class AgentProcess(AgentClient):
    """A client whose events go to `listener`, with what it learned at start.

    `model` is the one that turns will use. Without one, `model_problem` says why.
    Its supervisor sets it up, and after that the conversation's running job owns it.
    """

    def __init__(
        self, launch: Launch, flags: Sequence[str], listener: Listener, *, with_bridge: bool
    ) -> None:
        if not launch.cwd.is_dir():
            raise SetupError(f"The agent's folder {launch.cwd} does not exist. Check `cwd`.")
        guard = ["--no-extensions"] if "extensions" in launch.distrusted else []
        self.launch = launch
        self.process = SubprocessTransport(
            launch.command,
            args=[*guard, *(_BRIDGE_ARGS if with_bridge else ()), *flags],
            cwd=launch.cwd,
            env=launch.environment(bridged=with_bridge),
        )
        super().__init__(self.process)
        self.connection = self._connection
        self.runs = self._runs
        self._stop_handling_ui()
        self.connection.subscribe(self._take_event)
        self.connection.ended.add_done_callback(self._fail_bridge_requests)
        self.model: Model | None = None
        self.model_problem: CosmosError = SetupError(NO_MODEL)
        self.models: list[Model] = []
        self.providers: dict[str, dict[str, Any]] = {}
        self.slash_commands: list[SlashCommand] = []
        self.bridged = self.is_ready = self.used = self.refuses_schemas = False
        self._listener = listener
        self._bridge_ids = itertools.count(1)
        self._bridge_requests: dict[int, Future[Any]] = {}

    @property
    def alive(self) -> bool:
        return self.process.exit_code is None and not self.connection.ended.done()

    @property
    def server(self) -> Server | None:
        """The model's server, if it came from `%auggie connect`."""
        provider = self.model and self.model.provider
        return next((each for each in self.launch.servers if each.name == provider), None)

    @property
    def has_own_server(self) -> bool:
        """Whether the model's server is on this machine, or came from `%auggie connect`."""
        address = str(self.model.get("baseUrl", "")) if self.model else ""
        return self.server is not None or is_loopback(address)

    @property
    def served(self) -> ServedModel | None:
        models = self.server.models if self.server else ()
        return next((each for each in models if self.model and each.id == self.model.id), None)

    @property
    def abilities(self) -> Abilities:
        takes_tools = self.served is None or self.served.tools
        model = info_of(self.model) if self.model else None
        return Abilities(model, gated=self.bridged, tools=self.bridged and takes_tools)

    def get_ready(self) -> None:
        """Shake hands, and learn what the agent has."""
        self.start()
        try:
            commands = self.get_commands().data.commands
        except CommandRefused:
            commands = []
        self.bridged = any(each.name == _BRIDGE_COMMAND for each in commands)
        self.slash_commands = [each for each in commands if each.name != _BRIDGE_COMMAND]
        self.providers = self._look_up("providers") or {}
        self.models = self.get_available_models().data.models
        model = self.get_state().data.model
        # With no key, pi reports a placeholder.
        self.model = model if model and model.id != "unknown" else None
        self.is_ready = True

    def choose_model(self, typed: str) -> Model:
        """The named model; else the latest login's; else one that the user meant for models."""
        if typed:
            models = {info_of(each): each for each in self.models}
            return models[find_model(list(models), typed)]
        if self.model and {"--model", "--provider", "--models"} & set(self.launch.command):
            return self.model
        usable = [each for each in self.models if each.provider == self.launch.logins.chosen]
        if not usable:
            incidental = {p for p in {m.provider for m in self.models} if self._is_incidental(p)}
            if incidental:
                incidental.discard(self._look_up("configuredProvider"))
            usable = [each for each in self.models if each.provider not in incidental]
            if not usable and incidental:
                raise SetupError(
                    f"{NO_MODEL} The credentials here would also open {min(incidental)}: to send "
                    "your notebook there, choose it with `%auggie model`."
                )
        if self.model and (not self.models or self.model.provider in {m.provider for m in usable}):
            return self.model
        if chosen := usable and usual_model(usable, self._look_up("defaultModels") or {}):
            return chosen
        raise SetupError(NO_MODEL)

    def nearest_thinking(self, level: str) -> str:
        """pi 0.74.2 ignores `max`, and has no command that lists its levels."""
        try:
            return level if level != "max" or self.get_available_thinking_levels() else ""
        except CommandRefused:
            return "xhigh"

    def unused_from_folder(self) -> list[str]:
        """What was passed over because the folder is not trusted. pi 1.11 does that to skills."""
        folder = self.launch.cwd
        skills = [file for own in (".pi", ".agents") for file in folder.glob(f"{own}/skills/*")]
        loaded = [c.get("sourceInfo", {}).get("path", "") for c in self.slash_commands]
        skipped = skills and not any(path.startswith(str(s)) for s in skills for path in loaded)
        return [*self.launch.distrusted, *(["skills"] if skipped else [])]

    def key_in_use(self) -> str:
        provider = self.model.provider if self.model else ""
        if self.server:
            return "the key typed at `%auggie connect`" if self.server.key else "no key"
        if key := self.launch.logins.by_provider.get(provider):
            ending = f" ending in {key[-4:]}" if len(key) >= 20 else ""
            return f"the key{ending} that `%auggie login` saved in {keys_file()}"
        return f"the key from {describe_key(self.providers.get(provider, {}))}"

    def explain(self, error: str, hint: FailureKind | None = None) -> Failure:
        model = self.model or Model(id="", provider="The provider")
        address = str(model.get("baseUrl", ""))
        return explain_failure(
            error, model.full_name, address, connected=self.server is not None, hint=hint
        )

    def ping(self, seconds: float) -> Future[Any]:
        """The cheapest request there is."""
        hello = [{"role": "user", "content": "Hi"}]
        return self.ask_bridge("complete", messages=hello, maxTokens=16, timeoutMs=seconds * 1000)

    def ask_bridge(self, operation: str, **fields: Any) -> Future[Any]:
        """Run one of the operations in bridge/providers.js."""
        number = next(self._bridge_ids)
        future = Future[Any]()
        self._bridge_requests[number] = future
        future.add_done_callback(lambda _: self._bridge_requests.pop(number, None))
        message = f"/{_BRIDGE_COMMAND} {bridge_json({'id': number, 'op': operation, **fields})}"
        sent = self.connection.request({"type": "prompt", "message": message}, aside=True)

        def pass_on_failure(done: Future[Any]) -> None:
            if error := done.exception():
                settle(future, error)

        sent.add_done_callback(pass_on_failure)
        return future

    def _look_up(self, operation: str) -> Any:
        """None where this agent cannot tell."""
        with suppress(CommandRefused, TimeoutError):
            return self.ask_bridge(operation).result(_BRIDGE_DEADLINE) if self.bridged else None
        return None

    def _is_incidental(self, provider: str) -> bool:
        saved = provider in self.launch.logins.keys
        return not saved and is_incidental(provider, self.providers.get(provider, {}))

    def _take_event(self, event: Event) -> None:
        news = bridge_news(event)
        if news is None or "id" not in news:
            self._listener(event)
        elif future := self._bridge_requests.get(news["id"]):
            failed = "error" in news and CommandRefused("a request", str(news["error"]))
            settle(future, failed or news.get("result"))

    def _fail_bridge_requests(self, ended: Future[AgentExited]) -> None:
        for future in list(self._bridge_requests.values()):
            settle(future, AgentExited(*ended.result().args))


def bridge_json(fields: dict[str, Any]) -> str:
    """For the bridge, which passes the user's text to a provider that may refuse half a pair."""
    return well_formed(json.dumps(fields, ensure_ascii=False))


def bridge_message(text: object) -> dict[str, Any]:
    try:
        message = json.loads(repair(str(text).encode()))
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}


def bridge_news(event: Event) -> dict[str, Any] | None:
    is_news = isinstance(event, SetStatus) and event.status_key == BRIDGE
    return bridge_message(event.get("statusText")) if is_news else None


def sessions_folder(state: State) -> Path:
    return Path(state.session_file).parent if state.session_file else cosmos_home() / "sessions"


def start_failure(error: AgentExited) -> SetupError:
    advice = "Run `%auggie doctor`."
    if "SyntaxError" in error.stderr:
        found = ".".join(map(str, node_version(find_node())))
        advice = f"Node {found} may be too old for it: pi 1.11 needs Node 22.19 or later."
    elif error.exit_code == 127:
        find_node()
    was_killed = error.exit_code is not None and error.exit_code < 0
    kind = FailureKind.DIED if was_killed else FailureKind.SETUP
    return SetupError(f"The agent did not start. {error}\n{advice}", kind=kind)
