"""Serves our tools by MCP, on loopback and only to whoever has its token."""

import hmac
import json
import secrets
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from ...threads import settle, spawn
from .connection import NO_SUCH_METHOD, Message

SERVER_NAME = "notebook"
PROGRESS_SECONDS = 10.0
_MAX_REQUEST = 2**26


@dataclass(eq=False)
class Request:
    """A call of one of our tools. With None for its `result`, it is never answered."""

    name: str
    arguments: dict[str, Any]
    result: Future[Message | None] = field(default_factory=Future)
    # Done once the agent has stopped waiting for it.
    given_up: Future[None] = field(default_factory=Future)
    began: float = field(default_factory=time.monotonic)

    def answer(self, content: list[Message], *, failed: bool) -> None:
        settle(self.result, {"content": content, "isError": failed})

    def refuse(self, why: str) -> None:
        self.answer([{"type": "text", "text": why}], failed=True)

    def leave_unanswered(self) -> None:
        """Free the server's thread that waits for the result, and send the agent nothing."""
        settle(self.result, None)


class ToolServer(ThreadingHTTPServer):
    """An MCP server over HTTP. `take` gets each call, on a thread of the server's."""

    def __init__(self, take: Callable[[Request], None]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.take = take
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        self.authorization = f"Bearer {secrets.token_urlsafe(32)}"
        self.tools: list[Message] = []
        self.listed = threading.Event()  # Set once the agent has asked for the tools on offer.
        self.under_way: dict[str, Request] = {}  # By the agent's id for each.
        spawn(self.serve_forever, "tool-server")

    def offer(self, tools: list[dict[str, Any]]) -> None:
        """Replace the tools that the agent gets when it next lists them."""
        self.listed.clear()
        self.tools = [
            {
                "name": tool["name"],
                "description": tool["description"],
                "inputSchema": tool["parameters"],
                "_meta": {"anthropic/alwaysLoad": True},  # Or Claude has to search for it.
            }
            for tool in tools
        ]

    def session_entry(self, *, by_http: bool) -> Message:
        """Return this server's entry for `session/new`: its URL, or a command that relays to it."""
        if by_http:
            headers = [{"name": "Authorization", "value": self.authorization}]
            return {"type": "http", "name": SERVER_NAME, "url": self.url, "headers": headers}
        arguments = ["-I", str(Path(__file__).with_name("relay.py")), self.url]
        environment = [{"name": "COSMOS_AUTHORIZATION", "value": self.authorization}]
        return {
            "name": SERVER_NAME,
            "command": sys.executable,
            "args": arguments,
            "env": environment,
        }

    def close(self) -> None:
        """Leave open calls unanswered, and shut down on another thread, since that is slow."""

        def end() -> None:
            self.shutdown()
            self.server_close()

        for request in list(self.under_way.values()):
            request.leave_unanswered()
        spawn(end, "tool-server-end")


class _Handler(BaseHTTPRequestHandler):
    server: ToolServer
    disable_nagle_algorithm = True

    def log_message(self, *_: Any) -> None:
        """Keep requests out of the notebook's output."""

    def handle(self) -> None:
        with suppress(OSError):  # An agent that is stopped hangs up.
            super().handle()

    def do_GET(self) -> None:
        self._reply(HTTPStatus.METHOD_NOT_ALLOWED)

    do_DELETE = do_GET

    def do_POST(self) -> None:
        """Check the token, then handle one JSON-RPC notification, tool call or other request."""
        given = self.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(given, self.server.authorization.encode()):
            self._reply(HTTPStatus.UNAUTHORIZED)
            return
        try:
            length = max(0, min(int(self.headers["Content-Length"]), _MAX_REQUEST))
            message = dict(json.loads(self.rfile.read(length)))
            params = dict(message.get("params") or {})
            params["_meta"] = dict(params.get("_meta") or {})
        except (ValueError, TypeError, RecursionError):
            self._reply(HTTPStatus.BAD_REQUEST)
            return
        if "id" not in message:
            self._take_notification(message.get("method"), params)
        elif message.get("method") == "tools/call":
            self._call(message["id"], params)
        else:
            self._reply(HTTPStatus.OK, {"id": message["id"], **self._answer(message, params)})

    def _take_notification(self, method: object, params: Message) -> None:
        """Accept a notification. The only one that matters cancels a call that is under way."""
        request = self.server.under_way.get(str(params.get("requestId")))
        if method == "notifications/cancelled" and request and not request.result.done():
            settle(request.given_up, None)
        self._reply(HTTPStatus.ACCEPTED)

    def _answer(self, message: Message, params: Message) -> Message:
        """Return the `result` or `error` field for any request but a tool call."""
        match message.get("method"):
            case "initialize":
                version = params.get("protocolVersion")  # We agree to whichever it asks for.
                about = {"name": SERVER_NAME, "version": "1"}
                capabilities: Message = {"tools": {}}
                result = {
                    "protocolVersion": version,
                    "capabilities": capabilities,
                    "serverInfo": about,
                }
                return {"result": result}
            case "tools/list":
                self.server.listed.set()
                return {"result": {"tools": self.server.tools}}
            case "ping":
                return {"result": {}}
            case _:
                return {"error": {"code": NO_SUCH_METHOD, "message": "Method not found"}}

    def _call(self, request_id: object, params: Message) -> None:
        """Hand a tool call to the server's `take`, and stream its result when that comes."""
        arguments = params.get("arguments")
        request = Request(str(params.get("name")), arguments if isinstance(arguments, dict) else {})
        self.server.under_way[str(request_id)] = request
        try:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.server.take(request)
            result = self._wait(request, params["_meta"].get("progressToken"))
            # None leaves the call unanswered. An agent may drop all our tools if it gets an answer
            # to a call that it has cancelled.
            if result is not None:
                self._send_event({"id": request_id, "result": result})
        except OSError:  # The agent has hung up.
            settle(request.given_up, None)
        finally:
            self.server.under_way.pop(str(request_id), None)

    def _wait(self, request: Request, progress_token: object) -> Message | None:
        """Wait for a call's result, sending signs of life meanwhile.

        Most agents give up on a call that is silent for minutes.
        """
        beats = 0
        while True:
            with suppress(TimeoutError):
                return request.result.result(PROGRESS_SECONDS)
            beats += 1
            if progress_token is None:
                self.wfile.write(b": waiting\n\n")  # A comment, in an event stream.
            else:
                progress = {"progressToken": progress_token, "progress": beats}
                self._send_event({"method": "notifications/progress", "params": progress})

    def _send_event(self, message: Message) -> None:
        self.wfile.write(f"data: {json.dumps({'jsonrpc': '2.0', **message})}\n\n".encode())

    def _reply(self, status: HTTPStatus, message: Message | None = None) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode() if message else b""
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
