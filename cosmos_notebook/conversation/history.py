"""The turns that a conversation remembers.

A turn's origin is the execution of a cell that asked it. A mend is a turn that changed cells.
The page is the notebook, read from the top. The panel is the side panel, whose turns have no place
on the page. What the model was `told` of the notebook is left out of the next turn's briefing.
"""

import uuid
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import dropwhile, takewhile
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
    """A finished turn, with what later turns, undo and replay need to know of it."""

    transcript: Transcript
    turn: Turn = field(default_factory=Turn)
    digest: str = field(default_factory=lambda: uuid.uuid4().hex)  # Stands for what was said.
    last_execution: int = 0  # The last execution that the model has been told of.
    seen: Seen | None = None  # The cells that it was shown.
    inputs: Mapping[Input, str] = field(default_factory=dict)  # Fingerprints of what it read.
    variables: Set[str] = frozenset()  # Those that it changed.
    files: Set[str] = frozenset()  # Those that it wrote.
    output: str | None = None  # The variable that holds its answer.
    changes: TurnChanges = field(default_factory=TurnChanges)
    shelf: Shelf | None = None  # Where its recording is kept.
    drift: Drift = field(default_factory=Drift)  # How what it saw has changed since it answered.
    mended: str = ""  # The time of the latest mend that may explain its drift. See EarlierTurn.
    skipped_deeds: bool = False  # It was replayed without some of its Python.
    news: str = ""  # What has changed since it answered, in words for the model.

    @property
    def recording(self) -> Path | None:
        return self.shelf.path if self.shelf else None

    @property
    def is_a_mend(self) -> bool:
        return bool(self.shelf and self.shelf.changed_cells)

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
    """Given each turn's inputs, the variables behind them, such as `df` for $`df.head()`."""
    names = {name for inputs in turns for read in inputs for name in read.variables}
    return {Input(InputKind.VARIABLE, name) for name in names}


