"""What an agent process is started with. A change to any of it means a new process."""

from __future__ import annotations

import json
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from .keys import saved_keys
from .locate import find_agent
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


@dataclass(frozen=True)
class Launch:
    """A Profile, resolved against this machine and this moment."""

    command: tuple[str, ...]
    cwd: Path
    env: dict[str, str] = field(repr=False)
    extensions_off: bool

    @classmethod
    def of(cls, profile: Profile) -> Launch:
        env = saved_keys() | dict(os.environ)
        env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env.get("PATH", "")])
        env["COSMOS_BRIDGE"] = json.dumps(
            {
                "providers": {server.name: server.provider_config() for server in profile.servers},
                "trustFolder": profile.trust_folder,
            }
        )
        extensions_off = not profile.trust_folder and _brings_agent_code(profile.folder)
        if extensions_off:
            env["PI_OFFLINE"] = "1"  # Or pi installs the packages that the folder lists.
        command = find_agent(profile.agent)
        return cls(command, profile.folder, env, extensions_off)


def _brings_agent_code(folder: Path) -> bool:
    """pi 0.74.2 runs a folder's extensions at start, without asking."""
    settings = folder / ".pi" / "settings.json"
    if any((folder / ".pi" / "extensions").glob("*")):
        return True
    try:
        listed = json.loads(settings.read_bytes()) if settings.exists() else {}
        return bool(listed.get("extensions") or listed.get("packages"))
    except (OSError, ValueError, AttributeError):
        return True
