"""A map's prompts or rows as items, and its answers in the shape of those."""

import hashlib
import os
import string
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zlib import crc32

from ..conversation.question import MAX_PROMPT
from ..errors import UsageError, suggest
from ..images import picture_of
from ..text import one_line, some_of
from ..tools.effects import digest, file_fingerprint


@dataclass(slots=True, eq=False)
class Item:
    """One question. Its `key` tells it from an equal one before it. `images` are paths or Images.

    `corrections` are each wrong answer, and what the model was told of it.
    """

    key: str
    prompt: str
    images: tuple[Any, ...] = ()
    corrections: tuple[str, ...] = ()
    setbacks: int = 0
    without_schema: bool = False


@dataclass
class Table:
    """`rows` has each row's item, or None where a field is missing."""

    source: Any
    rows: list[Item | None] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    fields: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, prompts: Any, rows: Any, images: Any, *, unique: bool) -> "Table":
        if rows is None:
            table, texts = cls(prompts), _checked(prompts)
            if isinstance(images, str):
                raise UsageError(
                    "images names a column of rows. Give rows, or one for each prompt."
                )
        else:
            rows = rows if hasattr(rows, "columns") else _checked_rows(rows)
            table, texts = cls(rows), _filled(prompts, rows, needs_a_field=images is None)
            table.fields = [name for _, name, _, _ in string.Formatter().parse(prompts) if name]
            table.fields += [images] if isinstance(images, str) else []
            images = _column(rows, images) if isinstance(images, str) else images
        pictures = [()] * len(texts) if images is None else list(images)
        if len(pictures) != len(texts):
            raise UsageError(f"There are {len(pictures):,} images for {len(texts):,} rows.")
        table._fill(texts, pictures, unique)
        return table

    def label(self, place: int) -> Any:
        """A row's index, where it has one."""
        return self.source.index[place] if self.library == "pandas" else place

    @property
    def library(self) -> str:
        """The one whose Series the answers come in, or none for a list."""
        if _is_of(self.source, "pandas") and hasattr(self.source, "index"):
            return "pandas"
        return "polars" * (_is_of(self.source, "polars") and hasattr(self.source, "columns"))

    def checksums(self) -> dict[str, int]:
        """Of each field that the template uses, or under "" of the prompts."""
        prompts = {} if self.fields or hasattr(self.source, "columns") else {"": self.source}
        columns = prompts | {name: _column(self.source, name) for name in self.fields}
        return {name: crc32(ascii([*map(str, each)]).encode()) for name, each in columns.items()}

    def shaped(self, values: list[Any], dtype: str | None) -> Any:
        """`dtype` is for pandas."""
        if self.library == "pandas":
            return sys.modules["pandas"].Series(values, self.source.index, dtype)
        if self.library == "polars":
            polars, kinds = sys.modules["polars"], set(map(type, values)) - {type(None)}
            is_plain = len(kinds) <= 1 and kinds <= {str, int, float, bool}
            return polars.Series("answer", values, None if is_plain else polars.Object)
        return values

    def _fill(self, texts: list[str | None], pictures: list[Any], unique: bool) -> None:
        seen, first = Counter[str](), dict[str, Item]()
        for place, (text, given) in enumerate(zip(texts, pictures, strict=True)):
            if not text or text.isspace() or _is_missing(given):
                self.rows.append(None)
                continue
            if len(text) > MAX_PROMPT:
                raise UsageError(
                    f"The prompt of row {self.label(place)} is over {MAX_PROMPT:,} characters, so "
                    "nothing was sent. Shorten it."
                )
            sources = given if isinstance(given, list | tuple) else [given]
            images = tuple(self._image(each, place) for each in sources)
            content = text + digest(*map(_content_of, images)) if images else text
            key = hashlib.sha256(content.encode(errors="replace")).hexdigest()[:32]
            if not (unique and key in first):
                self.items.append(item := Item(f"{key}-{seen[key]}", text, images))
                first[key], seen[key] = item, seen[key] + 1
            self.rows.append(first[key])

    def _image(self, source: Any, place: int) -> Any:
        """A file is read when its request is sent, so that a large map does not hold them all."""
        try:
            if not isinstance(source, str | os.PathLike):
                return picture_of(source)
            (path := Path(source).expanduser().absolute()).stat()
        except (OSError, ValueError) as error:
            image = f"The image of row {self.label(place)}"
            raise UsageError(f"{image} cannot be used, so nothing was sent: {error}.") from None
        return path


