"""The turns that a conversation remembers."""

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

from ..changes.turn import TurnChanges
from ..recordings.judgement import EarlierTurn
from ..recordings.recording import Drift
from ..recordings.shelf import Shelf
from ..text import one_line
from ..tools.inputs import Input, InputKind
from ..tools.workspace import Origin, Past, Seen
from ..turns.actions import ChangesCell
from ..turns.places import is_in_panel
from ..turns.transcript import Transcript
from ..turns.turn import Turn


@dataclass(frozen=True, eq=False)
class PastTurn:
    transcript: Transcript
    turn: Turn = field(default_factory=Turn)
    digest: str = field(default_factory=lambda: uuid.uuid4().hex)  # Stands for what was said.
    mark: int = 0  # The last execution that the model has been told of.
    seen: Seen | None = None
    inputs: Mapping[Input, str] = field(default_factory=dict)
    variables: Set[str] = frozenset()  # Those that it changed.
    files: Set[str] = frozenset()
    output: str | None = None
    changes: TurnChanges = field(default_factory=TurnChanges)
    shelf: Shelf | None = None  # Where its recording is kept.
    drift: Drift = field(default_factory=Drift)
    mended: str = ""  # As an EarlierTurn has it.
    skipped_deeds: bool = False  # It was replayed without some of its Python.
    news: str = ""  # How what it saw has changed since, for the model.

    @property
    def recording(self) -> Path | None:
        return self.shelf.path if self.shelf else None

    @cached_property
    def as_earlier(self) -> EarlierTurn:
        return EarlierTurn(self.digest, self.prompt, self.drift, self.mended)

    @cached_property
    def prompt(self) -> str:
        return one_line(self.turn.prompt, 80) or "a turn from outside the notebook"

    @cached_property
    def proposed(self) -> set[str]:
        """The sources that it gave cells."""
        actions = [call.action for call in self.turn.tool_calls]
        return {each.source.strip() for each in actions if isinstance(each, ChangesCell)}


def variables_read_by(turns: Iterable[Mapping[Input, str]]) -> set[Input]:
    names = {name for inputs in turns for read in inputs for name in read.variables}
    return {Input(InputKind.VARIABLE, name) for name in names}


