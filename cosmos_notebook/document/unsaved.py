"""The changes that we have made in a page, for one that opens the notebook as it was saved."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

_KEPT = 300
CHANGES = ("edit", "remove", "insert", "place")


@dataclass(frozen=True)
class _Made:
    op: str
    cell: str
    fields: dict[str, Any]
    when: float = field(default_factory=time.time)


class UnsavedChanges:
    """One notebook's. Its Presence owns it."""

    def __init__(self) -> None:
        self._made: list[_Made] = []

    def note(self, op: str, fields: dict[str, Any]) -> None:
        cell = fields["content"]["id"] if op == "insert" else fields["cell"]
        if op == "place":  # Outputs can be large, and only the last count.
            self._made = [each for each in self._made if (each.op, each.cell) != (op, cell)]
        self._made = [*self._made[-_KEPT:], _Made(op, cell, fields)]

    def since(self, saved: float) -> list[dict[str, Any]]:
        """What they come to. A change that was undone again comes to nothing."""
        by_cell: dict[str, list[_Made]] = {}
        for each in self._made:
            if each.when > saved:
                by_cell.setdefault(each.cell, []).append(each)
        return [{"cell": cell} | each for cell, made in by_cell.items() for each in _net(made)]


def _net(made: list[_Made]) -> Iterator[dict[str, Any]]:
    steps = [each for each in made if each.op != "place"]
    before = steps[0].fields.get("expected") if steps else None
    after = _source_after(steps[-1]) if steps else None
    if before is None and after is not None:
        added = steps[0].fields
        yield {"op": "insert", **added, "content": added["content"] | {"source": after}}
    elif before is not None and after is None:
        yield {"op": "remove", "expected": before}
    elif before != after:
        yield {"op": "edit", "expected": before, "source": after}
    for each in made:
        is_its_work = each.op == "place" and "over" not in each.fields  # And not an undo.
        if is_its_work and (after is not None or not steps):
            yield {"op": "place", **each.fields}


def _source_after(step: _Made) -> str | None:
    if step.op == "insert":
        return "".join(step.fields["content"]["source"])
    return step.fields.get("source")
