"""What a turn is told of its notebook before its prompt."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ...document.cells import Cell, Snapshot
from ...document.excerpts import MAX_ERROR, excerpt, label, outline
from ...document.reading import CellReader, heading
from ...kernel.modules import stale_note
from ...kernel.tools import Kernel
from ...kernel.versions import libraries_in, versions_of
from ...text import one_line, some_of
from ...tools.workspace import Past
from .seen import has_changed

_MAX_SENT = 40
# Shares of the budget, in characters.
_PER_CELL = 4000
_PER_OUTLINE_LINE = 90
_FOR_HEADING = 300
_FOR_VERSIONS = 800
_FOR_TITLES = 80


@dataclass
class Selection:
    """The cells that belong with a prompt."""

    cells: list[Cell] = field(default_factory=list)
    shown: list[Cell] = field(default_factory=list)  # Those that fitted.
    # Those that would be here whichever earlier turns the conversation held.
    expected: list[Cell] = field(default_factory=list)


class _CellState(NamedTuple):
    """When any of this changes, the outline lists the cell again."""

    handle: str
    digest: str
    execution_count: int | None
    failed: bool
    edited: bool


@dataclass
class Told:
    """What earlier briefings have said, so that the next one gives only the news."""

    variables: dict[str, object] = field(default_factory=dict)
    stale_modules: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    # The state of each cell, by its id. While this is None, no outline is sent.
    outline: dict[str, _CellState] | None = None


def select(reader: CellReader, past: Past) -> Selection:
    """The cells since the previous turn, and any further up that have since run and changed."""
    if reader.document.selection is not None:
        return _select_for_panel(reader, past)
    snapshot = reader.snapshot
    above = snapshot.above
    previous_turn = _place_of_last(above, lambda cell: cell.id in past.cells)
    if past.occurrence:  # This very cell has asked before.
        previous_turn = len(above)
    previous_prompt = max(previous_turn, _place_of_last(above, lambda cell: cell.is_prompt))
    since_turn = [cell for cell in above[previous_turn:] if _counts(cell)]
    since_prompt = [cell for cell in above[previous_prompt:] if _counts(cell)]
    rerun = [cell for cell in above[:previous_turn] if cell.mark > past.mark and _counts(cell)]
    reader.document.fetch_outputs(snapshot, [*rerun, *since_turn][-_MAX_SENT:])
    changed = [cell for cell in rerun if has_changed(past.seen.get(cell.id), cell)]
    notes = [c for c in above[:previous_turn] if c.kind == "markdown" and _is_edited(c, past)]
    return Selection(cells=[*notes, *changed, *since_turn], expected=[*changed, *since_prompt])


def _place_of_last(cells: list[Cell], fits: Callable[[Cell], bool]) -> int:
    """The index of the last cell that fits, or 0 if none does."""
    return next((at for at in reversed(range(len(cells))) if fits(cells[at])), 0)


def _is_edited(note: Cell, past: Past) -> bool:
    if known := past.told.get("outline"):
        return _counts(note) and (note.id not in known or known[note.id].digest != note.digest)
    return note.id in past.seen and past.seen[note.id].source != note.digest


def _select_for_panel(reader: CellReader, past: Past) -> Selection:
    """The selected cell, and those around it that the model has not seen as they are now."""
    snapshot = reader.snapshot
    chosen = snapshot.selected
    at = snapshot.position(chosen) if chosen else len(snapshot.cells)
    near = sorted(filter(_counts, snapshot.cells), key=lambda c: abs(snapshot.position(c) - at))
    reader.document.fetch_outputs(snapshot, near[:_MAX_SENT])
    news = [c for c in near[:_MAX_SENT] if c is chosen or has_changed(past.seen.get(c.id), c)]
    return Selection(cells=news[::-1])  # The last are the last to be left out.


def _where_the_user_is(reader: CellReader) -> str:
    selected = reader.snapshot.selected
    words = "The user writes from a side panel, whose talk is not kept in the notebook."
    if selected:
        words += f" They have selected the cell {label(reader.snapshot, selected)}."
    if text := (reader.document.selection or {}).get("text"):
        words += f" In it, they have selected this text:\n{_masked_part(text, selected, reader)}"
    return words


def _masked_part(text: str, cell: Cell | None, reader: CellReader) -> str:
    """A secret may be known only by what stands around it."""
    hides_one = cell and text in cell.source and text not in reader.mask(cell.source)
    return "(It holds a secret.)" if hides_one else reader.mask(text)


def brief(reader: CellReader, kernel: Kernel, selection: Selection, told: Told, budget: int) -> str:
    """Fills in `selection.shown`, and brings `told` up to date."""
    snapshot = reader.snapshot
    notes = _news_of_kernel(kernel, told, budget // 4)
    budget -= sum(map(len, notes)) + _FOR_TITLES

    # The prompts that have run are in the conversation, or have been set aside.
    outlined = [cell for cell in snapshot.cells if not (cell.mark and cell.is_prompt)]
    others = [] if told.outline is None else _news_of_cells(snapshot, outlined, told.outline)
    sent = selection.cells[-_MAX_SENT:]
    failed = [cell for cell in others if cell.failed and cell not in sent][-_MAX_SENT:]
    reader.document.fetch_outputs(snapshot, failed)
    wanted = _FOR_HEADING + _PER_OUTLINE_LINE * len(others) + MAX_ERROR * len(failed)
    has_outline = told.outline is not None and (snapshot.name or any(map(_counts, outlined)))
    versions = _news_of_versions(others, told) if has_outline else ""
    budget -= len(versions)
    outline_room = min(budget // 3, wanted)
    shown = excerpt(snapshot, sent, budget - outline_room, reader.mask, _PER_CELL)
    selection.shown = shown.cells

    sections = []
    if has_outline and told.outline is not None:
        unshown = [cell for cell in others if cell not in shown.cells]
        sections.append(_overview(reader, unshown, told.outline, outline_room, versions))
        sections[-1] += _not_run_here(reader, others)
        told.outline = {cell.id: _state(snapshot, cell) for cell in outlined}
    if reader.document.selection is not None:
        in_order = sorted(shown.cells, key=snapshot.position)
        cells = "\n".join(shown.texts[cell] for cell in in_order)
        sections += [cells and f"Cells:\n{cells}", _where_the_user_is(reader)]
    elif shown.text:
        sections.append(f"Cells above this prompt:\n{shown.text}")
    if notes:
        sections.append(reader.mask("\n\n".join(notes)))
    return "\n\n".join(filter(None, sections))


def _news_of_kernel(kernel: Kernel, told: Told, budget: int) -> list[str]:
    notes = []
    stale = kernel.modules.stale()
    variables, told.variables = kernel.variables.news(told.variables, budget)
    if variables:
        notes.append(variables)
    if stale and stale != told.stale_modules:
        notes.append(stale_note(stale))
    told.stale_modules = stale
    return notes


def _news_of_versions(cells: list[Cell], told: Told) -> str:
    """`cells` are those that are news. They go with the outline."""
    code = [cell for cell in cells if cell.kind == "code" and not cell.is_prompt]
    versions = versions_of(set(told.versions).union(*(libraries_in(c.source) for c in code)))
    news = [f"{name} {now}" for name, now in versions.items() if told.versions.get(name) != now]
    told.versions = versions
    return one_line(f"Versions: {', '.join(news)}.", _FOR_VERSIONS) if news else ""


def _not_run_here(reader: CellReader, cells: list[Cell]) -> str:
    """A cell keeps its number and outputs when the kernel restarts, but its variables are gone."""
    numbered = [c for c in cells if c.count and not (c.mark or c.edited or c.is_prompt)]
    if not numbered:
        return ""
    ran = {run.source.strip() for run in reader.document.runs.by_id.values()}
    places = [f"#{reader.snapshot.position(c)}" for c in numbered if c.source.strip() not in ran]
    return f"\nNot run since the kernel started: {some_of(places, 10)}." if places else ""


def _overview(
    reader: CellReader, cells: list[Cell], known: dict[str, _CellState], room: int, versions: str
) -> str:
    """The notebook's heading, a line for each of `cells`, and which `known` ones are gone."""
    snapshot = reader.snapshot
    lines = [heading(snapshot), reader.mask(versions)]
    if listed := outline(snapshot, cells, room - _FOR_HEADING, reader.mask):
        lines.append("Other cells that are new or changed:" if known else "Other cells:")
        lines.append(listed)
    gone = [state.handle for cell_id, state in known.items() if not snapshot.with_id(cell_id)]
    if gone:
        lines.append(one_line(f"Cells that are gone: {', '.join(gone)}", 120))
    return "\n".join(filter(None, lines))


def _counts(cell: Cell) -> bool:
    return not (cell.is_prompt or cell.says_nothing)


def _news_of_cells(
    snapshot: Snapshot, cells: list[Cell], known: dict[str, _CellState]
) -> list[Cell]:
    """Those of `cells` that the model has not been told of as they are now."""
    listed = (c for c in cells if c.is_prompt or _counts(c))
    return [c for c in listed if c is not snapshot.here and known.get(c.id) != _state(snapshot, c)]


def _state(snapshot: Snapshot, cell: Cell) -> _CellState:
    return _CellState(snapshot.handle(cell), cell.digest, cell.count, cell.failed, cell.edited)
