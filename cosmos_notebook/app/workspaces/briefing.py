"""The briefing: what a turn is told of its notebook before its prompt.

The selected cells are sent with their outputs. The "outline" has one line for each other cell.
"News" is whatever earlier briefings have not said. A `budget` or `room` is in characters. A cell's
`execution` is the serial number of its run in this kernel, or 0. The document's `selection` is None
unless the prompt comes from the side panel. `past` is what the conversation already holds, and a
snapshot's `here` is the prompt's own cell.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ...document.cells import Cell, Snapshot
from ...document.excerpts import MAX_ERROR, Excerpt, excerpt, label, outline
from ...document.reading import CellReader, heading
from ...kernel.modules import stale_note
from ...kernel.tools import Kernel
from ...kernel.versions import libraries_in, versions_of
from ...text import one_line, some_of
from ...tools.workspace import Past
from .seen import has_changed

_MAX_SENT = 40  # Cells.
_MAX_NOT_RUN_LISTED = 10
# Shares of the budget, in characters.
_PER_CELL = 4000
_PER_OUTLINE_LINE = 90
_FOR_HEADING = 300
_FOR_VERSIONS = 800
_FOR_TITLES = 80
_FOR_GONE_CELLS = 120


@dataclass
class Selection:
    """The cells that belong with a prompt."""

    cells: list[Cell] = field(default_factory=list)
    shown: list[Cell] = field(default_factory=list)  # Those of `cells` that fitted the budget.
    # The cells that would be selected whichever earlier turns the conversation held. A replay
    # checks that its recording saw these.
    expected: list[Cell] = field(default_factory=list)


class _CellState(NamedTuple):
    """What the model was last told of a cell. If it changes, the outline lists it again."""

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
    """Choose, of the cells above the prompt, those to send. The panel has a rule of its own.

    Below the previous turn's cell, every cell with content is chosen. Above it, only the edited
    Markdown is, and the cells that have run since that turn with another source or output.
    """
    if reader.document.selection is not None:
        return _select_for_panel(reader, past)
    snapshot = reader.snapshot
    above = snapshot.above
    # The previous turn is a prompt that this conversation holds. The previous prompt is any.
    previous_turn = _index_of_last(above, lambda cell: cell.id in past.cells)
    if past.occurrence:  # The prompt's cell has already asked in this run of it.
        previous_turn = len(above)
    previous_prompt = max(previous_turn, _index_of_last(above, lambda cell: cell.is_prompt))
    before_turn = above[:previous_turn]
    since_turn = [cell for cell in above[previous_turn:] if _has_content(cell)]
    since_prompt = [cell for cell in above[previous_prompt:] if _has_content(cell)]
    rerun = [
        cell for cell in before_turn if cell.execution > past.last_execution and _has_content(cell)
    ]
    reader.document.fetch_outputs(snapshot, [*rerun, *since_turn][-_MAX_SENT:])
    changed = [cell for cell in rerun if has_changed(past.seen.get(cell.id), cell)]
    markdown = [cell for cell in before_turn if cell.kind == "markdown" and _is_edited(cell, past)]
    return Selection(cells=[*markdown, *changed, *since_turn], expected=[*changed, *since_prompt])


def _index_of_last(cells: list[Cell], fits: Callable[[Cell], bool]) -> int:
    """The index of the last cell that fits, or 0 if none does."""
    return next((at for at in reversed(range(len(cells))) if fits(cells[at])), 0)


def _is_edited(cell: Cell, past: Past) -> bool:
    """Whether a Markdown cell is new or changed since the last outline.

    If no outline has been sent, only a cell that an earlier turn saw can count as edited.
    """
    outlined = past.told.get("outline")  # `past.told` holds the fields of the last `Told`.
    if not outlined:
        return cell.id in past.seen and past.seen[cell.id].source != cell.digest
    if not _has_content(cell):
        return False
    return cell.id not in outlined or outlined[cell.id].digest != cell.digest


def _select_for_panel(reader: CellReader, past: Past) -> Selection:
    """Choose the user's selected cell, and those near it that the model has not seen as now."""
    snapshot = reader.snapshot
    selected = snapshot.selected
    centre = snapshot.position(selected) if selected else len(snapshot.cells)

    def distance(cell: Cell) -> int:
        return abs(snapshot.position(cell) - centre)

    nearest = sorted(filter(_has_content, snapshot.cells), key=distance)[:_MAX_SENT]
    reader.document.fetch_outputs(snapshot, nearest)
    news = [
        cell for cell in nearest if cell is selected or has_changed(past.seen.get(cell.id), cell)
    ]
    return Selection(cells=news[::-1])  # Nearest last, as a tight budget drops the first cells.


