"""What code prints and raises, as bounded text."""

import io
import re
import traceback
from pathlib import Path

from ..text import cut_middle, join_cut

_MAX_TRACEBACK = 4000
_CELL_FILE = re.compile(r'File "[^"\n]*(?:ipykernel_\d+[^"\n]*|<ipython-input[^"\n]*)"')
_NO_HELP = re.compile(r'(?<=File ")[^"\n]*[/\\](?:site|dist)-packages[/\\]|\n *+[~^]++(?=\n)')
_PLUMBING = (str(Path(__file__).parents[1]), "interactiveshell.py", "nest_asyncio")


class Printed(io.TextIOBase):
    """A stream that keeps only the start and the end of what it is given."""

    encoding = "utf-8"

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._pieces: list[str] = []
        self._held = 0
        self._dropped = 0

    @property
    def size(self) -> int:
        """Of all that it was given."""
        return self._held + self._dropped

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        self._pieces.append(text)
        self._held += len(text)
        if self._held > 8 * self._half:  # Seldom, so that a write costs the same at any size.
            whole = "".join(self._pieces)
            self._pieces = [whole[: self._half], whole[-self._half :]]
            self._dropped += len(whole) - 2 * self._half
            self._held = 2 * self._half
        return len(text)

    def extend(self, other: "Printed") -> None:
        """As if it were given all that the other was. Both have the same limit."""
        self.write("".join(other._pieces))
        self._dropped += other._dropped

    def getvalue(self, limit: int | None = None) -> str:
        """`limit` may be less than its own."""
        half = self._half if limit is None else min(self._half, limit // 2)
        whole = "".join(self._pieces)
        size = len(whole) + self._dropped
        return join_cut(whole[:half], size - 2 * half, whole[-half:]) if size > 2 * half else whole


def brief_traceback(traceback_text: str) -> str:
    """Without the carets, and without the folders that libraries are installed in."""
    return _NO_HELP.sub("", traceback_text).strip()


def format_error(error: BaseException) -> str:
    """A traceback that reads the same in every kernel."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [f for f in report.stack if not any(p in f.filename for p in _PLUMBING)]
    return cut_middle(_CELL_FILE.sub("Cell", "".join(report.format())), _MAX_TRACEBACK)
