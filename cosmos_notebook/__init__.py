"""A coding agent in your notebook, and a typed client for its protocol.

Names load on first use, so that `%load_ext` is quick and the client imports no IPython.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from .agents.pi.locate import find_agent as find_agent
    from .client.awaiting import AsyncAgentClient as AsyncAgentClient
    from .client.blocking import AgentClient as AgentClient
    from .client.transport import SubprocessTransport as SubprocessTransport
    from .errors import CosmosError as CosmosError
    from .kernel.description import describe as describe
    from .magics.api import auggie as auggie
    from .mapping.pool import AgentPool as AgentPool
    from .turns.turn import Image as Image
    from .turns.turn import Turn as Turn

_HOMES = {
    "AgentClient": "client.blocking",
    "AgentPool": "mapping.pool",
    "AsyncAgentClient": "client.awaiting",
    "CosmosError": "errors",
    "Image": "turns.turn",
    "SubprocessTransport": "client.transport",
    "Turn": "turns.turn",
    "auggie": "magics.api",
    "describe": "kernel.description",
    "find_agent": "agents.pi.locate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: "InteractiveShell") -> None:
    from .magics.extension import load

    load(shell)


def unload_ipython_extension(shell: "InteractiveShell") -> None:
    from .magics.extension import unload

    unload(shell)
