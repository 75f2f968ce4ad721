"""Fills a template from rows. Only the template is parsed, so braces in the data stay text.

A *field* is `{name!conversion:style}`, as in `str.format`, where the name is a column's. The rows
are a pandas or polars frame, or a list of dicts. `spelled` writes a value as a person would.
"""

import re
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from ..errors import UsageError, suggest
from ..masking.names import is_secret, is_secret_name
from ..text import one_line, some_of
from .spelling import as_number, is_missing, is_nested, spelled, values_in

Mask = Callable[[str], str]  # Returns a text with its secrets hidden.
_FORMATTER = string.Formatter()


class Filled(NamedTuple):
    """A prompt, or a piece of one, in three forms."""

    whole: str  # With any secrets. An item's key is made from this.
    masked: str  # What the model gets.
    # As plain `format` writes it, which is what stored answers may be under. None if that is cut.
    formatted: str | None

    @classmethod
    def verbatim(cls, text: str) -> "Filled":
        """Return text that the user typed, which is the same in all three forms."""
        return cls(text, text, text)


@dataclass
class _Field:
    """Writes one field of a template for each row."""

    name: str
    style: str  # A format spec such as ".2f", or "".
    conversion: str | None  # "s", "r" or "a".
    mask: Mask

    def texts(self, rows: Any) -> list[Filled | None]:
        """Return the field's text for each row, or None where the row's value is missing."""
        column = column_of(rows, self.name)
        is_series = not isinstance(column, list)
        # The two differ for narrow floats: 0.1 in `values` is 0.10000000149 in `raw_values`.
        values = values_in(column) if is_series else column
        raw_values = column.to_list() if is_series else column
        try:
            return [
                None if is_missing(value) else self._text(value, raw_value)
                for value, raw_value in zip(values, raw_values, strict=True)
            ]
        except (ValueError, TypeError) as error:
            raise UsageError(
                f"The field {self.name} cannot be written that way: {error}."
            ) from None

    def _text(self, value: Any, raw_value: Any) -> Filled:
        """Write one row's value in all three forms. Only `formatted` is made from `raw_value`."""
        whole = self._written(value)
        formatted = whole if isinstance(value, str) else self._formatted_if_uncut(raw_value, whole)
        return Filled(whole, self._masked(value, whole), formatted)

    def _masked(self, value: Any, whole: str) -> str:
        """Return `whole`, which is the value as this field writes it, with any secret hidden."""
        # In a column with a name such as "password", the whole value may be the secret.
        if is_secret_name(self.name) and whole not in ("", "True", "False"):
            return "***" if is_secret(self.name, whole) else self.mask(whole)
        if not self.style and not self.conversion:
            return self.mask(whole)
        # A style may cut a secret short, and the mask would not know what is left of it.
        unstyled = spelled(value)
        masked = self.mask(unstyled)
        has_a_secret = masked != unstyled
        return self._formatted(masked) if has_a_secret else self.mask(whole)

    def _written(self, value: Any) -> str:
        """Write a value in this field's style, with nothing cut and no digits from its storage."""
        # Python's own `str` and `repr` would cut a long array.
        if self.conversion == "s" or (self.conversion and is_nested(value)):
            return format(spelled(value), self.style)
        if not self.style and not self.conversion:
            return spelled(value)
        has_a_precision = "." in self.style
        return self._formatted(value if has_a_precision else as_number(value))

    def _formatted(self, value: Any) -> str:
        """Write a value just as `str.format` would write this field."""
        return format(_FORMATTER.convert_field(value, self.conversion), self.style)

    def _formatted_if_uncut(self, value: Any, whole: str) -> str | None:
        """Write a value as `str.format` would. None if that fails, or cuts what `whole` has."""
        try:
            text = self._formatted(value)
        except (ValueError, TypeError):
            return None
        is_cut = text != whole and ("..." in text or "…" in text)
        return None if is_cut else text


class _Part(NamedTuple):
    """Words of a template, and the field that follows them, if any."""

    words: str
    name: str | None
    style: str
    conversion: str | None


