"""A prompt with all its settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..agents.profile import Profile
from ..changes.taken_back import TakenBack
from ..digests import digest
from ..recordings.store import RecordingStore, Stored
from ..tools.answers import AnswerType
from ..tools.workspace import Attached, Origin

MAX_PROMPT = 2_000_000


def tidy_prompt(typed: str) -> str:
    return typed.replace("\r\n", "\n").strip("\n").rstrip()


@dataclass(frozen=True)
class Rerun:
    """How a cell that has asked before in this kernel comes to ask again."""

    by_hand: bool = False  # The user has run it alone.
    in_place: bool = False  # The later turns stand, as when a button asks for it.
    adopts: Stored | None = None  # A turn of the panel, which the cell is to keep.
    taken_back: TakenBack = field(default_factory=TakenBack)  # Its last run's variables.


@dataclass(frozen=True)
class Question:
    prompt: str
    profile: Profile = field(default_factory=Profile)
    returns: Any = None  # The type of its answer, or None for words.
    attached: Attached = field(default_factory=Attached)
    options: Mapping[str, Any] = field(default_factory=dict)  # Those that make it another question.

    # What the turn may do.
    approve: str = "ask"
    tools: str = "all"
    max_cost: float | None = None
    max_tokens: int | None = None  # What a map's plain request first asks for.
    silence_limit: float = 600

    # Whether it may replay.
    replay: str = "auto"
    store: RecordingStore | None = None  # None when recording is off.
    fresh: bool = False  # Ask the model even if a recording fits.
    binds: bool = True  # Its answer flows into code.
    # A replay also runs the Python that changed files or ran programs.
    with_side_effects: bool = False
    rerun: Rerun = field(default_factory=Rerun)

    # Where it is asked.
    origin: Origin = field(default_factory=Origin)
    append: bool = False  # Keep the turns that this cell took when it last ran.
    output: str | None = None  # The variable for its answer.

    @cached_property
    def answer_type(self) -> AnswerType | None:
        return None if self.returns is None else AnswerType(self.returns)

    @property
    def identity(self) -> tuple[Any, ...]:
        """All that makes it this question and no other."""
        answer_type = self.answer_type
        wanted = (answer_type.name, answer_type.schema) if answer_type else None
        return self.prompt, self.options, wanted

    @property
    def key(self) -> str:
        """The digest under which its recordings are stored."""
        return digest(None, *self.identity)
