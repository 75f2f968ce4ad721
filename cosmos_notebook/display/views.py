"""A turn in a notebook's output area: widgets while it runs, static output afterwards."""

from __future__ import annotations

import threading
import time
import uuid
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ..client.turn import Turn
from ..jobs.dialog import Dialog
from ..jobs.job import View
from . import markup
from .dialog_box import DialogBox
from .pieces import PAGE, STYLESHEET, Pieces
from .transcript import saved_forms
from .widgets import Kit

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

_WIDGETS_AFTER = 0.07  # They take 15 ms to make, and a very short turn can do without.
_CHANGES_PER_FRAME = 30  # The server drops messages past 1,000 a second.


class SavedView(View):
    """For a notebook that runs with nobody there. With `quiet`, an empty turn leaves nothing."""

    def __init__(self, shell: InteractiveShell, *, quiet: bool = False) -> None:
        # Past the instance's own attribute, which the agent's Python replaces while it runs.
        self._publish: Callable[..., None] = partial(
            type(shell.display_pub).publish, shell.display_pub
        )
        self._quiet = quiet

    def close(self, turn: Turn, *, show_error: bool = False) -> None:
        if forms := self._forms(turn, show_error):
            self._publish(forms)

    def _forms(self, turn: Turn, show_error: bool) -> dict[str, str]:
        untouched = not (turn.blocks or turn.messages or show_error)
        if untouched and (self._quiet or turn.status == "failed"):
            return {}
        return saved_forms(turn, show_error=show_error)


class WidgetView(SavedView):
    """Its job draws it and the main thread may close it, so its state is under a lock."""

    attended = outlives_its_cell = True

    def __init__(self, shell: InteractiveShell, *, quiet: bool = False) -> None:
        super().__init__(shell, quiet=quiet)
        self._place = {"display_id": uuid.uuid4().hex}
        self._lock = threading.RLock()
        self._closed = False
        self._began = time.monotonic()
        self._kit = Kit()
        self._root: Any = None
        self._pieces = Pieces()
        self._shown: list[Any] = []
        self._boxes: list[DialogBox] = []
        self._publish(_working([]), transient=self._place)

    def show(self, turn: Turn) -> None:
        with self._lock:
            if self._closed:
                return
            elapsed, pieces = time.monotonic() - self._began, self._pieces.of(turn)
            if self._root is None and elapsed < _WIDGETS_AFTER:
                self._publish(_working(pieces), transient=self._place, update=True)
                self.job.post(lambda: None)  # Brings on the next frame.
                return
            self._build()
            self._show_pieces(pieces)
            doing = "Waiting for you" if self._boxes else turn.activity
            lines = [*filter(None, turn.panels.values()), *turn.footnotes]
            self._notes.value = STYLESHEET + markup.frame("".join(map(markup.line, lines)))
            status = f"◌ {doing}" + ("" if self._boxes or elapsed < 1 else f" · {elapsed:.0f} s")
            self._status.value = markup.frame(markup.line(status))
            for box in self._boxes:
                box.tick()

    def open(self, dialog: Dialog) -> None:
        with self._lock:
            if self._closed:
                dialog.drop("cancelled")
                return
            self._build()
            box = DialogBox(dialog)
            self._boxes.append(box)
            self._dialogs.children = [each.widget for each in self._boxes]
        self.job.then(dialog.answer, lambda _: self._remove(box))

    def close(self, turn: Turn, *, show_error: bool = False) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
        forms = {"text/plain": turn.text}
        try:
            forms = self._forms(turn, show_error) or {"text/html": "", "text/plain": ""}
        finally:
            self._publish(forms, transient=self._place, update=True)
            for box in self._boxes:
                box.close()
            self._kit.close()

    def _build(self) -> None:
        if self._root is not None:
            return
        kit = self._kit

        def steer() -> None:
            if text := box.value.strip():
                box.value = ""
                self.job.steer(text)

        self._pages, self._dialogs, self._notes = kit.column(), kit.column(), kit.html()
        self._status = kit.html(flex="1 1 140px", max_width="240px")
        box = kit.text("Steer", "type a message for the agent, then Enter", steer)
        bar = kit.row(self._status, box, kit.button("Stop", self.job.cancel))
        self._root = kit.column(self._pages, self._dialogs, self._notes, bar)
        view = self._root._repr_mimebundle_() | {"text/plain": "The agent is working."}
        self._publish(view, transient=self._place, update=True)

    def _show_pieces(self, pieces: list[str]) -> None:
        pieces += [""] * (len(self._shown) - len(pieces))
        allowance, known = _CHANGES_PER_FRAME, len(self._shown)
        for at, piece in enumerate(pieces):
            if at == len(self._shown):
                self._shown.append(self._kit.html(piece))
            elif self._shown[at].value != piece:
                self._shown[at].value = piece
            else:
                continue
            if (allowance := allowance - 1) == 0:
                break
        # Pages keep each list of children short, because a list is sent whole.
        for number in range(known // PAGE, -(-len(self._shown) // PAGE)):
            children = self._shown[number * PAGE : (number + 1) * PAGE]
            if number == len(self._pages.children):
                self._pages.children += (self._kit.column(*children),)
            else:
                self._pages.children[number].children = children

    def _remove(self, box: DialogBox) -> None:
        with self._lock:
            if not self._closed:
                self._boxes.remove(box)
                self._dialogs.children = [each.widget for each in self._boxes]
                box.close()


def _working(pieces: list[str]) -> dict[str, str]:
    page = "".join(pieces) + markup.frame(markup.line("◌ Working"))
    return {"text/html": page, "text/plain": "Working"}
