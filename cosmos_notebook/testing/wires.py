"""A reply as the server-sent events of OpenAI's chat API, or of Anthropic's."""

import json
import uuid
from collections.abc import Callable, Iterator
from typing import Any

from ..digests import text_digest
from .exchanges import Reply

Pieces = Callable[[str], Iterator[str]]
Stall = Callable[[], None]


def signature_of(thinking: str) -> str:
    return text_digest(thinking)


def openai_events(reply: Reply, pieces: Pieces, stall: Stall) -> Iterator[str]:
    envelope = {"id": _id("scripted-"), "object": "chat.completion.chunk", "model": "scripted"}

    def event(delta: dict[str, Any], reason: str | None = None, **more: Any) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return f"data: {json.dumps(envelope | {'choices': [choice], **more})}\n\n"

    for key, text in (("reasoning_content", reply.thinking), ("content", reply.text)):
        yield from (event({key: piece}) for piece in pieces(text))
    stall()
    for index, (name, arguments) in enumerate(reply.tools):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": index, "id": _id("call_"), "type": "function", "function": function}
        yield event({"tool_calls": [call]})
    usage = {
        "prompt_tokens": reply.input_tokens + reply.cached_tokens,
        "completion_tokens": reply.output_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
    }
    reason = "length" if reply.cut_off else "tool_calls" if reply.tools else "stop"
    yield event({}, reason, usage=usage) + "data: [DONE]\n\n"


def anthropic_events(reply: Reply, pieces: Pieces, stall: Stall) -> Iterator[str]:
    index = -1

    def event(kind: str, **fields: Any) -> str:
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

    def block(start: dict[str, Any], kind: str, key: str, parts: Iterator[str]) -> Iterator[str]:
        nonlocal index
        index += 1
        yield event("content_block_start", index=index, content_block=start)
        for part in parts:
            yield event("content_block_delta", index=index, delta={"type": kind, key: part})
        if start["type"] == "thinking":
            signed = {"type": "signature_delta", "signature": signature_of(reply.thinking)}
            yield event("content_block_delta", index=index, delta=signed)
        yield event("content_block_stop", index=index)

    usage = {"input_tokens": reply.input_tokens, "cache_read_input_tokens": reply.cached_tokens}
    message = {"id": _id("msg_"), "type": "message", "role": "assistant", "content": []}
    yield event("message_start", message=message | {"usage": usage})
    for kind, text in (("thinking", reply.thinking), ("text", reply.text)):
        if text:
            yield from block({"type": kind, kind: ""}, f"{kind}_delta", kind, pieces(text))
    stall()
    for name, arguments in reply.tools:
        start = {"type": "tool_use", "id": _id("toolu_"), "name": name, "input": {}}
        yield from block(start, "input_json_delta", "partial_json", iter([json.dumps(arguments)]))
    reason = "max_tokens" if reply.cut_off else "tool_use" if reply.tools else "end_turn"
    spent = {"output_tokens": reply.output_tokens}
    yield event("message_delta", delta={"stop_reason": reason}, usage=spent) + event("message_stop")


def _id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex[:12]
