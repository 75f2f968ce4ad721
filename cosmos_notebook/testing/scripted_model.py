"""A loopback server that speaks OpenAI's chat API from a script, and so drives a real agent."""

from __future__ import annotations

import json
import socket
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from ..client.transport import spawn

_MODELS = ("small", "large", "unpriced")
_PRICE = {"input": 10, "output": 50, "cacheRead": 1, "cacheWrite": 10}


@dataclass
class Reply:
    """What the model says to one request.

    `text` streams in pieces of `chunk` characters, `delay` seconds apart. With `hold`, the reply
    then stalls until that event is set. A `status` other than 200 fails with `text` as its error.
    """

    text: str = ""
    tools: Sequence[tuple[str, Mapping[str, Any]]] = ()
    thinking: str = ""
    status: int = 200
    chunk: int = 16
    delay: float = 0.0
    hold: threading.Event | None = None
    input_tokens: int = 100
    output_tokens: int = 20


@dataclass
class ModelRequest:
    """One request from the agent. `body` is its JSON."""

    body: dict[str, Any] = field(repr=False)

    @property
    def text(self) -> str:
        """The text of every message, the system prompt included."""
        return "\n".join(map(_text_of, self.body["messages"]))

    @property
    def prompt(self) -> str:
        """The user's latest message."""
        return _text_of(self._this_turn[0])

    @property
    def step(self) -> int:
        """How many replies the model has given since that message."""
        return sum(message["role"] == "assistant" for message in self._this_turn)

    @property
    def tool_results(self) -> list[str]:
        """What tools have returned since that message."""
        return [_text_of(message) for message in self._this_turn if message["role"] == "tool"]

    @property
    def _this_turn(self) -> list[dict[str, Any]]:
        messages: list[dict[str, Any]] = self.body["messages"]
        # This API has no images in tool results, so the agent sends those as the user's.
        return next(
            messages[at:]
            for at in reversed(range(len(messages)))
            if messages[at]["role"] == "user"
            and not _text_of(messages[at]).startswith("Attached image(s) from tool result")
        )


class ScriptedModel:
    """Gives the replies queued by `say`, and after those whatever `script` returns.

    `requests` holds the last 1,000 requests.
    """

    def __init__(self, script: Callable[[ModelRequest], Reply] | None = None) -> None:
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
        try:
            return self._queued.popleft()
        except IndexError:
            return self.script(request)

    def _deltas(self, reply: Reply) -> Iterator[dict[str, Any]]:
        for key, text in (("reasoning_content", reply.thinking), ("content", reply.text)):
            for start in range(0, len(text), reply.chunk):
                yield {key: text[start : start + reply.chunk]}
                self._closed.wait(reply.delay)
        while reply.hold and not reply.hold.wait(0.1) and not self._closed.is_set():
            pass
        for index, (name, arguments) in enumerate(reply.tools):
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"index": index, "id": f"call_{uuid.uuid4().hex[:12]}", "function": function}
            yield {"tool_calls": [call | {"type": "function"}]}


class _Server(ThreadingHTTPServer):
    model: ScriptedModel
    request_queue_size = 64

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
        self._send_json(200, {"data": [{"id": name} for name in _MODELS]})

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(length)) < length:
            return
        model = self.server.model
        reply = model._reply_to(ModelRequest(json.loads(body)))
        if reply.status != 200:
            self._send_json(reply.status, {"error": {"message": reply.text}})
            return
        self._begin(200, "text/event-stream")
        envelope = {"id": f"scripted-{uuid.uuid4().hex[:12]}", "object": "chat.completion.chunk"}
        for delta in model._deltas(reply):
            self._send_event(envelope | {"choices": [{"index": 0, "delta": delta}]})
        end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if reply.tools else "stop"}
        usage = {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens}
        self._send_event(envelope | {"choices": [end], "usage": usage})
        self.wfile.write(b"data: [DONE]\n\n")

    def _begin(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def _send_json(self, status: int, body: object) -> None:
        self._begin(status, "application/json")
        self.wfile.write(json.dumps(body).encode())

    def _send_event(self, body: object) -> None:
        self.wfile.write(f"data: {json.dumps(body)}\n\n".encode())


def _text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)
