"""A scripted model for other makers' agents: Anthropic's API, OpenAI's Responses and Gemini's."""

import json
import uuid
from dataclasses import replace

from cosmos_notebook.testing import ModelRequest, Reply, ScriptedModel
from cosmos_notebook.testing.scripted_model import _Handler
from cosmos_notebook.testing.wires import anthropic_events

OUR_PREFIXES = ("mcp__notebook__", "mcp__notebook/", "mcp_notebook_", "notebook_")
ASIDE = "{}"
# One body serves as an unstreamed answer, or a count of tokens, in each API.
UNSTREAMED = {
    "type": "message",
    "role": "assistant",
    "content": [{"type": "text", "text": ASIDE}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 1, "output_tokens": 1},
    "candidates": [
        {"content": {"role": "model", "parts": [{"text": ASIDE}]}, "finishReason": "STOP"}
    ],
    "input_tokens": 1,
    "totalTokens": 1,
}


class Request(ModelRequest):
    @property
    def tool_names(self):
        """As the model sees them. One in a namespace is `namespace/name`."""
        holders = [self.body, *self._items]
        tools = [tool for holder in holders for tool in holder.get("tools") or ()]
        return [name for tool in tools for name in _names_in(tool)]

    @property
    def tool_results(self):
        """Of the whole conversation, since agents put their own messages among the results."""
        return [text for role, text in self._said() if role == "tool"]

    @property
    def is_turn(self):
        """Titles, routing and verdicts come with hardly a tool, or ask for a fixed format."""
        return len(self.tool_names) > 1 and "format" not in self.body.get("text", {})

    @property
    def _items(self):
        return self.body.get("input") or []

    def _said(self):
        if "messages" in self.body:
            return super()._said()
        return self._said_to_gemini() if "contents" in self.body else self._said_in_responses()

    def _said_in_responses(self):
        yield "system", self.body.get("instructions") or ""
        for item in self._items:
            if "output" in item:
                yield "tool", _words(item["output"])
            elif "call_id" in item:
                yield "assistant", ""
            elif "role" in item:
                yield item["role"], _words(item.get("content"))

    def _said_to_gemini(self):
        yield "system", _words(self.body.get("systemInstruction", {}).get("parts"))
        for content in self.body["contents"]:
            parts = content["parts"]
            results = [part["functionResponse"] for part in parts if "functionResponse" in part]
            for result in results:
                yield "tool", "\n".join(map(str, result["response"].values()))
            if len(results) < len(parts):
                yield "assistant" if content["role"] == "model" else "user", _words(parts)


class StandIn(ScriptedModel):
    """A reply names our tools plainly, and each agent hears the name that it offered."""

    def __init__(self, script=None):
        super().__init__(script)
        self._server.RequestHandlerClass = _AnyWire
        self.origin = self.url.removesuffix("/v1")

    def answer(self, request):
        if not request.is_turn:
            return Reply(ASIDE)
        reply = self._reply_to(request)
        return replace(reply, tools=[_as_offered(*call, request) for call in reply.tools])

    def stream(self, reply, wire):
        def pieces(text):
            for start in range(0, len(text), reply.chunk):
                yield text[start : start + reply.chunk]
                self._closed.wait(reply.delay)

        def stall():
            while reply.hold and not reply.hold.wait(0.1) and not self._closed.is_set():
                pass

        return wire(reply, pieces, stall)


class _AnyWire(_Handler):
    def do_GET(self):
        self.send_error(404)

    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        sent = self.rfile.read(length)
        if len(sent) < length:
            return
        body = json.loads(sent or "{}")
        wire = _wire_for(self.path.partition("?")[0], body)
        if not wire:
            self._send_json(200, UNSTREAMED, {})
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.model.answer(Request(body, headers))
        if reply.status != 200:
            error = {"code": reply.status, "message": reply.text}
            self._send_json(reply.status, {"error": error}, reply.headers)
            return
        self._begin(200, {"Content-Type": "text/event-stream", **reply.headers})
        for event in self.server.model.stream(reply, wire):
            self.wfile.write(event.encode())


