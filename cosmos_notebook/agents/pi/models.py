"""Which of the agent's models to use."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...protocol.messages import Model
from ..models import ModelInfo

# These take credentials that people set for storage, downloads or source code.
_SERVES_MORE_THAN_MODELS = re.compile("amazon-bedrock|google-vertex|huggingface|github|cloudflare")


def is_incidental(provider: str, key: Mapping[str, Any]) -> bool:
    """Whether a provider is usable only through credentials that were set for something else.

    `key` is pi's report of where the provider's key comes from. No source means the environment.
    """
    from_environment = key.get("source") in (None, "environment")
    return from_environment and _SERVES_MORE_THAN_MODELS.match(provider) is not None


def usual_model(models: Sequence[Model], defaults: Mapping[str, str]) -> Model:
    """Return the model that pi would take: the first of its `defaults`, or else the first of all.

    `models` is not empty. `defaults` has a model id for each provider, in pi's order of preference.
    """
    for provider, model_id in defaults.items():
        for model in models:
            if model.provider == provider and model.id == model_id:
                return model
    return models[0]


def describe_key(key: Mapping[str, Any]) -> str:
    """Say in words where a key comes from, given pi's report on its provider."""
    source = key.get("source") or "environment"
    if source == "environment":
        return f"the environment's {key.get('label') or 'credentials'}"
    return "pi's auth.json" if source == "stored" else "pi's own configuration"


def info_of(model: Model) -> ModelInfo:
    sees_images = "image" in model.get("input", ["image"])
    return ModelInfo(model.provider, model.id, priced=model.has_price, sees_images=sees_images)
