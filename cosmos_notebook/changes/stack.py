"""The turns that can be undone and redone, and the budget that their copies share.

To "move" a turn is to undo it, to `Side.BEFORE`, or to redo it, to `Side.AFTER`. To "let go" of one
is to delete its copies, after which it cannot move.
"""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from ..errors import UsageError
from .change import Fate, MoveReport, Side
from .file_watch import FileWatch
from .turn import TurnChanges
from .versions import Copies

MAX_TURNS = 50
MAX_MEMORY = 2**31
MAX_DISK = 2**31
_LET_GO = (
    f"Undo can go back no further. It keeps {MAX_TURNS} turns, in {MAX_MEMORY >> 30} GiB of memory "
    f"and {MAX_DISK >> 30} GiB of disk, and the copies for earlier ones were let go."
)
T = TypeVar("T")


class Keeper:
    """Holds the copies for undo of all a kernel's conversations, within one budget.

    Their jobs share it under its lock.
    """

    def __init__(self, notebook_folder: Path, copies_folder: Path) -> None:
        self.notebook_folder = notebook_folder
        self._copies = Copies(copies_folder)
        # The oldest turn first, each with its bytes of memory and of disk.
        self._kept: dict[TurnChanges, tuple[int, int]] = {}
        self._lock = threading.Lock()

    def begin_turn(self, folder: Path) -> TurnChanges:
        return TurnChanges(FileWatch(folder, self._copies))

    def has(self, changes: TurnChanges) -> bool:
        """Whether a turn's copies are still kept, so that it can be undone or redone."""
        return changes in self._kept

    def keep(self, changes: TurnChanges) -> None:
        """Keep a turn's copies. While over budget, let go of the oldest other turns."""
        with self._lock:
            self._kept[changes] = (changes.memory, changes.disk)
            while len(self._kept) > 1 and self._is_over_budget():
                oldest = next(iter(self._kept))
                self._let_go(oldest)

    def let_go(self, changes: TurnChanges) -> None:
        with self._lock:
            self._let_go(changes)

    def _let_go(self, changes: TurnChanges) -> None:
        self._kept.pop(changes, None)
        changes.release()

    def _is_over_budget(self) -> bool:
        memory = sum(in_memory for in_memory, _ in self._kept.values())
        disk = sum(on_disk for _, on_disk in self._kept.values())
        return memory > MAX_MEMORY or disk > MAX_DISK


@dataclass(frozen=True, eq=False)
class UndoStep(Generic[T]):
    """One turn on the stack. `turn` is whatever the stack's owner needs to know of it."""

    turn: T
    changes: TurnChanges


class UndoStack(Generic[T]):
    """One conversation's turns that can be undone and redone. Its running job owns it."""

    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self._done: list[UndoStep[T]] = []
        self._undone: list[UndoStep[T]] = []
        # The last move, if it partly failed or was interrupted: its step, and where it was going.
        self._unfinished: tuple[UndoStep[T], Side] | None = None
        self._has_let_go = False  # True once a turn has been dropped for `MAX_TURNS`.

    def top(self, to: Side) -> UndoStep[T] | None:
        """Return the turn that would move next, or None if there is none or its copies are gone."""
        steps = self._done if to == Side.BEFORE else self._undone
        return steps[-1] if steps and self._keeper.has(steps[-1].changes) else None

    def push(self, turn: T, changes: TurnChanges) -> None:
        """Add a turn that has just ended. What was undone before it can no longer be redone."""
        self._let_go(self._undone)
        self._undone = []
        self._unfinished = None
        self._done.append(UndoStep(turn, changes))
        self._keeper.keep(changes)
        if len(self._done) > MAX_TURNS:
            self._let_go([self._done.pop(0)])
            self._has_let_go = True

    def clear(self) -> None:
        self._let_go([*self._done, *self._undone])
        self._done = []
        self._undone = []
        self._unfinished = None
        self._has_let_go = False

    def give_up_on_failed(self) -> None:
        """Forget a move that partly failed, so that the next move does not retry it."""
        self._unfinished = None

    def move(self, to: Side) -> tuple[T, MoveReport]:
        """Undo or redo one turn, on the main thread, and return it with the account of the move.

        If a part of the last move in this direction failed, that is tried again instead.
        """
        step = self._step_to_retry(to) or self._take(to)
        self._unfinished = (step, to)  # Until it has ended, in case of an interrupt.
        report = step.changes.move(to, self._keeper.notebook_folder)
        failures = report.those(Fate.FAILED)
        if not failures:
            self._unfinished = None
        return step.turn, report

    def _step_to_retry(self, to: Side) -> UndoStep[T] | None:
        """Return the step whose move to this side failed. Raises UsageError if its copies went."""
        if self._unfinished is None:
            return None
        step, was_going_to = self._unfinished
        if was_going_to != to:
            return None
        if not self._keeper.has(step.changes):
            raise UsageError(_LET_GO)
        return step

    def _take(self, to: Side) -> UndoStep[T]:
        """Shift the next step between done and undone, and return it, or raise UsageError."""
        undoing = to == Side.BEFORE
        source = self._done if undoing else self._undone
        target = self._undone if undoing else self._done
        if not self.top(to):
            copies_are_gone = bool(source) or (undoing and self._has_let_go)
            if copies_are_gone:
                raise UsageError(_LET_GO)
            if undoing:
                raise UsageError("There is no turn to undo.")
            raise UsageError("There is nothing to redo. An undo can be redone until the next turn.")
        target.append(source.pop())
        return target[-1]

    def _let_go(self, steps: list[UndoStep[T]]) -> None:
        for each in steps:
            self._keeper.let_go(each.changes)
