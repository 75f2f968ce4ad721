"""A map's prompts or rows as items, and its answers in the shape of those.

An *item* is one question to ask. Equal rows may share an item, and a row with a *gap* (a missing
value) may have none. Answers are recorded under an item's *key*: a digest of its prompt and
images, a dash, and the number of equal items before it.
"""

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
from .columns import YES_OR_NO, AnswerColumns, yes_or_no_fields
from .spelling import is_missing, is_nested, is_of
from .standalone import as_masks, polars_column, rows_with_answers, value_in_full
from .template import Filled, Mask, column_of, fields_of, filled, keys_that_are_no_text


@dataclass(slots=True, eq=False)
class Item:
    """One question, and what its tries so far have taught."""

    key: str
    prompt: str  # With the secrets in a row's values masked.
    images: tuple[Any, ...] = ()  # Paths or Images.
    corrections: tuple[str, ...] = ()  # Each wrong answer, and what the model was told of it.
    setbacks: int = 0  # Failures that may pass, such as a lost connection.
    max_tokens: int = 0  # Of output, for its next plain request.
    without_schema: bool = False  # Do not ask the server for structured output.
    # Its key if plain `format` had written the row's values. An answer under that holds too.
    former_key: str | None = None


@dataclass
class Table:
    """A map's input, and the items that it comes to."""

    source: Any  # The user's rows, or the prompts if there are no rows.
    rows: list[Item | None] = field(default_factory=list)  # Each row's item, or None if skipped.
    items: list[Item] = field(default_factory=list)  # Each item once.
    fields: list[str] = field(default_factory=list)  # The columns that the map reads.
    masked_rows: int = 0  # How many rows had a secret masked.
    returns: Any = None  # The answers' type.
    columns: AnswerColumns | None = None  # Set if the map returns the rows with columns added.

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
        """Make the items of a map, or raise UsageError.

        `prompts` has one for each item, or is a template if there are `rows`. `images` has one or
        a list for each row, or names a column. With `unique`, equal rows share an item. With
        `asks_with_gaps`, a missing field or image is left empty, and its row is not skipped.
        """
        if rows is None:
            table = cls(prompts)
            texts = [Filled.verbatim(text) if text else None for text in _checked_prompts(prompts)]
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
            gap = Filled.verbatim("") if asks_with_gaps else None
            texts = list(filled(prompts, rows, mask, gap))
            if isinstance(images, str):
                table.fields.append(images)
                images = _column_as_list(rows, images)
        images_by_row = _images_by_row(images, len(texts), asks_with_gaps=asks_with_gaps)
        table._add_rows(texts, images_by_row, unique=unique)
        return table

    def unique_label(self, position: int) -> Any:
        """Return a row's label, paired with its position if the index has any label twice."""
        if self.library == "pandas" and not self.source.index.is_unique:
            return self.label(position), position
        return self.label(position)

    def label(self, position: int) -> Any:
        """Return a row's label in its pandas index, or else its position."""
        return self.source.index[position] if self.library == "pandas" else position

    @property
    def library(self) -> str:
        """The library whose Series the answers come in: "pandas", "polars", or "" for a list."""
        if is_of(self.source, "pandas") and hasattr(self.source, "index"):
            return "pandas"
        if is_of(self.source, "polars") and hasattr(self.source, "columns"):
            return "polars"
        return ""

    def result(self, values: list[Any]) -> MapResult:
        """Return what freezing needs: each row's value, and checksums of what the map read.

        A frozen notebook takes the same checksums, to tell whether its rows have changed.
        """
        plain = all(type(value) in (str, int, float, bool, type(None)) for value in values)
        result = MapResult(library=self.library, plain=plain, values=values, checksums={})
        for name, column in self._input_columns().items():
            cells = list(column)
            if any(map(is_nested, cells)):
                result.nested.append(name)
            as_text = value_in_full if name in result.nested else str
            result.checksums[name] = crc32(ascii([*map(as_text, cells)]).encode())
        if self.fields:
            result.not_named_by_text = keys_that_are_no_text(self.source)
        if self.columns:
            result.columns = self.columns.names(values)
        result.masks = self._masks_to_declare(values)
        return result

    def shaped(self, values: list[Any], dtype: str | None) -> Any:
        """Return each row's value in the form that the map returns. `dtype` is for pandas."""
        shaped = self._shaped_by_values(values, dtype)
        masks = self._masks_to_declare(values)
        return as_masks(shaped, masks) if masks else shaped

    def _masks_to_declare(self, values: list[Any]) -> list[str]:
        """With no answer to take a dtype from, a column of yes and no must still work as a mask."""
        if not self.library or any(value is not None for value in values):
            return []
        if self.columns:
            return yes_or_no_fields(self.returns)
        return [""] if self.returns in YES_OR_NO else []

    def _shaped_by_values(self, values: list[Any], dtype: str | None) -> Any:
        if self.columns:
            return rows_with_answers(self.source, values, self.columns.names(values))
        if self.library == "pandas":
            return sys.modules["pandas"].Series(values, self.source.index, dtype)
        if self.library == "polars":
            return polars_column("answer", values)
        return values

    def _input_columns(self) -> dict[str, Any]:
        """Return the columns that the map reads, by name. Prompts with no rows are under ""."""
        if self.fields or hasattr(self.source, "columns"):
            return {name: column_of(self.source, name) for name in self.fields}
        return {"": self.source}

    def _add_rows(
        self, texts: list[Filled | None], images_by_row: list[Any], *, unique: bool
    ) -> None:
        """Fill in `rows` and `items`. A row with no prompt or a missing image gets no item."""
        times_seen = Counter[str]()
        item_by_digest: dict[str, Item] = {}
        items_by_former_digest: dict[str, list[Item]] = {}
        for position, (text, given) in enumerate(zip(texts, images_by_row, strict=True)):
            if not text or not text.whole.strip() or is_missing(given):
                self.rows.append(None)
                continue
            if len(text.whole) > MAX_PROMPT:
                raise self._too_long_error(position)
            if text.masked != text.whole:
                self.masked_rows += 1
            sources = given if isinstance(given, list | tuple) else [given]
            images = tuple(self._checked_image(source, position) for source in sources)
            images_digest = digest(*map(_content_of, images)) if images else ""
            row_digest = _short_digest(text.whole + images_digest)
            if unique and row_digest in item_by_digest:
                self.rows.append(item_by_digest[row_digest])
                continue
            item = Item(f"{row_digest}-{times_seen[row_digest]}", text.masked, images)
            times_seen[row_digest] += 1
            item_by_digest[row_digest] = item
            self.items.append(item)
            self.rows.append(item)
            if text.formatted is not None and text.formatted != text.whole:
                former_digest = _short_digest(text.formatted + images_digest)
                items_by_former_digest.setdefault(former_digest, []).append(item)
        _give_former_keys(items_by_former_digest)

    def _too_long_error(self, position: int) -> UsageError:
        return UsageError(
            f"The prompt of row {self.label(position)} is over {MAX_PROMPT:,} characters, so "
            "nothing was sent. Shorten it."
        )

    def _checked_image(self, source: Any, position: int) -> Any:
        """Return an Image, or for a file its absolute path. Raises UsageError.

        A file is loaded when its request is sent, so that a large map does not hold them all.
        """
        try:
            if not isinstance(source, str | os.PathLike):
                return picture_of(source)
            path = Path(source).expanduser().absolute()
            path.stat()  # Raises if there is no such file.
        except (OSError, ValueError) as error:
            image = f"The image of row {self.label(position)}"
            raise UsageError(f"{image} cannot be used, so nothing was sent: {error}.") from None
        return path


