"""What a map has answered and spent so far, as a bar and at the end in words."""

import sys
import time
from typing import Any

from tqdm import tqdm

from ..errors import MapFailed, SetupError
from ..text import count, dollars, one_line
from ..turns.usage import Usage
from .engine import Result
from .items import Item, Table
from .ledger import Ledger

_FRAME_SECONDS = 0.2
_CHARACTERS_PER_TOKEN = 4


class Progress:
    """The dispatching thread owns it. `limit` is in dollars, and `limit_name` says who set it."""

    def __init__(
        self,
        table: Table,
        limit: float | None,
        limit_name: str,
        *,
        shown: bool,
        ledger: Ledger | None = None,
    ) -> None:
        self.values: dict[Item, Any] = {}
        self.stopped = ""
        self.usage = Usage()
        self._table = table
        self._limit = limit
        self._limit_name = limit_name
        self._ledger = ledger
        self._stopped_by_limit = False
        self._errors: dict[Item, str] = {}
        self._fatal = ""
        self._replayed = self._requests = self._prompt_tokens = 0
        self._shown_at = 0.0
        total = len(table.items)
        label = "Distinct" if total < len(table.rows) - table.rows.count(None) else ""
        self._bar = tqdm(desc=label, total=total, unit="item", file=sys.stdout, disable=not shown)

    def replayed(self) -> None:
        self._replayed = self._bar.n = self._bar.last_print_n = len(self.values)
        self._bar.initial = self._replayed

    def expected_tokens(self, item: Item) -> float:
        beyond = (
            (self.usage.tokens - self._prompt_tokens) / self._requests if self._requests else 100
        )
        return max(1, _tokens_in(item) + beyond)

    def spend(self, item: Item, result: Result) -> None:
        if self._ledger:
            self._ledger.add(result)
        if result.usage.tokens or result.usage.dollars:
            self.usage += result.usage
            self._requests += 1
            self._prompt_tokens += _tokens_in(item)
        cost = self.usage.dollars or 0
        if self._limit is None or cost <= self._limit:
            return
        # Requests that were under way are paid for too, so the sum grows after the stop.
        if self._stopped_by_limit or not self.stopped:
            self._stopped_by_limit = True
            limit = f"{self._limit_name}, {dollars(self._limit)}"
            self.stopped = f"Stopped at {dollars(cost)}, past {limit} for the whole map."

    def fail(self, item: Item, why: str, *, fatal: bool = False) -> None:
        self._errors[item] = why
        if fatal and not self._fatal:
            self._fatal = why

    def stop(self, why: str) -> None:
        self.stopped = self.stopped or one_line(why, 400)

    def show(self, *, now: bool = False) -> None:
        if not now and time.monotonic() < self._shown_at + _FRAME_SECONDS:
            return
        self._shown_at = time.monotonic()
        cost = self.usage.dollars
        asked = len(self.values) - self._replayed
        to_ask = len(self._table.items) - self._replayed
        note = dollars(cost)
        if cost and 0 < asked < to_ask and not now:
            note += f" of about {dollars(cost * to_ask / asked)}"
        if self._replayed:
            note += f", {self._replayed:,} replayed"
        self._bar.n = len(self.values)
        self._bar.set_postfix_str(note)

    def close(self) -> None:
        self.show(now=True)
        self._bar.close()

    def tally(self) -> str:
        answered = sum(row in self.values for row in self._table.rows)
        return f"{answered:,} of {count(len(self._table.rows), 'item')} answered."

    def missing(self) -> str:
        if not (number := self._table.rows.count(None)):
            return ""
        return f"{count(number, 'row')} had a missing field, and got a missing value."

    def masked(self) -> str:
        number = self._table.masked_rows
        return f"{count(number, 'row')} had a secret masked." if number else ""

    def by_row(self) -> list[Any]:
        return [self.values.get(row) if row else None for row in self._table.rows]

    def failure(self, advice: str) -> MapFailed | None:
        """Raises SetupError where that kept every item from an answer."""
        table = self._table
        not_asked = f"Not asked. {self.stopped}"
        if len(self.values) == len(table.items):
            return None
        if self._fatal and not self.values:
            raise SetupError(self._fatal)
        failures = {
            table.unique_label(place): self._errors.get(row, not_asked)
            for place, row in enumerate(table.rows)
            if row and row not in self.values
        }
        own = [(label, why) for label, why in failures.items() if why != not_asked]
        lines = [f"{self.stopped} {self.tally()} {advice}".strip()]
        lines += [
            f"  item {at}: {one_line(why, 300)}" for at, why in own[:5] if why != self.stopped
        ]
        return MapFailed("\n".join(lines), table.shaped(self.by_row(), "object"), failures)


def _tokens_in(item: Item) -> int:
    return len(item.prompt) // _CHARACTERS_PER_TOKEN + 5
