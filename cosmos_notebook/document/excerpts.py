"""Cells as a model reads them."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from ..outputs.collecting import Output, picture_in, text_of
from ..outputs.printed import brief_traceback
from ..text import cut_middle, one_line, some_of, without_controls
from ..tools.embedded import with_files_named
from ..turns.images import picture
from ..turns.turn import Image
from .cells import Cell, Snapshot

Mask = Callable[[str], str]
_HEADING = re.compile(r"^#{1,6} .*", re.MULTILINE)
MAX_ERROR = 160
_SMALLEST_CELL = 200


@dataclass
class Excerpt:
    texts: dict[Cell, str]  # Of the cells that fitted.

    @property
    def cells(self) -> list[Cell]:
        return list(self.texts)

    @property
    def text(self) -> str:
        return "\n".join(self.texts.values())


def label(snapshot: Snapshot, cell: Cell) -> str:
    kind = "this prompt" if cell is snapshot.here else _kind_of(cell)
    return f"{snapshot.handle(cell)} #{snapshot.position(cell)} {kind}"


def _kind_of(cell: Cell) -> str:
    if cell.kind != "code":
        return cell.kind
    if cell.is_prompt:
        return "prompt"
    state = "code" if cell.has_run else "code, not run"
    if cell.count:
        state = f"In[{cell.count}]"
    if cell.failed:
        state += ", failed"
    return f"{state}, changed since it ran" if cell.edited else state


def _error_of(cell: Cell, mask: Mask) -> str:
    """Its last line, if the cell's outputs have been fetched."""
    errors = [each for each in cell.outputs or () if each.get("output_type") == "error"]
    if not (cell.failed and errors):
        return ""
    message = mask(without_controls(str(errors[-1].get("evalue", "")))).strip()
    last_line = message.rpartition("\n")[2]
    return " → " + one_line(f"{errors[-1].get('ename')}: {last_line}", MAX_ERROR)


def gist(cell: Cell, mask: Mask) -> str:
    """A Markdown cell's headings, or else the start of the cell."""
    headings = _HEADING.findall(cell.source) if cell.kind == "markdown" else []
    start = cell.source.strip().partition("\n")[2] if cell.is_prompt else cell.source
    return one_line(
        mask(" ".join(headings) or with_files_named(start)[:400]), 100 if headings else 60
    )


def outline(snapshot: Snapshot, cells: list[Cell], budget: int, mask: Mask) -> str:
    """A line for each. Past the budget: what failed or changed, headings, and the nearest."""
    centre = snapshot.here or snapshot.selected
    here = snapshot.position(centre) if centre else len(snapshot.cells)

    def remoteness(cell: Cell) -> float:
        if cell.failed:
            return -1 / (1 + abs(snapshot.position(cell) - here))
        is_heading = cell.kind == "markdown" and _HEADING.search(cell.source)
        return abs(snapshot.position(cell) - here) / (20 if is_heading or cell.edited else 1)

    lines: dict[Cell, str] = {}
    for cell in sorted(cells, key=remoteness):
        line = f"{label(snapshot, cell)}: {gist(cell, mask)}"
        # A later error would be taken for the one that the prompt asks about.
        if snapshot.here is None or snapshot.position(cell) < here:
            line += _error_of(cell, mask)
        budget -= len(line) + 1
        if budget < 50:
            break
        lines[cell] = line
    in_order = [lines[cell] for cell in cells if cell in lines]
    if len(lines) < len(cells):
        in_order.append(f"… and {len(cells) - len(lines):,} more: see read_cells")
        not_run = [c for c in cells if c not in lines and c.kind == "code" and not c.has_run]
        if not_run:
            in_order.append(f"Not run: {some_of(f'#{snapshot.position(c)}' for c in not_run)}")
    return "\n".join(in_order)


def excerpt(snapshot: Snapshot, cells: list[Cell], budget: int, mask: Mask, each: int) -> Excerpt:
    """The cells in order, of at most `each` characters. The last are the last to be left out."""
    texts: dict[Cell, str] = {}
    for cell in reversed(cells):
        if budget < _SMALLEST_CELL and texts:
            break
        texts[cell] = cell_text(snapshot, cell, max(_SMALLEST_CELL, min(each, budget - 120)), mask)
        budget -= len(texts[cell]) + 1
    return Excerpt({cell: texts[cell] for cell in cells if cell in texts})


def cell_text(snapshot: Snapshot, cell: Cell, limit: int, mask: Mask) -> str:
    source = mask(cut_middle(with_files_named(cell.source).strip("\n"), 4 * limit))
    parts = [_output_text(output) for output in visible_outputs(cell)]
    shown = mask("\n".join(filter(None, parts)))
    shown = cut_middle(shown, max(limit // 2, limit - len(source)))
    source = cut_middle(source, max(limit // 2, limit - len(shown)))
    return f"--- {label(snapshot, cell)}\n{source}" + (f"\nOutput:\n{shown}" if shown else "")


def visible_outputs(cell: Cell) -> list[Output]:
    """The conversation already has the answers to what a code cell asks."""
    outputs = cell.outputs or []
    return [o for o in outputs if cell.is_prompt or "auggie" not in (o.get("metadata") or {})]


def pictures(cells: Iterable[Cell], most: int) -> list[Image]:
    """The last ones."""
    found = [data for cell in cells for o in visible_outputs(cell) if (data := picture_in(o))]
    images = []
    for data in found[-most:]:
        with suppress(ValueError):
            images.append(picture(data))
    return images


def _output_text(output: Output) -> str:
    text = text_of(output)
    return brief_traceback(text) if output.get("output_type") == "error" else text