def pandas_dtype(values: list[Any]) -> str | None:
    """Return the dtype for a Series of these answers, or None to let pandas choose.

    Gaps stay None, but a column of yes and no must still work as a mask.
    """
    kinds = {*map(type, values)}
    if kinds == {bool, type(None)}:
        return "boolean"
    return "object" if type(None) in kinds else None


def _short_digest(content: str) -> str:
    return text_digest(content)[:32]


def _give_former_keys(items_by_former_digest: dict[str, list[Item]]) -> None:
    """Set each item's `former_key`, unless rows that differ would share it.

    Plain `format` rounds, so it may have made one prompt of several. That prompt's answer is of
    no use.
    """
    for former_digest, items in items_by_former_digest.items():
        present_digests = {item.key.partition("-")[0] for item in items}
        if len(present_digests) == 1:
            for number, item in enumerate(items):
                item.former_key = f"{former_digest}-{number}"


def _column_as_list(rows: Any, name: str) -> Any:
    column = column_of(rows, name)
    return column if isinstance(column, list) else column.to_list()


def _images_by_row(images: Any, row_count: int, *, asks_with_gaps: bool) -> list[Any]:
    """Return each row's image or images, with `()` for a row that is asked without any."""
    _refuse_unless_in_order(images, "images")
    by_row = [()] * row_count if images is None else list(images)
    if len(by_row) != row_count:
        raise UsageError(f"There are {len(by_row):,} images for {row_count:,} rows.")
    if asks_with_gaps:
        return [() if is_missing(given) else given for given in by_row]
    return by_row


def _refuse_unless_in_order(given: Any, name: str) -> None:
    """Raise UsageError for what can be iterated but is no sequence of items. `name` is plural."""
    if isinstance(given, Mapping):
        raise UsageError(f"The {name} are a dict. Give list(the_dict.values()), or a Series.")
    if isinstance(given, set | frozenset):
        raise UsageError(f"The {name} are a set, which has no order for the answers. Give a list.")
    if isinstance(given, bytes | bytearray | memoryview):
        raise UsageError(f"The {name} are bytes. Give a list, with one for each item.")


def _content_of(image: Any) -> str:
    return file_fingerprint(image) if isinstance(image, Path) else str(image.data)


def _checked_prompts(prompts: Any) -> list[str | None]:
    """Return the prompts as a list, with None for each missing one. Raises UsageError."""
    _refuse_unless_in_order(prompts, "prompts")
    if isinstance(prompts, str) or hasattr(prompts, "columns") or not isinstance(prompts, Iterable):
        raise UsageError(
            "map takes one prompt for each item: a list or a Series of text. For a table, give one "
            "template with {column} fields, and rows=."
        )
    texts = [None if is_missing(text) else text for text in prompts]
    for position, text in enumerate(texts):
        if not isinstance(text, str | None):
            label = Table(prompts).label(position)
            raise UsageError(f"Item {label} is {one_line(repr(text))}, and a prompt must be text.")
    return texts


def _checked_rows(rows: Any) -> list[Mapping[Any, Any]]:
    """Return rows that are not a frame as a list of dicts. Raises UsageError."""
    is_a_collection = isinstance(rows, Iterable) and not is_of(rows, "pandas")
    listed = list(rows) if is_a_collection else [rows]
    if not all(isinstance(row, Mapping) for row in listed):
        raise UsageError("rows takes a pandas or polars DataFrame, or a list of dicts.")
    return listed
