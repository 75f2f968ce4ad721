"""An agent's process, and JSON-RPC over its pipes. Any thread may send."""

import itertools
import json
import queue
import shutil
import subprocess
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ...errors import AgentExited, CosmosError, SetupError
from ...guard import guard
from ...threads import settle, spawn

Message = dict[str, Any]
NOT_SIGNED_IN = -32000
NO_SUCH_METHOD = -32601
GARBLED = "garbled"  # The method of a message that stands for a line which was not understood.
_MAX_LINE = 2**28
_LOG_LINES = 200
_MAX_LOG_LINE = 2000
_MAX_QUOTED_LOG = 2000


class Refused(CosmosError):
    """The agent answered a request with an error."""

    def __init__(self, error: Message) -> None:
        super().__init__(error)
        self.code = error.get("code")
        self._said = [error.get("message"), error.get("data")]

    def __str__(self) -> str:
        return ": ".join(str(each) for each in self._said if each)


class AcpConnection:
    """Starts an agent's process, and exchanges messages with it.

    `hear` gets the agent's requests and notifications, on the reader's thread.
    """

    def __init__(
        self,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        hear: Callable[["AcpConnection", Message], None],
    ) -> None:
        self.command = command
        self._hear = hear
        self._numbers = itertools.count(1)
        self._waiting: dict[int, Future[Message]] = {}  # Requests that await a reply, by id.
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()  # None ends the writer.
        self._log: deque[str] = deque(maxlen=_LOG_LINES)
        self._death: AgentExited | None = None
        try:
            self._process = subprocess.Popen(
                [shutil.which(command[0]) or command[0], *command[1:]],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=folder,
                env=environment,
                start_new_session=True,  # A kernel's interrupt must not reach it.
            )
        except OSError as error:
            raise SetupError(f"Cannot start {command[0]!r}: {error}. Check the command.") from None
        self._guard = guard(self._process.pid)  # Ends the agent if our process dies.
        self._readers = [spawn(self._read, "acp-reader"), spawn(self._keep_log, "acp-log")]
        spawn(self._write, "acp-writer")
        spawn(self._watch, "acp-watcher")

    @property
    def process_id(self) -> int:
        return self._process.pid

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None

    @property
    def log(self) -> str:
        return "".join(list(self._log))

    def request(self, method: str, **params: Any) -> Future[Message]:
        """Send a request. Its future fails with Refused for an error, or with AgentExited."""
        number = next(self._numbers)
        reply = Future[Message]()
        self._waiting[number] = reply
        self._send({"id": number, "method": method, "params": params})
        if self._death:  # `_watch` may have failed the open requests before this one was added.
            settle(reply, self._death)
        return reply

    def notify(self, method: str, **params: Any) -> None:
        self._send({"method": method, "params": params})

    def answer(self, request: Message, result: Message) -> None:
        self._send({"id": request["id"], "result": result})

    def decline(self, request: Message) -> None:
        """Answer a request of the agent's by saying that we have no such method."""
        error = {"code": NO_SUCH_METHOD, "message": "Method not found"}
        self._send({"id": request["id"], "error": error})

    def close(self) -> None:
        """Kill the agent and the commands that it runs, which have process groups of their own."""
        if self.is_alive:
            with suppress(psutil.Error):
                for child in psutil.Process(self.process_id).children(recursive=True):
                    with suppress(psutil.Error):
                        child.kill()
        self._process.kill()
        self._process.wait()

    def _send(self, message: Message) -> None:
        self._outbox.put(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def _write(self) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:  # The watcher reports a dead agent.
            while (line := self._outbox.get()) is not None:
                pipe.write(line)
                pipe.flush()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            while line := pipe.readline(_MAX_LINE):
                if line.strip():
                    self._take_line(line)

    def _take_line(self, line: bytes) -> None:
        """Parse and handle one line. One that is no well-formed message is passed on as GARBLED."""
        try:
            self._take({"params": {}} | json.loads(line))
        except (ValueError, RecursionError, TypeError, AttributeError):
            start = line[:200].decode(errors="replace").strip()
            self._hear(self, {"method": GARBLED, "params": {"line": start}})

    def _take(self, message: Message) -> None:
        """Pass on a request or notification, or settle the request that a reply answers."""
        if "method" in message:
            self._hear(self, message)
            return
        if type(message.get("id")) is not int:
            return
        reply = self._waiting.pop(message["id"], None)
        if not reply:
            return
        error = message.get("error")
        result = message.get("result")
        if isinstance(error, dict):
            settle(reply, Refused(error))
        else:
            settle(reply, result if isinstance(result, dict) else {})

    def _keep_log(self) -> None:
        assert self._process.stderr
        with self._process.stderr as pipe:
            while line := pipe.readline(_MAX_LOG_LINE):
                self._log.append(line.decode(errors="replace"))

    def _watch(self) -> None:
        """Wait for the process to end, then fail each open request with the end of its log."""
        code = self._process.wait()
        self._guard.communicate()  # Has the guard kill what is left of the agent's process group.
        self._outbox.put(None)  # Ends the writer.
        for reader in self._readers:
            reader.join(timeout=0.5)  # Let it read the last lines.
        self._death = AgentExited(code, stderr=self.log[-_MAX_QUOTED_LOG:].strip())
        for reply in list(self._waiting.values()):
            settle(reply, self._death)
