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
    priced: bool = True
    sees_images: bool = True

    @property
    def full_name(self) -> str:
        return f"{self.provider}/{self.id}"


def find_model(models: Sequence[ModelInfo], typed: str) -> ModelInfo:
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
