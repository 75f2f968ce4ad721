"""What a call of `map` in a cell last returned, so that its notebook can be frozen."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..digests import digest
from ..errors import NewerFormat
from ..files import is_newer, read_text, write_atomically
from ..masking.patterns import mask_values
from .store import RecordingStore

FORMAT = 3
_OLDEST_FORMAT = 2
_KEPT = 200
PREFIX = "result-"


class MapResult(BaseModel):
    """What a map returned, kept for freezing."""

    format: int = FORMAT
    library: str  # "pandas" or "polars" if the map returned its Series, else "".
    plain: bool  # Every value is text, a number, a bool or None, so JSON keeps it as it is.
    values: list[Any]
    checksums: dict[str, int]  # By input column. They tell whether the rows have changed since.
    nested: list[str] = []  # The columns whose checksum is of values in full, not of their `str`.
    not_named_by_text: list[str] = []  # The input columns whose key is no text, such as 2023.
    masks: list[str] = []  # As `as_masks` takes them: what is yes or no, though no answer shows it.
    columns: list[str] | None = None  # Those that the map added, if it returned the rows.


def result_file(store: RecordingStore, notebook: str, source: str, number: int) -> Path:
    """Return the path for the result of a map in the cell with this source.

    `number` counts the maps that the cell ran before it.
    """
    return store.root / "maps" / f"{PREFIX}{digest(notebook, source.split(), number)[:16]}.jsonl"


def keep_result(path: Path, result: MapResult, mask: Callable[[str], str]) -> None:
    """Save a result if that can be done, and delete the oldest ones.

    Nothing is saved if it holds a secret, if there is no `.auggie` folder, or if a newer release
    wrote the file.
    """
    with suppress(OSError, ValueError):
        auggie_folder = path.parent.parent
        if not auggie_folder.is_dir() or _is_newer(path):
            return
        text = result.model_dump_json(by_alias=True, round_trip=True)
        if holds_a_secret(json.loads(text)["values"], mask):
            return
        write_atomically(path, text + "\n")
        oldest_first = sorted(path.parent.glob(f"{PREFIX}*"), key=lambda p: p.stat().st_mtime)
        for old in oldest_first[:-_KEPT]:
            with suppress(NewerFormat):
                drop_result(old)


def drop_result(path: Path) -> None:
    """Delete a result, if it is there. Raises NewerFormat if a newer release wrote it."""
    _refuse_newer(path)
    with suppress(OSError):
        path.unlink()


def read_result(path: Path) -> MapResult | None:
    """Read a result, or return None if it is missing, damaged or too old. Raises NewerFormat."""
    _refuse_newer(path)
    with suppress(OSError, ValueError):
        result = MapResult.model_validate_json(read_text(path))
        return result if result.format >= _OLDEST_FORMAT else None
    return None


def holds_a_secret(data: Any, mask: Callable[[str], str]) -> bool:
    """Tell whether JSON data has a secret: by its look, by its dict key, or known to `mask`."""
    return mask_values(data) != data or _would_be_masked(data, mask)


def _would_be_masked(data: Any, mask: Callable[[str], str]) -> bool:
    """Tell whether `mask` would change any key or value, at any depth of JSON data."""
    if isinstance(data, dict):
        return _would_be_masked([*data, *data.values()], mask)
    if isinstance(data, list):
        return any(_would_be_masked(each, mask) for each in data)
    text = str(data)
    return mask(text) != text


def _refuse_newer(path: Path) -> None:
    if _is_newer(path):
        raise NewerFormat(f"The map's result {path.name}")


def _is_newer(path: Path) -> bool:
    """Tell whether a newer release wrote the file, going by the first JSON value in it."""
    try:
        first, _ = json.JSONDecoder().raw_decode(read_text(path).lstrip())
    except (OSError, ValueError):
        return False
    return is_newer(first, FORMAT)
