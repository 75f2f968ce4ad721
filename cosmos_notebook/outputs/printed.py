"""What code prints and raises, as bounded text."""

import io
import re
import traceback
from pathlib import Path

from ..text import cut_middle, join_cut

_MAX_TRACEBACK = 4000
_CELL_FILE = re.compile(r'File "[^"\n]*(?:ipykernel_\d+[^"\n]*|<ipython-input[^"\n]*)"')
_CLUTTER = re.compile(r'(?<=File ")[^"\n]*[/\\](?:site|dist)-packages[/\\]|\n *+[~^]++(?=\n)')
_PLUMBING = (str(Path(__file__).parents[1]), "interactiveshell.py", "nest_asyncio")


class Printed(io.TextIOBase):
    """A stream that keeps only the start and the end of what it is given."""

    encoding = "utf-8"

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._pieces: list[str] = []
        self._held_size = 0
        self._dropped_size = 0

    @property
    def size(self) -> int:
        """The number of characters that were written, with those that have been dropped."""
        return self._held_size + self._dropped_size

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        self._pieces.append(text)
        self._held_size += len(text)
        if self._held_size > 8 * self._half:  # Seldom, so that a write costs the same at any size.
            whole = "".join(self._pieces)
            self._pieces = [whole[: self._half], whole[-self._half :]]
            self._dropped_size += len(whole) - 2 * self._half
            self._held_size = 2 * self._half
        return len(text)

    def extend(self, other: "Printed") -> None:
        """Append all that was written to `other`, which must have the same limit."""
        self.write("".join(other._pieces))
        self._dropped_size += other._dropped_size

    def getvalue(self, limit: int | None = None) -> str:
        """Return the text, with its middle cut out if it is over the limit.

        A `limit` given here applies only if it is less than the stream's own.
        """
        half = self._half if limit is None else min(self._half, limit // 2)
        whole = "".join(self._pieces)
        size = len(whole) + self._dropped_size
        return join_cut(whole[:half], size - 2 * half, whole[-half:]) if size > 2 * half else whole


def brief_traceback(traceback_text: str) -> str:
    """Return a traceback without its carets, and without the folders of installed libraries."""
    return _CLUTTER.sub("", traceback_text).strip()


def format_error(error: BaseException) -> str:
    """Return a traceback that reads the same in every kernel.

    It leaves out our own frames and IPython's, and the temporary file names of cells.
    """
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame for frame in report.stack if not any(part in frame.filename for part in _PLUMBING)
    ]
    return cut_middle(_CELL_FILE.sub("Cell", "".join(report.format())), _MAX_TRACEBACK)
