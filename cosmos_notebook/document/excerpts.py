"""Cells as a model reads them.

`with_files_named` puts a short name in place of each file that is embedded in a source. A
snapshot's `here` is the cell of the prompt being answered, or None if no such cell is known.
"""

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

Mask = Callable[[str], str]  # Hides the secrets in a text.
_HEADING = re.compile(r"^#{1,6} .*", re.MULTILINE)
MAX_ERROR = 160
_SMALLEST_CELL = 200
_MAX_HEADINGS = 100  # The characters of a gist that is made of headings.
_MAX_GIST = 60
_LABEL_ROOM = 120  # Kept free for what surrounds a cell's text.
_LAST_LINES_ROOM = 50  # Kept free for the outline's word on what was left out.
_NOTABLE_NEARNESS = 20  # In an outline, a heading or an edited cell counts as so many times nearer.


@dataclass
class Excerpt:
    """Some cells as text, in the notebook's order."""

    texts: dict[Cell, str]  # Of the cells that fitted.

    @property
    def cells(self) -> list[Cell]:
        return list(self.texts)

    @property
    def text(self) -> str:
        return "\n".join(self.texts.values())


def label(snapshot: Snapshot, cell: Cell) -> str:
    """Return a cell's handle, position and state, such as "c1a2b3 #4 In[7], failed"."""
    kind = "this prompt" if cell is snapshot.here else _kind_and_state(cell)
    return f"{snapshot.handle(cell)} #{snapshot.position(cell)} {kind}"


def _kind_and_state(cell: Cell) -> str:
    """Return the end of a cell's label: its kind, and for code whether and how it ran."""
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
    """Return " → " and the last line of a failed cell's error, or "" if none was fetched."""
    errors = [each for each in cell.outputs or () if each.get("output_type") == "error"]
    if not (cell.failed and errors):
        return ""
    message = mask(without_controls(str(errors[-1].get("evalue", "")))).strip()
    last_line = message.rpartition("\n")[2]
    return " → " + one_line(f"{errors[-1].get('ename')}: {last_line}", MAX_ERROR)


def gist(cell: Cell, mask: Mask) -> str:
    """Sum up a cell in one line: a Markdown cell's headings, or else the start of the cell."""
    headings = _HEADING.findall(cell.source) if cell.kind == "markdown" else []
    if headings:
        return one_line(mask(" ".join(headings)), _MAX_HEADINGS)
    source = cell.source
    if cell.is_prompt:
        source = source.strip().partition("\n")[2]  # Without the `%%auggie` line.
    start = with_files_named(source)[:400]  # This cut only bounds the work of masking.
    return one_line(mask(start), _MAX_GIST)


def outline(snapshot: Snapshot, cells: list[Cell], budget: int, mask: Mask) -> str:
    """List the cells in order, a line for each, in about `budget` characters.

    If not all fit, `_rank` chooses among them, and the last lines say what was left out.
    """
    centre = snapshot.here or snapshot.selected
    centre_at = snapshot.position(centre) if centre else len(snapshot.cells)

    def rank(cell: Cell) -> float:
        return _rank(cell, distance=abs(snapshot.position(cell) - centre_at))

    lines: dict[Cell, str] = {}
    for cell in sorted(cells, key=rank):
        line = f"{label(snapshot, cell)}: {gist(cell, mask)}"
        # An error below the prompt would be taken for the one that the prompt asks about.
        if snapshot.here is None or snapshot.position(cell) < centre_at:
            line += _error_of(cell, mask)
        budget -= len(line) + 1
        if budget < _LAST_LINES_ROOM:
            break
        lines[cell] = line
    in_order = [lines[cell] for cell in cells if cell in lines]
    left_out = [cell for cell in cells if cell not in lines]
    if len(lines) < len(cells):
        in_order.append(f"… and {len(cells) - len(lines):,} more: see read_cells")
    not_run = [cell for cell in left_out if cell.kind == "code" and not cell.has_run]
    if not_run:
        positions = (f"#{snapshot.position(cell)}" for cell in not_run)
        in_order.append(f"Not run: {some_of(positions)}")
    return "\n".join(in_order)


def _rank(cell: Cell, distance: int) -> float:
    """Rank a cell for a line in an outline, by its distance from the prompt. The lowest goes first.

    Failed cells rank below zero, so they come before all others, the nearest first.
    """
    if cell.failed:
        return -1 / (1 + distance)
    is_heading = cell.kind == "markdown" and _HEADING.search(cell.source)
    if is_heading or cell.edited:
        return distance / _NOTABLE_NEARNESS
    return distance


def excerpt(
    snapshot: Snapshot, cells: list[Cell], budget: int, mask: Mask, per_cell: int
) -> Excerpt:
    """Write out the cells, in about `budget` characters in all and `per_cell` for one.

    If not all fit, the first ones are left out. The last is always kept.
    """
    texts: dict[Cell, str] = {}
    for cell in reversed(cells):
        if budget < _SMALLEST_CELL and texts:
            break
        limit = max(_SMALLEST_CELL, min(per_cell, budget - _LABEL_ROOM))
        texts[cell] = cell_text(snapshot, cell, limit, mask)
        budget -= len(texts[cell]) + 1
    return Excerpt({cell: texts[cell] for cell in cells if cell in texts})


def cell_text(snapshot: Snapshot, cell: Cell, limit: int, mask: Mask) -> str:
    """Return a cell's label, source and output, the last two cut to about `limit` characters.

    Source and output may each use half of the limit, and whatever the other leaves.
    """
    source = with_files_named(cell.source).strip("\n")
    source = mask(cut_middle(source, 4 * limit))  # This cut only bounds the work of masking.
    output_texts = [_output_text(output) for output in visible_outputs(cell)]
    output = mask("\n".join(filter(None, output_texts)))
    output = cut_middle(output, max(limit // 2, limit - len(source)))
    source = cut_middle(source, max(limit // 2, limit - len(output)))
    text = f"--- {label(snapshot, cell)}\n{source}"
    return f"{text}\nOutput:\n{output}" if output else text


def visible_outputs(cell: Cell) -> list[Output]:
    """Return the outputs that a model is shown.

    Where ordinary code called `auggie`, our answer is left out, since the conversation has it
    already. A `%%auggie` cell keeps all its outputs.
    """
    outputs = cell.outputs or []
    if cell.is_prompt:
        return list(outputs)
    return [output for output in outputs if "auggie" not in (output.get("metadata") or {})]


def pictures(cells: Iterable[Cell], most: int) -> list[Image]:
    """Return the last `most` pictures in the cells' outputs, less any that cannot be read."""
    outputs = (output for cell in cells for output in visible_outputs(cell))
    encoded = list(filter(None, map(picture_in, outputs)))
    images = []
    for data in encoded[-most:]:
        with suppress(ValueError):
            images.append(picture(data))
    return images


def _output_text(output: Output) -> str:
    text = text_of(output)
    return brief_traceback(text) if output.get("output_type") == "error" else text
