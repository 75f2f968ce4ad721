"""The lines under a finished turn's answer: its steps, what it changed, and its footer."""

from collections import Counter
from collections.abc import Sequence
from urllib.parse import quote

from ..text import count, some_of
from ..turns.turn import Aside, ToolCall, Turn, WhatChanged
from . import markup
from .captions import SIGNS, footer

_COLOURS = {"done": markup.GREEN, "failed": markup.RED, "denied": markup.AMBER}
_WORST_FIRST = ("failed", "denied", "stopped", "waiting", "running")
_DOT = markup.muted(" · ")


def sign_html(status: str) -> str:
    return _in_colour_of(status, SIGNS[status])


def cell_link(cell: str, label: str) -> str:
    """Return a separating dot, and a link that goes to the cell with this id."""
    target = quote(cell, safe="", errors="replace")
    return f'{_DOT}<a href="#cell-id={target}" style="color:{markup.BLUE}">{label}</a>'


def steps_summary(calls: Sequence[ToolCall]) -> str:
    """Sum up calls in a line: the worst status, the tools, what is not done, and a cell's link."""
    uses = Counter(call.name[:40] for call in calls)
    names = some_of(name if times == 1 else f"{name} \u00d7{times}" for name, times in uses.items())
    statuses: Counter[str] = Counter(call.status for call in calls)
    not_done = [status for status in _WORST_FIRST if status in statuses]
    sign = sign_html(not_done[0] if not_done else "done")
    summary = f"{sign} <b>{count(len(calls), 'step')}</b>: {markup.escape(names)}"
    for status in not_done:
        summary += _DOT + _in_colour_of(status, f"{statuses[status]} {status}")
    cells = list(dict.fromkeys(call.cell for call in calls if call.cell))
    if cells:
        summary += cell_link(cells[0], "go to cell" if len(cells) == 1 else "go to first cell")
    return summary


def closing_html(turn: Turn) -> str:
    """Show the turn's panels, what it changed, and its footer, which opens to any asides.

    A footnote of no special kind may be a warning, so it stays in sight, in the footer.
    """
    lines = [markup.note(text) for text in turn.panels.values() if text]
    in_footer = [footer(turn)]
    behind_footer = [_what_was_sent(turn)] if turn.context else []
    for note in turn.footnotes:
        match note:
            case WhatChanged():
                lines.append(markup.note(note, style=""))
            case Aside():
                behind_footer.append(note)
            case _:
                in_footer.append(note)
    words = " · ".join(filter(None, in_footer))
    if behind_footer:
        summary = f'<span style="{markup.MUTED}">{markup.words(words or "Notes")}</span>'
        lines.append(markup.folded(summary, "".join(map(markup.note, behind_footer))))
    else:
        lines.append(markup.note(words))
    return "".join(lines)


def _what_was_sent(turn: Turn) -> str:
    """Say how much of the notebook was sent.

    It gives only the size, because a report that leaves the cells out must not quote them.
    """
    chart = " and a picture" if turn.context_images else ""
    size = f"{len(turn.context):,} characters{chart}"
    return f"Sent from the notebook: {size}. `%auggie sent` shows it."


def _in_colour_of(status: str, text: str) -> str:
    return f'<span style="color:{_COLOURS.get(status, markup.BLUE)}">{text}</span>'
