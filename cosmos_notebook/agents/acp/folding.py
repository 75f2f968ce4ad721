"""Folds what an agent says and thinks into a Turn."""

from typing import Any, Literal

from ...text import well_formed
from ...turns.turn import Text, Turn
from ...turns.usage import Usage
from .connection import Message

_SIGNS = {"completed": "✓", "in_progress": "◌"}


def add_words(turn: Turn, kind: Literal["text", "thinking"], content: Any) -> None:
    """Append a chunk's text to the turn's last block, or to a new block if the kind differs."""
    words = content.get("text") if isinstance(content, dict) else None
    if not words:
        return
    last = turn.blocks[-1] if turn.blocks else None
    if not (isinstance(last, Text) and last.kind == kind):
        last = Text(kind=kind)
        turn.blocks.append(last)
    last.text += well_formed(str(words))
    turn.activity = "Writing" if kind == "text" else "Thinking"
    if kind == "text":  # The turn's answer is its latest block of text.
        turn.text = last.text.strip()


def show_plan(turn: Turn, entries: list[Message]) -> None:
    lines = (
        f"{_SIGNS.get(str(entry.get('status')), '·')} {entry.get('content')}" for entry in entries
    )
    turn.panels["plan"] = "\n".join(lines)


def tokens_in(reply: Message) -> Usage:
    """Return the tokens that a prompt used, from the agent's reply to it."""
    used = reply.get("usage") or {}
    return Usage(
        input=used.get("inputTokens") or 0,
        output=(used.get("outputTokens") or 0) + (used.get("thoughtTokens") or 0),
        cache_read=used.get("cachedReadTokens") or 0,
        cache_write=used.get("cachedWriteTokens") or 0,
        total_tokens=used.get("totalTokens"),
    )
