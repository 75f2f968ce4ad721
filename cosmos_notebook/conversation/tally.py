"""Running totals over a conversation's turns, so that a new turn need not go through them all.

A turn's origin is the execution of a cell that asked it.
"""

from collections import Counter
from dataclasses import dataclass, field

from ..recordings.judgement import EarlierTurn
from ..tools.workspace import Origin, SeenCell
from ..turns.places import is_in_panel
from ..turns.transcript import Transcript
from .past_turn import PastTurn


@dataclass
class Tally:
    """What the turns that have been added come to. A turn cannot be taken out again."""

    transcripts: list[Transcript] = field(default_factory=list)
    earlier: list[EarlierTurn] = field(default_factory=list)  # Those outside the side panel.
    tags: str = ""  # Of `earlier`, as a recording has them.
    times_asked: Counter[Origin] = field(default_factory=Counter)
    cells: set[str | None] = field(default_factory=set)  # The cells that asked.
    seen: dict[str | None, SeenCell] = field(default_factory=dict)  # As a turn last saw each.
    proposed: set[str] = field(default_factory=set)  # The sources that turns gave to cells.

    def add(self, turn: PastTurn, origin: Origin, compaction: Transcript | None) -> None:
        """Count a turn, and the compaction that followed it, if one did."""
        self.transcripts.append(turn.transcript)
        if compaction is not None:
            self.transcripts.append(compaction)
        if not is_in_panel(origin.cell):
            self.earlier.append(turn.as_earlier)
            self.tags = f"{self.tags} {turn.as_earlier.tag}".lstrip()
        self.times_asked[origin] += 1
        self.cells.add(origin.cell or f"run {origin.execution}")
        if turn.seen:
            self.seen |= {cell.id: cell for cell in turn.seen.cells}
        self.proposed |= turn.proposed
