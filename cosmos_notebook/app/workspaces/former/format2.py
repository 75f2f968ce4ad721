"""Fingerprints as format 2 took them, to tell whether a recording of that format is current.

"Noise" is what varies between runs of the same code, and a `blank` is a function that removes it.
Format 2 guessed that dates, times and paths were noise, where today only what is known to be noise
is ignored. It also let polars hash its own frames.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Any

from ....digests import ABSENT, digest, is_opaque
from ....document.cell_log import MAX_TEXT
from ....document.cells import Cell
from ....document.reading import CellReader
from ....kernel.caution import is_a
from ....kernel.columns import table_content
from ....kernel.fingerprints import fingerprint
from ....kernel.references import inputs_of
from ....kernel.tools import Kernel
from ....text import cut_middle
from ....tools.inputs import Input, InputKind
from ....tools.noise import Blank, Likeness, with_other_times, without_known_noise
from ....tools.tool import Outcome
from ....tools.workspace import Attached, FormerFingerprints, Seen, SeenCell
from ..seen import match, output_digest, steady_outputs, text_of_cell
from .noise import as_format_2_had_it
from .wording import former_steady_text, former_text_of

_SHOWN_DIGEST_LENGTH = 16
_ERRORS_DIGEST_LENGTH = 8


@dataclass(frozen=True)
class Format2Fingerprints(FormerFingerprints):
    kernel: Kernel
    attached: Attached
    reader: CellReader | None  # None in a script.
    recorded_on: date

    def of_input(self, read: Input) -> str:
        """Return the fingerprint that format 2 would record for this input today."""
        if read.kind == InputKind.VARIABLE:
            return self.kernel.variables.fingerprint(read.name, _fingerprint)
        if read.kind == InputKind.TOOL:
            return self.kernel.tool_fingerprint(read.name, _fingerprint)
        return inputs_of(self.attached.references, self._of_reference).get(read, ABSENT)

    def likeness_of(self, then: str, said: str, outcome: Outcome) -> Likeness:
        """Compare a replayed call's outcome with the recorded one.

        `then` is the digest of the recorded result, and `said` is its text.
        """
        pictures = [each.data for each in outcome.images]
        evidence = outcome.evidence  # What else the result rests on, beside text and pictures.
        if outcome.fetched is not None:  # Variables that it may have filled from a connection.
            evidence = [self.kernel.variables.fingerprint(n, _fingerprint) for n in outcome.fetched]
        texts = (blank(former_steady_text(outcome), outcome.source) for blank in self._blanks())
        digests_now = (digest(text, outcome.failed, pictures, evidence) for text in texts)
        if then not in digests_now:
            return Likeness.DIFFERENT
        is_compared_by_text = outcome.steady is None  # Else the tool gave another text to compare.
        if is_compared_by_text and self._has_other_times(said, outcome.text, outcome.source):
            return Likeness.BUT_FOR_TIMES
        return Likeness.SAME

    def of_cells(self, then: Seen) -> Seen:
        """Return the seen cells, with today's kind of digest for each unchanged output."""
        if not self.reader:
            return then
        snapshot = self.reader.snapshot
        pairs = list(zip(then.cells, match(then, snapshot), strict=True))
        self.reader.document.fetch_outputs(snapshot, [c for seen, c in pairs if c and seen.output])
        return replace(then, cells=[self._with_todays_digests(seen, cell) for seen, cell in pairs])

    def _with_todays_digests(self, seen: SeenCell, cell: Cell | None) -> SeenCell:
        """Give `seen` today's digests, where its old ones still fit `cell`, its present match.

        `seen.output` has two digests, of what the cell showed and of its errors. An old one that no
        longer fits is kept, and so later shows as a difference.
        """
        if not (cell and seen.output and self.reader):
            return seen
        digests_today = output_digest(cell)
        if not digests_today:
            return seen
        shown, errors = seen.output.split("/")
        shown_today, errors_today = digests_today.split("/")
        cell = _as_formerly_kept(cell, self.reader)
        text = text_of_cell(cell, self.reader.mask, with_output=True, words=former_text_of)
        if self._has_other_times(seen.text, text, cell.source):
            shown_today = with_other_times(shown_today)  # It will compare as BUT_FOR_TIMES.
        formerly = [steady_outputs(cell, blank, former_text_of) for blank in self._blanks()]
        if shown in (digest(*each.shown)[:_SHOWN_DIGEST_LENGTH] for each in formerly):
            shown = shown_today
        if errors in (digest(each.errors)[:_ERRORS_DIGEST_LENGTH] for each in formerly):
            errors = errors_today
        return replace(seen, output=f"{shown}/{errors}")

    def _blanks(self) -> Iterator[Blank]:
        """Yield format 2's noise remover for the day of the recording, and for today.

        It removed the dates around the day on which it ran, and an output may be of either day.
        """
        return (partial(as_format_2_had_it, today=day) for day in {self.recorded_on, date.today()})

    def _has_other_times(self, then: str, now: str, source: str) -> bool:
        """Whether `now` has a line that is not in `then`, and in which format 2 guessed at noise.

        Its digest would hide such a change. `source` is the code that printed the texts.
        """
        steady_then = without_known_noise(then, source)
        for line in now.split("\n"):
            steady = without_known_noise(line, source)
            is_guessed = any(blank(line, source) != steady for blank in self._blanks())
            if is_guessed and steady not in steady_then:
                return True
        return False

    def _of_reference(self, value: Any, described: str) -> str:
        """Fingerprint a prompt's $`reference` by its value, or its description if that fails."""
        content = _fingerprint(value)
        steady = as_format_2_had_it(described, source="", today=self.recorded_on)
        return digest(content, steady if is_opaque(content) else "")


def _as_formerly_kept(cell: Cell, reader: CellReader) -> Cell:
    """Return the cell with its outputs as format 2's log of the kernel held them.

    That log kept printed text as it was written, even lines that were later drawn over, and cut
    HTML like any text. A cell is unchanged unless today's log has all of its present output.
    """
    run = reader.document.runs.by_id.get(cell.id)
    if not (run and run.heard and run.execution == cell.execution):
        return cell
    outputs = run.outputs.as_list(redrawn=False)
    for output in outputs:
        html = output.get("data", {}).get("text/html")
        if isinstance(html, str):
            output["data"] = output["data"] | {"text/html": cut_middle(html, MAX_TEXT)}
    return replace(cell, outputs=outputs)


def _fingerprint(value: Any) -> str:
    return fingerprint(value, _table_content)


def _table_content(table: Any) -> Any:
    """Reduce a table to the parts that format 2 hashed. Only polars differs from today."""
    if not is_a(table, "polars", "DataFrame", "Series"):
        return table_content(table)
    polars = sys.modules["polars"]
    frame = table.to_frame() if hasattr(table, "to_frame") else table
    plain = frame.with_columns(polars.col(polars.Categorical).cast(polars.String))
    objects = [column for column in plain.get_columns() if column.dtype == polars.Object]
    if objects:  # These go by their Python values, and the other columns by polars' hash.
        rest = _table_content(plain.drop([each.name for each in objects]))
        return str(frame.schema), rest, [each.to_list() for each in objects]
    numbered = plain.with_row_index("\0row")  # So that the sum depends on the order of the rows.
    hash_of_rows = numbered.hash_rows().sum() if frame.width else 0
    return str(frame.schema), frame.height, hash_of_rows
