"""Follows a session file as the agent writes it."""

import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .entries import Entry, Header
from .reading import SessionParser

_BATCH_BYTES = 2**22
_ANCHOR_BYTES = 256


class Batch(list[Entry]):
    """New entries, with the header of the session that they belong to."""

    def __init__(self, entries: list[Entry], header: Header) -> None:
        super().__init__(entries)
        self.header = header


def watch_session(
    path: str | os.PathLike[str],
    *,
    poll_interval: float = 0.25,
    idle_timeout: float | None = None,
    stop: threading.Event | None = None,
) -> Iterator[Batch]:
    """Yield a file's entries in batches, then new ones as they are written.

    The file need not exist yet. If it is replaced, it is read again from its start. The loop ends,
    after one last read, when `stop` is set or the file has not grown for `idle_timeout` seconds.
    """
    stop = stop or threading.Event()
    follower = _Follower(Path(path).expanduser())
    last_growth = time.monotonic()
    while True:
        idle = idle_timeout is not None and time.monotonic() - last_growth >= idle_timeout
        ending = idle or stop.is_set()
        while data := follower.read():
            if (entries := follower.parser.feed(data)) and follower.parser.header:
                yield Batch(entries, follower.parser.header)
            last_growth = time.monotonic()
        if ending:
            if follower.parser.header and (entries := follower.parser.finish()):
                yield Batch(entries, follower.parser.header)
            return
        stop.wait(poll_interval)


class _Follower:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._restart()

    def _restart(self) -> None:
        self.parser = SessionParser(str(self._path))
        self._offset = 0
        self._anchors = (b"", b"")

    def read(self) -> bytes:
        try:
            with self._path.open("rb") as file:
                # Compare content, not inodes: a rewrite in place keeps its inode.
                if self._anchors_in(file) != self._anchors:
                    self._restart()
                file.seek(self._offset)
                data = file.read(_BATCH_BYTES)
        except FileNotFoundError:
            return b""
        self._offset += len(data)
        head, tail = self._anchors
        self._anchors = ((head + data)[:_ANCHOR_BYTES], (tail + data)[-_ANCHOR_BYTES:])
        return data

    def _anchors_in(self, file: BinaryIO) -> tuple[bytes, bytes]:
        """The first and the last bytes of what has been read, as they stand now."""
        size = min(self._offset, _ANCHOR_BYTES)
        head = file.read(size)
        file.seek(self._offset - size)
        return head, file.read(size)
