"""Fingerprints as format 1 took them."""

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
from ....text import without_addresses
from ....tools.inputs import Input, InputKind
from ....tools.noise import Likeness, likeness
from ....tools.tool import Outcome
from ....tools.workspace import Attached, FormerFingerprints
from .wording import former_steady_text

_OUR_MAGICS = ("%%auggie", "%auggie", "%load_ext cosmos_notebook")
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
        if read.kind == InputKind.VARIABLE:
            return self.kernel.variables.fingerprint(read.name, _fingerprint)
        if read.kind == InputKind.TOOL:
            return self.kernel.tool_fingerprint(read.name, _fingerprint)
        if read.kind == InputKind.REFERENCE:
            return inputs_of(self.attached.references, _of_reference).get(read, ABSENT)
        if read == LISTING:
            return digest(sorted(self.kernel.listing().split("\n")))
        return self._of_cells(read, self.document) if self.document else ABSENT

    def likeness_of(self, then: str, said: str, outcome: Outcome) -> Likeness:
        return likeness(then, self._digest_of(outcome))

    def _digest_of(self, outcome: Outcome) -> str:
        text = without_addresses(former_steady_text(outcome))
        if outcome.fetched is not None:
            variables = self.kernel.variables
            text = digest(text, [variables.fingerprint(n, _fingerprint) for n in outcome.fetched])
        return digest(text, outcome.failed)

    def _of_cells(self, read: Input, document: Document) -> str:
        order = list(document.runs.by_id.values())
        runs = [r for r in order if r.heard and r.mark > self.since and r is not document.run]
        runs = [r for r in runs if not r.source.lstrip().startswith(_OUR_MAGICS)]
        runs = sorted(runs, key=lambda run: run.mark)[-30:]
        if read == TRACEBACK:
            failed = [run for run in runs if run.failed]
            return digest(without_addresses(_traceback_of(failed[-1]))) if failed else ABSENT
        below = order[order.index(document.run) :] if document.run in order else []
        above = [(run.source, self._output_of(run)) for run in runs if run not in below]
        if read == _CELLS_ABOVE and above:
            return digest(sorted(above))
        last = next((output for _, output in reversed(above) if output), None)
        return digest(last) if read == _OUTPUT_ABOVE and last else ABSENT

    def _output_of(self, run: CellRun) -> str:
        stdout = Printed(1500)
        outputs = run.outputs.as_list(redrawn=False)
        stdout.writelines(o["text"] for o in outputs if o.get("name") == "stdout")
        lines = []
        if printed := _REDRAWN_LINE.sub("", stdout.getvalue().replace("\r\n", "\n")).strip():
            lines.append(f"Printed: {mask_secrets(printed)}")
        results = self.kernel.variables.namespace.get("Out")
        if isinstance(results, dict) and run.count in results:
            described = safely_describe(results[run.count], run.source.strip(), 1000)
            lines.append(f"Out: {described if isinstance(described, str) else 'an image'}")
        return without_addresses(_TIMINGS.sub("", "\n".join(lines)))


def _traceback_of(run: CellRun) -> str:
    lines = [line for each in run.outputs.as_list() for line in each.get("traceback", ())]
    return "\n".join(lines) + "\n"


def _fingerprint(value: Any) -> str:
    return fingerprint(value, _table_content)


def _of_reference(value: Any, described: str) -> str:
    if is_a(value, "duckdb", "DuckDBPyConnection"):
        described = f"{type_name(value)}, lazy and not computed"
    elif is_a(value, "sqlite3", "Connection") or is_a(value, "sqlalchemy", "Engine", "Connection"):
        described = f"{type_name(value)}: {value!r}"
    elif issubclass(type(value), type) and value.__module__ == "__main__":
        described = str(safely_describe(value, describer=signature_of))
    return digest(_fingerprint(value), without_addresses(described))


def _table_content(value: Any) -> Any:
    if type(value).__module__.startswith("polars"):
        frame = value.to_frame() if hasattr(value, "to_frame") else value
        return str(frame.schema), frame.hash_rows().to_frame().write_csv() if frame.width else ""

    def column(each: Any) -> tuple[str, Any]:
        if type(each.dtype).__module__.startswith("numpy") and each.dtype.kind in "biufcmM":
            return str(each.dtype), buffer_of(each.to_numpy())
        return repr(each.dtype), each.tolist()

    if value.ndim == 1:
        return ("series", value.name, value.index, column(value))
    return ("frame", value.columns, value.index, [column(c) for _, c in value.items()])
