"""The answers that may be out of date, until each is accepted or its cell asks again."""

from dataclasses import dataclass

from ..recordings.judgement import EarlierTurn
from ..recordings.recording import Recording
from ..turns.turn import Mark, Notice
from . import recorder
from .attempt import Attempt
from .candidates import Candidate
from .history import History, PastTurn


@dataclass(frozen=True, eq=False)
class MarkedTurn:
    past: PastTurn
    attempt: Attempt
    candidate: Candidate
    as_replayed: Recording
    earlier: dict[object, list[EarlierTurn]]  # As `History.by_cell` had them.

    @property
    def cell(self) -> str | None:
        return self.attempt.question.origin.cell

    def accept(self, history: History) -> None:
        """Along with whatever the turns above it have answered since."""
        now = history.by_cell
        tags = [turn.tag for cell, then in self.earlier.items() for turn in now.get(cell, then)]
        accepted = self.as_replayed.model_copy(update={"history": tags})
        recorder.accept(self.attempt, self.candidate, accepted)
        turn = self.past.turn
        turn.blocks = [
            block
            for block in turn.blocks
            if not (isinstance(block, Notice) and block.mark == Mark.OUT_OF_DATE)
        ]
        self.attempt.job.view.amend(turn)
