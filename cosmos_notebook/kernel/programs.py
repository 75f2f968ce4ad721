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
    """One stream's file. It outlives a call, because a pool of workers may."""

    def __init__(self, name: str) -> None:
        self._number = DESCRIPTORS[name]
        self._file: IO[str] = tempfile.TemporaryFile("a+", errors="replace", newline="")  # noqa: SIM115
        self._is_listening = mmap.mmap(-1, 1)  # Forked workers see this change too.

    @contextmanager
    def listening(self, hear: Callable[[str], object]) -> Iterator[None]:
        original = os.dup(self._number)
        self._file.truncate(0)
        os.dup2(self._file.fileno(), self._number)
        self._is_listening[0] = 1
        try:
            yield
        finally:
            self._is_listening[0] = 0
            os.dup2(original, self._number)
            os.close(original)
            left = os.fstat(self._file.fileno()).st_size  # A program may go on writing.
            self._file.seek(0)
            while left > 0 and (text := self._file.read(_CHUNK)):
                hear(text)
                left -= len(text)
            self._file.truncate(0)

    def write_from_a_worker(self, text: str) -> int | None:
        """None if no call is listening, and then the text is for the notebook."""
        if not self._is_listening[0]:
            return None
        os.write(self._file.fileno(), text.encode(errors="replace"))
        return len(text)


@cache
def overheard(name: str) -> Overheard:
    return Overheard(name)
