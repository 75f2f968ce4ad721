"""A settled turn's recording travels in its cell's metadata too, so it holds without `.auggie`.

A turn is settled if it changed cells or was undone. The copy keeps its words and its calls, and
nothing of the notebook that the turn was sent.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic_core import from_json

from ..text import cut_middle
from ..turns.actions import RunsPython
from ..turns.turn import Block, Text, ToolCall
from .recording import Recording
from .store import Stored, Warn, as_text, stored_in

IN_THE_CELL = Path("in this cell's metadata")  # Stands in for such a recording's path.
_MAX_RESULT = 500


def to_carry(recording: Recording, *, signed: bool) -> str | None:
    """Return the slim copy of a recording as JSON, or None for a turn that is not settled."""
    if not recording.is_settled:
        return None
    emptied = {
        "agent": "",  # No agent can resume from its `messages`, so each is told the turn as text.
        "messages": [],
        "compaction": [],
        "context": "",
        "context_images": [],
        "seen": None,
        "news": "",
        "blocks": [*map(_slim, recording.blocks)],
    }
    return as_text(recording.model_copy(update=emptied).model_dump(), signed=signed)


def read_carried(text: str, warn: Warn) -> Stored | None:
    return stored_in(partial(from_json, text), IN_THE_CELL, warn)


def _slim(block: Block) -> Block:
    """Strip a block of thinking, of rich output, and of results that only quote what was read."""
    if isinstance(block, Text) and block.kind == "thinking":
        return replace(block, text="")
    if not isinstance(block, ToolCall):
        return block
    # A call has a `cell` or a `diff` if it changed a cell or a file.
    is_the_turns_own_work = isinstance(block.action, RunsPython) or block.cell or block.diff
    output = cut_middle(block.output, _MAX_RESULT) if is_the_turns_own_work else ""
    return replace(block, output=output, images=[], html=[], displays=[])
