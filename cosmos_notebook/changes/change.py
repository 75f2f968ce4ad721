"""A change is a value with a before and an after. Undo and redo move it between the two."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from enum import Enum, auto

from ..text import count, some_of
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
    is_gone: bool = False  # On the side that it was to go to.
    key: str = ""  # For a thing whose name changes.
    part_of: str = ""  # The key of a thing that speaks for it, where both fare alike.
    place: int = 0  # In a list of such things.

    def __str__(self) -> str:
        return f"{self.what} ({self.why})" if self.why else self.what


class Change:
    """It knows which side it is on, so a move that has partly failed can be made again."""

    memory = 0  # The bytes that its copies hold.
    disk = 0

    def move(self, to: Side, trash: Bin) -> Iterable[Move]:
        """On the main thread. Whatever it removes or replaces goes into `trash`."""
        raise NotImplementedError

    def named(self, move: Move) -> Move:
        """One of its moves, by the name that the thing has now that all have moved."""
        return move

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
    remote: Set[str] = frozenset()  # The variables in doubt that the turn's code did not name.
    trash: str = ""

    def note(self, move: Move) -> None:
        key = move.key or move.what
        known = self.moves.get(key)
        if not known or known.fate.value <= move.fate.value:
            self.moves[key] = move

    def those(self, fate: Fate) -> list[str]:
        return [str(each) for each in self._with(fate)]

    @property
    def is_exact(self) -> bool:
        return not self.doubts and all(each.fate == Fate.MOVED for each in self.moves.values())

    def lines(self) -> list[str]:
        undoing = self.to == Side.BEFORE
        moved = self._with(Fate.MOVED)
        removed = [each.what for each in moved if each.is_gone and undoing]
        said_elsewhere = {*removed, *self.doubts}
        kept = "Kept with the turn's change still in them" if undoing else "Kept as they are"
        parts = {
            "Restored" if undoing else "Changed again": [
                each.what for each in moved if each.what not in said_elsewhere
            ],
            "Removed": removed,
            f"{kept}, because you have changed them since": self.those(Fate.KEPT),
            "Not restored" if undoing else "Not changed again": self.those(Fate.LOST),
            "Failed": self.those(Fate.FAILED),
            "Cannot vouch for": self._doubts_in_words(),
        }
        lines = [f"{title}: {some_of(names, 50)}." for title, names in parts.items() if names]
        if self.trash:
            lines.append(f"What this replaced is in `{self.trash}`.")
        return lines

    def _with(self, fate: Fate) -> list[Move]:
        alike = {key: each for key, each in self.moves.items() if each.fate == fate}
        wholes = (each for each in alike.values() if each.part_of not in alike)
        return sorted(wholes, key=lambda each: each.place)

    def _doubts_in_words(self) -> list[str]:
        """Without the things that have a plainer verdict."""
        words = []
        unnamed = 0
        for doubt in self.doubts:
            move = self.moves.get(doubt)
            if move and move.fate == Fate.MOVED and not move.is_gone:
                words.append(f"{doubt} (put back as far as we can see into it)")
            elif not move and doubt in self.remote:
                unnamed += 1
            elif not move:
                words.append(doubt)
        if unnamed:
            noun = "other variable" if words else "variable"
            words.append(f"{count(unnamed, noun)} that its code did not name")
        return words
