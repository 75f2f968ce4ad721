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
    """What the list of agents says of one that we can install."""

    name: str
    is_installed: bool
    asks: bool  # It can be made to ask before it changes anything.
    guards_secrets: bool  # We can keep files of secrets from its model.
    has_cost: bool  # It reports what a turn cost.
    steers: bool  # It takes messages in the middle of a turn.
    # It compacts, keeps conversations that we can read, and makes plain requests for a map.
    has_optional_abilities: bool


def new_agent(permits: Permits = lambda *_: False, choice: str = "") -> Agent:
    """Make the ACP agent that `choice` names, or pi if it is empty.

    `permits` decides the calls that pi makes outside any turn of ours.
    """
    return AcpAgent(dialect_of(choice)) if choice else PiAgent(permits)


def known_agents() -> Iterator[KnownAgent]:
    yield KnownAgent(
        "pi",
        is_installed=_is_installed(lambda: find_agent("pi")),
        asks=True,
        guards_secrets=True,
        has_cost=True,
        steers=True,
        has_optional_abilities=True,
    )
    for dialect in DIALECTS.values():
        yield KnownAgent(
            dialect.name,
            is_installed=_is_installed(dialect.command),
            asks=dialect.asks,
            guards_secrets=dialect.guards_secrets,
            has_cost=dialect.has_cost,
            steers=dialect.steers,
            has_optional_abilities=False,
        )


def install_agent(name: str = "pi") -> str:
    """Install our managed copy of an agent, and return a sentence that says where it is."""
    if name == "pi":
        return managed_pi.install()
    package = DIALECTS[name].package if name in DIALECTS else None
    if not package:
        names = ", ".join(AGENT_NAMES)
        raise UsageError(f"The agents that we install are {names}.{suggest(name, AGENT_NAMES)}")
    return f"{name} {package.version} is installed in {install_package(package)}"


def _is_installed(find_command: Callable[[], object]) -> bool:
    with suppress(SetupError):
        return bool(find_command())
    return False


def describe_node() -> str:
    """Return Node's version and path. Raises SetupError if it is missing or too old for pi."""
    node = find_node()
    fitting_releases(node)  # Raises if no release of pi runs on this Node.
    return f"{'.'.join(map(str, node_version(node)))} at {node}"
