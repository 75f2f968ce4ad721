"""A turn that runs again starts from the variables as they were before its last run."""

from collections.abc import Sequence, Set
from pathlib import Path

from .change import Change, ChangeOfVariables, Fate, Move, Side
from .trash import Bin


class TakenBack(Change):
    """Changes that have been taken back. That is itself a change, which can be undone.

    `kept` are the variables that the user has set since. It is made on the main thread.
    """

    def __init__(
        self, changes: Sequence[ChangeOfVariables] = (), kept: Set[str] = frozenset()
    ) -> None:
        self._changes = changes
        self._unused_trash = Bin(Path())
        for each in changes:
            each.leave(kept)
        moves = self.move(Side.AFTER, self._unused_trash)
        left = {each.what for each in moves if each.fate in (Fate.KEPT, Fate.LOST, Fate.FAILED)}
        self.names = {each.what.strip("`") for each in moves if each.what not in left}

    def put_back(self) -> None:
        """All that nothing has set since, for a run that has not taken the last one's place."""
        self.move(Side.BEFORE, self._unused_trash)

    def move(self, to: Side, trash: Bin) -> list[Move]:
        if to == Side.BEFORE:
            return [move for each in self._changes for move in each.move(Side.AFTER, trash)]
        return [move for each in reversed(self._changes) for move in each.move(Side.BEFORE, trash)]
