"""The words that every form of a turn shares."""

from ..text import dollars
from ..turns.actions import ChangesCell
from ..turns.subjects import call_subject
from ..turns.turn import ToolCall, Turn

SIGNS = {"running": "◌", "waiting": "?", "done": "✓", "failed": "✗", "denied": "⊘", "stopped": "■"}


def call_state(call: ToolCall) -> str:
    """Put a call's status into words, so that a sign and a colour are not all that tell it.

    A call that is done shows only the user's decision on it, if there was one.
    """
    if call.status == "done":
        return call.decision or ""
    if call.status == "failed" and call.diff and isinstance(call.action, ChangesCell):
        return "edited, and then its run failed"
    state = "waiting for you" if call.status == "waiting" else call.status
    return f"{state}: {call.decision}" if call.status == "denied" and call.decision else state


def call_line(call: ToolCall) -> str:
    line = f"{SIGNS[call.status]} {call.name} {call_subject(call)}".strip()
    state = call_state(call)
    return f"{line} ({state})" if state else line


def footer(turn: Turn) -> str:
    ending = {"aborted": "Stopped", "failed": "Failed"}.get(turn.status, "")
    parts = [ending, turn.model or ""]
    if turn.replayed_from:
        minute = turn.replayed_from[:16].replace("T", " ")
        parts += [f"replayed from {minute} UTC, at no cost", "add --fresh to ask again"]
    else:
        if turn.seconds:
            parts.append(f"{turn.seconds:.1f} s")
        if turn.usage.tokens:
            cached = f" ({turn.usage.cache_read:,} cached)" if turn.usage.cache_read else ""
            parts += [f"{turn.usage.tokens:,} tokens{cached}", dollars(turn.cost)]
    return " · ".join(filter(None, parts))
