"""What `%auggie login` has saved. Keys reach the agent, and never the kernel."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import NewerFormat, SetupError
from ..files import is_newer, write_atomically
from .home import cosmos_home

# For an agent without the bridge, which takes keys from these variables alone.
KEY_VARIABLES = {
    "anthropic": "ANTHROPIC_API_KEY",
    "cerebras": "CEREBRAS_API_KEY",
    "deepseek": "DEEPSEEK_API_KEY",
    "fireworks": "FIREWORKS_API_KEY",
    "google": "GEMINI_API_KEY",
    "groq": "GROQ_API_KEY",
    "mistral": "MISTRAL_API_KEY",
    "openai": "OPENAI_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
    "together": "TOGETHER_API_KEY",
    "xai": "XAI_API_KEY",
}
_PROVIDERS = {variable: provider for provider, variable in KEY_VARIABLES.items()}
_FORMAT = 2


@dataclass(frozen=True)
class Logins:
    """The keys that the user has given us."""

    # By provider, or by the name of a variable.
    keys: dict[str, str] = field(default_factory=dict, repr=False)
    chosen: str = ""  # The provider of the latest login.

    @property
    def by_provider(self) -> dict[str, str]:
        """The keys that were saved under a provider's name."""
        return {name: key for name, key in self.keys.items() if not _is_variable(name)}

    @property
    def by_variable(self) -> dict[str, str]:
        """The keys by environment variable, leaving out providers whose variable we do not know."""
        renamed = {KEY_VARIABLES.get(name, name): key for name, key in self.keys.items()}
        return {name: key for name, key in renamed.items() if _is_variable(name)}


def _is_variable(name: str) -> bool:
    """Whether a key's name is an environment variable's, and not a provider's."""
    return name.isupper()


def keys_file() -> Path:
    return cosmos_home() / "keys.json"


def provider_for(name: str) -> str:
    """Return the provider that reads this variable if we know one, or else the name itself."""
    return _PROVIDERS.get(name, name)


def saved_logins() -> Logins:
    path = keys_file()
    if not path.exists():
        return Logins()
    try:
        content = json.loads(path.read_bytes())
        if is_newer(content, _FORMAT):
            raise NewerFormat(str(path))
        # Format 1 has every key under its variable, and no choice.
        keys = {provider_for(name): str(key) for name, key in content["keys"].items()}
        return Logins(keys, str(content.get("chosen", "")))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise SetupError(f"Cannot read {path}. Delete it and run `%auggie login` again.") from None


def save_login(name: str, key: str) -> None:
    """Save a key under a provider's or a variable's name. An empty key forgets the saved one.

    A provider that is given a key becomes the chosen one, until its key is forgotten.
    """
    logins = saved_logins()
    updated = logins.keys | {name: key}
    keys = {saved_name: saved_key for saved_name, saved_key in updated.items() if saved_key}
    is_provider = not _is_variable(name)
    chosen = name if key and is_provider else logins.chosen
    content = {"format": _FORMAT, "keys": keys, "chosen": chosen if chosen in keys else ""}
    write_atomically(keys_file(), json.dumps(content, indent=2))
