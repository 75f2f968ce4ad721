"""The user's choices for an agent."""

from dataclasses import dataclass
from pathlib import Path

from .servers import Server


@dataclass(frozen=True)
class Profile:
    """The user's choices. Safe to send to another machine but for the servers' keys."""

    agent: str = ""
    cwd: str = ""
    model: str = ""
    thinking: str = ""
    servers: tuple[Server, ...] = ()
    trust_folder: bool = False

    @property
    def folder(self) -> Path:
        return Path(self.cwd).expanduser().resolve()
