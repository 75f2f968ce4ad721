"""The one place that chooses an agent. A new kind is added here."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from ..errors import SetupError, UsageError, suggest
from .acp.agent import AcpAgent
from .acp.dialects import DIALECTS, dialect_of
from .interface import Agent, Permits
from .npm import install_package
from .pi import install as managed_pi
from .pi.agent import PiAgent
from .pi.locate import find_agent
from .pi.node import find_node, fitting_releases, node_version

AGENT_NAMES = ("pi", *DIALECTS)


@dataclass(frozen=True)
class KnownAgent:
    name: str
    is_installed: bool
    asks: bool
    guards_secrets: bool
    has_cost: bool
    steers: bool
    # It compacts, keeps conversations that we can read, and makes plain requests for a map.
    does_the_rest: bool


def new_agent(permits: Permits = lambda *_: False, choice: str = "") -> Agent:
    """`permits` rules the calls that it makes outside any turn of ours."""
    return AcpAgent(dialect_of(choice)) if choice else PiAgent(permits)


def known_agents() -> Iterator[KnownAgent]:
    yield KnownAgent("pi", _is_there(lambda: find_agent("pi")), True, True, True, True, True)
    for each in DIALECTS.values():
        abilities = (each.asks, each.guards_secrets, each.has_cost, each.steers, False)
        yield KnownAgent(each.name, _is_there(each.command), *abilities)


def install_agent(name: str = "pi") -> str:
    """Returns a sentence on where it now is."""
    if name == "pi":
        return managed_pi.install()
    if not (package := name in DIALECTS and DIALECTS[name].package):
        names = ", ".join(AGENT_NAMES)
        raise UsageError(f"The agents that we install are {names}.{suggest(name, AGENT_NAMES)}")
    return f"{name} {package.version} is installed in {install_package(package)}"


def _is_there(find: Callable[[], object]) -> bool:
    with suppress(SetupError):
        return bool(find())
    return False


def describe_node() -> str:
    """Raises SetupError where there is none that runs an agent."""
    node = find_node()
    fitting_releases(node)
    return f"{'.'.join(map(str, node_version(node)))} at {node}"
