"""A notebook's file."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..text import one_line
from .cells import Cell

MAX_NOTEBOOK_BYTES = 2**28


def read_notebook(path: Path) -> Any:
    import nbformat

    try:
        if path.stat().st_size > MAX_NOTEBOOK_BYTES:
            raise ValueError(f"it is over {MAX_NOTEBOOK_BYTES >> 20} MiB")
        # Without validation, which takes seconds on a large file and refuses usable ones.
        return nbformat.convert(nbformat.reader.reads(path.read_text(encoding="utf-8-sig")), 4)
    except Exception as error:  # nbformat lets all kinds through.
        why = getattr(error, "strerror", None) or one_line(str(error), 120)
        raise UsageError(f"{path.name} cannot be read as a notebook: {why}.") from None


def cells_in(notebook: Any) -> list[Cell]:
    return [
        Cell(
            str(cell.get("id") or f"saved {at}"),
            str(cell.get("cell_type")),
            str(cell.get("source", "")).replace("\r\n", "\n"),
            cell.get("execution_count"),
            any(each.get("output_type") == "error" for each in cell.get("outputs", ())),
            cell.get("metadata", {}).get("auggie"),
            cell.get("outputs", []),
        )
        for at, cell in enumerate(notebook.cells)
    ]


def saved_cells(path: Path) -> list[Cell]:
    return cells_in(_read_once(path, path.stat().st_mtime_ns))


@lru_cache(maxsize=1)
def _read_once(path: Path, _modified: int) -> Any:
    return read_notebook(path)
