"""A turn in a notebook's output area: widgets while it runs, static output afterwards."""

import sys
import threading
import time
import uuid
from concurrent.futures import Future
from functools import partial
from typing import Any

from ..client.turn import Notice, Turn
from ..jobs.dialog import Dialog, Reply
from ..jobs.job import View
from ..outputs import Output
from . import markup
from .dialog_box import DialogBox
from .pieces import PAGE, STYLESHEET, Pieces
from .transcript import charts_of, saved_forms
from .widgets import Kit

DOUBLE_CLICK_SECONDS = 0.5
_WIDGETS_AFTER = 0.07  # They take 15 ms to make, and a very short turn can do without.
_CHANGES_PER_FRAME = 30  # The server drops messages past 1,000 a second.


class Mirror:
    """Where else a turn's output goes: here, nowhere."""

    def show(self, key: str, output: Output, *, running: bool) -> None:
        """`key` stays the same for one output as it changes."""

    def wait(self, title: str) -> None:
        """A dialog is open, or with an empty title none is."""


class SavedView(View):
    """For a notebook that runs with nobody there. With `quiet`, an empty turn leaves nothing."""

    def __init__(self, shell: Any, *, quiet: bool = False, mirror: Mirror | None = None) -> None:
        self._kernel, self._request = shell.kernel, shell.kernel.get_parent("shell")
        self._quiet, self._mirror = quiet, mirror or Mirror()
        self._key = uuid.uuid4().hex
        self._published: set[str] = set()

    def close(self, turn: Turn, *, show_error: bool = False) -> None:
        if forms := self._forms(turn, show_error):
            self._publish(forms)
        self._publish_charts(turn)

    def amend(self, turn: Turn) -> None:
        self._publish(saved_forms(turn))

    def _publish_charts(self, turn: Turn) -> None:
        for number, chart in enumerate(charts_of(turn)):
            self._publish(chart, str(number))

    def _publish(self, data: dict[str, Any], part: str = "", *, running: bool = False) -> None:
        """To the cell that asked, from any thread and at any time."""
        key, kernel = self._key + part, self._kernel
        output = {"data": data, "metadata": {"auggie": {}}}
        kind = "update_display_data" if key in self._published else "display_data"
        if key not in self._published:
            self._published.add(key)
            sys.stdout.flush()
        content = output | {"transient": {"display_id": key}}
        kernel.session.send(kernel.iopub_socket, kind, content, parent=self._request)
        self._mirror.show(key, output | {"output_type": "display_data"}, running=running)

    def _forms(self, turn: Turn, show_error: bool) -> dict[str, str]:
        untouched = not (turn.blocks or turn.messages or show_error)
        if untouched and (self._quiet or turn.status == "failed"):
            return {}
        return saved_forms(turn, show_error=show_error)


class WidgetView(SavedView):
    """Its job draws it and the main thread may close it, so its state is under a lock."""

    attended = outlives_its_cell = True

    _last_approval = float("-inf")

    def __init__(self, shell: Any, *, quiet: bool = False, mirror: Mirror | None = None) -> None:
        super().__init__(shell, quiet=quiet, mirror=mirror)
        self._lock = threading.RLock()
        self._closed = False
        self._began = time.monotonic()
        self._kit = Kit()
        self._root: Any = None
        self._pieces = Pieces()
        self._shown: list[Any] = []
        self._boxes: list[DialogBox] = []
        self._publish(_working([]), running=True)

    def show(self, turn: Turn) -> None:
        with self._lock:
            if self._closed:
                return
            elapsed, pieces = time.monotonic() - self._began, self._pieces.of(turn)
            if self._root is None and elapsed < _WIDGETS_AFTER:
                self._publish(_working(pieces), running=True)
                self.job.post(lambda: None)  # Brings on the next frame.
                return
            self._build()
            self._show_pieces(pieces)
            doing = "Waiting for you" if self._boxes else turn.activity
            lines = [*filter(None, turn.panels.values()), *turn.footnotes]
            self._notes.value = STYLESHEET + markup.frame("".join(map(markup.note, lines)))
            status = f"◌ {doing}" + ("" if self._boxes or elapsed < 1 else f" · {elapsed:.0f} s")
            self._status.value = markup.frame(markup.line(status))
            self._stop._dom_classes = ("auggie-interrupts",) * self.job.holds_main_thread
            for box in self._boxes:
                box.tick()

    def open(self, dialog: Dialog) -> None:
        """An approval waits a moment after the last, so that a double click cannot reach it."""
        early = WidgetView._last_approval + DOUBLE_CLICK_SECONDS - time.monotonic()
        if dialog.kind == "approval" and early > 0:
            threading.Timer(early, self.job.post, [partial(self.open, dialog)]).start()
            return
        if dialog.kind == "approval":
            dialog.answer.add_done_callback(_note_approval)
        with self._lock:
            if self._closed or dialog.answer.done():
                dialog.drop("cancelled")
                return
            self._build()
            box = DialogBox(dialog)
            self._boxes.append(box)
            self._show_dialogs()
        self.job.then(dialog.answer, lambda _: self._remove(box))

    def close(self, turn: Turn, *, show_error: bool = False) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
        if self._root is not None and (typed := self._steer.value.strip()):
            turn.blocks.append(Notice(f"You had typed, and not sent: {typed}", "warning"))
        forms = {"text/plain": turn.text}
        try:
            forms = self._forms(turn, show_error) or {"text/html": "", "text/plain": ""}
        finally:
            self._publish(forms)
            self._publish_charts(turn)
            if self._boxes:
                self._mirror.wait("")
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
        box = self._steer = kit.text("Steer", "message, then Enter", steer, as_typed=True)
        self._stop = kit.button("Stop", self.job.cancel)
        bar = kit.row(self._status, box, self._stop)
        self._root = kit.column(self._pages, self._dialogs, self._notes, bar)
        view = self._root._repr_mimebundle_() | {"text/plain": "The agent is working."}
        self._publish(view, running=True)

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
                self._show_dialogs()
                box.close()

    def _show_dialogs(self) -> None:
        self._dialogs.children = [each.widget for each in self._boxes]
        self._mirror.wait("Auggie is waiting for you" if self._boxes else "")


def _note_approval(answer: Future[Reply]) -> None:
    if answer.result():
        WidgetView._last_approval = time.monotonic()


def _working(pieces: list[str]) -> dict[str, str]:
    page = "".join(pieces) + markup.frame(markup.line("◌ Working"))
    return {"text/html": page, "text/plain": "Working"}
