"""A user's machine with a real ACP agent, whose model is scripted.

`python -m tests.support.acp_agents COMMAND...` runs a command with no network but loopback.
"""

import json
import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path

from cosmos_notebook.agents.acp.dialects import DIALECTS
from cosmos_notebook.agents.npm import install_package
from cosmos_notebook.testing import Reply

from .other_wires import StandIn
from .tools import DELTA, TOOLS, node_for
from .world import World, calls

KEY = "scripted-key"
PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")


class Claude:
    key_variable = "ANTHROPIC_API_KEY"

    def configure(self, home, origin, signed_in):
        return {
            "ANTHROPIC_BASE_URL": origin,
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",  # It would look like a turn.
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
        }

    def writes(self, path, text):
        return calls("Write", file_path=path, content=text)

    def reads(self, path):
        return calls("Read", file_path=path)

    def shell(self, command):
        return calls("Bash", command=command, description="Run a command")


class Codex:
    key_variable = "SCRIPTED_API_KEY"

    def configure(self, home, origin, signed_in):
        settings = {
            "model_provider": "scripted" if signed_in else "openai",
            "openai_base_url": f"{origin}/v1",
            "model_providers.scripted.name": "scripted",
            "model_providers.scripted.base_url": f"{origin}/v1",
            "model_providers.scripted.wire_api": "responses",
            "model_providers.scripted.env_key": self.key_variable,
            "check_for_update_on_startup": False,
            "analytics.enabled": False,
            "feedback.enabled": False,
            "features.apps": False,
            "features.plugins": False,
        }
        lines = [f"{name} = {json.dumps(value)}\n" for name, value in settings.items()]
        _save(home / ".codex/config.toml", "".join(lines))
        return {"CODEX_HOME": str(home / ".codex")}

    def writes(self, path, text):
        """A patch always ends the file with a newline."""
        added = [f"+{line}" for line in text.splitlines()]
        patch = ["*** Begin Patch", f"*** Add File: {path}", *added, "*** End Patch\n"]
        return Reply(tools=[("apply_patch", "\n".join(patch))])

    def reads(self, path):
        return calls("exec_command", cmd=shlex.join(["cat", path]))

    def shell(self, command):
        """It asks to leave the sandbox, as a command that changes anything must."""
        leave = {"sandbox_permissions": "require_escalated", "justification": "Run a command"}
        return calls("exec_command", cmd=command, **leave)


class Gemini:
    key_variable = "GEMINI_API_KEY"

    def configure(self, home, origin, signed_in):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "telemetry": {"enabled": False},
            "privacy": {"usageStatisticsEnabled": False},
        }
        _save(home / ".gemini/settings.json", json.dumps(settings))
        return {"GOOGLE_GEMINI_BASE_URL": origin, "GEMINI_MODEL": "gemini-2.5-pro"}

    def writes(self, path, text):
        return calls("write_file", file_path=path, content=text)

    def reads(self, path):
        return calls("read_file", file_path=path)

    def shell(self, command):
        return calls("run_shell_command", command=command)


class Opencode:
    key_variable = "ANTHROPIC_API_KEY"

    def configure(self, home, origin, signed_in):
        settings = {
            "model": "anthropic/claude-sonnet-4-5",
            "enabled_providers": ["anthropic"],
            "provider": {"anthropic": {"options": {"baseURL": f"{origin}/v1"}}},
        }
        _save(home / ".config/opencode/opencode.json", json.dumps(settings))
        unwanted = ("AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "MODELS_FETCH", "SHARE")
        return {f"OPENCODE_DISABLE_{each}": "1" for each in unwanted}

    def writes(self, path, text):
        return calls("write", filePath=path, content=text)

    def reads(self, path):
        return calls("read", filePath=path)

    def shell(self, command):
        return calls("bash", command=command, description="Run a command")


class Auggie:
    """It speaks only to its maker's service, so here it is always signed out."""

    key_variable = "AUGMENT_SESSION_AUTH"

    def configure(self, home, origin, signed_in):
        return {"AUGMENT_DISABLE_AUTO_UPDATE": "1", self.key_variable: ""}


AGENTS = {
    "claude": Claude(),
    "codex": Codex(),
    "gemini": Gemini(),
    "opencode": Opencode(),
    "auggie": Auggie(),
}


class AcpWorld(World):
    def __init__(self, root, name, *, signed_in=True):
        self.root = root
        self.name = name
        self._agent = AGENTS[name]
        node = Path(node_for(DELTA))
        install_package(DIALECTS[name].package, TOOLS)
        self.model = StandIn()
        self._open = [self.model]
        self.folder = root / "my données"
        self.user_home = root / "user"
        for folder in (self.folder, self.user_home, root / "home"):
            folder.mkdir()
        (root / "home/agent").symlink_to(TOOLS / "agent")
        self.env = {
            "COSMOS_AGENT": name,
            "COSMOS_HOME": str(root / "home"),
            "IPYTHONDIR": str(root / "ipython"),
            "NODE_COMPILE_CACHE": str(TOOLS / "node-cache"),
            "PATH": os.pathsep.join([str(node.parent), os.environ["PATH"]]),
            "DO_NOT_TRACK": "1",
            "NO_BROWSER": "1",
            "npm_config_offline": "true",
            **_living_in(self.user_home),
            **self._dead_proxies(),
        }
        if signed_in:
            self.env[self._agent.key_variable] = KEY
        self.env |= self._agent.configure(self.user_home, self.model.origin, signed_in)

    def writes(self, path, text):
        return self._agent.writes(str(self.folder / path), text)

    def reads(self, path):
        return self._agent.reads(str(self.folder / path))

    def shell(self, command):
        return self._agent.shell(command)

    def _dead_proxies(self):
        """A port that is bound and never listens refuses everyone, and nobody else can take it."""
        held = self.keep(socket.socket())
        held.bind(("127.0.0.1", 0))
        env = dict.fromkeys(PROXIES, f"http://127.0.0.1:{held.getsockname()[1]}")
        env["NO_PROXY"] = "127.0.0.1,localhost"
        in_lower_case = {name.lower(): value for name, value in env.items()}
        return env | in_lower_case | {"NODE_USE_ENV_PROXY": "1"}


def with_only_loopback(command):
    """This needs Linux, and the right to make a network namespace."""
    return ["unshare", "--net", "sh", "-c", f"ip link set lo up && exec {shlex.join(command)}"]


def _living_in(home):
    return {
        "HOME": str(home),
        "XDG_CACHE_HOME": str(home / ".cache"),
        "XDG_CONFIG_HOME": str(home / ".config"),
        "XDG_DATA_HOME": str(home / ".local/share"),
        "XDG_STATE_HOME": str(home / ".local/state"),
    }


def _save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


if __name__ == "__main__":
    os.environ["PATH"] += f"{os.pathsep}{TOOLS / 'programs/bin'}"
    for each in DIALECTS.values():
        install_package(each.package, TOOLS)
    can_cut_off = subprocess.call(["sh", "-c", shlex.join(with_only_loopback(["true"]))]) == 0
    if not can_cut_off:
        print("There is no network namespace here, so only dead proxies keep the agents in.")
    sys.exit(subprocess.call(with_only_loopback(sys.argv[1:]) if can_cut_off else sys.argv[1:]))
