"""The agent's process and its three pipes.

Threads, not asyncio: asyncio cannot start a child under Jupyter on Windows.
"""

import atexit
import os
import queue
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO, Protocol

import psutil

from ..errors import SetupError
from ..threads import spawn

_READ_BYTES = 2**18
_STDERR_BYTES = 2**16
_EXIT_GRACE = 1.5
_FAMILY_VARIABLE = "COSMOS_AGENT_FAMILY"


class Transport(Protocol):
    """What a client needs of its other end."""

    def start(self) -> None: ...

    def listen(self, on_data: Callable[[bytes], None], on_exit: Callable[[int, str], None]) -> None:
        """Deliver bytes from one thread, and at the end the exit code and the last of stderr."""

    def write(self, data: bytes) -> None:
        """Send bytes without blocking."""

    def close(self) -> None: ...


class SubprocessTransport:
    """Runs `binary --mode rpc *args` in a process group of its own.

    `binary` is a program, or a list of a program and its first arguments. `env` is the whole
    environment, as for `subprocess.Popen`.
    """

    def __init__(
        self,
        binary: str | os.PathLike[str] | Sequence[str],
        *,
        args: Sequence[str] = (),
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        program = [os.fspath(binary)] if isinstance(binary, str | os.PathLike) else binary
        self._argv = [*program, "--mode", "rpc", *args]
        self._cwd = cwd
        self._env = env
        self._family = uuid.uuid4().hex
        self._process: subprocess.Popen[bytes] | None = None
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._stderr = b""
        self._closing = False

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    @property
    def exit_code(self) -> int | None:
        return self._process.returncode if self._process else None

    @property
    def stderr(self) -> str:
        """The last 64 KiB of the agent's log."""
        return self._stderr.decode(errors="replace")

    def start(self) -> None:
        """Start the process, unless it has been started."""
        if self._process:
            return
        env = {**(os.environ if self._env is None else self._env), _FAMILY_VARIABLE: self._family}
        # which() finds npm's .cmd launchers on Windows, where Popen does not.
        program = shutil.which(self._argv[0], path=env.get("PATH")) or self._argv[0]
        try:
            self._process = process = subprocess.Popen(
                [program, *self._argv[1:]],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                cwd=self._cwd,
                env=env,
                # A kernel's interrupt signals its whole group, and must not reach the agent.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            raise SetupError(
                f"Cannot start the agent {self._argv[0]!r}: {error}. "
                "Check the command. In a script, `find_agent()` gives the installed agent's."
            ) from None
        atexit.register(self.close)
        self._log_reader = spawn(lambda: _drain(process.stderr, self._keep_log), "stderr")
        spawn(lambda: self._write_all(process.stdin), "writer")

    def listen(self, on_data: Callable[[bytes], None], on_exit: Callable[[int, str], None]) -> None:
        process = self._process
        assert process, "start() comes first"
        reader = spawn(lambda: _drain(process.stdout, on_data), "reader")

        def watch() -> None:
            # Wait for the process, not for the pipe: a command that it left may hold that open.
            code = process.wait()
            self._outbox.put(None)
            if not self._closing:
                self._end_family()
            reader.join(1)
            self._log_reader.join(0.2)
            on_exit(code, self.stderr[-2000:].strip())

        spawn(watch, "watcher")

    def write(self, data: bytes) -> None:
        self._outbox.put(data)

    def close(self) -> None:
        """End the agent and the commands that it is running."""
        process = self._process
        if process is None:
            return
        self._closing = True
        # SIGTERM makes pi end its commands. Closing stdin alone would leave them behind.
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_GRACE)
        if process.returncode is None or process.returncode < 0 or sys.platform == "win32":
            process.kill()
            self._end_family()
        process.wait()
        self._outbox.put(None)
        atexit.unregister(self.close)

    def _end_family(self) -> None:
        """End what a killed agent left. Its commands have their own groups, but our mark."""
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get(_FAMILY_VARIABLE) == self._family:
                    process.kill()

    def _keep_log(self, data: bytes) -> None:
        self._stderr = (self._stderr + data)[-_STDERR_BYTES:]

    def _write_all(self, pipe: IO[bytes] | None) -> None:
        assert pipe
        with suppress(OSError), pipe:  # The watcher reports a dead agent.
            while (data := self._outbox.get()) is not None:
                rest = memoryview(data)
                while rest:
                    rest = rest[pipe.write(rest) :]


def _drain(pipe: IO[bytes] | None, receive: Callable[[bytes], None]) -> None:
    assert pipe
    with pipe:
        while data := pipe.read(_READ_BYTES):
            receive(data)
