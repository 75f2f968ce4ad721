"""What we know of each agent: how it is installed and started, and how it is made to ask."""

import json
import os
import platform
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...errors import AgentMissing, SetupError, UsageError
from ...files import write_atomically
from ..home import cosmos_home
from ..naming import ACP_PREFIX, split_command
from ..npm import Package
from ..profile import Profile
from .connection import Message
from .tool_server import SERVER_NAME, ToolServer

_SECRET_FILES = [".env", ".env.*", "*.env", ".envrc", ".netrc", ".pgpass", ".npmrc", ".pypirc"]
_SECRET_FILES += ["*.pem", "*.key", "*.p12", "*.pfx", "id_rsa*", "id_ed25519*", "id_ecdsa*"]
_SECRET_FILES += [
    "*credentials*",
    "secrets.*",
    "passwords.*",
    "auth.json",
    "keys.json",
    "token.json",
]
_A_DAY = 86_400
_GEMINIS_POLICY = """
[[rule]]
toolName = "read_file"
argsPattern = '[/"]({names})"'
decision = "ask_user"
priority = 900
"""


@dataclass(frozen=True)
class Dialect:
    """How one ACP agent is installed, started and made to ask."""

    name: str  # What the user types.
    title: str  # What messages call it.
    package: Package | None = None  # None for a command line of the user's own.
    arguments: tuple[str, ...] = ()  # With no package, the whole command line.
    # Advice for a user who is not signed in.
    signing_in: str = "Sign in with its own command, in a terminal."
    asks: bool = False  # We have seen that it can be made to ask before it changes anything.
    asking_mode: str = ""  # The session mode in which it asks, if it needs one.
    guards_secrets: bool = False  # It asks before it reads a file of secrets.
    has_cost: bool = False  # It reports what a session has cost.
    steers: bool = False  # It takes messages in the middle of a turn.
    # It learns of our tool server from `environment`, and not with each session.
    takes_server_at_start: bool = False
    environment: Callable[[Profile, ToolServer], dict[str, str]] = lambda *_: {}
    flags: Callable[[Profile], list[str]] = lambda _: []
    # More parameters for `session/new`, given the profile and the tool set.
    session_options: Callable[[Profile, str], Message] = lambda *_: {}
    # Advice for when it has not taken our tools.
    without_tools: str = "`%auggie logs` may say why."

    def command(self) -> tuple[str, ...]:
        """Return the command line of the user's own copy on PATH, or else of our managed one."""
        if not self.package:
            return self.arguments
        if found := shutil.which(self.package.program):
            return (found, *self.arguments)
        if not self.package.folder().exists():
            raise AgentMissing(
                f"{self.title} is not installed. Run `%auggie install {self.name}` "
                f"(in a shell: `cosmos-notebook install {self.name}`)."
            )
        return (*_managed_command(self.package), *self.arguments)


def _managed_command(package: Package) -> tuple[str, ...]:
    """Return the command for our copy: its native program if it has one, or else Node's script."""
    folder = package.folder()
    machine = "arm64" if platform.machine().lower() in ("arm64", "aarch64") else "x64"
    system = "windows" if sys.platform == "win32" else sys.platform
    # We run no install scripts, so a native program stays in the package of its platform.
    native = folder / f"node_modules/{package.program}-{system}-{machine}/bin"
    if found := shutil.which(package.program, path=native):
        return (found,)
    if not (node := shutil.which("node")):
        raise SetupError(f"{package.name} needs Node, and there is no `node` on PATH.")
    try:
        return (node, str(package.entry_point(folder)))
    except (OSError, ValueError, KeyError):
        raise SetupError(f"{folder} is damaged. Delete it, and install it again.") from None


def _claudes_options(profile: Profile, tool_set: str) -> Message:
    """Return session options that make Claude Code ask before it acts or reads secret files.

    `tool_set` limits its own tools: "kernel" leaves it only Read, and "none" leaves it nothing.
    """
    asked = ["Bash", "Edit", "Write", *(f"Read(//**/{pattern})" for pattern in _SECRET_FILES)]
    options: Message = {
        "allowedTools": [f"mcp__{SERVER_NAME}"],  # Our tools go through our own approval.
        "allowDangerouslySkipPermissions": False,
        "disallowedTools": ["NotebookEdit"],
        "settings": {"permissions": {"ask": asked}},
    }
    if not profile.trust_folder:  # A folder's settings can name hooks, which run unasked.
        options["settingSources"] = ["user"]
    if tool_set != "all":
        options["tools"] = ["Read"] if tool_set == "kernel" else []
    return {"_meta": {"claudeCode": {"options": options}}}


def _claudes_environment(_profile: Profile, _server: ToolServer) -> dict[str, str]:
    return {
        "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",  # A paid request after each turn.
        "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1",
    }