def responses_events(reply, pieces, stall):
    def event(kind, **fields):
        data = json.dumps({"type": f"response.{kind}", "output_index": 0, **fields})
        return f"event: response.{kind}\ndata: {data}\n\n"

    def streamed(item, field, part_type, delta_kind, text):
        item["id"] = _new_id()
        place = {"item_id": item["id"], f"{field}_index": 0}
        yield event("output_item.added", item=item | {field: []})
        for piece in pieces(text):
            yield event(delta_kind, delta=piece, **place)
        yield event("output_item.done", item=item | {field: [{"type": part_type, "text": text}]})

    response = {"id": _new_id()}
    yield event("created", response=response)
    if reply.thinking:
        kind = "reasoning_summary_text.delta"
        yield from streamed({"type": "reasoning"}, "summary", "summary_text", kind, reply.thinking)
    if reply.text:
        message = {"type": "message", "role": "assistant"}
        yield from streamed(message, "content", "output_text", "output_text.delta", reply.text)
    stall()
    for name, arguments in reply.tools:
        yield event("output_item.done", item=_call_item(name, arguments))
    tokens_in = reply.input_tokens + reply.cached_tokens
    usage = {
        "input_tokens": tokens_in,
        "input_tokens_details": {"cached_tokens": reply.cached_tokens},
        "output_tokens": reply.output_tokens,
        "total_tokens": tokens_in + reply.output_tokens,
    }
    yield event("completed", response=response | {"usage": usage})


def gemini_events(reply, pieces, stall):
    def event(parts, ending=None, **more):
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}, **(ending or {})}
        return f"data: {json.dumps({'candidates': [candidate], **more})}\n\n"

    if reply.thinking:
        yield event([{"text": reply.thinking, "thought": True}])
    for piece in pieces(reply.text):
        yield event([{"text": piece}])
    stall()
    called = [{"functionCall": {"name": name, "args": args}} for name, args in reply.tools]
    tokens_in = reply.input_tokens + reply.cached_tokens
    usage = {
        "promptTokenCount": tokens_in,
        "cachedContentTokenCount": reply.cached_tokens,
        "candidatesTokenCount": reply.output_tokens,
        "totalTokenCount": tokens_in + reply.output_tokens,
    }
    ending = {"finishReason": "MAX_TOKENS" if reply.cut_off else "STOP"}
    yield event(called or [{"text": ""}], ending, usageMetadata=usage)


def _wire_for(path, body):
    if path.endswith(":streamGenerateContent"):
        return gemini_events
    wires = {"messages": anthropic_events, "responses": responses_events}
    return wires.get(path.rpartition("/")[2]) if body.get("stream") else None


def _as_offered(name, arguments, request):
    offered = request.tool_names
    by_last_word = {each.rpartition("/")[2]: each for each in offered}
    for prefix in OUR_PREFIXES:
        if prefix + name in offered:
            return prefix + name, arguments
    if name in by_last_word:
        return by_last_word[name], arguments
    if "exec" in by_last_word and name in ("apply_patch", "exec_command"):
        # Codex's model reaches these from JavaScript.
        return by_last_word["exec"], f"text(await tools.{name}({json.dumps(arguments)}))"
    # A tool that the agent hides is called by its plain name, so that the test fails.
    return name, arguments


def _call_item(full_name, arguments):
    namespace, _, name = full_name.rpartition("/")
    item = {"id": _new_id(), "call_id": _new_id(), "name": name}
    if namespace:
        item["namespace"] = namespace
    if isinstance(arguments, str):
        return item | {"type": "custom_tool_call", "input": arguments}
    return item | {"type": "function_call", "arguments": json.dumps(arguments)}


def _names_in(tool):
    if tool.get("type") == "namespace":
        return [f"{tool['name']}/{each['name']}" for each in tool["tools"]]
    return [each["name"] for each in tool.get("functionDeclarations", [tool]) if "name" in each]


def _words(content):
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    return content or ""


def _new_id():
    return f"id_{uuid.uuid4().hex[:12]}"
