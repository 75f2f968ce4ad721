"""What a call of `map` in a cell last returned, so that its notebook can be frozen."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..files import write_atomically
from ..tools.effects import digest
from .store import RecordingStore, remove

FORMAT = 2
_KEPT = 200


class MapResult(BaseModel):
    """`library` is the one whose Series it was, if any. `plain` values are the same as JSON.

    `checksums` tell whether the rows are still those that were answered.
    """

    format: int = FORMAT
    library: str
    plain: bool
    values: list[Any]
    checksums: dict[str, int]


def result_file(store: RecordingStore, notebook: str, source: str, number: int) -> Path:
    """For a cell's source, and the `number` of maps that the cell ran before."""
    return store.root / "maps" / f"result-{digest(notebook, source.split(), number)[:16]}.jsonl"


def keep_result(path: Path, library: str, values: list[Any], checksums: dict[str, int]) -> None:
    with suppress(OSError, ValueError):
        if path.parent.parent.is_dir():
            plain = all(type(each) in (str, int, float, bool, type(None)) for each in values)
            result = MapResult(library=library, plain=plain, values=values, checksums=checksums)
            write_atomically(path, result.model_dump_json() + "\n")
            remove(sorted(path.parent.glob("result-*"), key=lambda p: p.stat().st_mtime)[:-_KEPT])


def read_result(path: Path) -> MapResult | None:
    with suppress(OSError, ValueError):
        result = MapResult.model_validate_json(path.read_text(encoding="utf-8-sig"))
        return result if result.format == FORMAT else None
    return None