class History:
    """A conversation's turns in the order of the page. Its running job owns this."""

    def __init__(self) -> None:
        self._origins: dict[PastTurn, Origin] = {}  # In the order of the page.
        self._below: set[PastTurn] = set()  # Those under the cell that asked last.
        self._compactions: dict[PastTurn, Transcript] = {}  # By the turn that each followed.
        self._told: dict[str, Any] = {}  # What the model knows of the notebook.

    @property
    def turns(self) -> list[PastTurn]:
        """The turns that the model remembers: all but those below the cell that asked last."""
        if not self._below:
            return list(self._origins)
        return [each for each in self._origins if each not in self._below]

    @property
    def count_below(self) -> int:
        return len(self._below)

    @property
    def origins(self) -> list[Origin]:
        return list(self._origins.values())

    @property
    def transcripts(self) -> list[Transcript]:
        """What the agent is to remember: each turn, and then any compaction that followed it."""
        transcripts = []
        for turn in self.turns:
            transcripts.append(turn.transcript)
            if turn in self._compactions:
                transcripts.append(self._compactions[turn])
        return transcripts

    @property
    def last_execution(self) -> int:
        """The last execution of a cell that the model has been told of, or 0."""
        turns = self.turns
        return turns[-1].last_execution if turns else 0

    @property
    def earlier(self) -> list[EarlierTurn]:
        """The turns that a recording rests on. Run All cannot bring back those of the panel."""
        return [each.as_earlier for each in self._turns_outside_panel]

    @property
    def _turns_outside_panel(self) -> list[PastTurn]:
        origins = self._origins
        return [each for each in self.turns if not is_in_panel(origins[each].cell)]

    def _is_in_panel(self, turn: PastTurn) -> bool:
        return is_in_panel(self._origins[turn].cell)

    @property
    def by_cell(self) -> dict[object, list[EarlierTurn]]:
        """The turns of `earlier`, grouped by their cell's id. One with no cell is its own key."""
        groups: dict[object, list[EarlierTurn]] = {}
        for turn in self._turns_outside_panel:
            key = self._origins[turn].cell or turn
            groups.setdefault(key, []).append(turn.as_earlier)
        return groups

    @property
    def news(self) -> list[str]:
        """The `news` of the turns replayed since the last live one, oldest first."""
        replayed = takewhile(lambda each: each.turn.replayed_from, reversed(self.turns))
        newest_first = [each.news for each in replayed if each.news]
        return newest_first[::-1]

    @property
    def variables_read_before_a_mend(self) -> set[Input]:
        """The variables read up to the latest mend, which may have changed how they are made."""
        mend_and_earlier = dropwhile(lambda turn: not turn.is_a_mend, reversed(self.turns))
        return variables_read_by(turn.inputs for turn in mend_and_earlier)

    @property
    def ends_in_a_mend(self) -> bool:
        turns = self.turns
        return bool(turns) and turns[-1].is_a_mend

    @property
    def variables_changed_below(self) -> set[str]:
        """The variables that the turns below the asking cell have changed."""
        return {name for each in self._below for name in each.variables}

    @property
    def is_just_compacted(self) -> bool:
        turns = self.turns
        return bool(turns) and turns[-1] in self._compactions

    def origin_of(self, turn: PastTurn) -> Origin:
        return self._origins[turn]

    def turns_of(self, cell: str | None) -> list[PastTurn]:
        return [turn for turn, origin in self._origins.items() if origin.cell == cell]

    def add(self, turn: PastTurn, origin: Origin | None = None) -> None:
        """Put a turn after those that the model remembers, and before those below its cell."""
        below = [each for each in self._origins if each in self._below]
        self._origins[turn] = origin or Origin()
        for each in below:
            self._origins[each] = self._origins.pop(each)  # That moves it to the end.

    def add_compaction(self, compaction: Transcript) -> None:
        self._compactions[self.turns[-1]] = compaction
        self.forget_told()

    def has(self, turn: PastTurn) -> bool:
        return turn in self._origins

    def note_told(self, told: dict[str, Any]) -> None:
        self._told = told

    def forget_told(self) -> None:
        """The model may no longer know the notebook, so the next briefing starts from nothing."""
        self._told = {}

    def before(self, origin: Origin) -> Past:
        """Sum up the remembered turns for the briefing of a new one, which `origin` asks."""
        turns = self.turns
        origins = [self._origins[turn] for turn in turns]
        # One execution of a cell may ask several times, and each turn has its own recording.
        of_this_execution = [each for each in origins if each.execution == origin.execution]
        times_asked = of_this_execution.count(origin) if origin.cell else 0
        return Past(
            cells={each.cell or f"run {each.execution}" for each in origins},
            seen={cell.id: cell for turn in turns if turn.seen for cell in turn.seen.cells},
            proposed={source for turn in turns for source in turn.proposed},
            last_execution=self.last_execution,
            occurrence=times_asked,
            told=self._told,
        )

    def relocate(self, origins: Sequence[Origin | None]) -> list[PastTurn]:
        """Give the turns these new origins, one for each in order.

        None means that the turn's cell is gone. Those turns are dropped and returned.
        """
        if origins == self.origins:
            return []
        new_origins = dict(zip(self._origins, origins, strict=True))
        self._origins |= {turn: origin for turn, origin in new_origins.items() if origin}
        return self.drop([turn for turn, origin in new_origins.items() if not origin])

    def arrange(self, cell_positions: Mapping[str | None, int], here: int | None) -> None:
        """Sort the turns as their cells stand on the page, and note those below the asking cell.

        `here` is that cell's position, from 1. With None, no turn counts as below it.
        """
        if not (cell_positions or self._below):
            return
        remembered = self.turns
        positions = self._positions_of_turns(cell_positions)
        in_order = sorted(positions, key=positions.__getitem__)
        self._origins = {turn: self._origins[turn] for turn in in_order}
        below = (turn for turn in in_order if here and positions[turn] > here)
        self._below = {turn for turn in below if not self._is_in_panel(turn)}
        if self.turns != remembered:
            self.forget_told()

    def _positions_of_turns(self, cell_positions: Mapping[str | None, int]) -> dict[PastTurn, int]:
        """Give each turn its cell's position or, if that is unknown, the previous turn's."""
        positions = {}
        position = 0
        for turn, origin in self._origins.items():
            position = cell_positions.get(origin.cell, position)
            positions[turn] = position
        return positions

    def rewind(self, origin: Origin, *, in_place: bool) -> list[PastTurn]:
        """For a cell that is run again, drop and return its old turns and all that follow them.

        The panel's turns stay. With `in_place`, which replaces this cell's answer alone, so do
        those that `arrange` found to be below it.
        """
        cells_turns = self.turns_of(origin.cell)
        executions = {self._origins[turn].execution for turn in cells_turns}
        is_same_execution = origin.execution in executions  # A cell may ask several times.
        if not cells_turns or is_same_execution:
            return []
        all_turns = list(self._origins)
        from_there = all_turns[all_turns.index(cells_turns[0]) :]
        staying = self._below - set(cells_turns) if in_place else set()
        return self.drop(
            [turn for turn in from_there if turn not in staying and not self._is_in_panel(turn)]
        )

    def drop(self, turns: list[PastTurn]) -> list[PastTurn]:
        """Forget these turns, and return them."""
        for each in turns:
            del self._origins[each]
            self._below.discard(each)
            self.forget_told()
        return turns
