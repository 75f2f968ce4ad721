"""What a map has answered and spent so far, as a bar and at the end in words.

An *item* is one question to ask. Equal rows may share an item, and a skipped row has None.
"""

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
_TOKENS_PER_MESSAGE = 5  # Beyond those of its text.
_FIRST_GUESS_OF_EXTRA_TOKENS = 100  # What a request uses beyond its prompt, until one has ended.
_MAX_LISTED_FAILURES = 5


class Progress:
    """One map's values, failures and spend. The dispatching thread owns it.

    `limit` is the most that it may cost in dollars, and `limit_name` is the setting that says so.
    """

    def __init__(
        self,
        table: Table,
        limit: float | None,
        limit_name: str,
        *,
        shown: bool,
        ledger: Ledger | None = None,
    ) -> None:
        self.values: dict[Item, Any] = {}  # The validated answers.
        self.stop_reason = ""  # Once this is set, no more items are sent.
        self.usage = Usage()
        self._table = table
        self._limit = limit
        self._limit_name = limit_name
        self._ledger = ledger
        self._stopped_by_limit = False
        self._errors: dict[Item, str] = {}
        self._setup_error = ""  # The first, if there was any.
        self._replayed = 0
        self._paid_requests = 0
        self._prompt_tokens = 0  # An estimate, for all the paid requests.
        self._shown_at = 0.0
        total = len(table.items)
        rows_to_answer = len(table.rows) - table.rows.count(None)
        label = "Distinct" if total < rows_to_answer else ""
        self._bar = tqdm(desc=label, total=total, unit="item", file=sys.stdout, disable=not shown)

    def count_as_replayed(self) -> None:
        """Count the values so far as replayed, so that they do not swell the bar's speed."""
        self._replayed = len(self.values)
        self._bar.n = self._replayed
        self._bar.last_print_n = self._replayed
        self._bar.initial = self._replayed

    def expected_tokens(self, item: Item) -> float:
        """Estimate an item's tokens: its prompt's, and what other requests used beyond theirs."""
        extra: float = _FIRST_GUESS_OF_EXTRA_TOKENS
        if self._paid_requests:
            extra = (self.usage.tokens - self._prompt_tokens) / self._paid_requests
        return max(1, _prompt_tokens_of(item) + extra)

    def spend(self, item: Item, result: Result) -> None:
        """Count what one try cost, and stop the map if the sum is past the limit."""
        if self._ledger:
            self._ledger.add(result)
        if result.usage.tokens or result.usage.dollars:
            self.usage += result.usage
            self._paid_requests += 1
            self._prompt_tokens += _prompt_tokens_of(item)
        cost = self.usage.dollars or 0
        if self._limit is None or cost <= self._limit:
            return
        # Requests that were under way are paid for too, so the sum grows after the stop.
        if self._stopped_by_limit or not self.stop_reason:
            self._stopped_by_limit = True
            limit = f"{self._limit_name}, {dollars(self._limit)}"
            self.stop_reason = f"Stopped at {dollars(cost)}, past {limit} for the whole map."

    def fail(self, item: Item, why: str, *, fatal: bool = False) -> None:
        """Note why an item has no answer. `fatal` is for a fault in the set-up."""
        self._errors[item] = why
        if fatal and not self._setup_error:
            self._setup_error = why

    def stop(self, why: str) -> None:
        """Have no more items sent. If the map is already stopped, its first reason stands."""
        self.stop_reason = self.stop_reason or one_line(why, 400)

    def show(self, *, final: bool = False) -> None:
        """Redraw the bar if a frame is due. The `final` one always is, and has no forecast."""
        if not final and time.monotonic() < self._shown_at + _FRAME_SECONDS:
            return
        self._shown_at = time.monotonic()
        cost = self.usage.dollars
        answered = len(self.values) - self._replayed
        to_ask = len(self._table.items) - self._replayed
        note = dollars(cost)
        if cost and 0 < answered < to_ask and not final:
            note += f" of about {dollars(cost * to_ask / answered)}"
        if self._replayed:
            note += f", {self._replayed:,} replayed"
        self._bar.n = len(self.values)
        self._bar.set_postfix_str(note)

    def close(self) -> None:
        self.show(final=True)
        self._bar.close()

    def tally(self) -> str:
        """Say how many of the rows have an answer."""
        answered = sum(item in self.values for item in self._table.rows)
        return f"{answered:,} of {count(len(self._table.rows), 'item')} answered."

    def missing_note(self) -> str:
        """Say how many rows were skipped, or return "" if none was."""
        skipped = self._table.rows.count(None)
        if not skipped:
            return ""
        return f"{count(skipped, 'row')} had a missing field, and got a missing value."

    def masked_note(self) -> str:
        """Say how many rows had a secret masked, or return "" if none had."""
        number = self._table.masked_rows
        return f"{count(number, 'row')} had a secret masked." if number else ""

    def by_row(self) -> list[Any]:
        """Return each row's value, or None for a row that was skipped or has no answer."""
        return [self.values.get(item) if item else None for item in self._table.rows]

    def failure(self, advice: str) -> MapFailed | None:
        """Return the error for a map that has ended, or None if every item has its answer.

        `advice` tells the user what to do next. Raises SetupError where a fault in the set-up kept
        every item from an answer.
        """
        table = self._table
        if len(self.values) == len(table.items):
            return None
        if self._setup_error and not self.values:
            raise SetupError(self._setup_error)
        not_asked = f"Not asked. {self.stop_reason}"
        failures = {
            table.unique_label(position): self._errors.get(item, not_asked)
            for position, item in enumerate(table.rows)
            if item and item not in self.values
        }
        asked_in_vain = [(label, why) for label, why in failures.items() if why != not_asked]
        lines = [f"{self.stop_reason} {self.tally()} {advice}".strip()]
        for label, why in asked_in_vain[:_MAX_LISTED_FAILURES]:
            if why != self.stop_reason:  # The first line has that already.
                lines.append(f"  item {label}: {one_line(why, 300)}")
        partial_results = table.shaped(self.by_row(), dtype="object")
        return MapFailed("\n".join(lines), partial_results, failures)


def _prompt_tokens_of(item: Item) -> int:
    return len(item.prompt) // _CHARACTERS_PER_TOKEN + _TOKENS_PER_MESSAGE
