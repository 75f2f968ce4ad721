"""What was said in a turn, in a form that any agent can be given as history."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..text import cut_middle
from .turn import Text, ToolCall, Turn

_MAX_RETOLD_RESULT = 4000


@dataclass(frozen=True)
class Speech:
    speaker: Literal["user", "model"]
    text: str


@dataclass(frozen=True, eq=False)
class Transcript:
    """What was said and done in a turn."""

    entries: Sequence[Speech | ToolCall] = ()
    agent: str = ""  # The kind of agent that took the turn.
    messages: Sequence[dict[str, Any]] = ()  # The entries, in that agent's own form.
    revised: Sequence[ToolCall] = ()  # Calls whose results are newer than those in `messages`.

    def retold(self) -> list[Speech]:
        """Return the entries as words alone, for an agent that cannot take `messages`."""
        return [entry if isinstance(entry, Speech) else _in_words(entry) for entry in self.entries]


def entries_of(turns: Iterable[Turn]) -> list[Speech | ToolCall]:
    return [entry for turn in turns for entry in _entries_of(turn)]


def _entries_of(turn: Turn) -> Iterator[Speech | ToolCall]:
    """Yield the prompt with its context, then the model's words and calls, but not its thinking."""
    yield Speech("user", f"{turn.context}\n\n{turn.prompt}".strip())
    for block in turn.blocks:
        if isinstance(block, ToolCall):
            yield block
        elif isinstance(block, Text) and block.kind == "text":
            yield Speech("model", block.text)


def _in_words(call: ToolCall) -> Speech:
    arguments = json.dumps(call.arguments, ensure_ascii=False)
    result = cut_middle(call.output, _MAX_RETOLD_RESULT)
    return Speech("model", f"(I called {call.name} with {arguments}: {call.status}.)\n{result}")
