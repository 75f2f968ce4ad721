"""The one place that chooses an agent. A new kind is added here."""

from .interface import Agent, Permits
from .pi import install as managed_pi
from .pi.agent import PiAgent
from .pi.node import find_node, fitting_releases, node_version


def new_agent(permits: Permits = lambda *_: False) -> Agent:
    """`permits` rules the calls that it makes outside any turn of ours."""
    return PiAgent(permits)


def install_agent() -> str:
    """Returns a sentence on where it now is."""
    return managed_pi.install()


def describe_node() -> str:
    """Raises SetupError where there is none that runs an agent."""
    node = find_node()
    fitting_releases(node)
    return f"{'.'.join(map(str, node_version(node)))} at {node}"
