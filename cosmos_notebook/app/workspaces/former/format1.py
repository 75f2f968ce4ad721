"""Fingerprints as format 1 took them, to tell whether a recording of that format is current.

Every limit and wording here went into the stored digests, so none may change.
"""

import re
from dataclasses import dataclass
from typing import Any

from ....digests import ABSENT, digest
from ....document.cell_log import CellRun
from ....document.sources import Document
from ....kernel.caution import is_a
from ....kernel.columns import buffer_of
from ....kernel.description import safely_describe, signature_of, type_name
from ....kernel.fingerprints import fingerprint
from ....kernel.references import inputs_of
from ....kernel.tools import Kernel
from ....masking.patterns import mask_secrets
from ....outputs.printed import Printed
from ....recordings.upgrading import LISTING, TRACEBACK
from ....text import without_hex_numbers
from ....tools.inputs import Input, InputKind
from ....tools.noise import Likeness, likeness
from ....tools.tool import Outcome
from ....tools.workspace import Attached, FormerFingerprints
from .wording import former_steady_text

_OUR_MAGICS = ("%%auggie", "%auggie", "%load_ext cosmos_notebook")
_MAX_RUNS = 30
_MAX_PRINTED = 1500
_MAX_RESULT = 1000
_REDRAWN_LINE = re.compile(r"\r[^\n]*")
_TIMINGS = re.compile(r"(?:CPU times|Wall time): .*")
_CELLS_ABOVE = Input(InputKind.FORMER, "cells above")
_OUTPUT_ABOVE = Input(InputKind.FORMER, "output above")


@dataclass(frozen=True)
class Format1Fingerprints(FormerFingerprints):
    kernel: Kernel
    attached: Attached
    document: Document | None  # None where the turn is shown no cells.
    since: int  # The last execution before the conversation's latest turn.

    def of_input(self, read: Input) -> str:
        """Return the fingerprint that format 1 would record for this input today."""
        if read.kind == InputKind.VARIABLE:
            return self.kernel.variables.fingerprint(read.name, _fingerprint)
        if read.kind == InputKind.TOOL:
            return self.kernel.tool_fingerprint(read.name, _fingerprint)
        if read.kind == InputKind.REFERENCE:
            return inputs_of(self.attached.references, _of_reference).get(read, ABSENT)
        if read == LISTING:  # The list of the kernel's variables.
            return digest(sorted(self.kernel.listing().split("\n")))
        return self._of_cells(read, self.document) if self.document else ABSENT

    def likeness_of(self, then: str, said: str, outcome: Outcome) -> Likeness:
        """Compare a replayed call's outcome with `then`, the digest of its recorded result.

        The recorded text, `said`, is not needed for this format.
        """
        return likeness(then, self._digest_of(outcome))

    def _digest_of(self, outcome: Outcome) -> str:
        """Digest a call's text, variables it filled from a connection, and whether it failed."""
        text = without_hex_numbers(former_steady_text(outcome))
        if outcome.fetched is not None:
            variables = self.kernel.variables
            text = digest(text, [variables.fingerprint(n, _fingerprint) for n in outcome.fetched])
        return digest(text, outcome.failed)

    def _of_cells(self, read: Input, document: Document) -> str:
        """Fingerprint the last traceback, the cells above or the last output, as `read` asks.

        Only the cells that have run since the previous turn count. With none, it is ABSENT.
        """
        in_order = list(document.runs.by_id.values())
        runs = self._recent_runs(document)
        if read == TRACEBACK:
            failed = [run for run in runs if run.failed]
            return digest(without_hex_numbers(_traceback_of(failed[-1]))) if failed else ABSENT
        # The log's order stands for the notebook's, so the prompt's own run divides it.
        below = in_order[in_order.index(document.run) :] if document.run in in_order else []
        above = [(run.source, self._output_of(run)) for run in runs if run not in below]
        if read == _CELLS_ABOVE and above:
            return digest(sorted(above))
        outputs = [output for _, output in above if output]
        if read == _OUTPUT_ABOVE and outputs:
            return digest(outputs[-1])
        return ABSENT

    def _recent_runs(self, document: Document) -> list[CellRun]:
        """Return the user's latest runs since the previous turn, oldest first."""
        runs = []
        for run in document.runs.by_id.values():
            is_ours = run is document.run or run.source.lstrip().startswith(_OUR_MAGICS)
            has_all_outputs = run.heard
            if has_all_outputs and run.execution > self.since and not is_ours:
                runs.append(run)
        return sorted(runs, key=lambda run: run.execution)[-_MAX_RUNS:]

    def _output_of(self, run: CellRun) -> str:
        """Word what a run printed and returned as format 1 did, without timings or addresses."""
        stdout = Printed(_MAX_PRINTED)
        outputs = run.outputs.as_list(redrawn=False)
        stdout.writelines(o["text"] for o in outputs if o.get("name") == "stdout")
        lines = []
        printed = _REDRAWN_LINE.sub("", stdout.getvalue().replace("\r\n", "\n")).strip()
        if printed:
            lines.append(f"Printed: {mask_secrets(printed)}")
        results = self.kernel.variables.namespace.get("Out")  # IPython's, by execution count.
        if isinstance(results, dict) and run.count in results:
            described = safely_describe(results[run.count], run.source.strip(), _MAX_RESULT)
            lines.append(f"Out: {described if isinstance(described, str) else 'an image'}")
        return without_hex_numbers(_TIMINGS.sub("", "\n".join(lines)))


def _traceback_of(run: CellRun) -> str:
    lines = [line for each in run.outputs.as_list() for line in each.get("traceback", ())]
    return "\n".join(lines) + "\n"


def _fingerprint(value: Any) -> str:
    return fingerprint(value, _table_content)


def _of_reference(value: Any, described: str) -> str:
    """Fingerprint a prompt's $`reference` by its value and by the model's description of it.

    `described` is today's description. It is replaced for the types that format 1 worded otherwise.
    """
    if is_a(value, "duckdb", "DuckDBPyConnection"):
        described = f"{type_name(value)}, lazy and not computed"
    elif is_a(value, "sqlite3", "Connection") or is_a(value, "sqlalchemy", "Engine", "Connection"):
        described = f"{type_name(value)}: {value!r}"
    elif issubclass(type(value), type) and value.__module__ == "__main__":
        described = str(safely_describe(value, describer=signature_of))
    return digest(_fingerprint(value), without_hex_numbers(described))


def _table_content(value: Any) -> Any:
    """Reduce a polars or pandas frame or series to the parts that format 1 hashed."""
    if type(value).__module__.startswith("polars"):
        frame = value.to_frame() if hasattr(value, "to_frame") else value
        return str(frame.schema), frame.hash_rows().to_frame().write_csv() if frame.width else ""

    def column(series: Any) -> tuple[str, Any]:
        is_numpy = type(series.dtype).__module__.startswith("numpy")
        if is_numpy and series.dtype.kind in "biufcmM":  # Booleans, numbers and times.
            return str(series.dtype), buffer_of(series.to_numpy())
        return repr(series.dtype), series.tolist()

    if value.ndim == 1:
        return ("series", value.name, value.index, column(value))
    return ("frame", value.columns, value.index, [column(c) for _, c in value.items()])
