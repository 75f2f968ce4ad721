"""What code prints and raises, as bounded text."""

import io
import re
import traceback
from collections.abc import Callable
from pathlib import Path

from ..text import cut_middle, join_cut

_MAX_TRACEBACK = 4000
_CELL_FILE = re.compile(r'File "[^"\n]*(?:ipykernel_\d+[^"\n]*|<ipython-input[^"\n]*)"')
_NO_HELP = re.compile(r'(?<=File ")[^"\n]*[/\\](?:site|dist)-packages[/\\]|\n *+[~^]++(?=\n)')
_PLUMBING = (str(Path(__file__).parents[1]), "interactiveshell.py", "nest_asyncio")


class Printed(io.TextIOBase):
    """A stream that keeps only the start and the end of what it is given."""

    encoding = "utf-8"

    def __init__(self, limit: int, on_write: Callable[[], None] = lambda: None) -> None:
        self._half = limit // 2
        self._on_write = on_write
        self._head = self._tail = ""
        self._size = 0

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        room = self._half - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:][-self._half :])[-self._half :]
        self._size += len(text)
        self._on_write()
        return len(text)

    def getvalue(self) -> str:
        dropped = self._size - len(self._head) - len(self._tail)
        return join_cut(self._head, dropped, self._tail) if dropped else self._head + self._tail


def brief_traceback(traceback_text: str) -> str:
    """Without the carets, and without the folders that libraries are installed in."""
    return _NO_HELP.sub("", traceback_text).strip()


def format_error(error: BaseException) -> str:
    """A traceback that reads the same in every kernel."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [f for f in report.stack if not any(p in f.filename for p in _PLUMBING)]
    return cut_middle(_CELL_FILE.sub("Cell", "".join(report.format())), _MAX_TRACEBACK)
