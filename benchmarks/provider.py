"""A model server that is quick enough not to be what is measured. It labels everything a bug."""

import asyncio
import json
import threading
import time
from collections import deque

ANSWER = json.dumps({"topic": "bug"})
_USAGE = {"prompt_tokens": 30, "completion_tokens": 5, "total_tokens": 35}
_HEAD = {"id": "1", "created": 0, "model": "small", "usage": _USAGE}
_SAID = {"role": "assistant", "content": ANSWER}


def _completion(kind: str, part: str) -> str:
    choice = {"index": 0, part: _SAID, "finish_reason": "stop"}
    return json.dumps(_HEAD | {"object": kind, "choices": [choice]})


_STREAM = f"data: {_completion('chat.completion.chunk', 'delta')}\n\ndata: [DONE]\n\n"
_REFUSAL = json.dumps({"error": {"message": "Rate limit reached"}})


class Provider:
    """It takes `seconds` for each answer, and refuses more than `rate` requests in any second."""

    def __init__(self) -> None:
        self.reset()
        self._loop = asyncio.new_event_loop()
        listening = asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=1024)
        server = self._loop.run_until_complete(listening)
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def reset(self, seconds: float = 0, rate: int | None = None) -> None:
        self.seconds, self.rate, self.accepted, self.refused = seconds, rate, 0, 0
        self.last: dict = {}
        self._times: deque[float] = deque(maxlen=rate or 1)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                size = int(head.partition(b"content-length:")[2].split()[0])
                status, kind, body = await self._answer(await reader.readexactly(size))
                writer.write(
                    f"HTTP/1.1 {status}\r\nContent-Type: {kind}\r\n"
                    f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
                )
        except (EOFError, ConnectionError):
            writer.close()

    async def _answer(self, request: bytes) -> tuple[str, str, str]:
        now = time.monotonic()
        if len(self._times) == self.rate and now - self._times[0] < 1:
            self.refused += 1
            return "429 Too Many Requests", "application/json", _REFUSAL
        self._times.append(now)
        self.accepted, self.last = self.accepted + 1, (body := json.loads(request))
        await asyncio.sleep(self.seconds)
        if body.get("stream"):
            return "200 OK", "text/event-stream", _STREAM
        return "200 OK", "application/json", _completion("chat.completion", "message")
