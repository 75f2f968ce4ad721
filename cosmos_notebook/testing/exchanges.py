"""What the scripted model is asked, and what it replies."""

import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

_CONTEXT = re.compile(r"\A<notebook-context>.*?</notebook-context>\n\n", re.DOTALL)


@dataclass
class Reply:
    """What the model says to one request.

    `text` streams in pieces of `chunk` characters, `delay` seconds apart. With `hold`, the reply
    then stalls until that event is set. A `status` other than 200 fails with `text` as its error.
    With `cut_off`, it ends as at the token limit.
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
    cached_tokens: int = 0
    cut_off: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass
class ModelRequest:
    """One request from the agent. `body` is its JSON, and `headers` has names in lower case."""

    body: dict[str, Any] = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def text(self) -> str:
        """The text of every message, the system prompt included."""
        return "\n".join(text for _, text in self._said())

    @property
    def prompt(self) -> str:
        """The user's latest message, without the notebook's context."""
        return _CONTEXT.sub("", self._this_turn[0][1])

    @property
    def step(self) -> int:
        """How many replies the model has given since that message."""
        return sum(role == "assistant" for role, _ in self._this_turn)

    @property
    def tool_results(self) -> list[str]:
        """What tools have returned since that message."""
        return [text for role, text in self._this_turn if role == "tool"]

    @property
    def _this_turn(self) -> list[tuple[str, str]]:
        turn: list[tuple[str, str]] = []
        for role, text in self._said():
            # OpenAI's API has no images in tool results, so they follow a filler, as the user's.
            if text.startswith("Attached image(s) from tool result"):
                turn = turn[:-1] if turn[-1][0] == "assistant" else turn
            else:
                turn = [(role, text)] if role == "user" else [*turn, (role, text)]
        return turn

    def _said(self) -> Iterator[tuple[str, str]]:
        if "system" in self.body:
            yield "system", _text_of(self.body["system"])
        for message in self.body["messages"]:
            parts = message.get("content")
            parts = parts if isinstance(parts, list) else []
            results = [part for part in parts if part.get("type") == "tool_result"]
            yield from (("tool", _text_of(result.get("content"))) for result in results)
            if not results or len(results) < len(parts):
                yield message["role"], _text_of(message.get("content"))


def _text_of(content: Any) -> str:
    if not isinstance(content, list):
        return str(content or "")
    return "\n".join(part["text"] for part in content if "text" in part)
