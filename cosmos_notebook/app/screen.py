"""Who is there to see a turn, and in what form."""

import sys
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import ipywidgets

from ..display.terminal import TextView
from ..display.views import SavedView, WidgetView
from ..document.front_end import FrontEnd
from ..document.presence import Place, Stop
from ..jobs.job import View
from ..masking.known import Masker
from .buttons import PageMirror
from .settings import Auggie


class Screen:
    """Chooses how to show a turn, by where it runs and who is there. It keeps no state."""

    def __init__(self, shell: Any, settings: Auggie, front_end: FrontEnd | None) -> None:
        self.kernel: Any = getattr(shell, "kernel", None)
        self._shell = shell
        self._settings = settings
        self._front_end = front_end
        self._log = front_end.log if front_end else None
        self._pump = front_end.pump if front_end else None

    @property
    def place(self) -> Place | None:
        """The running cell's notebook and id, or None if the front end gives cells no ids."""
        log = self._log
        if log and log.run.as_cell().lasting_id:
            return (log.notebook, log.run.id)
        return None

    def view(self, mask: Masker, *, quiet: bool = False) -> View:
        """Make the best view that works here: widgets, streamed text, or only saved output.

        `quiet` is for a subcommand's job, which leaves no output of its own.
        """
        on_main = threading.current_thread() is threading.main_thread()
        if self.kernel is None:
            attended = on_main and self.attended
            if self._shell:  # IPython in a terminal.
                return TextView(sys.stdout, mask, attended=attended)
            if attended:  # A script, at a terminal.
                return TextView(sys.stderr, mask, attended=True)
            return View()  # It shows nothing.
        if not on_main or not self.attended:
            return SavedView(self._shell, mask, quiet=quiet)
        if self.has_widgets:
            return self._widget_view(mask, quiet=quiet)
        # A notebook would save the echo of what the user types into a dialog.
        return TextView(sys.stdout, mask, attended=True, hide_typing=True)

    def _widget_view(self, mask: Masker, *, quiet: bool) -> View:
        """Make a view of widgets, whose job any open page of the notebook can also stop."""

        def stop(quietly: bool) -> None:
            view.job.stop(quietly)

        view: View = WidgetView(self._shell, mask, quiet=quiet, mirror=self._mirror(stop))
        return view

    @property
    def has_widgets(self) -> bool:
        """Whether dialogs can be widgets: the settings want that, and clicks can reach us.

        Colab delivers no click to a running cell, and ipywidgets 7 is too old.
        """
        capable = ipywidgets.__version__ >= "8" and "google.colab" not in sys.modules
        works = self._pump is not None and self._pump.works_here
        return self._settings.dialogs == "widgets" and capable and works

    @property
    def attended(self) -> bool:
        """Whether someone can answer a question: at a terminal, or through the front end."""
        if self.kernel is None:
            return bool(sys.stdin and sys.stdin.isatty())
        return bool(self.kernel.get_parent("shell").get("content", {}).get("allow_stdin"))

    def quietly(self) -> AbstractContextManager[None]:
        """Return a context in which what we print is not logged as the cell's own output."""
        on_main = threading.current_thread() is threading.main_thread()
        return self._log.deaf() if self._log and on_main else nullcontext()

    def _mirror(self, stop: Stop) -> PageMirror | None:
        """Register the running turn with the open pages, and return what keeps them up to date.

        `stop` is called when a page asks to stop the turn. Returns None without such a page.
        """
        front = self._front_end
        place = self.place
        if not (front and place and front.page):
            return None
        front.presence.begin(place, front.page, front.log.run.source, stop)
        return PageMirror(front.presence, place)
