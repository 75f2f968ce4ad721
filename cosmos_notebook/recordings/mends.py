"""Sets apart the differences that later turns have made, by changing the cells.

A mend is a turn's edit of a cell. When the notebook runs again, an earlier turn finds the mended
cell and not the one that it saw. Such a difference is excused: it needs no warning. Sources and
outputs are digests here, and an empty source means that there is no such cell.

A difference is `derived` if it may only follow from a changed cell, as a changed variable may. It
has a `cell` if it is itself a change to a cell: the source that the turn saw, and today's. It is
`decisive` if it has the turn asked again when nobody is there to read a warning. Its `values` are
today's fingerprints of the variables behind it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..digests import ABSENT
from ..tools.noise import Likeness, likeness_of_outputs
from ..tools.workspace import CellEdit, Difference
from ..turns.turn import Mark
from .recording import Recording


@dataclass(frozen=True)
class Mend:
    when: str  # When its turn was recorded, in ISO form, so that it sorts as text.
    edit: CellEdit


@dataclass(frozen=True)
class LaterWork:
    """As much of a recording as an earlier turn needs."""

    when: str
    edits: Sequence[CellEdit]
    standing: Mapping[str, str]  # Fingerprints of variables, as the edits left them.


def work_of(recording: Recording) -> LaterWork:
    edits = [] if recording.undone else recording.cell_edits
    return LaterWork(recording.recorded, edits, recording.standing)


class Mends:
    """The mends that one recorded turn made, and those that later turns made.

    `above` has the digest of each code cell above that turn, in order.
    """

    def __init__(
        self, work: Iterable[LaterWork], recording: Recording, above: Sequence[str]
    ) -> None:
        work_since = [turn for turn in work if turn.when >= recording.recorded]
        work_since.sort(key=lambda turn: turn.when)
        self._mends = [Mend(turn.when, edit) for turn in work_since for edit in turn.edits]
        # Pairs of a variable's name and a fingerprint that some mend left it with.
        self._mended_values = {pair for turn in work_since for pair in turn.standing.items()}
        self._recording = recording
        self._seen_cells = recording.seen.cells if recording.seen else []
        self._above = above

    @property
    def latest(self) -> str:
        """The time of the last mend that can have changed what the turn finds, or "".

        That is a deletion, or a mend whose source is now in a cell above the turn.
        """
        in_effect = (m for m in self._mends if m.edit.after in self._above or not m.edit.after)
        return max((mend.when for mend in in_effect), default="")

    def excused(self, differences: Sequence[Difference]) -> list[Difference]:
        """Return the differences, with an excuse on each that mends account for.

        Changed cells are judged one by one. What may follow from them, such as a changed variable,
        is excused too if a cell above was mended or deleted, and nothing but mends has changed.
        """
        judged = [_excused(each) if self._explains(each) else each for each in differences]
        has_a_mend_above = any(mend.edit.after in self._above for mend in self._mends)
        mends_reach_the_turn = has_a_mend_above or any(map(_is_excused_deletion, judged))
        if not mends_reach_the_turn or any(map(self._is_another_cause, judged)):
            return judged
        has_changed_variables = any(each.values for each in judged)

        def follows_from_mends(difference: Difference) -> bool:
            # A result that differs while all that it read is the same has come from outside.
            if difference.is_a_result and not has_changed_variables:
                return False
            return difference.derived and not difference.cell

        return [_excused(each) if follows_from_mends(each) else each for each in judged]

    def _is_another_cause(self, difference: Difference) -> bool:
        """Tell whether a difference shows that something other than a mend has changed."""
        if difference.excuse or not difference.decisive:
            return False
        is_a_reference = difference.in_question and difference.derived  # A $`…` in the prompt.
        if is_a_reference and self._recording.is_settled:
            # We cannot tell whether a mend changed its value. A settled turn, which changed cells
            # or was undone, must not be asked twice, so assume that one did.
            return False
        if difference.cell or not difference.derived:
            return True
        # A derived difference is the mends' work only if its variables are as mends left them.
        values_now = {(name, now) for name, now in difference.values.items() if now != ABSENT}
        return not values_now <= self._mended_values

    def _explains(self, difference: Difference) -> bool:
        """Tell whether mends account for a changed cell: for its source, and for its output."""
        change = difference.cell
        if not change:
            return False
        if change.before != change.after and not self._leads_to(change):
            return False
        if not change.after:  # A deleted cell has no output to account for.
            return True
        mends_of_cell = [mend for mend in self._mends if mend.edit.after == change.after]
        if not mends_of_cell:  # Only its output changed, which a mend further up may have caused.
            return self._is_mended_above(change.after)
        last_mend = mends_of_cell[-1]
        if not (last_mend.edit.output and change.output):  # There is nothing to compare.
            return True
        shown_likeness, _stderr = likeness_of_outputs(last_mend.edit.output, change.output)
        if shown_likeness != Likeness.DIFFERENT:  # It shows what it showed after the mend.
            return True
        return self._is_mended_above(change.after, since=last_mend.when)

    def _leads_to(self, change: CellEdit) -> bool:
        """Tell whether a chain of mends leads from a cell's old source to its new one.

        Where a runner gives no ids, an edited cell looks like one that is gone and one that is new.
        So a new cell may come from any that was seen, and one that is gone may now be any above.
        """
        reached = self._reached_from(change.before, change.cell)
        is_new = not change.before
        if is_new:
            for seen in self._seen_cells:
                reached |= self._reached_from(seen.source, seen.id)
        if change.after in reached:
            return True
        is_gone = not change.after
        return is_gone and not reached.isdisjoint(self._above)

    def _reached_from(self, source: str, cell: str | None) -> set[str]:
        """Return each source that mends made out of `source`, with no user's edit in between.

        An edit has a cell's id only if its old source is not known. It then counts if that id is
        `cell`.
        """
        reached: set[str] = set()
        for mend in self._mends:  # The oldest first, so one pass follows a chain.
            edit = mend.edit
            continues_the_chain = edit.before == source or edit.before in reached
            is_matched_by_id = bool(edit.cell) and edit.cell == cell
            if continues_the_chain or is_matched_by_id:
                reached.add(edit.after)
        return reached

    def _is_mended_above(self, source: str, *, since: str = "") -> bool:
        """Tell whether a cell above the one with this source was mended, ever or `since` a time."""
        higher = self._above[: self._above.index(source)] if source in self._above else []
        return any(mend.when >= since and mend.edit.after in higher for mend in self._mends)


def _is_excused_deletion(difference: Difference) -> bool:
    return bool(difference.excuse and difference.cell and not difference.cell.after)


def _excused(difference: Difference) -> Difference:
    return replace(difference, excuse=difference.excuse or Mark.LATER_TURNS)