class History:
    """The conversation's running job owns this."""

    def __init__(self) -> None:
        self._origins: dict[PastTurn, Origin] = {}  # In the order of the page.
        self._below: set[PastTurn] = set()  # Those under the cell that asked last.
        self._compactions: dict[PastTurn, Transcript] = {}  # By the turn that each followed.
        self._told: dict[str, Any] = {}  # What the model knows of the notebook.

    @property
    def turns(self) -> list[PastTurn]:
        """Those that the model remembers."""
        return [each for each in self._origins if each not in self._below]

    @property
    def count_below(self) -> int:
        return len(self._below)

    @property
    def origins(self) -> list[Origin]:
        return list(self._origins.values())

    @property
    def transcripts(self) -> list[Transcript]:
        pairs = ((each.transcript, self._compactions.get(each)) for each in self.turns)
        return [each for pair in pairs for each in pair if each]

    @property
    def mark(self) -> int:
        turns = self.turns
        return turns[-1].mark if turns else 0

    @property
    def earlier(self) -> list[EarlierTurn]:
        """Those that a recording rests on. Run All has no turn of the panel to bring back."""
        return [each.as_earlier for each in self._of_cells]

    @property
    def _of_cells(self) -> list[PastTurn]:
        return [each for each in self.turns if not self._is_in_panel(each)]

    def _is_in_panel(self, turn: PastTurn) -> bool:
        return is_in_panel(self._origins[turn].cell)

    @property
    def by_cell(self) -> dict[object, list[EarlierTurn]]:
        """The same. A turn with no cell stands alone."""
        found: dict[object, list[EarlierTurn]] = {}
        for turn in self._of_cells:
            found.setdefault(self._origins[turn].cell or turn, []).append(turn.as_earlier)
        return found

    @property
    def news(self) -> list[str]:
        """Of the turns that were replayed since the last live one."""
        replayed = takewhile(lambda each: each.turn.replayed_from, reversed(self.turns))
        return [each.news for each in replayed if each.news][::-1]

    @property
    def read_before_a_mend(self) -> set[Input]:
        """The variables that turns read, where the cells that made them may since have changed."""
        turns = self.turns
        mends = [at for at, each in enumerate(turns) if each.shelf and each.shelf.changed_cells]
        return variables_read_by(each.inputs for each in turns[: mends[-1] + 1]) if mends else set()

    @property
    def ends_in_a_mend(self) -> bool:
        return any(each.shelf and each.shelf.changed_cells for each in self.turns[-1:])

    @property
    def changed_below(self) -> set[str]:
        return {name for each in self._below for name in each.variables}

    @property
    def is_just_compacted(self) -> bool:
        turns = self.turns
        return bool(turns) and turns[-1] in self._compactions

    def origin_of(self, turn: PastTurn) -> Origin:
        return self._origins[turn]

    def add(self, turn: PastTurn, origin: Origin | None = None) -> None:
        below = {
            each: self._origins.pop(each) for each in list(self._origins) if each in self._below
        }
        self._origins[turn] = origin or Origin()
        self._origins |= below

    def add_compaction(self, compaction: Transcript) -> None:
        self._compactions[self.turns[-1]] = compaction
        self.forget_told()

    def has(self, turn: PastTurn) -> bool:
        return turn in self._origins

    def note_told(self, told: dict[str, Any]) -> None:
        self._told = told

    def forget_told(self) -> None:
        self._told = {}

    def before(self, origin: Origin) -> Past:
        """What the conversation holds when the execution `origin` asks."""
        past = Past(mark=self.mark, told=self._told)
        for turn in self.turns:
            place = self._origins[turn]
            past.cells.add(place.cell or f"run {place.execution}")
            if origin.cell and place.execution == origin.execution and place == origin:
                past.occurrence += 1
            if turn.proposed:
                past.proposed |= turn.proposed
            for cell in turn.seen.cells if turn.seen else ():
                past.seen[cell.id] = cell
        return past

    def relocate(self, origins: Sequence[Origin | None]) -> list[PastTurn]:
        """Take each turn's present place, and set aside those that have none."""
        places = dict(zip(self._origins, origins, strict=True))
        self._origins |= {turn: origin for turn, origin in places.items() if origin}
        return self.drop([turn for turn, origin in places.items() if not origin])

    def arrange(self, position_of: Callable[[str | None], int | None], here: int | None) -> None:
        """Follow the page. A turn with no place there stays after the one that it followed."""
        remembered = self.turns
        positions = {}
        position = 0
        for turn, origin in self._origins.items():
            position = position_of(origin.cell) or position
            positions[turn] = position
        in_order = sorted(positions, key=positions.__getitem__)
        self._origins = {turn: self._origins[turn] for turn in in_order}
        below = (turn for turn in in_order if here and positions[turn] > here)
        self._below = {turn for turn in below if not self._is_in_panel(turn)}
        if self.turns != remembered:
            self.forget_told()

    def rewind(self, origin: Origin, *, in_place: bool) -> list[PastTurn]:
        """Set aside what earlier executions of a cell asked, and what came after."""
        own = [turn for turn, each in self._origins.items() if each.cell == origin.cell]
        if not own or any(self._origins[turn].execution == origin.execution for turn in own):
            return []
        every = list(self._origins)
        later = [each for each in every[every.index(own[0]) :] if not self._is_in_panel(each)]
        return self.drop(
            [each for each in later if not in_place or each not in self._below or each in own]
        )

    def drop(self, turns: list[PastTurn]) -> list[PastTurn]:
        for each in turns:
            del self._origins[each]
            self._below.discard(each)
            self.forget_told()
        return turns
