"""Which of the agent's models to use."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import SetupError, UsageError, suggest
from ..protocol.messages import Model

NO_MODEL = (
    "The agent has no model. Run `%auggie login anthropic` (or another provider) to give it a "
    "key, or `%auggie connect http://localhost:11434` to use a local server."
)
# These take credentials that people set for storage, downloads or source code.
_SERVES_MORE_THAN_MODELS = re.compile("amazon-bedrock|google-vertex|huggingface|github|cloudflare")


def find_model(models: Sequence[Model], typed: str) -> Model:
    """The model with this name or id, or the only one whose name holds this text."""
    if not models:
        raise SetupError(NO_MODEL)
    wanted = typed.lower()
    found = [m for m in models if m.full_name.lower() == wanted]
    found = found or [m for m in models if m.id.lower() == wanted]
    found = found or [m for m in models if wanted in m.full_name.lower()]
    if len(found) == 1:
        return found[0]
    if found:
        names = ", ".join(model.full_name for model in found[:8])
        raise UsageError(f"{typed!r} fits several models: {names}. Give the full name.")
    hint = suggest(typed, [name for m in models for name in (m.full_name, m.id)])
    raise UsageError(f"No model {typed!r} has a key.{hint} `%auggie model` lists them.")


def is_incidental(provider: str, key: Mapping[str, Any]) -> bool:
    """Whether a provider is open only through credentials that were set for something else."""
    from_environment = key.get("source") in (None, "environment")
    return from_environment and _SERVES_MORE_THAN_MODELS.match(provider) is not None


def usual_model(models: Sequence[Model], defaults: Mapping[str, str]) -> Model | None:
    """The one among these that pi would take."""
    usual = (m for pair in defaults.items() for m in models if (m.provider, m.id) == pair)
    return next(usual, models[0] if models else None)


def describe_key(key: Mapping[str, Any]) -> str:
    source = key.get("source") or "environment"
    if source == "environment":
        return f"the environment's {key.get('label') or 'credentials'}"
    return "pi's auth.json" if source == "stored" else "pi's own configuration"
