"""Our unsaved changes to a notebook, kept to send again to a page that opens the saved file.

A placing is a "place" request, which puts outputs and an execution `count` under a cell. In an
edit or a removal, `expected` is the source that the cell had before.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

_MAX_KEPT = 300
CHANGES = ("edit", "remove", "insert", "place")  # The last puts outputs under a cell.


@dataclass(frozen=True)
class _Operation:
    """A request that changed the cell with the id `cell`, with the fields that were sent."""

    op: str
    cell: str
    fields: dict[str, Any]
    when: float = field(default_factory=time.time)


class UnsavedChanges:
    """Our latest changes to one notebook. Presence owns it."""

    def __init__(self) -> None:
        self._operations: list[_Operation] = []

    def note(self, op: str, fields: dict[str, Any]) -> None:
        """Keep an operation that a page has done, and drop the oldest if there are too many."""
        cell = fields["content"]["id"] if op == "insert" else fields["cell"]
        if op == "place":  # Outputs can be large, and only a cell's last ones matter.
            for old in self._operations:
                if old.op == "place" and old.cell == cell:
                    old.fields.pop("outputs", None)
        self._operations = [*self._operations[-_MAX_KEPT:], _Operation(op, cell, dict(fields))]

    def since(self, saved: float) -> list[dict[str, Any]]:
        """Return the requests that bring a notebook which was saved at that time up to date.

        Each cell's changes are summed up, so one that was undone again comes to nothing.
        """
        by_cell: dict[str, list[_Operation]] = {}
        for operation in self._operations:
            if operation.when > saved:
                by_cell.setdefault(operation.cell, []).append(operation)
        return [
            {"cell": cell} | request
            for cell, operations in by_cell.items()
            for request in _net_requests(operations)
        ]


def _net_requests(operations: list[_Operation]) -> Iterator[dict[str, Any]]:
    """Sum up one cell's operations as a request for its source, and one for its outputs."""
    source_changes = [operation for operation in operations if operation.op != "place"]
    if source_changes:
        source = _source_after(source_changes[-1])
        yield from _net_source_change(source_changes[0], source)
        if source is None:  # A removed cell has no outputs.
            return
    placings = [operation.fields for operation in operations if operation.op == "place"]
    if not _cancel_out(placings):  # An empty list cancels out too.
        # With `over`, the page would refuse unless the saved cell had that very count.
        last = {name: value for name, value in placings[-1].items() if name != "over"}
        yield {"op": "place", **last}


def _cancel_out(placings: list[dict[str, Any]]) -> bool:
    """Whether these requests leave a cell with the outputs that it had before the first.

    An undo or a redo names, as `over`, the execution count that it replaces.
    """
    in_effect: list[dict[str, Any]] = []
    for placing in placings:
        if in_effect and _takes_back(placing, in_effect[-1]):
            in_effect.pop()
        else:
            in_effect.append(placing)
    return not in_effect


def _takes_back(later: dict[str, Any], earlier: dict[str, Any]) -> bool:
    """Whether the later placing puts back the outputs that the earlier one replaced."""
    replaces_it = "over" in later and later["over"] == earlier["count"]
    # A turn's own run does not say which count it replaced.
    restores_the_old = "over" not in earlier or earlier["over"] == later["count"]
    return replaces_it and restores_the_old


def _net_source_change(first: _Operation, after: str | None) -> Iterator[dict[str, Any]]:
    """Yield the request, if any, that takes a cell from before `first` to the source `after`.

    A source of None means that the cell is not there.
    """
    before = first.fields.get("expected")  # An insert has none.
    if before is None and after is not None:
        content = first.fields["content"] | {"source": after}
        yield {"op": "insert", **first.fields, "content": content}
    elif before is not None and after is None:
        yield {"op": "remove", "expected": before}
    elif before != after:
        yield {"op": "edit", "expected": before, "source": after}


def _source_after(operation: _Operation) -> str | None:
    """Return the source that an insert or an edit left its cell with, or None for a removal."""
    if operation.op == "insert":
        return "".join(operation.fields["content"]["source"])
    return operation.fields.get("source")
