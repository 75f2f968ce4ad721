"""A transport that replays wire messages through the real client."""

import json
import queue
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..protocol.framing import encode
from ..threads import spawn

Step = Mapping[str, Any]


class FakeTransport:
    """Plays the agent's side of a conversation.

    Each step is `{"client": record}`, which waits until the client sends a record of that type,
    or `{"agent": record}`, which is then delivered. Replies get the ids that the client chose.
    A `get_state` that the steps do not expect is answered from the events so far, because the
    client sends those by itself. `sent` holds every other record from the client.
    """

    def __init__(self, steps: Iterable[Step] = ()) -> None:
        self.sent: list[dict[str, Any]] = []
        self._steps = deque(steps)
        self._work: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._ids: dict[Any, str] = {}
        self._greeted = False
        self._streaming = False
        self._exit = (0, "")

    def start(self) -> None:
        """There is no process to start."""

    def listen(self, on_data: Callable[[bytes], None], on_exit: Callable[[int, str], None]) -> None:
        def serve() -> None:
            while work := self._work.get():
                work()
            on_exit(*self._exit)

        self._deliver = on_data
        spawn(serve, "fake-agent")

    def write(self, data: bytes) -> None:
        self._work.put(lambda: self._take(json.loads(data)))

    def feed(self, record: Mapping[str, Any] | bytes) -> None:
        """Deliver one record, or any bytes, now."""
        self._work.put(
            lambda: self._deliver(record) if isinstance(record, bytes) else self._say(record)
        )

    def exit(self, code: int = 0, stderr: str = "") -> None:
        """End as a process would."""
        self._exit = (code, stderr)
        self.close()

    def close(self) -> None:
        self._work.put(None)

    def _take(self, record: dict[str, Any]) -> None:
        expected = self._steps[0].get("client", {}) if self._steps else {}
        is_expected = expected.get("type") == record["type"]
        if record["type"] == "get_state" and not (is_expected and self._greeted):
            self._greeted = True
            state = {"isStreaming": self._streaming}
            self._deliver(encode({**record, **_success("get_state"), "data": state}))
        else:
            self.sent.append(record)
            if is_expected:
                self._steps.popleft()
                self._ids[expected.get("id")] = record["id"]
        while self._steps and "agent" in self._steps[0]:
            self._say(self._steps.popleft()["agent"])

    def _say(self, record: Mapping[str, Any]) -> None:
        kind = record.get("type")
        if kind in ("agent_start", "agent_end"):
            self._streaming = kind == "agent_start"
        if kind == "response" and record.get("id") in self._ids:
            record = {**record, "id": self._ids.pop(record.get("id"))}
        self._deliver(encode(record))


def _success(command: str) -> dict[str, Any]:
    return {"type": "response", "command": command, "success": True}
