"""What subcommands show: tables, a bar chart and code, as HTML and as text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

from ..sessions.report import CostReport, Grouping
from ..text import count, dollars, reveal_hidden, without_controls
from ..turns.turn import Image
from . import markup

_MAX_PADDED = 60
_MAX_UNBROKEN = 20
_CELL = "text-align:left;padding:3px 10px;max-width:none"
_BAR_PIXELS = 200
_PIXELS_PER_CHARACTER = 10
# Fixed, so that the charts of one report line up.
_CHART_COLUMNS = [f"min-width:{pixels}px" for pixels in (240, 80, 90, 90, _BAR_PIXELS + 20)]
_MAX_ROWS = 200


@dataclass
class Report:
    """Output that is built in HTML and in text at once. Its methods return it, for chaining."""

    html: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)

    def say(self, text: str) -> Report:
        self.html.append(markup.note(text, "font-size:13px"))
        self.text.append(text)
        return self

    def code(self, source: str, language: str = "") -> Report:
        self.html.append(markup.code(reveal_hidden(source), language))
        self.text.append(reveal_hidden(source))
        return self

    def pictures(self, images: Sequence[Image]) -> Report:
        self.html += map(markup.image, images)
        return self

    def table(
        self,
        header: Sequence[str],
        rows: Sequence[Sequence[Any]],
        bars: Sequence[float] = (),
        verbatim: Sequence[str] = (),
    ) -> Report:
        """Add a table. `bars` has a number for each row, to draw as a bar in a last column.

        The columns headed `verbatim` hold outputs, whose lines and spaces are kept.
        """
        cells = [[str(cell) for cell in row] for row in [header, *rows[:_MAX_ROWS]]]
        bar_pixels = []
        if bars:
            longest = max(bars) or 1
            bar_pixels = [0, *(round(_BAR_PIXELS * bar / longest) for bar in bars)]
        self.html.append(_table_html(cells, bar_pixels, verbatim))
        self.text += _table_lines([[*map(_on_one_line, row)] for row in cells], bar_pixels)
        if len(rows) > _MAX_ROWS:
            self.say(f"… and {len(rows) - _MAX_ROWS:,} more")
        return self

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {
            "text/html": markup.frame("".join(self.html)),
            "text/plain": without_controls("\n".join(self.text)),
        }


def _table_html(cells: list[list[str]], bar_pixels: list[int], verbatim: Sequence[str]) -> str:
    """Draw rows, of which the first is the header. `bar_pixels` is empty, or has each row's bar."""
    lines = []
    for at, row in enumerate(cells):
        tag = "th" if at == 0 else "td"
        content = [
            markup.code(cell) if at and head in verbatim else _words(cell)
            for head, cell in zip(cells[0], row, strict=True)
        ]
        if bar_pixels:
            content.append(_bar(bar_pixels[at]))
        styled = zip(content, _CHART_COLUMNS if bar_pixels else repeat(""), strict=False)
        lines.append("".join(f'<{tag} style="{_CELL};{s}">{c}</{tag}>' for c, s in styled))
    head = f"<thead><tr>{lines[0]}</tr></thead>"
    body = "".join(f"<tr>{line}</tr>" for line in lines[1:])
    return f'<table style="margin:8px 0;word-break:break-word">{head}<tbody>{body}</tbody></table>'


def _words(text: str) -> str:
    """Show a table's entry. A short one stays on one line, however wide its neighbours are."""
    shown = markup.words(text)
    return (
        f'<span style="white-space:nowrap">{shown}</span>' if len(text) <= _MAX_UNBROKEN else shown
    )


def _on_one_line(text: str) -> str:
    return re.sub(" +", " ", text.replace("\n", " ↵ ")) if "\n" in text else text


def _table_lines(cells: list[list[str]], bar_pixels: list[int]) -> list[str]:
    """Draw the same table as `_table_html` in plain text, with its columns padded."""
    widths = [min(_MAX_PADDED, max(map(len, column))) for column in zip(*cells, strict=True)]
    lines = []
    for at, row in enumerate(cells):
        bar = "█" * (bar_pixels[at] // _PIXELS_PER_CHARACTER) if bar_pixels else ""
        lines.append("  ".join([*map(str.ljust, row, widths), bar]).rstrip())
    return lines


def cost_tables(spent: CostReport) -> Report:
    """Report the total that was spent, and then a chart of it by model, by day and by session."""
    report = Report()
    if not spent.rows:
        return report.say("Nothing has been spent.")
    # By name, so that the many sessions of a map are one row.
    spent = CostReport([r | {"session": r["name"] or r["session"][-8:]} for r in spent.rows])
    by_model = spent.by("model")
    total_cost = spent.cost if any(row["cost"] is not None for row in by_model) else None
    report.say(
        f"{dollars(total_cost)} · {spent.tokens:,} tokens · {count(len(spent.rows), 'request')}"
    )
    groupings: tuple[Grouping, ...] = ("model", "day", "session")
    for grouping in groupings:
        groups = spent.by(grouping)
        rows = [(g[grouping], g["requests"], f"{g['tokens']:,}", _cost_of(g)) for g in groups]
        bars = [group["cost"] or 0 for group in groups]
        report.table([grouping.capitalize(), "Requests", "Tokens", "Cost"], rows, bars)
    return report


def _cost_of(group: dict[str, Any]) -> str:
    """Give a group's cost in dollars, with the number of its requests that have no price."""
    if group["cost"] is None:
        return "unknown"
    return dollars(group["cost"]) + (f" + {group['unpriced']} unknown" if group["unpriced"] else "")


def _bar(pixels: int) -> str:
    return f'<div style="width:{pixels}px;height:10px;background-color:{markup.BLUE}"></div>'
