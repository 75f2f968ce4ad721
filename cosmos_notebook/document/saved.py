"""A notebook's file."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..files import read_text
from ..text import one_line
from .cells import Cell, id_for_saved, turns_in

MAX_NOTEBOOK_BYTES = 2**28


class NotebookFile:
    """Knows its file under any name, even one that it is given later."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._identity = _identity_of(path)

    def is_at(self, path: Path) -> bool:
        identity = _identity_of(path)
        if identity is None:
            return os.path.realpath(path) == os.path.realpath(self._path)
        return identity in (self._identity, _identity_of(self._path))


def _identity_of(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def read_notebook(path: Path) -> Any:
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
    return [
        Cell(
            str(cell.get("id") or id_for_saved(at)),
            str(cell.get("cell_type")),
            str(cell.get("source", "")).replace("\r\n", "\n"),
            cell.get("execution_count"),
            any(each.get("output_type") == "error" for each in cell.get("outputs", ())),
            cell.get("metadata", {}).get("auggie"),
            cell.get("outputs", []),
            editable=cell.get("metadata", {}).get("editable") is not False,
            deletable=cell.get("metadata", {}).get("deletable") is not False,
            turns=turns_in(cell.get("metadata", {}).get("auggie_turns")),
        )
        for at, cell in enumerate(notebook.cells)
    ]


def saved_cells(path: Path) -> list[Cell]:
    return cells_in(_read_once(path, path.stat().st_mtime_ns))


@lru_cache(maxsize=1)
def _read_once(path: Path, _modified: int) -> Any:
    return read_notebook(path)


def cells_that_carry_turns(folder: Path) -> list[Cell]:
    """Of every notebook in a folder."""
    found = []
    for path in sorted(folder.glob("*.ipynb")):
        with suppress(OSError, UsageError):
            found += _carriers_in(path, path.stat().st_mtime_ns)
    return found


@lru_cache(maxsize=1000)
def _carriers_in(path: Path, _modified: int) -> list[Cell]:
    if path.stat().st_size > MAX_NOTEBOOK_BYTES or b'"auggie_turns"' not in path.read_bytes():
        return []
    return [replace(cell, outputs=None) for cell in cells_in(read_notebook(path)) if cell.turns]


def notebook_of(cells: list[Cell], file: Path | None) -> Any:
    """These cells as a notebook, with what the file has besides for those that are as saved.

    Saved outputs are kept down to the first code cell that has been changed or run since.
    """
    from nbformat import v4

    notebook = read_notebook(file) if file and file.is_file() else v4.new_notebook()
    saved = list(zip(cells_in(notebook), notebook.cells, strict=True))
    makers: dict[str, Any] = {"code": v4.new_code_cell, "markdown": v4.new_markdown_cell}
    notebook.cells = []
    as_saved = True
    for cell in cells:
        twins = [
            pair for pair in saved if (pair[0].kind, pair[0].digest) == (cell.kind, cell.digest)
        ]
        same_id = [pair for pair in twins if pair[0].id == cell.id]
        twin = next(iter(same_id or twins), None)
        if twin:
            saved.remove(twin)
        node = twin[1] if twin else makers.get(cell.kind, v4.new_raw_cell)(cell.source)
        node["id"] = cell.lasting_id
        if cell.kind == "code":
            as_saved = as_saved and bool(twin and twin[0].count == cell.count)
            if not as_saved:
                node.update({"outputs": [], "execution_count": None})
        notebook.cells.append(node)
    return notebook
