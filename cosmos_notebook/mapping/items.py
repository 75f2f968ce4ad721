"""A map's prompts or rows as items, and its answers in the shape of those."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zlib import crc32

from ..conversation.question import MAX_PROMPT
from ..digests import digest, file_fingerprint, text_digest
from ..errors import UsageError
from ..masking.patterns import mask_secrets
from ..recordings.map_results import MapResult
from ..text import one_line
from ..turns.images import picture_of
from .columns import AnswerColumns
from .spelling import is_missing, is_nested, is_of
from .standalone import polars_column, rows_with_answers, value_in_full
from .template import Filled, Mask, column_of, fields_of, filled


@dataclass(slots=True, eq=False)
class Item:
    """One question."""

    key: str  # Tells it from an equal one before it.
    prompt: str
    images: tuple[Any, ...] = ()  # Paths or Images.
    corrections: tuple[str, ...] = ()  # Each wrong answer, and what the model was told of it.
    setbacks: int = 0
    max_tokens: int = 0  # Of output, for its next plain request.
    without_schema: bool = False
    former_key: str | None = None  # Of the same row in another spelling, whose answer also holds.


@dataclass
class Table:
    """`rows` has each row's item, or None where a field is missing."""

    source: Any
    rows: list[Item | None] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    fields: list[str] = field(default_factory=list)
    masked_rows: int = 0
    columns: AnswerColumns | None = None

    @classmethod
    def of(
        cls,
        prompts: Any,
        rows: Any,
        images: Any,
        *,
        unique: bool,
        mask: Mask = mask_secrets,
        asks_with_gaps: bool = False,
    ) -> "Table":
        if rows is None:
            table = cls(prompts)
            texts = [Filled(each, each, each) if each else None for each in _checked(prompts)]
            if isinstance(images, str):
                raise UsageError(
                    "images names a column of rows. Give rows, or one for each prompt."
                )
        else:
            rows = rows if hasattr(rows, "columns") else _checked_rows(rows)
            table = cls(rows, fields=fields_of(prompts, rows))
            if not table.fields and images is None:
                raise UsageError(
                    "The template has no {column} field, so every row would ask the same."
                )
            gap = Filled("", "", "") if asks_with_gaps else None
            texts = list(filled(prompts, rows, mask, gap))
            if isinstance(images, str):
                table.fields.append(images)
                column = column_of(rows, images)
                images = column if isinstance(column, list) else column.to_list()
        _refuse_unless_in_order(images, "images")
        pictures = [()] * len(texts) if images is None else list(images)
        if len(pictures) != len(texts):
            raise UsageError(f"There are {len(pictures):,} images for {len(texts):,} rows.")
        if asks_with_gaps:
            pictures = [() if is_missing(each) else each for each in pictures]
        table._fill(texts, pictures, unique)
        return table

    def unique_label(self, place: int) -> Any:
        """A row's label, with its position if the index has any label twice."""
        if self.library == "pandas" and not self.source.index.is_unique:
            return self.label(place), place
        return self.label(place)

    def label(self, place: int) -> Any:
        """A row's index, where it has one."""
        return self.source.index[place] if self.library == "pandas" else place

    @property
    def library(self) -> str:
        """The one whose Series the answers come in, or none for a list."""
        if is_of(self.source, "pandas") and hasattr(self.source, "index"):
            return "pandas"
        if is_of(self.source, "polars") and hasattr(self.source, "columns"):
            return "polars"
        return ""

    def result(self, values: list[Any]) -> MapResult:
        """With a checksum of each field that the template uses, or under "" of the prompts."""
        plain = all(type(each) in (str, int, float, bool, type(None)) for each in values)
        result = MapResult(library=self.library, plain=plain, values=values, checksums={})
        prompts = {} if self.fields or hasattr(self.source, "columns") else {"": self.source}
        columns = prompts | {name: column_of(self.source, name) for name in self.fields}
        for name, column in columns.items():
            cells = list(column)
            if any(map(is_nested, cells)):
                result.nested.append(name)
            as_text = value_in_full if name in result.nested else str
            result.checksums[name] = crc32(ascii([*map(as_text, cells)]).encode())
        if self.columns:
            result.columns = self.columns.names(values)
        return result

    def shaped(self, values: list[Any], dtype: str | None) -> Any:
        """`dtype` is for a pandas Series."""
        if self.columns:
            return rows_with_answers(self.source, values, self.columns.names(values))
        if self.library == "pandas":
            return sys.modules["pandas"].Series(values, self.source.index, dtype)
        if self.library == "polars":
            return polars_column("answer", values)
        return values

    def _fill(self, texts: list[Filled | None], pictures: list[Any], unique: bool) -> None:
        seen = Counter[str]()
        first = dict[str, Item]()
        respelt: dict[str, list[Item]] = {}
        for place, (text, given) in enumerate(zip(texts, pictures, strict=True)):
            if not text or not text.whole.strip() or is_missing(given):
                self.rows.append(None)
                continue
            if len(text.whole) > MAX_PROMPT:
                raise UsageError(
                    f"The prompt of row {self.label(place)} is over {MAX_PROMPT:,} characters, so "
                    "nothing was sent. Shorten it."
                )
            if text.masked != text.whole:
                self.masked_rows += 1
            sources = given if isinstance(given, list | tuple) else [given]
            images = tuple(self._image(each, place) for each in sources)
            of_images = digest(*map(_content_of, images)) if images else ""
            key = _key_of(text.whole + of_images)
            if not (unique and key in first):
                first[key] = Item(f"{key}-{seen[key]}", text.masked, images)
                seen[key] += 1
                self.items.append(first[key])
                if text.formatted not in (None, text.whole):
                    former = _key_of(f"{text.formatted}{of_images}")
                    respelt.setdefault(former, []).append(first[key])
            self.rows.append(first[key])
        _give_former_keys(respelt)

    def _image(self, source: Any, place: int) -> Any:
        """A file is read when its request is sent, so that a large map does not hold them all."""
        try:
            if not isinstance(source, str | os.PathLike):
                return picture_of(source)
            path = Path(source).expanduser().absolute()
            path.stat()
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


