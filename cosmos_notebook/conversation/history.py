"""The turns that a conversation remembers.

A turn's origin is the execution of a cell that asked it. A mend is a turn that changed cells.
The page is the notebook, read from the top. The panel is the side panel, whose turns have no place
on the page. What the model was `told` of the notebook is left out of the next turn's briefing.
"""

from collections.abc import Mapping, Sequence
from itertools import dropwhile, takewhile
from typing import Any

from ..recordings.judgement import EarlierTurn
from ..tools.inputs import Input
from ..tools.workspace import Origin, Past
from ..turns.places import is_in_panel
from ..turns.transcript import Transcript
from .past_turn import PastTurn, variables_read_by
from .tally import Tally


class History:
    """A conversation's turns in the order of the page. Its running job owns this."""

    def __init__(self) -> None:
        self._origins: dict[PastTurn, Origin] = {}  # In the order of the page.
        self._below: set[PastTurn] = set()  # Those under the cell that asked last.
        self._compactions: dict[PastTurn, Transcript] = {}  # By the turn that each followed.
        self._told: dict[str, Any] = {}  # What the model knows of the notebook.
        self._tally = Tally()  # Of `turns`.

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
        return list(self._tally.transcripts)

    @property
    def last_execution(self) -> int:
        """The last execution of a cell that the model has been told of, or 0."""
        turns = self.turns
        return turns[-1].last_execution if turns else 0

    @property
    def earlier(self) -> list[EarlierTurn]:
        """The turns that a recording rests on. Run All cannot bring back those of the panel."""
        return list(self._tally.earlier)

    @property
    def tags(self) -> str:
        """The `history` of a recording that rests on the turns of `earlier`."""
        return self._tally.tags

    def _is_in_panel(self, turn: PastTurn) -> bool:
        return is_in_panel(self._origins[turn].cell)

    @property
    def by_cell(self) -> dict[object, list[EarlierTurn]]:
        """The turns of `earlier`, grouped by their cell's id. One with no cell is its own key."""
        groups: dict[object, list[EarlierTurn]] = {}
        for turn in self.turns:
            if not self._is_in_panel(turn):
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
        self._origins[turn] = origin or Origin()
        self._add_to_tally(turn)
        if self._below:
            for each in [each for each in self._origins if each in self._below]:
                self._origins[each] = self._origins.pop(each)  # That moves it to the end.

    def add_compaction(self, compaction: Transcript) -> None:
        self._compactions[self.turns[-1]] = compaction
        self._rebuild_tally()
        self.forget_told()

    def _rebuild_tally(self) -> None:
        """Any change to the turns but the adding of one calls for this."""
        self._tally = Tally()
        for turn in self.turns:
            self._add_to_tally(turn)

    def _add_to_tally(self, turn: PastTurn) -> None:
        self._tally.add(turn, self._origins[turn], self._compactions.get(turn))

    def has(self, turn: PastTurn) -> bool:
        return turn in self._origins

    def note_told(self, told: dict[str, Any]) -> None:
        self._told = told

    def forget_told(self) -> None:
        """The model may no longer know the notebook, so the next briefing starts from nothing."""
        self._told = {}

    def before(self, origin: Origin) -> Past:
        """Sum up the remembered turns for the briefing of a new one, which `origin` asks."""
        tally = self._tally
        # One execution of a cell may ask several times, and each turn has its own recording.
        times_asked = tally.times_asked[origin] if origin.cell else 0
        return Past(
            cells=set(tally.cells),
            seen=dict(tally.seen),
            proposed=set(tally.proposed),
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
        self._rebuild_tally()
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
            self._rebuild_tally()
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
        if turns:
            self._rebuild_tally()
            self.forget_told()
        return turns
