"""A turn in a notebook's output area: widgets while it runs, static output afterwards."""

import math
import sys
import threading
import time
import uuid
from concurrent.futures import Future
from typing import Any

from ..jobs.job import View
from ..masking.known import Masker
from ..outputs.collecting import Output
from ..turns.dialogs import Dialog, DialogReply
from ..turns.masked import masked_turn
from ..turns.turn import Notice, Turn
from . import markup
from .blocks import charts_of, saved_forms
from .dialog_box import DialogBox
from .pieces import PAGE, STYLESHEET, Pieces
from .widgets import Kit

DOUBLE_CLICK_SECONDS = 0.5
_WIDGETS_AFTER = 0.2  # They take 15 ms to make, and a very short turn can do without.
_CHANGES_PER_FRAME = 30  # The server drops messages past 1,000 a second.


class Mirror:
    """A second place that shows a turn's output, besides its cell. This base shows nothing."""

    def show(self, key: str, output: Output, *, running: bool) -> None:
        """Show an output. `key` stays the same for one output as it changes."""

    def announce_dialog(self, title: str) -> None:
        """Say that a dialog is waiting for the user. An empty title says that none is."""


class SavedView(View):
    """Shows a turn only once it has ended, for a notebook that runs with nobody there.

    With `quiet`, an empty turn leaves no output.
    """

    def __init__(
        self, shell: Any, mask: Masker, *, quiet: bool = False, mirror: Mirror | None = None
    ) -> None:
        self._kernel = shell.kernel
        self._request = shell.kernel.get_parent("shell")
        self._quiet = quiet
        self._mirror = mirror or Mirror()
        self._mask = mask
        self._key = uuid.uuid4().hex
        self._published: set[str] = set()

    def close(self, turn: Turn, *, show_error: bool = False) -> None:
        if forms := self._forms(turn, show_error):
            self._publish(forms, metadata=_metadata_of(turn))
        self._publish_charts(turn)

    def amend(self, turn: Turn) -> None:
        """Replace the output of a turn that has changed since it ended."""
        self._publish(saved_forms(masked_turn(turn, self._mask)), metadata=_metadata_of(turn))

    def _publish_charts(self, turn: Turn) -> None:
        for number, chart in enumerate(charts_of(turn)):
            self._publish(chart, str(number))

    def _publish(
        self,
        data: dict[str, Any],
        part: str = "",
        *,
        running: bool = False,
        metadata: dict[str, Any] | None = None,
    ) -> None:
        """Show or update an output in the cell that asked, from any thread and at any time.

        `part` tells apart the outputs of one turn, and is empty for the main one.
        """
        key = self._key + part
        kernel = self._kernel
        output = {"data": data, "metadata": {"auggie": metadata or {}}}
        kind = "update_display_data" if key in self._published else "display_data"
        if key not in self._published:
            self._published.add(key)
            sys.stdout.flush()
        content = output | {"transient": {"display_id": key}}
        kernel.session.send(kernel.iopub_socket, kind, content, parent=self._request)
        self._mirror.show(key, output | {"output_type": "display_data"}, running=running)

    def _show_in_mirror_only(self, data: dict[str, Any], metadata: dict[str, Any]) -> None:
        output = {"output_type": "display_data", "data": data, "metadata": {"auggie": metadata}}
        self._mirror.show(self._key, output, running=False)

    def _forms(self, turn: Turn, show_error: bool) -> dict[str, str]:
        """Return the masked turn by MIME type, or nothing if it should leave no output."""
        is_empty = not (turn.blocks or turn.messages or show_error)
        if is_empty and (self._quiet or turn.status == "failed"):
            return {}
        return saved_forms(masked_turn(turn, self._mask), show_error=show_error)


