"""The answers that may be out of date, until each is accepted or its cell asks again."""

from dataclasses import dataclass

from ..recordings.judgement import EarlierTurn, tags_of
from ..recordings.recording import Recording
from ..recordings.store import Stored
from ..turns.turn import Mark, Notice
from . import recorder
from .attempt import Attempt
from .history import History
from .past_turn import PastTurn


@dataclass(frozen=True, eq=False)
class MarkedTurn:
    """A replayed turn that was kept under "May be out of date"."""

    past: PastTurn
    attempt: Attempt
    stored: Stored  # Its recording as it was read.
    as_replayed: Recording  # Its recording as if made now, to be stored if it is accepted.
    earlier: dict[object, list[EarlierTurn]]  # The turns above it when it replayed, by cell.

    @property
    def cell(self) -> str | None:
        return self.attempt.question.origin.cell

    def accept(self, history: History) -> None:
        """Store the answer as current, and take the mark off its output.

        It then rests on what the cells above it say now, even if they have been asked again.
        """
        turns_now = history.by_cell
        earlier = []
        for cell, turns_then in self.earlier.items():
            earlier += turns_now.get(cell, turns_then)
        accepted = self.as_replayed.model_copy(update={"history": tags_of(earlier)})
        assert self.past.shelf  # Every replayed turn has one.
        recorder.accept(self.attempt, self.stored, self.past.shelf, accepted)
        turn = self.past.turn
        turn.blocks = [
            block
            for block in turn.blocks
            if not (isinstance(block, Notice) and block.mark == Mark.OUT_OF_DATE)
        ]
        self.attempt.job.view.amend(turn)  # Redraws the cell's output.
