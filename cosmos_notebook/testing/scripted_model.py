"""A loopback server that speaks OpenAI's and Anthropic's APIs from a script, to a real agent."""

import json
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from ..threads import spawn
from .exchanges import ModelRequest, Reply
from .strictness import refusals
from .wires import anthropic_events, openai_events

_MODELS = ("small", "large", "unpriced")
_PRICE = {"input": 10, "output": 50, "cacheRead": 1, "cacheWrite": 10}


class ScriptedModel:
    """Gives the replies queued by `say`, and after those whatever `script` returns.

    `requests` holds the last 1,000 requests. With `strict`, it refuses what real servers do: roles
    that do not alternate, a huge image, altered thinking, and a tool whose schema is not whole.
    """

    def __init__(
        self, script: Callable[[ModelRequest], Reply] | None = None, *, strict: bool = False
    ) -> None:
        self.strict = strict
        self.script = script or (lambda _: Reply("A scripted answer."))
        self.requests: deque[ModelRequest] = deque(maxlen=1000)
        self._queued: deque[Reply] = deque()
        self._closed = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        spawn(self._serve, "scripted-model")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()
        with suppress(OSError):  # One last connection wakes the server.
            self._server.knock()

    def say(self, *replies: Reply | str) -> None:
        self._queued.extend(Reply(each) if isinstance(each, str) else each for each in replies)

    def configure(self, folder: Path) -> dict[str, str]:
        """Write an agent configuration into `folder`, and return the variables that select it.

        It has `scripted/small` (the default), `scripted/large` and `scripted/unpriced`.
        """
        models = [
            {"id": name, "reasoning": True, "input": ["text", "image"]}
            | ({} if name == "unpriced" else {"cost": _PRICE})
            for name in _MODELS
        ]
        provider = {"baseUrl": self.url, "api": "openai-completions", "apiKey": "scripted"}
        settings = {
            "defaultProvider": "scripted",
            "defaultModel": _MODELS[0],
            "retry": {"baseDelayMs": 50, "provider": {"maxRetries": 0}},
        }
        folder.mkdir(parents=True, exist_ok=True)
        providers = {"providers": {"scripted": provider | {"models": models}}}
        (folder / "models.json").write_text(json.dumps(providers))
        (folder / "settings.json").write_text(json.dumps(settings))
        return {"PI_CODING_AGENT_DIR": str(folder), "PI_OFFLINE": "1"}

    def _serve(self) -> None:
        with self._server:
            while not self._closed.is_set():
                self._server.handle_request()

    def _reply_to(self, request: ModelRequest) -> Reply:
        self.requests.append(request)
        if self.strict and (refusal := next(refusals(request.body), None)):
            return Reply(refusal, status=400)
        try:
            return self._queued.popleft()
        except IndexError:
            return self.script(request)

    def _events(self, reply: Reply, path: str) -> Iterator[str]:
        def pieces(text: str) -> Iterator[str]:
            for start in range(0, len(text), reply.chunk):
                yield text[start : start + reply.chunk]
                self._closed.wait(reply.delay)

        def stall() -> None:
            while reply.hold and not reply.hold.wait(0.1) and not self._closed.is_set():
                pass

        return (anthropic_events if "/messages" in path else openai_events)(reply, pieces, stall)


class _Server(ThreadingHTTPServer):
    model: ScriptedModel
    request_queue_size = 1024

    def knock(self) -> None:
        socket.create_connection(("127.0.0.1", self.server_port), timeout=1).close()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # An aborted agent hangs up.
            super().handle()

    def log_message(self, *_: Any) -> None:
        """Keep requests out of the notebook's output."""

    def do_GET(self) -> None:
        self._send_json(200, {"data": [{"id": name} for name in _MODELS]}, {})

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(length)) < length:
            return
        model = self.server.model
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = model._reply_to(ModelRequest(json.loads(body), headers))
        if reply.status != 200:
            self._send_json(reply.status, {"error": {"message": reply.text}}, reply.headers)
            return
        self._begin(200, {"Content-Type": "text/event-stream", **reply.headers})
        for event in model._events(reply, self.path):
            self.wfile.write(event.encode())

    def _begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_json(self, status: int, body: object, headers: Mapping[str, str]) -> None:
        self._begin(status, {"Content-Type": "application/json", **headers})
        self.wfile.write(json.dumps(body).encode())
