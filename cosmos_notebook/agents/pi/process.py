"""A running agent, with the bridge if it can load it.

The bridge is our extension inside pi. We send it requests as a /command, and it sends us news,
including its replies, as status events. A provider is incidental if it is open only through
credentials that were set for something else, such as storage.
"""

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
_MODEL_FLAGS = {"--model", "--provider", "--models"}
_SHORTEST_HINTED_KEY = 20  # The last characters of a shorter key would give away too much.
_COMMAND_NOT_FOUND = 127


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
        distrust_args = ["--no-extensions"] if "extensions" in launch.distrusted else []
        bridge_args = _BRIDGE_ARGS if with_bridge else ()
        self.launch = launch
        self.process = SubprocessTransport(
            launch.command,
            args=[*distrust_args, *bridge_args, *flags],
            cwd=launch.cwd,
            env=launch.environment(bridged=with_bridge),
        )
        super().__init__(self.process)
        self.connection = self._connection
        self.runs = self._runs  # The queue of prompts for the agent to run.
        self._stop_handling_ui()  # The listener answers dialogs, in place of the base class.
        self.connection.subscribe(self._take_event)
        self.connection.ended.add_done_callback(self._fail_bridge_requests)
        self.model: Model | None = None
        self.model_problem: CosmosError = SetupError(NO_MODEL)
        self.models: list[Model] = []
        self.providers: dict[str, dict[str, Any]] = {}  # Where each provider's key comes from.
        self.slash_commands: list[SlashCommand] = []
        self.bridged = False  # It has loaded the bridge.
        self.is_ready = False  # `get_ready` has finished.
        self.has_had_session = False  # So its session may no longer be empty.
        self.refuses_schemas = False  # Its server has rejected a request for structured output.
        self._listener = listener
        self._bridge_ids = itertools.count(1)
        self._bridge_requests: dict[int, Future[Any]] = {}

    @property
    def alive(self) -> bool:
        return self.process.exit_code is None and not self.connection.ended.done()

    @property
    def server(self) -> Server | None:
        """The model's server, if it came from `%auggie connect`."""
        provider = self.model.provider if self.model else None
        return next((server for server in self.launch.servers if server.name == provider), None)

    @property
    def has_own_server(self) -> bool:
        """Whether the model's server is on this machine, or came from `%auggie connect`."""
        address = str(self.model.get("baseUrl", "")) if self.model else ""
        return self.server is not None or is_loopback(address)

    @property
    def served(self) -> ServedModel | None:
        """The model as its server describes it, if that came from `%auggie connect`."""
        server = self.server
        if not server or not self.model:
            return None
        return next((served for served in server.models if served.id == self.model.id), None)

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
        self.bridged = any(command.name == _BRIDGE_COMMAND for command in commands)
        self.slash_commands = [command for command in commands if command.name != _BRIDGE_COMMAND]
        self.providers = self._look_up("providers") or {}
        self.models = self.get_available_models().data.models
        model = self.get_state().data.model
        # With no key, pi reports a placeholder.
        self.model = model if model and model.id != "unknown" else None
        self.is_ready = True

    def choose_model(self, typed: str) -> Model:
        """Return the model that the user typed, or with none typed the best default.

        The default is pi's present model if pi's command line chose it, if the user meant its
        provider, or if pi lists no models. Otherwise it is pi's usual one of those the user meant.
        """
        if typed:
            models = {info_of(model): model for model in self.models}
            return models[find_model(list(models), typed)]
        if self.model and _MODEL_FLAGS.intersection(self.launch.command):
            return self.model
        usable = self._models_the_user_meant()
        usable_providers = {model.provider for model in usable}
        if self.model and (not self.models or self.model.provider in usable_providers):
            return self.model
        if not usable:
            raise SetupError(NO_MODEL)
        return usual_model(usable, defaults=self._look_up("defaultModels") or {})

    def _models_the_user_meant(self) -> list[Model]:
        """Return the latest login's models, or else those of all providers that are not incidental.

        Raises SetupError if only incidental providers have any.
        """
        latest_login = self.launch.logins.chosen
        if usable := [model for model in self.models if model.provider == latest_login]:
            return usable
        providers = {model.provider for model in self.models}
        incidental = set(filter(self._is_incidental, providers))
        if incidental:  # The provider that pi's own settings name was chosen on purpose.
            incidental.discard(self._look_up("configuredProvider"))
        usable = [model for model in self.models if model.provider not in incidental]
        if not usable and incidental:
            raise SetupError(
                f"{NO_MODEL} The credentials here would also open {min(incidental)}: to send "
                "your notebook there, choose it with `%auggie model`."
            )
        return usable

    def nearest_thinking(self, level: str) -> str:
        """Return the level of thinking to ask pi for, which differs from `level` only for `max`.

        pi 0.74.2 ignores `max`, so it gets `xhigh`. We know that release by its refusing to list
        its levels. For an agent that lists none, the result is empty.
        """
        if level != "max":
            return level
        try:
            return level if self.get_available_thinking_levels() else ""
        except CommandRefused:
            return "xhigh"

    def unused_from_folder(self) -> list[str]:
        """Name the kinds of thing in the folder that pi passed over because it is not trusted.

        We hold back extensions and shell settings. pi 1.11 holds back skills by itself.
        """
        unused = list(self.launch.distrusted)
        folder = self.launch.cwd
        skills = [*folder.glob(".pi/skills/**/*.md"), *folder.glob(".agents/skills/**/*.md")]
        # Each skill that pi has loaded is a /command, which names its file.
        loaded = [command.get("sourceInfo", {}).get("path", "") for command in self.slash_commands]
        has_loaded_one = any(path.startswith(str(skill)) for skill in skills for path in loaded)
        if skills and not has_loaded_one:
            unused.append("skills")
        return unused

    def key_in_use(self) -> str:
        """Say in words which key the model uses, and where it comes from."""
        provider = self.model.provider if self.model else ""
        if self.server:
            return "the key typed at `%auggie connect`" if self.server.key else "no key"
        if key := self.launch.logins.by_provider.get(provider):
            ending = f" ending in {key[-4:]}" if len(key) >= _SHORTEST_HINTED_KEY else ""
            return f"the key{ending} that `%auggie login` saved in {keys_file()}"
        return f"the key from {describe_key(self.providers.get(provider, {}))}"

    def explain(self, error: str, hint: FailureKind | None = None) -> Failure:
        """Classify and explain an error from the present model's provider."""
        model = self.model or Model(id="", provider="The provider")
        address = str(model.get("baseUrl", ""))
        return explain_failure(
            error, model.full_name, address, connected=self.server is not None, hint=hint
        )

    def ping(self, seconds: float) -> Future[Any]:
        """Send the model the cheapest request there is, and return the future of its reply."""
        hello = [{"role": "user", "content": "Hi"}]
        return self.ask_bridge("complete", messages=hello, maxTokens=16, timeoutMs=seconds * 1000)

    def cancel_dialog(self, dialog_id: str) -> None:
        self.connection.answer(dialog_id, None)

    def ask_bridge(self, operation: str, **fields: Any) -> Future[Any]:
        """Start one of the operations in bridge/providers.js, and return the future of its result.

        `_take_event` settles that when the bridge replies.
        """
        request_id = next(self._bridge_ids)
        future = Future[Any]()
        self._bridge_requests[request_id] = future
        future.add_done_callback(lambda _: self._bridge_requests.pop(request_id, None))
        request = bridge_json({"id": request_id, "op": operation, **fields})
        prompt = {"type": "prompt", "message": f"/{_BRIDGE_COMMAND} {request}"}
        sent = self.connection.request(prompt, aside=True)  # An aside starts no run.

        def pass_on_failure(done: Future[Any]) -> None:
            if error := done.exception():
                settle(future, error)

        sent.add_done_callback(pass_on_failure)
        return future

    def _look_up(self, operation: str) -> Any:
        """Run a bridge operation and wait for its result.

        Returns None if this agent cannot tell.
        """
        with suppress(CommandRefused, TimeoutError):
            return self.ask_bridge(operation).result(_BRIDGE_DEADLINE) if self.bridged else None
        return None

    def _is_incidental(self, provider: str) -> bool:
        """Whether a provider has no login, only credentials that were set for something else."""
        saved = provider in self.launch.logins.keys
        return not saved and is_incidental(provider, self.providers.get(provider, {}))

    def _take_event(self, event: Event) -> None:
        """Settle the `ask_bridge` request that an event answers, or else tell the listener."""
        news = bridge_news(event)
        if news is None or "id" not in news:
            self._listener(event)
        elif future := self._bridge_requests.get(news["id"]):
            if "error" in news:
                settle(future, CommandRefused("a request", str(news["error"])))
            else:
                settle(future, news.get("result"))

    def _fail_bridge_requests(self, ended: Future[AgentExited]) -> None:
        for future in list(self._bridge_requests.values()):
            settle(future, AgentExited(*ended.result().args))