def pandas_dtype(values: list[Any]) -> str | None:
    """Gaps stay None, but a column of yes and no must still work as a mask."""
    kinds = {*map(type, values)}
    if kinds == {bool, type(None)}:
        return "boolean"
    return "object" if type(None) in kinds else None


def _content_of(image: Any) -> str:
    return file_fingerprint(image) if isinstance(image, Path) else str(image.data)


def _checked(prompts: Any) -> list[str | None]:
    if isinstance(prompts, str) or hasattr(prompts, "columns") or not isinstance(prompts, Iterable):
        raise UsageError(
            "map takes one prompt for each item: a list or a Series of text. For a table, give one "
            "template with {column} fields, and rows=."
        )
    texts = [None if _is_missing(text) else text for text in prompts]
    for place, text in enumerate(texts):
        if not isinstance(text, str | None):
            label = Table(prompts).label(place)
            raise UsageError(f"Item {label} is {one_line(repr(text))}, and a prompt must be text.")
    return texts


def _checked_rows(rows: Any) -> list[Mapping[Any, Any]]:
    listed = list(rows) if isinstance(rows, Iterable) and not _is_of(rows, "pandas") else [rows]
    if not all(isinstance(row, Mapping) for row in listed):
        raise UsageError("rows takes a pandas or polars DataFrame, or a list of dicts.")
    return listed


def _filled(template: Any, rows: Any, *, needs_a_field: bool) -> list[str | None]:
    """Only the template is parsed, so braces in the data stay text."""
    if not isinstance(template, str):
        raise UsageError('With rows, the prompt is one template, such as "Label this: {text}".')
    try:
        parts = list(string.Formatter().parse(template))
    except ValueError as error:
        raise UsageError(f"The template is wrong: {error}. Write a plain brace twice.") from None
    if needs_a_field and all(name is None for _, name, _, _ in parts):
        raise UsageError("The template has no {column} field, so every row would ask the same.")
    pieces: list[Sequence[str | None]] = []
    for words, name, style, conversion in parts:
        pieces.append([words] * len(rows))
        if name is not None:
            pieces.append(_as_text(_column(rows, name), name, style or "", conversion))
    return [None if None in row else "".join(row) for row in zip(*pieces, strict=True)]


def _as_text(values: list[Any], name: str, style: str, conversion: str | None) -> list[str | None]:
    convert = string.Formatter().convert_field
    try:
        return [None if _is_missing(v) else format(convert(v, conversion), style) for v in values]
    except (ValueError, TypeError) as error:
        raise UsageError(f"The field {name} cannot be written that way: {error}.") from None


def _column(rows: Any, name: str) -> list[Any]:
    is_frame = hasattr(rows, "columns")
    keys = list(rows.columns if is_frame else {key: None for row in rows for key in row})
    names = list(map(str, keys))
    if names.count(name) > 1:
        raise UsageError(f"The rows have several columns called {name!r}. Rename one.")
    if name not in names and (is_frame or rows):
        nearest = suggest(name, names) or f" They have: {some_of(names, 20)}."
        raise UsageError(
            f"The rows have no field {one_line(name)!r}, so nothing was sent.{nearest} "
            "Write a plain brace twice, as in {{."
        )
    key = keys[names.index(name)] if keys else None
    return list(rows[key].to_list()) if is_frame else [row.get(key) for row in rows]


def _is_missing(value: Any) -> bool:
    if isinstance(value, str | tuple):
        return False
    is_nan = type(value).__name__.lower().startswith(("float", "decimal")) and value != value
    return value is None or bool(is_nan) or type(value).__name__ in ("NAType", "NaTType")


def _is_of(value: Any, package: str) -> bool:
    return any(kind.__module__.partition(".")[0] == package for kind in type(value).__mro__)
