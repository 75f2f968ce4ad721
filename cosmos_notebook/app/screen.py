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
    """It has no state of its own."""

    def __init__(self, shell: Any, settings: Auggie, front_end: FrontEnd | None) -> None:
        self.kernel: Any = getattr(shell, "kernel", None)
        self._shell = shell
        self._settings = settings
        self._front_end = front_end
        self._log = front_end.log if front_end else None
        self._pump = front_end.pump if front_end else None

    @property
    def place(self) -> Place | None:
        """Of the running cell, if its front end gives one."""
        log = self._log
        return (log.notebook, log.run.id) if log and log.run.as_cell().lasting_id else None

    def view(self, mask: Masker, *, quiet: bool = False) -> View:
        on_main = threading.current_thread() is threading.main_thread()
        if self.kernel is None:
            attended = on_main and self.attended
            if self._shell:  # IPython in a terminal.
                return TextView(sys.stdout, mask, attended=attended)
            return TextView(sys.stderr, mask, attended=True) if attended else View()  # A script.
        if not on_main or not self.attended:
            return SavedView(self._shell, mask, quiet=quiet)
        if self.has_widgets:
            return self._widget_view(mask, quiet=quiet)
        return TextView(sys.stdout, mask, attended=True, hide_typing=True)

    def _widget_view(self, mask: Masker, *, quiet: bool) -> View:
        def stop(quietly: bool) -> None:
            view.job.stop(quietly)

        view: View = WidgetView(self._shell, mask, quiet=quiet, mirror=self._mirror(stop))
        return view

    @property
    def has_widgets(self) -> bool:
        """Not on Colab, which delivers no click to a running cell, nor on its ipywidgets 7."""
        capable = ipywidgets.__version__ >= "8" and "google.colab" not in sys.modules
        works = self._pump is not None and self._pump.works_here
        return self._settings.dialogs == "widgets" and capable and works

    @property
    def attended(self) -> bool:
        if self.kernel is None:
            return bool(sys.stdin and sys.stdin.isatty())
        return bool(self.kernel.get_parent("shell").get("content", {}).get("allow_stdin"))

    def quietly(self) -> AbstractContextManager[None]:
        """What we print meanwhile is no output of the user's cell."""
        on_main = threading.current_thread() is threading.main_thread()
        return self._log.deaf() if self._log and on_main else nullcontext()

    def _mirror(self, stop: Stop) -> PageMirror | None:
        front = self._front_end
        place = self.place
        if not (front and place and front.page):
            return None
        front.presence.begin(place, front.page, front.log.run.source, stop)
        return PageMirror(front.presence, place)
