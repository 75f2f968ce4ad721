"""Hears what programs, compiled code and forked workers write, past Python's own streams."""

import mmap
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO

DESCRIPTORS = {"stdout": 1, "stderr": 2}
_CHUNK = 2**20


class Overheard:
    """A temporary file that stands in for stdout or stderr while the agent's code runs.

    The same file serves every call, because a pool of workers that one call forked may write to it
    in a later one.
    """

    def __init__(self, name: str) -> None:
        self._descriptor = DESCRIPTORS[name]
        self._file: IO[str] = tempfile.TemporaryFile("a+", errors="replace", newline="")  # noqa: SIM115
        self._is_listening = mmap.mmap(-1, 1)  # A one-byte flag, shared with forked workers.

    @contextmanager
    def listening(self, hear: Callable[[str], object]) -> Iterator[None]:
        """Redirect the stream's descriptor to the file.

        At the end, give `hear` what was written.
        """
        original = os.dup(self._descriptor)
        self._file.truncate(0)
        os.dup2(self._file.fileno(), self._descriptor)
        self._is_listening[0] = 1
        try:
            yield
        finally:
            self._is_listening[0] = 0
            os.dup2(original, self._descriptor)
            os.close(original)
            self._drain(hear)

    def _drain(self, hear: Callable[[str], object]) -> None:
        """Give `hear` the file's text in chunks, and then empty the file."""
        # Stop at its present size, because a program may go on writing.
        unread = os.fstat(self._file.fileno()).st_size
        self._file.seek(0)
        while unread > 0:
            text = self._file.read(_CHUNK)
            if not text:
                break
            hear(text)
            unread -= len(text)
        self._file.truncate(0)

    def write_from_a_worker(self, text: str) -> int | None:
        """Write what a forked worker prints to the file, and return its length.

        Returns None if no call is listening, and then the text goes on to the notebook.
        """
        if not self._is_listening[0]:
            return None
        os.write(self._file.fileno(), text.encode(errors="replace"))
        return len(text)


@cache
def overheard(name: str) -> Overheard:
    """Return this process's one `Overheard` for "stdout" or "stderr"."""
    return Overheard(name)
