"""A turn that runs again starts from the variables as they were before its last run."""

from collections.abc import Sequence, Set
from pathlib import Path

from .change import Change, ChangeOfVariables, Fate, Move, Side
from .trash import Bin


class TakenBack(Change):
    """The undoing of an earlier run's changes to variables, which happens when this is made.

    That is itself a change, with the sides reversed: undoing it applies the earlier changes again.
    `kept` are the variables that the user has set since, which are left alone. Make it on the main
    thread.
    """

    def __init__(
        self, changes: Sequence[ChangeOfVariables] = (), kept: Set[str] = frozenset()
    ) -> None:
        self._changes = changes
        self._unused_trash = Bin(Path())  # `move` takes one, but only files go to the trash.
        for change in changes:
            change.leave(kept)
        moves = self.move(Side.AFTER, self._unused_trash)  # This undoes the earlier changes.
        # A move's `what` is its variable's name in backticks.
        not_moved = {move.what for move in moves if move.fate != Fate.MOVED}
        # The variables that were taken back. One may have several moves, which must all succeed.
        self.names = {move.what.strip("`") for move in moves if move.what not in not_moved}

    def put_back(self) -> None:
        """Apply the earlier run's changes again, because the new run did not take its place.

        Variables that have been set since are left alone.
        """
        self.move(Side.BEFORE, self._unused_trash)  # Undoing the undoing redoes them.

    def move(self, to: Side, trash: Bin) -> list[Move]:
        """Move the earlier changes the opposite way: BEFORE redoes them, and AFTER undoes them."""
        if to == Side.BEFORE:
            return [move for change in self._changes for move in change.move(Side.AFTER, trash)]
        return [
            move for change in reversed(self._changes) for move in change.move(Side.BEFORE, trash)
        ]