def fields_of(template: Any, rows: Any) -> list[str]:
    """Return the name of each field in a template, in order."""
    if not isinstance(template, str):
        raise UsageError('With rows, the prompt is one template, such as "Label this: {text}".')
    return [part.name for part in _parts_of(template, rows) if part.name is not None]


def _parts_of(template: str, rows: Any) -> list[_Part]:
    """Split a template into its words and fields. Raises UsageError if it is malformed.

    Python's parser would cut a column's name at a colon or a bracket, so it is given aliases.
    """
    longest_first = sorted(map(str, _keys_of(rows)), key=len, reverse=True)
    aliases = {name: f"\0{number}" for number, name in enumerate(longest_first) if name in template}
    name_by_alias: dict[str | None, str] = {alias: name for name, alias in aliases.items()}
    parsed = _FORMATTER.parse(_with_aliases(template, aliases))
    try:
        return [
            _Part(words, name_by_alias.get(name, name), style or "", conversion)
            for words, name, style, conversion in parsed
        ]
    except ValueError as error:
        raise UsageError(f"The template is wrong: {error}. Write a plain brace twice.") from None


def _with_aliases(template: str, aliases: dict[str, str]) -> str:
    """Replace each name that opens a field by its alias. A doubled brace opens no field."""
    if not aliases:
        return template

    def replacement(match: re.Match[str]) -> str:
        name = match["name"]
        return "{{" if name is None else "{" + aliases[name]

    any_name = "|".join(map(re.escape, aliases))
    return re.sub(r"\{\{|\{(?P<name>" + any_name + r")(?=[}:!])", replacement, template)


def filled(template: str, rows: Any, mask: Mask, gap: Filled | None) -> Iterator[Filled | None]:
    """Yield each row's prompt. The rows' values are masked, and the template's words are not.

    `gap` takes the place of a missing value. If `gap` is None, such a row yields None.
    """
    mask = cache(mask)
    pieces: list[list[Filled | None]] = []  # For each piece of the template, its text in each row.
    for words, name, style, conversion in _parts_of(template, rows):
        pieces.append([Filled.verbatim(words)] * len(rows))
        if name is not None:
            texts = _Field(name, style, conversion, mask).texts(rows)
            pieces.append([text or gap for text in texts])
    for row_pieces in zip(*pieces, strict=True):
        if None in row_pieces:
            yield None
            continue
        whole, masked, formatted = zip(*row_pieces, strict=True)  # Each has one form of all pieces.
        as_formatted = None if None in formatted else "".join(formatted)
        yield Filled("".join(whole), "".join(masked), as_formatted)


def column_of(rows: Any, name: str) -> Any:
    """Return a column: a Series from a frame, or a list from dicts. Raises UsageError.

    `name` is the column's key as text, so "7" finds the column 7.
    """
    is_frame = hasattr(rows, "columns")
    keys = _keys_of(rows)
    names = list(map(str, keys))
    if names.count(name) > 1:
        raise UsageError(f"The rows have several columns called {name!r}. Rename one.")
    if not is_frame and not rows:  # An empty list cannot tell which columns it has.
        return []
    if name not in names:
        nearest = suggest(name, names) or f" They have: {some_of(names, 20)}."
        raise UsageError(
            f"The rows have no field {one_line(name)!r}, so nothing was sent.{nearest} "
            "Write a plain brace twice, as in {{."
        )
    key = keys[names.index(name)]
    return rows[key] if is_frame else [row.get(key) for row in rows]


def keys_that_are_no_text(rows: Any) -> list[str]:
    """Return, as text, the keys of the rows' columns that are numbers or other values."""
    return [str(key) for key in _keys_of(rows) if not isinstance(key, str)]


def _keys_of(rows: Any) -> list[Any]:
    """Return a frame's column labels, or every key that any of the dicts has, in order."""
    if hasattr(rows, "columns"):
        return list(rows.columns)
    return list({key: None for row in rows for key in row})
