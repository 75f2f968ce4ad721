"""A notebook's file."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import UsageError
from ..files import read_text
from ..text import one_line
from .cells import Cell, id_for_saved, turns_in

MAX_NOTEBOOK_BYTES = 2**28


class NotebookFile:
    """Recognises a notebook's file under any path, even after it has been renamed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._identity = _identity_of(path)

    def is_at(self, path: Path) -> bool:
        """Whether `path` is the file that we first saw, or one that has since taken its place.

        Files are compared by inode. If nothing is at `path`, the real paths are compared.
        """
        identity = _identity_of(path)
        if identity is None:
            return os.path.realpath(path) == os.path.realpath(self._path)
        return identity in (self._identity, _identity_of(self._path))


def _identity_of(path: Path) -> tuple[int, int] | None:
    """Return a file's device and inode, which survive a rename. None if there is no such file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def read_notebook(path: Path) -> Any:
    """Read a notebook with nbformat, in format 4. It raises UsageError if that cannot be done."""
    import nbformat

    try:
        if path.stat().st_size > MAX_NOTEBOOK_BYTES:
            raise ValueError(f"it is over {MAX_NOTEBOOK_BYTES >> 20} MiB")
        # Without validation, which takes seconds on a large file and refuses usable ones.
        return nbformat.convert(nbformat.reader.reads(read_text(path)), 4)
    except Exception as error:  # nbformat lets all kinds through.
        why = getattr(error, "strerror", None) or one_line(str(error), 120)
        raise UsageError(f"{path.name} cannot be read as a notebook: {why}.") from None


def cells_in(notebook: Any) -> list[Cell]:
    """Return the cells of a notebook that nbformat has read, with their saved outputs."""
    by_id: dict[str, Cell] = {}
    for at, node in enumerate(notebook.cells):
        cell = _cell_from(node, at)
        if cell.id in by_id:  # A merge can leave two cells with one id.
            cell.id = id_for_saved(at)
        by_id[cell.id] = cell
    return list(by_id.values())


def _cell_from(node: Any, at: int) -> Cell:
    """Make a Cell from nbformat's node for the cell at index `at`."""
    metadata = node.get("metadata", {})
    outputs = node.get("outputs", [])
    return Cell(
        id=str(node.get("id") or id_for_saved(at)),
        kind=str(node.get("cell_type")),
        source=str(node.get("source", "")).replace("\r\n", "\n"),
        count=node.get("execution_count"),
        failed=any(output.get("output_type") == "error" for output in outputs),
        origin=metadata.get("auggie"),
        outputs=outputs,
        editable=metadata.get("editable") is not False,
        deletable=metadata.get("deletable") is not False,
        turns=turns_in(metadata.get("auggie_turns")),
    )


def saved_cells(path: Path) -> list[Cell]:
    """Return the cells of a notebook's file, which is read again only if it has changed."""
    return cells_in(_read_cached(path, path.stat().st_mtime_ns))


@lru_cache(maxsize=1)
def _read_cached(path: Path, _modified: int) -> Any:
    """Read a notebook. `_modified` is only there to make a changed file miss the cache."""
    return read_notebook(path)


def cells_that_carry_turns(folder: Path) -> list[Cell]:
    """Return the cells that have recordings in their metadata, from every notebook in a folder."""
    cells = []
    for path in sorted(folder.glob("*.ipynb")):
        with suppress(OSError, UsageError):
            cells += _cells_with_turns_in(path, path.stat().st_mtime_ns)
    return cells


@lru_cache(maxsize=1000)
def _cells_with_turns_in(path: Path, _modified: int) -> list[Cell]:
    """Return one notebook's cells that have recordings. `_modified` is only a key for the cache.

    A file is parsed only if its bytes name that metadata, and outputs are dropped to save memory.
    """
    if path.stat().st_size > MAX_NOTEBOOK_BYTES or b'"auggie_turns"' not in path.read_bytes():
        return []
    return [replace(cell, outputs=None) for cell in cells_in(read_notebook(path)) if cell.turns]


def notebook_of(cells: list[Cell], file: Path | None) -> Any:
    """Make an nbformat notebook of these cells, on the basis of the saved `file`, if any.

    A cell that the file has unchanged keeps its metadata. Saved outputs are kept only above the
    first code cell that has been changed or run since the save.
    """
    from nbformat import v4

    notebook = read_notebook(file) if file and file.is_file() else v4.new_notebook()
    unused = [_SavedCell(*pair) for pair in zip(cells_in(notebook), notebook.cells, strict=True)]
    makers: dict[str, Any] = {"code": v4.new_code_cell, "markdown": v4.new_markdown_cell}
    notebook.cells = []
    keeps_outputs = True
    for cell in cells:
        saved = _take_saved_twin(cell, unused)
        make_node = makers.get(cell.kind, v4.new_raw_cell)
        node = saved.node if saved else make_node(cell.source)
        node["id"] = cell.lasting_id  # None where we made the id up.
        if cell.kind == "code":
            if saved is None or saved.cell.count != cell.count:
                keeps_outputs = False
            if not keeps_outputs:
                node.update({"outputs": [], "execution_count": None})
        notebook.cells.append(node)
    return notebook


class _SavedCell(NamedTuple):
    cell: Cell
    node: Any  # The same cell, as nbformat has it.


def _take_saved_twin(cell: Cell, unused: list[_SavedCell]) -> _SavedCell | None:
    """Remove and return a saved cell of the same kind and source, by choice one of the same id."""
    twins = [
        saved
        for saved in unused
        if saved.cell.kind == cell.kind and saved.cell.digest == cell.digest
    ]
    if not twins:
        return None
    twin = next((saved for saved in twins if saved.cell.id == cell.id), twins[0])
    unused.remove(twin)
    return twin
