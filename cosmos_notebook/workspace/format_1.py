"""The inputs that only recordings of format 1 have, taken as their release took them."""

import re

from ..document.cell_log import CellRun
from ..document.sources import Document
from ..kernel.description import safely_describe
from ..kernel.tools import Kernel
from ..masking.patterns import mask_secrets
from ..text import without_addresses
from ..tools.effects import ABSENT, digest

_OUR_MAGICS = ("%%auggie", "%auggie", "%load_ext cosmos_notebook")
_REDRAWN_LINE = re.compile(r"\r[^\n]*")
_TIMINGS = re.compile(r"(?:CPU times|Wall time): .*")


def old_fingerprint(key: str, kernel: Kernel, document: Document, since: int) -> str:
    if key == "the list of variables":
        return digest(sorted(kernel.listing().split("\n")))
    order = list(document.runs.by_id.values())
    runs = [r for r in order if r.heard and r.mark > since and r is not document.run]
    runs = sorted(
        (r for r in runs if not r.source.lstrip().startswith(_OUR_MAGICS)), key=lambda r: r.mark
    )[-30:]
    if key == "the traceback":
        failed = next((run.traceback for run in reversed(runs) if run.traceback), None)
        return digest(without_addresses(failed)) if failed else ABSENT
    below = order[order.index(document.run) :] if document.run in order else []
    above = [(run.source, _output_of(run, kernel)) for run in runs if run not in below]
    if key == "the cells above" and above:
        return digest(sorted(above))
    last = next((output for _, output in reversed(above) if output), None)
    return digest(last) if key == "the output above" and last else ABSENT


def _output_of(run: CellRun, kernel: Kernel) -> str:
    lines = []
    if printed := _REDRAWN_LINE.sub("", run.printed.getvalue().replace("\r\n", "\n")).strip():
        lines.append(f"Printed: {mask_secrets(printed)}")
    results = kernel.variables.namespace.get("Out")
    if isinstance(results, dict) and run.count in results:
        described = safely_describe(results[run.count], run.source.strip(), 1000)
        lines.append(f"Out: {described if isinstance(described, str) else 'an image'}")
    return without_addresses(_TIMINGS.sub("", "\n".join(lines)))
