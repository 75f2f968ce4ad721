"""What a turn needs of the user's kernel and notebook."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from ..changes.turn import TurnChanges
from ..digests import ABSENT
from ..masking.known import Masker
from ..turns.turn import Image, Mark, ToolCall
from .effects import TurnEffects
from .inputs import Input
from .noise import Likeness, likeness
from .tool import Outcome, Tool


@dataclass(frozen=True)
class Origin:
    """The execution of a cell that asks."""

    cell: str | None = None
    source: str = ""
    execution: int = 0


@dataclass
class SeenCell:
    """A cell as a turn saw it."""

    id: str | None
    kind: str
    source: str  # A digest.
    output: str | None  # A digest, or None where no output was shown.
    text: str  # The start of what was shown.
    read: bool = False  # The turn read it by itself, and was not sent it.
    below: bool = False  # It was not above the prompt.


@dataclass
class Seen:
    """What a turn saw of its notebook."""

    cells: list[SeenCell]
    whole: bool  # Markdown and cells that had not run were in view.
    read_all: bool
    shapes: dict[str, str]  # Of the tables that the cells made.


@dataclass(frozen=True)
class CellEdit:
    """What a turn did to a cell. A source is a digest, and is empty where there is no such cell."""

    before: str
    after: str
    output: str | None = None  # A digest, if the turn then ran the cell.
    cell: str | None = None  # For one whose `before` is not known.


@dataclass(frozen=True)
class Difference:
    """Between a recording and now. With nobody there, a `decisive` one has it asked again."""

    what: str
    decisive: bool = True
    detail: str = ""
    now: str = ""  # Stands for what is there instead, if the answer could rest on that.
    cell: CellEdit | None = None  # How a cell differs, whoever changed it.
    values: Mapping[str, str] = field(default_factory=dict)  # Of the variables behind it, today.
    derived: bool = False  # It may only follow from a change to a cell above.
    is_a_result: bool = False  # Of a call that was run again.
    in_question: bool = False  # It is in a reference, an image or a setting.
    excuse: Mark | None = None  # Why words need no warning for it.


@dataclass
class Comparison:
    """What a recorded turn saw, against the notebook now."""

    differences: list[Difference] = field(default_factory=list)
    seen: Seen | None = None  # The same cells, as they are now.
    familiar: bool = False  # Some of their code is unchanged.
    inputs: dict[Input, str] = field(default_factory=dict)  # Those that differ, as they are now.


@dataclass
class Past:
    """What the conversation holds."""

    cells: set[str | None] = field(default_factory=set)
    seen: dict[str | None, SeenCell] = field(default_factory=dict)
    proposed: set[str] = field(default_factory=set)
    mark: int = 0  # The last execution before its latest turn.
    occurrence: int = 0
    # Whatever the last briefing left here, until the model forgets.
    told: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Reference:
    """A $`expression` in a prompt."""

    expression: str
    value: Any
    described: str | Image
    as_input: Input


@dataclass(frozen=True)
class Attached:
    """What the user has added to a prompt."""

    text: str = ""
    images: Sequence[Image] = ()
    inputs: Mapping[Input, str] = field(default_factory=dict)
    references: Sequence[Reference] = ()


@dataclass
class Briefing:
    text: str = ""
    mark: int = 0
    told: dict[str, Any] = field(default_factory=dict)


class FormerFingerprints:
    """The present as an earlier release would have recorded it. See recordings/upgrading.py."""

    def of_input(self, read: Input) -> str:
        return ABSENT

    def of_cells(self, then: Seen) -> Seen:
        """With today's digest for each output that is still the same."""
        return then

    def likeness_of(self, then: str, said: str, outcome: Outcome) -> Likeness:
        """`then` is the digest of a recorded call's result, and `said` its text."""
        return likeness(then, outcome.digest)


# Keeps a turn in its cell's metadata, or with None drops it. Any thread may call it, at any time.
Carry = Callable[[str | None], None]


class Workspace:
    """One turn's kernel and notebook. This one has neither.

    Whatever touches the user's objects or the page is called on the main thread.
    """

    system_prompt = "You work for a Python program. Be brief, and keep to what was asked."
    notebook = ""

    def __init__(self, mask: Masker | None = None) -> None:
        self.mask = mask or Masker()

    def locate(self, origins: Sequence[Origin]) -> list[Origin | None]:
        """Where earlier turns are now: None for one that has left the notebook. Called first."""
        return list(origins)

    def position_of(self, cell: str | None) -> int | None:
        """On the page, if that is known."""
        return None

    def briefing(self, past: Past, *, with_tools: bool) -> Briefing:
        return Briefing()

    def pictures(self) -> list[Image]:
        """Those that go with the briefing."""
        return []

    def tools(self, effects: TurnEffects) -> list[Tool]:
        return []

    def begin_message(self) -> None:
        """The model has made some calls at once, so they all mean the notebook as it is now."""

    def variable(self, name: str, effects: TurnEffects) -> tuple[Any, str]:
        """Its value and fingerprint."""
        raise KeyError(name)

    def bind(self, name: str, value: Any, changes: TurnChanges) -> None:
        """Give the user the turn's answer in a variable."""

    def before_agents_call(self, writes: Path | None) -> str | None:
        """For one of the agent's own tools. Returns words to add to its result."""
        return None

    def check_writable(self, path: Path) -> None:
        """Raises Refusal for a file that the agent's own tools must leave alone."""

    def content_of(self, path: Path, offset: int) -> str | None:
        """What the model should get for a file, if not its text."""
        return None

    def leftovers(self) -> list[ToolCall]:
        """Calls that would delete the cells of an earlier run, for which this one added others."""
        return []

    def conclude(self, effects: TurnEffects) -> list[str]:
        """Make the turn ready to be undone, and return warnings for the user."""
        return []

    def footnotes(self) -> list[str]:
        """Once it has concluded."""
        return []

    def seen(self) -> Seen | None:
        return None

    def first_to_need(self, names: Set[str]) -> dict[str, str]:
        """For each of these variables, the cell that reads it where no cell above has set it."""
        return {}

    def cell_edits(self) -> list[CellEdit]:
        """This turn's."""
        return []

    def code_above(self) -> list[str]:
        """The digest of each code cell above the prompt, in order."""
        return []

    def carried(self, *, by_any_cell: bool = False) -> list[str]:
        """The turns that travel in the metadata of the prompt's cell."""
        return []

    def carrier(self) -> Carry:
        return lambda _: None

    def compare(self, then: Seen) -> Comparison:
        return Comparison()

    def fingerprint(self, read: Input) -> str:
        """Of a variable or a tool, as it is now."""
        return ABSENT

    def former_fingerprints(
        self, attached: Attached, format_: int, day: date
    ) -> FormerFingerprints:
        return FormerFingerprints()

    def other_cells_with(self, prompt: str) -> set[str]:
        return set()
