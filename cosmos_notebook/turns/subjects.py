"""A tool call in a few words."""

import json

from ..text import one_line
from .actions import (
    Answers,
    ChangesCell,
    Edits,
    Inspects,
    Reads,
    ReadsCells,
    RunsCell,
    RunsCommand,
    RunsPython,
    Searches,
    Writes,
)
from .turn import ToolCall


def call_subject(call: ToolCall) -> str:
    return one_line(_words_for(call).strip().replace("\n", " ↵ "), 80)


def _words_for(call: ToolCall) -> str:
    """Return the text that best tells a call from others: its code, command, path or the like."""
    if call.code:  # The source of a cell that it ran.
        return call.code
    match action := call.action:
        case RunsCommand():
            return action.command
        case RunsPython():
            return action.code
        case Searches():
            return action.pattern or action.path
        case Reads() | Writes() | Edits():
            return action.path
        case Inspects():
            return action.name
        case Answers():
            return action.variable or json.dumps(call.arguments.get("value"), ensure_ascii=False)
        case ChangesCell() if action.source:
            return action.source
        case ChangesCell() | RunsCell() | ReadsCells():
            # The first line of the result says which cell it was.
            return call.output.removeprefix("--- ").partition("\n")[0]
        case _:
            return json.dumps(call.arguments, ensure_ascii=False) if call.arguments else ""
