"""A change is a value with a before and an after. Undo and redo move it between the two."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from enum import Enum, auto

from ..text import some_of
from .trash import Bin


class Side(Enum):
    BEFORE = auto()
    AFTER = auto()


class Fate(Enum):
    """What became of one thing in an undo or a redo. Of two for one thing, the later holds."""

    MOVED = auto()
    LOST = auto()  # There is no copy to go back to.
    FAILED = auto()  # It can be tried again.
    KEPT = auto()  # The user has changed it since.


@dataclass(frozen=True)
class Move:
    what: str
    fate: Fate = Fate.MOVED
    why: str = ""

    def __str__(self) -> str:
        return f"{self.what} ({self.why})" if self.why else self.what


class Change:
    """It knows which side it is on, so a move that has partly failed can be made again."""

    memory = 0  # The bytes that its copies hold.
    disk = 0

    def move(self, to: Side, trash: Bin) -> Iterable[Move]:
        """On the main thread. Whatever it removes or replaces goes into `trash`."""
        raise NotImplementedError

    def release(self) -> None:
        """It will not be moved again."""


class ChangeOfVariables(Change):
    def leave(self, names: Set[str]) -> None:
        """The user has set these since, if only to the value that they had."""
        raise NotImplementedError


@dataclass
class Moved:
    """The account of one undo or redo."""

    to: Side
    moves: dict[str, Move] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    trash: str = ""

    def note(self, move: Move) -> None:
        known = self.moves.get(move.what)
        if not known or known.fate.value < move.fate.value:
            self.moves[move.what] = move

    def those(self, fate: Fate) -> list[str]:
        return [str(each) for each in self.moves.values() if each.fate == fate]

    @property
    def is_exact(self) -> bool:
        return not self.doubts and all(each.fate == Fate.MOVED for each in self.moves.values())

    def lines(self) -> list[str]:
        undoing = self.to == Side.BEFORE
        parts = {
            "Restored" if undoing else "Changed again": self.those(Fate.MOVED),
            "Kept, because you have changed them since": self.those(Fate.KEPT),
            "Not restored" if undoing else "Not changed again": self.those(Fate.LOST),
            "Failed": self.those(Fate.FAILED),
            "Cannot vouch for": self.doubts,
        }
        lines = [f"{title}: {some_of(names, 50)}." for title, names in parts.items() if names]
        if self.trash:
            lines.append(f"What this replaced is in `{self.trash}`.")
        return lines
