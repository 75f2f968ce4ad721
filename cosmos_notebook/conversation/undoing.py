"""Undo and redo, as far as they concern the conversation, the recording and the turn's output.

To move a turn to the side BEFORE is to undo it, and to the side AFTER is to redo it.
"""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from ..changes.change import Fate, MoveReport, Side
from ..changes.stack import Keeper, UndoStack
from ..changes.turn import TurnChanges
from ..jobs.job import Job, View
from ..tools.workspace import Origin
from ..turns.turn import Mark, Notice
from .history import History
from .past_turn import PastTurn
from .rewound import RewoundEffects


@dataclass(eq=False)
class TakenTurn:
    """A turn on the undo stack, with the cell that asked it and the view that shows it."""

    past: PastTurn
    origin: Origin
    view: View
    notice: Notice | None = None  # What its output says of its last undo or redo.
    replayed_as_undone: bool = False  # Its recording was undone, so it ran nothing to be redone.
    was_remembered: bool = True  # False if it had already left the history when it was undone.


class Undoing:
    """A conversation's turns that can be undone or redone. Its running job owns it."""

    def __init__(self, keeper: Keeper) -> None:
        self._stack: UndoStack[TakenTurn] = UndoStack(keeper)
        # A move that partly fails is tried again. This makes sure that the history changes once.
        self._undone: set[TakenTurn] = set()

    def push(self, past: PastTurn, origin: Origin, view: View, changes: TurnChanges) -> None:
        """Make a finished turn the next to be undone. What was undone can no longer be redone."""
        self._undone.clear()
        was_undone = Mark.UNDONE in past.turn.marks
        self._stack.push(TakenTurn(past, origin, view, replayed_as_undone=was_undone), changes)

    def clear(self) -> None:
        self._undone.clear()
        self._stack.clear()

    def next_to_move(self, to: Side) -> TakenTurn | None:
        """The turn that an undo (BEFORE) or a redo (AFTER) would move, if there is one."""
        step = self._stack.top(to)
        return step.turn if step else None

    @property
    def latest_has_changes(self) -> bool:
        step = self._stack.top(Side.BEFORE)
        return step is not None and bool(step.changes.in_words)

    def give_up_on_failed(self) -> None:
        self._stack.give_up_on_failed()

    def move(
        self, job: Job, to: Side, history: History, rewound: RewoundEffects
    ) -> tuple[PastTurn, MoveReport]:
        """Undo or redo one turn's changes, and bring the history and its output into line."""
        # The wait is firm, so that a cancelled job still takes note of what has moved.
        taken, moved = job.wait(job.on_main(partial(self._stack.move, to)), firm=True)
        if to == Side.BEFORE and taken not in self._undone:
            self._undone.add(taken)
            _forget(taken, history)
        elif to == Side.AFTER and taken in self._undone:
            self._undone.remove(taken)
            _recall(taken, history)
        # This waits for the next live turn, and replaces the news of this turn's previous move.
        rewound.tell_agent(_news_of(taken, moved), about=taken)
        _show(taken, moved)
        return taken.past, moved


def _news_of(taken: TakenTurn, moved: MoveReport) -> str:
    """What the model must be told of an undo or redo. It is empty if that was exact."""
    if moved.is_exact:
        return ""
    verb = "undid" if moved.to == Side.BEFORE else "undid and then redid"
    return " ".join([f"The user {verb} the turn “{taken.past.prompt}”.", *moved.lines()])


def _forget(taken: TakenTurn, history: History) -> None:
    """Drop an undone turn from the history, and mark its recording as undone."""
    taken.was_remembered = history.has(taken.past)
    if taken.was_remembered:
        taken.origin = history.origin_of(taken.past)  # A redo puts it back under this cell.
        history.drop([taken.past])
    history.forget_told()  # The notebook has changed, so the next turn describes all of it anew.
    _amend_recording(taken, undone=True)


def _recall(taken: TakenTurn, history: History) -> None:
    """Put a redone turn back in the history, and take the mark off its recording."""
    if taken.was_remembered:
        history.add(taken.past, taken.origin)
    history.forget_told()  # The notebook has changed, so the next turn describes all of it anew.
    _amend_recording(taken, undone=False)


def _amend_recording(taken: TakenTurn, *, undone: bool) -> None:
    """Note in the turn's recording whether it is undone, so that Run All keeps it so."""
    if not taken.past.shelf or taken.replayed_as_undone:
        return
    try:
        taken.past.shelf.amend(undone=undone)
    except OSError as error:
        words = f"Its recording cannot be written ({error.strerror}), so Run All will not know."
        taken.past.turn.blocks.insert(0, Notice(words, "warning"))


def _show(taken: TakenTurn, moved: MoveReport) -> None:
    """Redraw the turn's output under a notice of this undo or redo, in place of the last."""
    turn = taken.past.turn
    turn.blocks = [each for each in turn.blocks if each is not taken.notice]
    has_moved_all = all(each.fate == Fate.MOVED for each in moved.moves.values())
    level: Literal["info", "warning"] = "info" if has_moved_all else "warning"
    if moved.to == Side.BEFORE:
        lines = [f"{Mark.UNDONE}: you took this turn back.", *moved.lines()]
        taken.notice = Notice("\n".join(lines), level, mark=Mark.UNDONE)
    else:
        lines = ["This turn was undone, and then redone.", *moved.lines()]
        taken.notice = Notice("\n".join(lines), level)
    turn.blocks.insert(0, taken.notice)
    taken.view.amend(turn)
    taken.view.on_settled(turn)  # Tells the view's listener that the turn has changed.