def _key_of(content: str) -> str:
    return text_digest(content)[:32]


def _give_former_keys(respelt: dict[str, list[Item]]) -> None:
    """A spelling that rounds may have made one prompt of rows that differ. That one is no use."""
    for former, items in respelt.items():
        if len({item.key.partition("-")[0] for item in items}) == 1:
            for number, item in enumerate(items):
                item.former_key = f"{former}-{number}"


def _refuse_unless_in_order(given: Any, name: str) -> None:
    if isinstance(given, Mapping):
        raise UsageError(f"The {name} are a dict. Give list(the_dict.values()), or a Series.")
    if isinstance(given, set | frozenset):
        raise UsageError(f"The {name} are a set, which has no order for the answers. Give a list.")
    if isinstance(given, bytes | bytearray | memoryview):
        raise UsageError(f"The {name} are bytes. Give a list, with one for each item.")


def _content_of(image: Any) -> str:
    return file_fingerprint(image) if isinstance(image, Path) else str(image.data)


def _checked(prompts: Any) -> list[str | None]:
    _refuse_unless_in_order(prompts, "prompts")
    if isinstance(prompts, str) or hasattr(prompts, "columns") or not isinstance(prompts, Iterable):
        raise UsageError(
            "map takes one prompt for each item: a list or a Series of text. For a table, give one "
            "template with {column} fields, and rows=."
        )
    texts = [None if is_missing(text) else text for text in prompts]
    for place, text in enumerate(texts):
        if not isinstance(text, str | None):
            label = Table(prompts).label(place)
            raise UsageError(f"Item {label} is {one_line(repr(text))}, and a prompt must be text.")
    return texts


def _checked_rows(rows: Any) -> list[Mapping[Any, Any]]:
    listed = list(rows) if isinstance(rows, Iterable) and not is_of(rows, "pandas") else [rows]
    if not all(isinstance(row, Mapping) for row in listed):
        raise UsageError("rows takes a pandas or polars DataFrame, or a list of dicts.")
    return listed