def _codexs_environment(profile: Profile, server: ToolServer) -> dict[str, str]:
    """Add to the user's CODEX_CONFIG our tool server, and a ban on reading files of secrets.

    Returns that variable. Our server goes there, and not with each session, because only there can
    it be given longer than five minutes for a call.
    """
    headers = {"Authorization": server.authorization}
    our_server = {"url": server.url, "http_headers": headers, "tool_timeout_sec": _A_DAY}
    config = _json_in("CODEX_CONFIG")
    config["mcp_servers"] = config.get("mcp_servers", {}) | {SERVER_NAME: our_server}
    # The model is to call our tools directly, and not from code that it writes.
    direct_calls = {"code_mode": {"direct_only_tool_namespaces": [f"mcp__{SERVER_NAME}"]}}
    config["features"] = config.get("features", {}) | direct_calls
    config["tools"] = config.get("tools", {}) | {"update_plan": {"enabled": True}}
    hidden = [profile.folder / "**" / pattern for pattern in _SECRET_FILES]
    hidden += [Path.home() / name for name in (".ssh", ".aws")]
    file_access = {":root": "read"} | dict.fromkeys(map(str, hidden), "deny")
    config |= {
        "default_permissions": SERVER_NAME,
        "permissions": {SERVER_NAME: {"filesystem": file_access}},
    }
    return {"CODEX_CONFIG": json.dumps(config)}


def _geminis_flags(profile: Profile) -> list[str]:
    """Write a policy that makes Gemini CLI ask before it reads secrets, and return its flags.

    It drops our tools in a folder that it does not trust. With --skip-trust it takes them, but also
    obeys a .env in or above the folder, which could send its key to another server. So that flag is
    given only if there is no such file, or the user trusts the folder.
    """
    names = "|".join(re.escape(pattern).replace(r"\*", '[^/"]*') for pattern in _SECRET_FILES)
    policy = cosmos_home() / "gemini-policy.toml"
    try:
        write_atomically(policy, _GEMINIS_POLICY.format(names=names))
    except OSError as error:
        raise SetupError(f"Cannot write {policy}: {error}. Set COSMOS_HOME.") from None
    has_env = _has_env_in_or_above(profile.folder)
    trust = ["--skip-trust"] if profile.trust_folder or not has_env else []
    return ["--policy", str(policy), *trust]


def _has_env_in_or_above(folder: Path) -> bool:
    """Whether Gemini CLI would find a .env from here. One in the home folder is the user's own."""
    places = [place for place in (folder, *folder.parents) if place != Path.home()]
    return any((place / name).is_file() for place in places for name in (".env", ".gemini/.env"))


def _opencodes_environment(profile: Profile, _server: ToolServer) -> dict[str, str]:
    """Return variables that make opencode ask, and ignore an untrusted folder's settings."""
    reading = {"*": "allow"} | {f"*{pattern.lstrip('*')}": "ask" for pattern in _SECRET_FILES}
    asked = dict.fromkeys(["bash", "edit", "webfetch", "external_directory"], "ask")
    environment = {"OPENCODE_PERMISSION": json.dumps(asked | {"read": reading})}
    if not profile.trust_folder:
        environment["OPENCODE_DISABLE_PROJECT_CONFIG"] = "1"
    return environment


def _json_in(variable: str) -> Message:
    try:
        return dict(json.loads(os.environ.get(variable) or "{}"))
    except (ValueError, TypeError):
        raise SetupError(f"{variable} is not a JSON object. Mend it, or unset it.") from None


_KNOWN = [
    Dialect(
        "auggie",
        "Auggie",
        Package("auggie", "@augmentcode/auggie", "0.36.0", "auggie"),
        arguments=("--acp",),
        signing_in="Run `auggie login` in a terminal.",
    ),
    Dialect(
        "claude",
        "Claude Code",
        Package("claude", "@agentclientprotocol/claude-agent-acp", "0.101.0", "claude-agent-acp"),
        signing_in="Set ANTHROPIC_API_KEY before the kernel starts, or sign in with `claude`.",
        asks=True,
        asking_mode="default",
        guards_secrets=True,
        has_cost=True,
        steers=True,
        environment=_claudes_environment,
        session_options=_claudes_options,
    ),
    Dialect(
        "codex",
        "Codex",
        Package("codex", "@agentclientprotocol/codex-acp", "2.13.0", "codex-acp"),
        signing_in="Run `codex login` in a terminal.",
        asks=True,
        asking_mode="read-only",
        steers=True,
        takes_server_at_start=True,
        environment=_codexs_environment,
    ),
    Dialect(
        "gemini",
        "Gemini CLI",
        Package("gemini", "@google/gemini-cli", "0.72.0", "gemini"),
        arguments=("--acp",),
        signing_in="Set GEMINI_API_KEY before the kernel starts, or sign in with `gemini`.",
        asks=True,
        asking_mode="default",
        flags=_geminis_flags,
        without_tools="It takes them only if it may also obey the .env in or above this folder. "
        "To agree to that: %config Auggie.trust_folder = True",
    ),
    Dialect(
        "opencode",
        "opencode",
        Package("opencode", "opencode-ai", "1.19.5", "opencode"),
        arguments=("acp",),
        signing_in="Run `opencode auth login` in a terminal.",
        asks=True,
        guards_secrets=True,
        has_cost=True,
        environment=_opencodes_environment,
    ),
]
DIALECTS = {each.name: each for each in _KNOWN}


def dialect_of(choice: str) -> Dialect:
    """Return the known agent of this name, or a plain dialect for `acp:` and a command line."""
    if choice in DIALECTS:
        return DIALECTS[choice]
    command = split_command(choice[len(ACP_PREFIX) :].strip())
    if not command:
        raise UsageError("Give a command line after `acp:`, as in `acp:qwen --acp`.")
    return Dialect(name="acp", title=Path(command[0]).name, arguments=command)
