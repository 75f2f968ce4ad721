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
    """The main thread owns it."""

    def __init__(self, shell: Any) -> None:
        kernel = getattr(shell, "kernel", None)
        self._shell = shell
        self.log = CellLog(shell)
        self.pump = Pump(kernel, lambda: self.log.running) if kernel else None
        self.channel = Channel(kernel, self.pump, self.log)
        self.presence = Presence(self.channel, self.log)
        shell.input_transformers_cleanup.insert(0, self.presence.present_source)

    def close(self) -> None:
        self._shell.input_transformers_cleanup.remove(self.presence.present_source)
        self.channel.close()
        self.log.close()

    @property
    def page(self) -> Page | None:
        """The one that ran the present cell."""
        return self.channel.page_of(self.log.stamp)

    def document(self, setting: str, folder: Path, *, attended: bool) -> Document:
        log = self.log
        return Document(
            self.channel,
            self.presence,
            log.books[log.notebook],
            log.run,
            self.page,
            None if log.notebook else self._file(setting, folder),
            folder,
            attended,
            running=lambda: log.run.id if log.running else None,
            next_count=self._next_count,
            stamp=log.stamp,
        )

    def _next_count(self, source: str) -> int:
        history = self._shell.history_manager
        count = len(history.input_hist_raw)
        history.store_inputs(count, source, source)
        self._shell.execution_count += 1
        return count

    def _file(self, setting: str, folder: Path) -> Path | None:
        """Jupyter gives the path from its own root, or whole."""
        given = self._shell.user_ns.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME")
        name = setting or (given if type(given) is str else "")
        for path in (folder / name, folder / Path(name).name):
            with suppress(OSError):
                if path.suffix.lower() == ".ipynb" and path.is_file():
                    return path
        return None
