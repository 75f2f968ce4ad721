"""A prompt, with everything that decides how it is answered."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..agent.launch import Profile
from ..client.turn import Image
from .answers import AnswerType

if TYPE_CHECKING:
    from .shelf import Shelf


@dataclass(frozen=True)
class Rules:
    """The settings in force for one turn."""

    profile: Profile = field(default_factory=Profile)
    approve: str = "ask"
    replay: str = "auto"
    max_cost: float | None = None
    silence_limit: float = 600
    shelf: Shelf | None = None
    tools: str = "all"


@dataclass
class Question:
    """`options` are the explicit ones that make it a different question. `inputs` fingerprint
    the `attached` text and the `images`. Turns from one `execution` of a `cell` stand together.
    """

    prompt: str
    rules: Rules = field(default_factory=Rules)
    returns: AnswerType | None = None
    attached: str = ""
    images: list[Image] = field(default_factory=list)
    inputs: dict[str, str] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    cell: str | None = None
    execution: object = None
    binds: bool = True
    output: str | None = None
    fresh: bool = False
    append: bool = False
