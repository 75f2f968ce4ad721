"""What one session or many have spent."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from .entries import Entry, MessageEntry
from .reading import Session
from .spend import UNKNOWN, spend_of

Grouping = Literal["model", "day", "session"]


@dataclass
class CostReport:
    """`rows` has one dict for each paid request, ready for `pandas.DataFrame`.

    A row's `cost` is None where its model has no price, and totals leave those rows out.
    """

    rows: list[dict[str, Any]]

    @property
    def cost(self) -> float:
        return float(sum(row["cost"] or 0 for row in self.rows))

    @property
    def tokens(self) -> int:
        return sum(row["tokens"] for row in self.rows)

    def by(self, grouping: Grouping) -> list[dict[str, Any]]:
        """Totals by model, day (UTC) or session. `unpriced` counts requests of unknown cost."""
        groups: dict[str, list[dict[str, Any]]] = {}
        for row in self.rows:
            groups.setdefault(row[grouping], []).append(row)
        return [{grouping: key, **_totals(groups[key])} for key in sorted(groups)]

    def __repr__(self) -> str:
        return f"<CostReport: {len(self.rows)} requests, {self.tokens} tokens, ${self.cost:.4f}>"


def cost_report(sessions: Session | Iterable[Session]) -> CostReport:
    """Spend that several sessions hold counts once, for the oldest of them."""
    listed = [sessions] if isinstance(sessions, Session) else sessions
    rows: dict[str, dict[str, Any]] = {}
    for session in sorted(listed, key=lambda each: each.header.timestamp or ""):
        name = session.name
        for entry in session.entries:
            spend = spend_of(entry)
            if spend and (spend.tokens or spend.cost != 0) and spend.id not in rows:
                rows[spend.id] = {
                    "session": session.header.id,
                    "name": name,
                    "day": _day_of(entry),
                    "model": spend.model,
                    "input": spend.usage.input,
                    "output": spend.usage.output,
                    "cache_read": spend.usage.cache_read,
                    "cache_write": spend.usage.cache_write,
                    "tokens": spend.tokens,
                    "cost": spend.cost,
                }
    return CostReport(list(rows.values()))


def _totals(rows: list[dict[str, Any]]) -> dict[str, Any]:
    costs = [row["cost"] for row in rows if row["cost"] is not None]
    return {
        "requests": len(rows),
        "tokens": sum(row["tokens"] for row in rows),
        "cost": sum(costs) if costs else None,
        "unpriced": len(rows) - len(costs),
    }


def _day_of(entry: Entry) -> str:
    moment = (isinstance(entry, MessageEntry) and entry.message.timestamp) or entry.timestamp
    try:
        if isinstance(moment, int | float):
            return datetime.fromtimestamp(moment / 1000, UTC).date().isoformat()
        return datetime.fromisoformat(moment or "").astimezone(UTC).date().isoformat()
    except (ValueError, OverflowError, OSError):
        return UNKNOWN
