"""What a turn needs of the user's kernel and notebook.

A briefing is what the model is told of the notebook along with a prompt. An execution is the serial
number of a cell's run in this kernel. A cell is named by its id.
"""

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
    execution: int = 0  # Its number among the kernel's executions.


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
    read_all: bool  # The turn asked to read every cell.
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
    """One way in which the present differs from what a recorded turn saw or got."""

    what: str  # In words for the user.
    decisive: bool = True  # With nobody there to read a warning, it has the turn asked again.
    detail: str = ""
    # A digest or other token of what is there instead, if the answer could rest on that.
    now: str = ""
    # Stands for code that has gone or moved. Of later turns, it concerns only those that bind.
    rearranged: str = ""
    cell: CellEdit | None = None  # How a cell differs, whoever changed it.
    # Today's fingerprint of each variable behind it.
    values: Mapping[str, str] = field(default_factory=dict)
    derived: bool = False  # It may only follow from a change to a cell above.
    is_a_result: bool = False  # Of a call that was run again.
    in_question: bool = False  # It is in a reference, an image or a setting.
    excuse: Mark | None = None  # Why an answer in words needs no warning for it, if it needs none.


@dataclass
class Comparison:
    """What a recorded turn saw, against the notebook now."""

    differences: list[Difference] = field(default_factory=list)
    seen: Seen | None = None  # The same cells, as they are now.
    familiar: bool = False  # Some of their code is unchanged.
    inputs: dict[Input, str] = field(default_factory=dict)  # Those that differ, as they are now.


@dataclass
class Past:
    """What the conversation already holds when a new turn begins."""

    cells: set[str | None] = field(default_factory=set)  # The cells that asked its turns.
    # Each cell as a turn last saw it, by id.
    seen: dict[str | None, SeenCell] = field(default_factory=dict)
    proposed: set[str] = field(default_factory=set)  # The sources that its turns gave to cells.
    last_execution: int = 0  # The last execution before its latest turn.
    occurrence: int = 0  # How many turns this execution of the cell has already asked.
    # The last briefing's notes on what the model has been told. Emptied when the model forgets.
    told: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Reference:
    """A $`expression` in a prompt."""

    expression: str
    value: Any
    described: str | Image  # What the model gets for the value.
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
    last_execution: int = 0  # The last execution that it covers.
    told: dict[str, Any] = field(default_factory=dict)  # The next turn gets this as `Past.told`.


class FormerFingerprints:
    """The present as an earlier release would have recorded it.

    See recordings/upgrading.py. This base is for a workspace with no kernel. The real ones are in
    app/workspaces/former.
    """

    def of_input(self, read: Input) -> str:
        """Return an input's present fingerprint, taken in the earlier way."""
        return ABSENT

    def of_cells(self, then: Seen) -> Seen:
        """Return the recorded cells, with today's digest for each output that is still the same."""
        return then

    def likeness_of(self, then: str, said: str, outcome: Outcome) -> Likeness:
        """Compare a replayed call's outcome with the recorded digest (`then`) and text (`said`)."""
        return likeness(then, outcome.digest)


# Keeps a turn in its cell's metadata, or with None drops it. Any thread may call it, at any time.
Carry = Callable[[str | None], None]


class Workspace:
    """One turn's kernel and notebook. This base has neither, so its methods do nothing.

    The real ones are in app/workspaces. Whatever touches the user's objects or the page is called
    on the main thread.
    """

    system_prompt = "You work for a Python program. Be brief, and keep to what was asked."
    notebook = ""  # The notebook's name, if it is known.

    def __init__(self, mask: Masker | None = None) -> None:
        self.mask = mask or Masker()

    def locate(self, origins: Sequence[Origin]) -> list[Origin | None]:
        """Look at the notebook, and return where the cells of earlier turns are now.

        None stands for a turn that has left the notebook. This is called before the other methods.
        """
        return list(origins)

    def positions(self) -> Mapping[str | None, int]:
        """Return the cells' positions on the page, from 1 and by their ids, if they are known."""
        return {}

    def briefing(self, past: Past, *, with_tools: bool) -> Briefing:
        """Tell what the model needs to know of the notebook, beyond what `past` holds."""
        return Briefing()

    def pictures(self) -> list[Image]:
        """Return the images that go with the briefing."""
        return []

    def tools(self, effects: TurnEffects) -> list[Tool]:
        return []

    def begin_message(self) -> None:
        """Note that a new batch of the model's calls begins.

        They were made at once, so they all refer to the notebook as it is now.
        """

    def variable(self, name: str, effects: TurnEffects) -> tuple[Any, str]:
        """Return a variable's value and fingerprint, and note it as an input. Raises KeyError."""
        raise KeyError(name)

    def bind(self, name: str, value: Any, changes: TurnChanges) -> None:
        """Give the user the turn's answer in a variable."""

    def before_agents_call(self, writes: Path | None) -> str | None:
        """Prepare for a call of one of the agent's own tools, which `writes` a file or none.

        Returns any words to add to the call's result.
        """
        return None

    def check_writable(self, path: Path) -> None:
        """Raises Refusal for a file that the agent's own tools must leave alone."""

    def content_of(self, path: Path, offset: int) -> str | None:
        """Return what the model gets when it reads a file from line `offset`, as for a notebook.

        None means the file's own text.
        """
        return None

    def leftovers(self) -> list[ToolCall]:
        """Return calls that delete the cells which an earlier run added and this one replaced."""
        return []

    def conclude(self, effects: TurnEffects) -> list[str]:
        """Make the turn ready to be undone, and return warnings for the user."""
        return []

    def footnotes(self) -> list[str]:
        """Return the lines to show under the answer. Call it after `conclude`."""
        return []

    def seen(self) -> Seen | None:
        """Return what the turn saw of the cells, or None if it was shown none."""
        return None

    def first_to_need(self, names: Set[str]) -> dict[str, str]:
        """For each of these variables, the cell that reads it where no cell above has set it."""
        return {}

    def cell_edits(self) -> list[CellEdit]:
        """Return what this turn did to the cells."""
        return []

    def code_above(self) -> list[str]:
        """The digest of each code cell above the prompt, in order."""
        return []

    def carried(self, *, by_any_cell: bool = False) -> list[str]:
        """Return the recordings in the metadata of the prompt's cell, or of any cell, as JSON."""
        return []

    def carrier(self) -> Carry:
        """Return the function that keeps this turn's recording in its cell's metadata."""
        return lambda _: None

    def compare(self, then: Seen) -> Comparison:
        """Compare the cells that a recorded turn saw with the notebook as it is now."""
        return Comparison()

    def fingerprint(self, read: Input) -> str:
        """Return the present fingerprint of a variable or a tool."""
        return ABSENT

    def former_fingerprints(
        self, attached: Attached, format_: int, day: date
    ) -> FormerFingerprints:
        """Return the way of taking fingerprints for a recording of this format, made on `day`."""
        return FormerFingerprints()

    def other_cells_with(self, prompt: str) -> set[str]:
        """Return the ids of the cells, other than the asking one, that hold this prompt."""
        return set()
