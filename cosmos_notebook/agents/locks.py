"""A lock between processes, which also works where the file system has no `flock`."""

import os
import random
import socket
import sys
import tempfile
import time
import uuid
import weakref
from pathlib import Path

import psutil
from filelock import FileLock

_LONGEST_PAUSE = 0.1


class Lock:
    """A lock between processes. Any thread may release it, and its holder's death frees it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._held: FileLock | _Claim | None = None

    def acquire(self, timeout: float) -> None:
        """Take the lock, unless this object has it already.

        Raises TimeoutError if another still holds it after `timeout` seconds, or another OSError.
        """
        if self._held:
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        has_flock = _has_flock(self._path.parent)
        lock = FileLock(self._path, thread_local=False) if has_flock else _Claim(self._path)
        lock.acquire(timeout=timeout)
        self._held = lock

    def release(self) -> None:
        if self._held:
            self._held.release()
        self._held = None


class _Claim:
    """Each process that wants the lock adds a file, and has the lock if it then sees no other.

    The file's name says whose it is, so that a dead process's can be removed without a race.
    """

    def __init__(self, path: Path) -> None:
        self._folder = path.with_name(f"{path.name}.claims")
        self._file = self._folder / f"{uuid.uuid4().hex}@{os.getpid()}@{socket.gethostname()}"
        weakref.finalize(self, self._file.unlink, missing_ok=True)

    def acquire(self, timeout: float) -> None:
        """Add our file. While there is a rival's, take ours back, pause and try again."""
        deadline = time.monotonic() + timeout
        self._folder.mkdir(exist_ok=True)
        self._file.touch()
        while rival := self._rival():
            self.release()
            if time.monotonic() >= deadline:
                raise TimeoutError(f"another process holds {rival} (if it has ended, delete that)")
            time.sleep(random.uniform(0, _LONGEST_PAUSE))  # Or two could give way for ever.
            self._file.touch()

    def release(self) -> None:
        self._file.unlink(missing_ok=True)

    def _rival(self) -> Path | None:
        """Return another's claim, or None. Dead processes' claims are removed on the way."""
        for claim in self._folder.glob("*@*@*"):
            if _is_abandoned(claim):
                claim.unlink(missing_ok=True)
            elif claim != self._file:
                return claim
        return None


def _is_abandoned(claim: Path) -> bool:
    """Whether a claim's process has died. We cannot tell on another machine, so that says no."""
    _, process, host = claim.name.split("@", 2)
    return host == socket.gethostname() and not psutil.pid_exists(int(process))


def _has_flock(folder: Path) -> bool:
    """Whether `flock` works in this folder.

    We try it ourselves, since filelock takes some refusals to mean that the lock is held.
    """
    if sys.platform == "win32":
        return True
    import fcntl

    with tempfile.TemporaryFile(dir=folder) as trial:
        try:
            fcntl.flock(trial, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True
