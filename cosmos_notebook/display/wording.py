"""The words that every form of a turn shares."""

from __future__ import annotations

import json

from ..client.turn import ToolCall, Turn
from ..text import dollars, one_line

SIGNS = {"running": "◌", "waiting": "?", "done": "✓", "failed": "✗", "denied": "⊘", "stopped": "■"}
_MAIN_ARGUMENTS = ("command", "code", "pattern", "path", "name", "variable")


def call_subject(call: ToolCall) -> str:
    main = next((call.arguments[key] for key in _MAIN_ARGUMENTS if key in call.arguments), None)
    if isinstance(main, str):
        return one_line(main.strip().replace("\n", " ↵ "), 80)
    shown = call.arguments["value"] if call.arguments.keys() == {"value"} else call.arguments
    return one_line(json.dumps(shown, ensure_ascii=False), 80) if call.arguments else ""


def call_state(call: ToolCall) -> str:
    """In words as well as by a sign and a colour."""
    if call.status == "done":
        return call.decision or ""
    state = "waiting for you" if call.status == "waiting" else call.status
    return f"{state}: {call.decision}" if call.status == "denied" and call.decision else state


def call_line(call: ToolCall) -> str:
    state = call_state(call)
    return f"{SIGNS[call.status]} {call.name} {call_subject(call)}".strip() + f" ({state})" * bool(
        state
    )


def footer(turn: Turn) -> str:
    parts = [{"aborted": "Stopped", "failed": "Failed"}.get(turn.status, ""), turn.model or ""]
    if turn.replayed_from:
        day = turn.replayed_from[:16].replace("T", " ")
        parts += [f"replayed from {day} UTC, at no cost", "add --fresh to ask again"]
    else:
        parts.append(f"{turn.seconds:.1f} s")
        if turn.usage.tokens:
            cached = f" ({turn.usage.cache_read:,} cached)" if turn.usage.cache_read else ""
            parts += [f"{turn.usage.tokens:,} tokens{cached}", dollars(turn.cost)]
    return " · ".join(filter(None, parts))
