"""The models that an agent has, and which one the user means."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import SetupError, UsageError, suggest

NO_MODEL = (
    "The agent has no model. Run `%auggie login anthropic` (or another provider) to give it a "
    "key, or `%auggie connect http://localhost:11434` to use a local server."
)


@dataclass(frozen=True)
class ModelInfo:
    provider: str
    id: str
    priced: bool = True  # False if its price is not known.
    sees_images: bool = True

    @property
    def full_name(self) -> str:
        return f"{self.provider}/{self.id}"


def find_model(models: Sequence[ModelInfo], typed: str) -> ModelInfo:
    """Return the model with this name or id, or the only one whose name holds this text.

    `models` are those that the agent has a key for.
    """
    if not models:
        raise SetupError(NO_MODEL)
    wanted = typed.lower()
    matches = [model for model in models if model.full_name.lower() == wanted]
    matches = matches or [model for model in models if model.id.lower() == wanted]
    matches = matches or [model for model in models if wanted in model.full_name.lower()]
    if len(matches) == 1:
        return matches[0]
    if matches:
        names = ", ".join(model.full_name for model in matches[:8])
        raise UsageError(f"{typed!r} fits several models: {names}. Give the full name.")
    hint = suggest(typed, [name for model in models for name in (model.full_name, model.id)])
    raise UsageError(f"No model {typed!r} has a key.{hint} `%auggie model` lists them.")