class WidgetView(SavedView):
    """Shows a running turn as widgets, and replaces them with static output when it ends.

    Its job draws it and the main thread may close it, so its state is under a lock.
    """

    attended = True
    outlives_its_cell = True

    _last_answered = float("-inf")  # Of any dialog, since the next may appear in its place.

    def __init__(
        self, shell: Any, mask: Masker, *, quiet: bool = False, mirror: Mirror | None = None
    ) -> None:
        super().__init__(shell, mask, quiet=quiet, mirror=mirror)
        self._lock = threading.RLock()
        self._closed = False
        self._began = time.monotonic()
        self._kit = Kit()
        self._root: Any = None  # The outermost widget, once `_build` has made it.
        self._pieces = Pieces()
        self._piece_widgets: list[Any] = []
        self._box: DialogBox | None = None  # The dialog that is on show.
        self._publish(_placeholder([]), running=True)

    def show(self, turn: Turn) -> None:
        with self._lock:
            if self._closed:
                return
            elapsed = time.monotonic() - self._began
            pieces = self._pieces.of(turn)
            if self._root is None and elapsed < _WIDGETS_AFTER:
                self._publish(_placeholder(pieces), running=True)
                self.job.post(lambda: None)  # Brings on the next frame.
                return
            self._build()
            self._show_pieces(pieces)
            self._show_status(turn, elapsed)

    def _show_status(self, turn: Turn, elapsed: float) -> None:
        """Update what lies under the pieces: the notes, the status line, Stop and any countdown."""
        notes = [*filter(None, turn.panels.values()), *turn.footnotes]
        self._notes.value = STYLESHEET + markup.frame("".join(map(markup.note, notes)))
        status = "◌ Waiting for you" if self._box else f"◌ {turn.activity}"
        if not self._box and elapsed >= 1:
            status += f" · {elapsed:.0f} s"
        self._status.value = markup.frame(markup.line(status))
        # A busy main thread reads no click, so this class has the page interrupt the kernel.
        self._stop._dom_classes = ("auggie-interrupts",) if self.job.holds_main_thread else ()
        if self._box:
            self._box.tick()

    def open(self, dialog: Dialog) -> None:
        self._show_next_dialog()

    def close(self, turn: Turn, *, show_error: bool = False) -> None:
        """Replace the widgets with the finished turn, and close them.

        Only the first call counts.
        """
        with self._lock:
            if self._closed:
                return
            self._closed = True
        typed = self._steer.value.strip() if self._root is not None else ""
        if typed:
            turn.blocks.append(Notice(f"You had typed, and not sent: {typed}", "warning"))
        forms = {"text/plain": self._mask(turn.text)}  # Shown if drawing the turn fails.
        try:
            forms = self._forms(turn, show_error) or {"text/html": "", "text/plain": ""}
        finally:
            self._publish(forms, metadata=_metadata_of(turn))
            # The cell will raise the error, but only the page that ran it gets that.
            if turn.error and not show_error:
                self._show_in_mirror_only(self._forms(turn, show_error=True), _metadata_of(turn))
            self._publish_charts(turn)
            if self._box:
                self._mirror.announce_dialog("")
                self._box.close()
            self._kit.close()

    def _build(self) -> None:
        """Make the widgets and put them in the placeholder's place, unless that has been done."""
        if self._root is not None:
            return
        kit = self._kit

        def steer() -> None:
            if text := box.value.strip():
                box.value = ""
                self.job.steer(text)

        self._pages = kit.column()
        self._dialogs = kit.column()
        self._notes = kit.html()
        self._status = kit.html(flex="1 1 140px", max_width="240px")
        box = kit.text("Steer", "message, then Enter", steer, as_typed=True)
        self._steer = box
        self._stop = kit.button("Stop", self.job.cancel)
        bar = kit.row(self._status, box, self._stop)
        bar.add_class("auggie-controls")
        self._root = kit.column(self._pages, self._dialogs, self._notes, bar)
        view = self._root._repr_mimebundle_() | {"text/plain": "The agent is working."}
        self._publish(view, running=True)

    def _show_pieces(self, pieces: list[str]) -> None:
        """Give each piece a widget. Changes beyond one frame's limit wait for the next frame."""
        widgets = self._piece_widgets
        count_before = len(widgets)
        pieces += [""] * (count_before - len(pieces))  # Empties any widgets that are left over.
        changes = 0
        for at, piece in enumerate(pieces):
            if at == len(widgets):
                widgets.append(self._kit.html(piece))
            elif widgets[at].value != piece:
                widgets[at].value = piece
            else:
                continue
            changes += 1
            if changes == _CHANGES_PER_FRAME:
                break
        self._fill_pages(first=count_before // PAGE)

    def _fill_pages(self, first: int) -> None:
        """Put the pieces' widgets into boxes of PAGE each, from the page `first` on.

        A list of children is sent whole whenever it changes, so each is kept short.
        """
        for number in range(first, math.ceil(len(self._piece_widgets) / PAGE)):
            children = self._piece_widgets[number * PAGE : (number + 1) * PAGE]
            if number == len(self._pages.children):
                self._pages.children += (self._kit.column(*children),)
            else:
                self._pages.children[number].children = children

    def _show_next_dialog(self) -> None:
        """Show the first unanswered dialog, unless one is on show.

        It waits a moment after the last answer, so that a double click cannot reach the next
        dialog.
        """
        dialog = next((each for each in self.job.dialogs if not each.answer.done()), None)
        if self._box or not dialog:
            return
        seconds_to_wait = WidgetView._last_answered + DOUBLE_CLICK_SECONDS - time.monotonic()
        if seconds_to_wait > 0:
            threading.Timer(seconds_to_wait, self.job.post, [self._show_next_dialog]).start()
            return
        with self._lock:
            if self._closed:
                self.job.drop_dialogs()
                return
            is_first_frame = self._root is None
            self._build()
            self._set_box(DialogBox(dialog))
            if is_first_frame:  # A frame later, the turn would push the dialog's buttons down.
                self.show(self.job.turn)
        dialog.answer.add_done_callback(_note_answer)
        self.job.then(dialog.answer, lambda _: self._take_dialog_down())

    def _take_dialog_down(self) -> None:
        with self._lock:
            answered = self._box
            if self._closed or not answered:
                return
            self._set_box(None)
            answered.close()
        self._show_next_dialog()

    def _set_box(self, box: DialogBox | None) -> None:
        self._box = box
        self._dialogs.children = [box.widget] if box else []
        self._mirror.announce_dialog("Auggie is waiting for you" if box else "")


def _metadata_of(turn: Turn) -> dict[str, Any]:
    """Return what an output says of its turn to a reader of the saved notebook, such as freeze."""
    return {"marks": [each.name for each in turn.marks], "recorded": turn.recorded}


def _note_answer(_answer: Future[DialogReply]) -> None:
    WidgetView._last_answered = time.monotonic()


def _placeholder(pieces: list[str]) -> dict[str, str]:
    """Return the static output that shows a running turn until its widgets are made."""
    page = "".join(pieces) + markup.frame(markup.line("◌ Working"))
    return {"text/html": page, "text/plain": "Working"}
