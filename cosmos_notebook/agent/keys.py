"""Provider keys saved by `%auggie login`. They reach the agent, and never the kernel."""

from __future__ import annotations

import json
from pathlib import Path

from ..errors import SetupError
from ..files import write_atomically
from .home import cosmos_home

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
_FORMAT = 1


def keys_file() -> Path:
    return cosmos_home() / "keys.json"


def saved_keys() -> dict[str, str]:
    """Keys by the name of their environment variable."""
    path = keys_file()
    if not path.exists():
        return {}
    try:
        return {name: str(key) for name, key in json.loads(path.read_bytes())["keys"].items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise SetupError(f"Cannot read {path}. Delete it and run `%auggie login` again.") from None


def save_key(variable: str, key: str) -> None:
    """Save a key, or with an empty one forget it."""
    keys = {name: kept for name, kept in (saved_keys() | {variable: key}).items() if kept}
    write_atomically(keys_file(), json.dumps({"format": _FORMAT, "keys": keys}, indent=2))
