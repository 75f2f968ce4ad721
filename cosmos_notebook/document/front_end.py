"""All that follows the notebook from the moment that we load. It imports little."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..jobs.pump import Pump
from .cell_log import CellLog
from .channel import Channel, Page
from .presence import Presence
from .sources import Document


class FrontEnd:
    """Holds the log of cells, the channel to the pages, and what we show in them.

    The main thread owns it.
    """

    def __init__(self, shell: Any) -> None:
        kernel = getattr(shell, "kernel", None)
        self._shell = shell
        self.log = CellLog(shell)
        self.pump = Pump(kernel, lambda: self.log.running) if kernel else None
        self.channel = Channel(kernel, self.pump, self.log)
        self.presence = Presence(self.channel, self.log)
        # A cell that a turn rewrites while it is queued then runs its new source.
        shell.input_transformers_cleanup.insert(0, self.presence.swap_queued_source)

    def close(self) -> None:
        self._shell.input_transformers_cleanup.remove(self.presence.swap_queued_source)
        self.channel.close()
        self.log.close()

    @property
    def page(self) -> Page | None:
        """The page that ran the present cell, or None if it lacks our extension."""
        return self.channel.page_of(self.log.stamp)

    def document(self, setting: str, folder: Path, *, attended: bool) -> Document:
        """Return the running cell's notebook.

        `setting` is the user's `notebook` setting, which may name its file. `folder` is where the
        kernel started, and `attended` says whether somebody is there.
        """
        log = self.log
        # A shared kernel knows only its first notebook's file. That notebook's key is empty.
        is_first_notebook = not log.notebook
        file = self._file(setting, folder) if is_first_notebook else None
        return Document(
            channel=self.channel,
            presence=self.presence,
            runs=log.runs_by_notebook[log.notebook],
            run=log.run,
            page=self.page,
            file=file,
            folder=folder,
            attended=attended,
            running=lambda: log.run.id if log.running else None,
            next_count=self._next_count,
            stamp=log.stamp,
        )

    def _next_count(self, source: str) -> int:
        """Enter a source in IPython's history as if a cell had run it, and return its In[n]."""
        history = self._shell.history_manager
        count = len(history.input_hist_raw)
        history.store_inputs(count, source, source)
        self._shell.execution_count += 1
        return count

    def _file(self, setting: str, folder: Path) -> Path | None:
        """Find the notebook's file: by the setting, or else by what VS Code or Jupyter calls it.

        Jupyter's path may start at its own root, so the bare name is tried in `folder` too.
        """
        given = self._shell.user_ns.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME")
        name = setting
        if not name and type(given) is str:
            name = given
        for path in (folder / name, folder / Path(name).name):
            with suppress(OSError):
                if path.suffix.lower() == ".ipynb" and path.is_file():
                    return path
        return None