def _where_the_user_is(reader: CellReader) -> str:
    """Tell the model that the user writes from the panel, and what they have selected."""
    selected = reader.snapshot.selected
    words = "The user writes from a side panel, whose talk is not kept in the notebook."
    if selected:
        words += f" They have selected the cell {label(reader.snapshot, selected)}."
    if text := (reader.document.selection or {}).get("text"):
        words += f" In it, they have selected this text:\n{_masked_part(text, selected, reader)}"
    return words


def _masked_part(text: str, cell: Cell | None, reader: CellReader) -> str:
    """Mask text that was selected in `cell`, or withhold it if the cell's masking alters it.

    A secret may be recognised only by what stands around it, which the selection may leave out.
    """
    hides_one = cell and text in cell.source and text not in reader.mask(cell.source)
    return "(It holds a secret.)" if hides_one else reader.mask(text)


def brief(reader: CellReader, kernel: Kernel, selection: Selection, told: Told, budget: int) -> str:
    """Write the briefing: the outline, the selected cells, and the news of the kernel.

    This also fills in `selection.shown`, and brings `told` up to date.
    """
    snapshot = reader.snapshot
    kernel_news = _news_of_kernel(kernel, told, budget // 4)
    budget -= sum(map(len, kernel_news)) + _FOR_TITLES

    # A prompt that has run is not outlined: the model knows its turn, or is not meant to.
    outlined = [cell for cell in snapshot.cells if not (cell.execution and cell.is_prompt)]
    last_outline = told.outline  # None if this turn is to get no outline.
    new_or_changed = []
    if last_outline is not None:
        new_or_changed = _news_of_cells(snapshot, outlined, last_outline)
    sent = selection.cells[-_MAX_SENT:]
    room_wanted = _prepare_outline(reader, new_or_changed, sent)
    has_outline = last_outline is not None and (snapshot.name or any(map(_has_content, outlined)))
    versions = _news_of_versions(new_or_changed, told) if has_outline else ""
    budget -= len(versions)
    outline_room = min(budget // 3, room_wanted)
    shown = excerpt(snapshot, sent, budget - outline_room, reader.mask, per_cell=_PER_CELL)
    selection.shown = shown.cells

    sections = []
    if has_outline and last_outline is not None:
        unshown = [cell for cell in new_or_changed if cell not in shown.cells]
        overview = _overview(reader, unshown, last_outline, room=outline_room, versions=versions)
        sections.append(overview + _not_run_here(reader, new_or_changed))
        told.outline = {cell.id: _state(snapshot, cell) for cell in outlined}
    sections += _sections_of_cells(reader, shown)
    if kernel_news:
        sections.append(reader.mask("\n\n".join(kernel_news)))
    return "\n\n".join(filter(None, sections))


def _prepare_outline(reader: CellReader, cells: list[Cell], sent: list[Cell]) -> int:
    """Fetch the errors that an outline of `cells` quotes, and return the room that it wants.

    A cell that is `sent` shows its own error.
    """
    failed = [cell for cell in cells if cell.failed and cell not in sent][-_MAX_SENT:]
    reader.document.fetch_outputs(reader.snapshot, failed)
    return _FOR_HEADING + _PER_OUTLINE_LINE * len(cells) + MAX_ERROR * len(failed)


def _sections_of_cells(reader: CellReader, shown: Excerpt) -> list[str]:
    """Put the shown cells under a title. For the panel, also say what the user has selected."""
    if reader.document.selection is None:
        return [f"Cells above this prompt:\n{shown.text}"] if shown.text else []
    in_order = sorted(shown.cells, key=reader.snapshot.position)
    text = "\n".join(shown.texts[cell] for cell in in_order)
    sections = [f"Cells:\n{text}"] if text else []
    return [*sections, _where_the_user_is(reader)]


def _news_of_kernel(kernel: Kernel, told: Told, budget: int) -> list[str]:
    """Describe what is new in the variables and the stale modules, and update `told`."""
    notes = []
    stale = kernel.modules.stale()
    text, variables_now = kernel.variables.news(told.variables, budget)
    told.variables = variables_now
    if text:
        notes.append(text)
    if stale and stale != told.stale_modules:
        notes.append(stale_note(stale))
    told.stale_modules = stale
    return notes


def _news_of_versions(cells: list[Cell], told: Told) -> str:
    """Word the library versions that the model has not been told, and update `told`.

    The libraries are those that `cells` use, and those named before. With no news, this is empty.
    """
    code = [cell for cell in cells if cell.kind == "code" and not cell.is_prompt]
    libraries = set(told.versions).union(*(libraries_in(cell.source) for cell in code))
    versions = versions_of(libraries)
    news = [f"{name} {now}" for name, now in versions.items() if told.versions.get(name) != now]
    told.versions = versions
    return one_line(f"Versions: {', '.join(news)}.", _FOR_VERSIONS) if news else ""


def _not_run_here(reader: CellReader, cells: list[Cell]) -> str:
    """Return a line naming those of `cells` that only an earlier kernel ran, if any.

    A cell keeps its number and outputs when the kernel restarts, but its variables are gone.
    """
    # These show an In[n], though this kernel has no run under their ids. It does have one for an
    # `edited` cell, with another source.
    numbered = [c for c in cells if c.count and not (c.execution or c.edited or c.is_prompt)]
    if not numbered:
        return ""
    # A cell may have run here under another id, so go by its source too.
    ran = {run.source.strip() for run in reader.document.runs.by_id.values()}
    places = [f"#{reader.snapshot.position(c)}" for c in numbered if c.source.strip() not in ran]
    if not places:
        return ""
    return f"\nNot run since the kernel started: {some_of(places, _MAX_NOT_RUN_LISTED)}."


def _overview(
    reader: CellReader, cells: list[Cell], known: dict[str, _CellState], room: int, versions: str
) -> str:
    """Write the heading, the versions, a line for each of `cells`, and which cells are gone.

    `known` has the cells of the last outline, by id.
    """
    snapshot = reader.snapshot
    lines = [heading(snapshot), reader.mask(versions)]
    if listed := outline(snapshot, cells, room - _FOR_HEADING, reader.mask):
        lines.append("Other cells that are new or changed:" if known else "Other cells:")
        lines.append(listed)
    gone = [state.handle for cell_id, state in known.items() if not snapshot.with_id(cell_id)]
    if gone:
        lines.append(one_line(f"Cells that are gone: {', '.join(gone)}", _FOR_GONE_CELLS))
    return "\n".join(filter(None, lines))


def _has_content(cell: Cell) -> bool:
    """Whether a cell is worth sending: it is no prompt, not empty, and not just our set-up."""
    return not (cell.is_prompt or cell.is_empty_or_setup)


def _news_of_cells(
    snapshot: Snapshot, cells: list[Cell], known: dict[str, _CellState]
) -> list[Cell]:
    """Return those of `cells` that the last outline, `known`, does not have as they are now.

    The prompt's own cell is left out, and so are empty cells and our set-up.
    """
    news = []
    for cell in cells:
        is_listed = cell is not snapshot.here and (cell.is_prompt or _has_content(cell))
        if is_listed and known.get(cell.id) != _state(snapshot, cell):
            news.append(cell)
    return news


def _state(snapshot: Snapshot, cell: Cell) -> _CellState:
    return _CellState(
        handle=snapshot.handle(cell),
        digest=cell.digest,
        execution_count=cell.count,
        failed=cell.failed,
        edited=cell.edited,
    )
