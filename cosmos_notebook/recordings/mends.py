"""Sets apart the differences that later turns have made, by changing the cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..digests import ABSENT
from ..tools.noise import Likeness, likeness_of_outputs
from ..tools.workspace import CellEdit, Difference
from ..turns.turn import Mark
from .recording import Recording


@dataclass(frozen=True)
class Mend:
    when: str
    edit: CellEdit


@dataclass(frozen=True)
class LaterWork:
    """As much of a recording as an earlier turn needs."""

    when: str
    edits: Sequence[CellEdit]
    standing: Mapping[str, str]


def work_of(recording: Recording) -> LaterWork:
    edits = [] if recording.undone else recording.cell_edits
    return LaterWork(recording.recorded, edits, recording.standing)


class Mends:
    """Those made by a recorded turn, and by later ones.

    `above` has the digest of each code cell above that turn, in order.
    """

    def __init__(
        self, work: Iterable[LaterWork], recording: Recording, above: Sequence[str]
    ) -> None:
        since = sorted((w for w in work if w.when >= recording.recorded), key=lambda w: w.when)
        self._mends = [Mend(each.when, edit) for each in since for edit in each.edits]
        self._standing = {value for each in since for value in each.standing.items()}
        self._recording = recording
        self._seen = recording.seen.cells if recording.seen else []
        self._above = above

    @property
    def latest(self) -> str:
        """Of those that can have changed what the turn finds."""
        in_effect = (m for m in self._mends if m.edit.after in self._above or not m.edit.after)
        return max((each.when for each in in_effect), default="")

    def excused(self, differences: Sequence[Difference]) -> list[Difference]:
        """What may follow from a mend is put down to it, unless something else has changed too."""
        found = [_excused(each) if self._explains(each) else each for each in differences]
        is_mended = any(each.edit.after in self._above for each in self._mends) or any(
            each.excuse and each.cell and not each.cell.after for each in found
        )
        if not is_mended or any(map(self._is_another_cause, found)):
            return found
        # A result that differs while all that it read is the same has come from outside.
        is_moved = any(each.values for each in found)
        return [
            _excused(each)
            if each.derived and not each.cell and (is_moved or not each.is_a_result)
            else each
            for each in found
        ]

    def _is_another_cause(self, difference: Difference) -> bool:
        if difference.excuse or not difference.decisive:
            return False
        if difference.in_question and difference.derived and self._recording.is_settled:
            return False  # Where we cannot tell, no instruction is repeated.
        values = {each for each in difference.values.items() if each[1] != ABSENT}
        return bool(difference.cell or not difference.derived or not values <= self._standing)

    def _explains(self, difference: Difference) -> bool:
        change = difference.cell
        if not change:
            return False
        if change.before != change.after and not self._leads_to(change):
            return False
        if not change.after:
            return True
        own = [each for each in self._mends if each.edit.after == change.after]
        left = own[-1].edit.output if own else None
        if own and not (left and change.output):
            return True
        if left and change.output:
            shown, _ = likeness_of_outputs(left, change.output)
            if shown != Likeness.DIFFERENT:
                return True
        return self._is_mended_above(change.after, since=own[-1].when if own else "")

    def _leads_to(self, change: CellEdit) -> bool:
        """Where a runner gives no ids, an edited cell is one that is gone and one that is new."""
        reached = self._reached_from(change.before, change.cell)
        if not change.before:
            reached = reached.union(*(self._reached_from(s.source, s.id) for s in self._seen))
        return change.after in reached or (not change.after and bool(reached & {*self._above}))

    def _reached_from(self, source: str, cell: str | None) -> set[str]:
        """With no change of the user's between one mend and the next."""
        reached: set[str] = set()
        for edit in (each.edit for each in self._mends):
            if edit.before in (source, *reached) or (edit.cell and edit.cell == cell):
                reached.add(edit.after)
        return reached

    def _is_mended_above(self, source: str, since: str) -> bool:
        higher = self._above[: self._above.index(source)] if source in self._above else []
        return any(each.when >= since and each.edit.after in higher for each in self._mends)


def _excused(difference: Difference) -> Difference:
    return replace(difference, excuse=difference.excuse or Mark.LATER_TURNS)
