"""The user's choices for an agent."""

from dataclasses import dataclass
from pathlib import Path

from .servers import Server


@dataclass(frozen=True)
class Profile:
    """The user's choices. Safe to send to another machine but for the servers' keys."""

    agent: str = ""  # A name or a command line. An empty choice, here and below, means the default.
    cwd: str = ""
    model: str = ""
    thinking: str = ""  # A level of thinking.
    servers: tuple[Server, ...] = ()  # From `%auggie connect`.
    trust_folder: bool = False  # The agent may use the folder's own settings and extensions.

    @property
    def folder(self) -> Path:
        return Path(self.cwd).expanduser().resolve()
