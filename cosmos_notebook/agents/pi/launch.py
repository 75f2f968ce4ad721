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
    bridge_config: str = field(repr=False)  # JSON for the bridge. It holds keys.
    logins: Logins
    servers: tuple[Server, ...]
    distrusted: tuple[str, ...]  # What the folder has that pi must not use, from `_runnable_in`.

    @classmethod
    def of(cls, profile: Profile) -> Launch:
        """Gather the command, environment and keys that pi would be started with now."""
        logins = saved_logins()
        servers = profile.servers
        distrusted = () if profile.trust_folder else _runnable_in(profile.folder)
        env = dict(os.environ)
        # So that `python` in pi's commands is the kernel's.
        env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env.get("PATH", "")])
        server_keys = {server.name: server.key for server in servers if server.key}
        bridge_config = json.dumps(
            {
                "providers": {server.name: server.provider_config() for server in servers},
                "keys": logins.by_provider | server_keys,
                "variables": logins.by_variable,
                "trustFolder": profile.trust_folder,
                "usersShell": "shell settings" in distrusted,  # In place of the folder's.
            }
        )
        if "extensions" in distrusted:
            env["PI_OFFLINE"] = "1"  # Or pi installs the packages that the folder lists.
        env |= _proxy_exemptions(env, servers)
        return cls(
            command=find_agent(profile.agent),
            cwd=profile.folder,
            env=env,
            bridge_config=bridge_config,
            logins=logins,
            servers=servers,
            distrusted=distrusted,
        )

    def environment(self, *, bridged: bool) -> dict[str, str]:
        """Return the process's environment, with the saved keys in it.

        The bridge hides them from pi's commands. Without it, only plain variables work.
        """
        if bridged:
            return self.env | {"COSMOS_BRIDGE": self.bridge_config}
        return self.env | self.logins.by_variable


def _proxy_exemptions(env: dict[str, str], servers: tuple[Server, ...]) -> dict[str, str]:
    """Return the variables that make pi reach servers on this machine without a proxy."""
    local_hosts = [urlsplit(server.url).hostname for server in servers if is_loopback(server.url)]
    if not local_hosts:
        return {}
    already_exempt = env.get("no_proxy") or env.get("NO_PROXY")
    exempt = ",".join(filter(None, [already_exempt, *local_hosts]))
    return {"NO_PROXY": exempt, "no_proxy": exempt}


def _runnable_in(folder: Path) -> tuple[str, ...]:
    """Return which of "extensions" and "shell settings" a folder would have pi run.

    pi 0.74.2 runs them without asking. Settings that we cannot read count as both.
    """
    pi_folder = folder / ".pi"
    try:
        settings: dict[str, Any] = dict(json.loads((pi_folder / "settings.json").read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        settings = {}
    except (OSError, ValueError, TypeError):
        return ("extensions", "shell settings")
    runnable = []
    has_extension_files = any(pi_folder.glob("extensions/*"))
    if has_extension_files or settings.get("extensions") or settings.get("packages"):
        runnable.append("extensions")
    if settings.get("shellCommandPrefix") or settings.get("shellPath"):
        runnable.append("shell settings")
    return tuple(runnable)
