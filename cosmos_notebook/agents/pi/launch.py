"""What an agent process is started with. A change to any of it means a new process."""

from __future__ import annotations

import json
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..keys import Logins, saved_logins
from ..profile import Profile
from ..servers import Server, is_loopback
from .locate import find_agent


@dataclass(frozen=True)
class Launch:
    """A Profile, resolved against this machine and this moment."""

    command: tuple[str, ...]
    cwd: Path
    env: dict[str, str] = field(repr=False)
    bridge_config: str = field(repr=False)
    logins: Logins
    servers: tuple[Server, ...]
    distrusted: tuple[str, ...]

    @classmethod
    def of(cls, profile: Profile) -> Launch:
        logins = saved_logins()
        servers = profile.servers
        distrusted = () if profile.trust_folder else _brought_by(profile.folder)
        env = dict(os.environ)
        env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env.get("PATH", "")])
        config = json.dumps(
            {
                "providers": {server.name: server.provider_config() for server in servers},
                "keys": logins.by_provider | {each.name: each.key for each in servers if each.key},
                "variables": logins.by_variable,
                "trustFolder": profile.trust_folder,
                "usersShell": "shell settings" in distrusted,
            }
        )
        if "extensions" in distrusted:
            env["PI_OFFLINE"] = "1"  # Or pi installs the packages that the folder lists.
        if local := [urlsplit(each.url).hostname for each in servers if is_loopback(each.url)]:
            direct = env.get("no_proxy") or env.get("NO_PROXY")
            env["no_proxy"] = env["NO_PROXY"] = ",".join(filter(None, [direct, *local]))
        command = find_agent(profile.agent)
        return cls(command, profile.folder, env, config, logins, servers, distrusted)

    def environment(self, *, bridged: bool) -> dict[str, str]:
        """The bridge takes the keys out of its commands' sight. Without it, only variables work."""
        return self.env | (
            {"COSMOS_BRIDGE": self.bridge_config} if bridged else self.logins.by_variable
        )


def _brought_by(folder: Path) -> tuple[str, ...]:
    """What a folder would have the agent run. pi 0.74.2 does so without asking."""
    own = folder / ".pi"
    try:
        settings: dict[str, Any] = dict(json.loads((own / "settings.json").read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        settings = {}
    except (OSError, ValueError, TypeError):
        return ("extensions", "shell settings")
    found = {
        "extensions": any(own.glob("extensions/*"))
        or any(map(settings.get, ("extensions", "packages"))),
        "shell settings": any(map(settings.get, ("shellCommandPrefix", "shellPath"))),
    }
    return tuple(name for name, present in found.items() if present)
