"""What subcommands show: tables, a bar chart and code, as HTML and as text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

from ..sessions.report import CostReport, Grouping
from ..text import count, dollars, reveal_hidden, without_controls
from ..turns.turn import Image
from . import markup

_MAX_PADDED = 60
_CELL = "text-align:left;padding:3px 10px;max-width:none"
_BAR_PIXELS = 200
# Fixed, so that the charts of one report line up.
_CHART_COLUMNS = [f"min-width:{pixels}px" for pixels in (240, 80, 90, 90, _BAR_PIXELS + 20)]
_MAX_ROWS = 200


@dataclass
class Report:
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
        self, header: Sequence[str], rows: Sequence[Sequence[Any]], bars: Sequence[float] = ()
    ) -> Report:
        cells = [[str(cell) for cell in row] for row in [header, *rows[:_MAX_ROWS]]]
        lengths = [0, *(round(_BAR_PIXELS * bar / (max(bars) or 1)) for bar in bars)]
        lines = []
        for at, row in enumerate(cells):
            tag = "td" if at else "th"
            content = [*map(markup.words, row), *([_bar(lengths[at])] if bars else [])]
            styled = zip(content, _CHART_COLUMNS if bars else repeat(""), strict=False)
            lines.append("".join(f'<{tag} style="{_CELL};{s}">{c}</{tag}>' for c, s in styled))
        body = "".join(f"<tr>{line}</tr>" for line in lines[1:])
        head = f"<thead><tr>{lines[0]}</tr></thead>"
        self.html.append(
            f'<table style="margin:8px 0;word-break:break-word">{head}<tbody>{body}</tbody></table>'
        )
        widths = [min(_MAX_PADDED, max(map(len, column))) for column in zip(*cells, strict=True)]
        for at, row in enumerate(cells):
            bar = "█" * (lengths[at] // 10) if bars else ""
            self.text.append("  ".join([*map(str.ljust, row, widths), bar]).rstrip())
        return self.say(f"… and {len(rows) - _MAX_ROWS:,} more") if len(rows) > _MAX_ROWS else self

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {
            "text/html": markup.frame("".join(self.html)),
            "text/plain": without_controls("\n".join(self.text)),
        }


def cost_tables(spent: CostReport) -> Report:
    report = Report()
    if not spent.rows:
        return report.say("Nothing has been spent.")
    # By name, so that the many sessions of a map are one row.
    spent = CostReport([r | {"session": r["name"] or r["session"][-8:]} for r in spent.rows])
    totals = spent.by("model")
    known = spent.cost if any(row["cost"] is not None for row in totals) else None
    report.say(f"{dollars(known)} · {spent.tokens:,} tokens · {count(len(spent.rows), 'request')}")
    groupings: tuple[Grouping, ...] = ("model", "day", "session")
    for grouping in groupings:
        groups = spent.by(grouping)
        rows = [(g[grouping], g["requests"], f"{g['tokens']:,}", _cost_of(g)) for g in groups]
        bars = [group["cost"] or 0 for group in groups]
        report.table([grouping.capitalize(), "Requests", "Tokens", "Cost"], rows, bars)
    return report


def _cost_of(group: dict[str, Any]) -> str:
    if group["cost"] is None:
        return "unknown"
    return dollars(group["cost"]) + (f" + {group['unpriced']} unknown" if group["unpriced"] else "")


def _bar(pixels: int) -> str:
    return f'<div style="width:{pixels}px;height:10px;background-color:{markup.BLUE}"></div>'
