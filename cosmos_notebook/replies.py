"""What models put around an answer in plain text: thinking, fences, words and tool calls."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

_THINKING = re.compile(r"\A\s*<think>(.*?)(?:</think>\s*|\Z)", re.DOTALL)
# Some chat templates write the opening tag themselves, so the reply has only the closing one.
_THINKING_ALREADY_OPEN = re.compile(r"\A((?:(?!<think>|```).)*?)\n</think>\n\s*", re.DOTALL)
_ALL_FENCED = re.compile(r"\A\s*```\w*\n(.*)```\s*\Z", re.DOTALL)
_FENCE = re.compile(r"```\w*\s(.*?)```", re.DOTALL)
_AFTER_WORDS = re.compile(r"[^{\[]{0,200}?(?:(?<!\d):|(?=[{\[]))(.*?)\.?", re.DOTALL)
_TAGGED_CALL = re.compile(r'^\s*<tool_call>\s*(?:\{\s*"name":\s*"|<function=)([\w.-]+)', re.M)
_CALL = re.compile(r'\{\s*"name":\s*"([\w.-]+)",\s*"(?:arguments|parameters)":')


def split_thinking(reply: str) -> tuple[str, str]:
    """The thinking that a reply begins with, and the rest of it."""
    found = _THINKING.match(reply)
    if not found and "</think>" in reply:
        found = _THINKING_ALREADY_OPEN.match(reply)
    return (found[1].strip(), reply[found.end() :]) if found else ("", reply)


def without_thinking(reply: str) -> str:
    return split_thinking(reply)[1]


def whole_json(reply: str) -> Any:
    """Of a reply that is all JSON, perhaps fenced. Raises JSONDecodeError."""
    return json.loads(_ALL_FENCED.sub(r"\1", reply))


def json_among_words(reply: str) -> Any:
    """What is in a reply's only fence, or ends it after a few words. Raises ValueError."""
    fences = _FENCE.findall(reply)
    if len(fences) == 1:
        return json.loads(fences[0])
    ending = _AFTER_WORDS.fullmatch(reply.strip())
    if fences or not ending:
        raise ValueError("The reply holds no single JSON value.")
    return json.loads(ending[1])


def json_in(reply: str) -> Any:
    """A reply's JSON, or else its text. JSON among words counts only if it is under `value`."""
    reply = without_thinking(reply)
    with suppress(ValueError):
        return whole_json(reply)
    with suppress(ValueError):
        inner = json_among_words(reply)
        if isinstance(inner, dict) and inner.keys() == {"value"}:
            return inner
    return reply.strip()


def written_call(reply: str, tools: Collection[str] = ()) -> str | None:
    """The name of the tool whose call a reply spells out as text.

    Without its tags, only a call of one of `tools` counts, since a user may ask for such JSON.
    """
    if tagged := _TAGGED_CALL.search(_FENCE.sub("", reply)):
        return tagged[1]
    return next((name for name in _CALL.findall(reply) if name in tools), None)
