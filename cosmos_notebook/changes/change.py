"""A change is a value with a before and an after, which are its two sides.

To "move" it is to undo it, to `Side.BEFORE`, or to redo it, to `Side.AFTER`.
"""

from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from enum import Enum, auto

from ..text import count, some_of
from .trash import Bin


class Side(Enum):
    BEFORE = auto()
    AFTER = auto()


class Fate(Enum):
    """What became of one thing in an undo or a redo.

    If a thing has two fates, the one that is further down this list is reported.
    """

    MOVED = auto()
    LOST = auto()  # There is no copy to go back to.
    FAILED = auto()  # It can be tried again.
    KEPT = auto()  # The user has changed it since.


@dataclass(frozen=True)
class Move:
    """The report on one thing, such as a variable, a file or a cell, in an undo or a redo."""

    what: str  # The thing's name, as the user reads it.
    fate: Fate = Fate.MOVED
    why: str = ""  # The reason, if it did not move, or else what moved along with it.
    is_gone: bool = False  # True if it does not exist on the side that it was to go to.
    key: str = ""  # It identifies a thing whose name may change. By default `what` does.
    part_of: str = ""  # The key of a larger thing, which alone is reported if both fare alike.
    place: int = 0  # Reports are listed in this order.

    def __str__(self) -> str:
        return f"{self.what} ({self.why})" if self.why else self.what


class Change:
    """Something that can be undone and redone.

    It knows which side it is on, so a move that has partly failed can be made again.
    """

    memory = 0  # The bytes that its copies hold in memory.
    disk = 0  # The bytes that its copies hold on disk.

    def move(self, to: Side, trash: Bin) -> Iterable[Move]:
        """Undo or redo the change, on the main thread, and report on each thing in it.

        Whatever it removes or replaces goes into `trash`.
        """
        raise NotImplementedError

    def named(self, move: Move) -> Move:
        """Return one of its moves under the name that the thing has once all changes have moved."""
        return move

    def release(self) -> None:
        """Free its copies, because it will not be moved again."""


class ChangeOfVariables(Change):
    def leave(self, names: Set[str]) -> None:
        """Never move these variables: the user has set them since, if only to the same value."""
        raise NotImplementedError


@dataclass
class MoveReport:
    """The account of one undo or redo."""

    to: Side
    moves: dict[str, Move] = field(default_factory=dict)  # One for each thing, by its key.
    # What may not have been restored, as the user reads it. A variable is given by its move's key.
    doubts: list[str] = field(default_factory=list)
    unnamed_doubts: Set[str] = frozenset()  # Doubted variables that the turn did not name.
    trash: str = ""  # The folder that holds what was replaced, if anything was.

    def note(self, move: Move) -> None:
        """Add a move. Of two for the same thing, the one whose fate is later in `Fate` is kept."""
        key = move.key or move.what
        known = self.moves.get(key)
        if not known or known.fate.value <= move.fate.value:
            self.moves[key] = move

    def those(self, fate: Fate) -> list[str]:
        """Return the names of the things that met this fate, each with its reason."""
        return [str(each) for each in self._moves_with(fate)]

    @property
    def is_exact(self) -> bool:
        """Whether everything moved, and nothing is in doubt."""
        return not self.doubts and all(each.fate == Fate.MOVED for each in self.moves.values())

    def lines(self) -> list[str]:
        """Return the account for the user, with one sentence for each kind of result."""
        undoing = self.to == Side.BEFORE
        moved = self._moves_with(Fate.MOVED)
        # Only an undo lists removals apart. A redo counts them as "Changed again".
        removed = [each for each in moved if each.is_gone and undoing]
        said_elsewhere = {*(each.what for each in removed), *self.doubts}
        restored = [each for each in moved if each.what not in said_elsewhere]
        kept = "Kept with the turn's change still in them" if undoing else "Kept as they are"
        names_by_title = {
            "Restored" if undoing else "Changed again": list(map(str, restored)),
            "Removed": list(map(str, removed)),
            f"{kept}, because you have changed them since": self.those(Fate.KEPT),
            "Not restored" if undoing else "Not changed again": self.those(Fate.LOST),
            "Failed": self.those(Fate.FAILED),
            "Cannot vouch for": self._doubts_in_words(),
        }
        lines = [
            f"{title}: {some_of(names, most=50)}."
            for title, names in names_by_title.items()
            if names
        ]
        if self.trash:
            lines.append(f"What this replaced is in `{self.trash}`.")
        return lines

    def _moves_with(self, fate: Fate) -> list[Move]:
        """Return the moves with this fate in order, without parts whose whole has the same fate."""
        alike = {key: each for key, each in self.moves.items() if each.fate == fate}
        wholes = (each for each in alike.values() if each.part_of not in alike)
        return sorted(wholes, key=lambda each: each.place)

    def _doubts_in_words(self) -> list[str]:
        """List the doubts, leaving out things that are already reported as removed or not moved.

        Variables that the turn's code did not name are only counted.
        """
        words = []
        unnamed = 0
        for doubt in self.doubts:
            move = self.moves.get(doubt)
            if move and move.fate == Fate.MOVED and not move.is_gone:
                words.append(f"{doubt} (put back as far as we can see into it)")
            elif not move and doubt in self.unnamed_doubts:
                unnamed += 1
            elif not move:
                words.append(doubt)
        if unnamed:
            noun = "other variable" if words else "variable"
            words.append(f"{count(unnamed, noun)} that its code did not name")
        return words
