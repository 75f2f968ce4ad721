"""Undo and redo, as far as they concern the conversation, the recording and the turn's output."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ..changes.change import Moved, Side
from ..changes.stack import Keeper, UndoStack
from ..changes.turn import TurnChanges
from ..files import write_atomically
from ..jobs.job import Job, View
from ..recordings.store import remove
from ..tools.workspace import Origin
from ..turns.turn import Notice
from .history import History, PastTurn
from .rewound import RewoundEffects


@dataclass(eq=False)
class TakenTurn:
    past: PastTurn
    origin: Origin
    view: View
    notice: Notice | None = None  # What its output says of its last undo or redo.
    was_remembered: bool = True  # It may have been set aside before it was undone.
    recording: str = ""  # Its file's text, while it is undone.


class Undoing:
    """The conversation's running job owns it."""

    def __init__(self, keeper: Keeper) -> None:
        self._stack: UndoStack[TakenTurn] = UndoStack(keeper)
        self._undone: set[TakenTurn] = set()

    def push(self, past: PastTurn, origin: Origin, view: View, changes: TurnChanges) -> None:
        self._undone.clear()
        self._stack.push(TakenTurn(past, origin, view), changes)

    def clear(self) -> None:
        self._undone.clear()
        self._stack.clear()

    def next_to_move(self, to: Side) -> TakenTurn | None:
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
    ) -> tuple[PastTurn, Moved]:
        taken, moved = job.wait(job.on_main(partial(self._stack.move, to)), firm=True)
        if to == Side.BEFORE and taken not in self._undone:
            self._undone.add(taken)
            _forget(taken, history)
        elif to == Side.AFTER and taken in self._undone:
            self._undone.remove(taken)
            _recall(taken, history)
        if not moved.is_exact:
            verb = "undid" if to == Side.BEFORE else "redid"
            rewound.tell_agent(" ".join([f"The user {verb} a turn.", *moved.lines()]))
        _show(taken, moved)
        return taken.past, moved


def _forget(taken: TakenTurn, history: History) -> None:
    taken.was_remembered = history.has(taken.past)
    if taken.was_remembered:
        taken.origin = history.origin_of(taken.past)
        history.drop([taken.past])
    history.forget_told()
    if taken.was_remembered and (path := taken.past.recording):
        with suppress(OSError):
            taken.recording = path.read_text(encoding="utf-8")
        remove([path])


def _recall(taken: TakenTurn, history: History) -> None:
    if taken.was_remembered:
        history.add(taken.past, taken.origin)
    history.forget_told()
    if taken.recording and (path := taken.past.recording):
        with suppress(OSError):
            write_atomically(path, taken.recording)


def _show(taken: TakenTurn, moved: Moved) -> None:
    turn = taken.past.turn
    turn.blocks = [each for each in turn.blocks if each is not taken.notice]
    if moved.to == Side.BEFORE:
        taken.notice = Notice("\n".join(["This turn was undone.", *moved.lines()]), "warning")
    else:
        lines = ["This turn was undone, and then redone.", *moved.lines()]
        taken.notice = Notice("\n".join(lines), "info" if moved.is_exact else "warning")
    turn.blocks.insert(0, taken.notice)
    taken.view.amend(turn)