def bridge_json(fields: dict[str, Any]) -> str:
    """Return JSON for the bridge, with no half of a surrogate pair, which a provider may refuse."""
    return well_formed(json.dumps(fields, ensure_ascii=False))


def bridge_message(text: object) -> dict[str, Any]:
    """Parse a JSON object from the bridge. Anything else gives an empty one."""
    try:
        message = json.loads(repair(str(text).encode()))
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}


def bridge_news(event: Event) -> dict[str, Any] | None:
    """Return the message that the bridge has sent as a status, or None for any other event."""
    is_news = isinstance(event, SetStatus) and event.status_key == BRIDGE
    return bridge_message(event.get("statusText")) if is_news else None


def sessions_folder(state: State) -> Path:
    return Path(state.session_file).parent if state.session_file else cosmos_home() / "sessions"


def start_failure(error: AgentExited) -> SetupError:
    """Return the error for an agent that exited as it started, with advice on the likely cause."""
    advice = "Run `%auggie doctor`."
    if "SyntaxError" in error.stderr:
        version = ".".join(map(str, node_version(find_node())))
        advice = f"Node {version} may be too old for it: pi 1.11 needs Node 22.19 or later."
    elif error.exit_code == _COMMAND_NOT_FOUND:
        find_node()  # Raises a clearer error if Node is what is missing.
    was_killed = error.exit_code is not None and error.exit_code < 0
    kind = FailureKind.DIED if was_killed else FailureKind.SETUP
    return SetupError(f"The agent did not start. {error}\n{advice}", kind=kind)
