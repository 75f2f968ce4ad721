"""Fills a template from rows. Only the template is parsed, so braces in the data stay text."""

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

Mask = Callable[[str], str]
_FORMATTER = string.Formatter()


class Filled(NamedTuple):
    """A prompt, or a piece of one."""

    whole: str
    masked: str
    # As plain `format` writes it, which is what stored answers may be under. None if that is cut.
    formatted: str | None


@dataclass
class _Field:
    name: str
    style: str
    conversion: str | None
    mask: Mask

    def texts(self, rows: Any) -> list[Filled | None]:
        column = column_of(rows, self.name)
        is_series = not isinstance(column, list)
        values = values_in(column) if is_series else column
        stored = column.to_list() if is_series else column
        try:
            return [
                None if is_missing(value) else self._text(value, as_stored)
                for value, as_stored in zip(values, stored, strict=True)
            ]
        except (ValueError, TypeError) as error:
            raise UsageError(
                f"The field {self.name} cannot be written that way: {error}."
            ) from None

    def _text(self, value: Any, as_stored: Any) -> Filled:
        whole = self._written(value)
        formatted = whole if isinstance(value, str) else self._formatted_if_whole(as_stored, whole)
        return Filled(whole, self._masked(value, whole), formatted)

    def _masked(self, value: Any, whole: str) -> str:
        if is_secret_name(self.name) and whole not in ("", "True", "False"):
            return "***" if is_secret(self.name, whole) else self.mask(whole)
        if not self.style and not self.conversion:
            return self.mask(whole)
        # A style may cut a secret short, and the mask would not know what is left of it.
        text = spelled(value)
        masked = self.mask(text)
        return self.mask(whole) if masked == text else self._formatted(masked)

    def _written(self, value: Any) -> str:
        if self.conversion == "s" or (self.conversion and is_nested(value)):
            return format(spelled(value), self.style)
        if not self.style and not self.conversion:
            return spelled(value)
        has_a_precision = "." in self.style
        return self._formatted(value if has_a_precision else as_number(value))

    def _formatted(self, value: Any) -> str:
        return format(_FORMATTER.convert_field(value, self.conversion), self.style)

    def _formatted_if_whole(self, value: Any, whole: str) -> str | None:
        try:
            text = self._formatted(value)
        except (ValueError, TypeError):
            return None
        return None if text != whole and ("..." in text or "…" in text) else text


class _Part(NamedTuple):
    """Words of a template, and the field that follows them, if any."""

    words: str
    name: str | None
    style: str
    conversion: str | None


def fields_of(template: Any, rows: Any) -> list[str]:
    if not isinstance(template, str):
        raise UsageError('With rows, the prompt is one template, such as "Label this: {text}".')
    return [part.name for part in _parts_of(template, rows) if part.name is not None]


def _parts_of(template: str, rows: Any) -> list[_Part]:
    """Python's parser would cut a name at a colon or a bracket, so it is given an alias of each."""
    names = sorted(map(str, _keys_of(rows)), key=len, reverse=True)
    aliases = {name: f"\0{number}" for number, name in enumerate(names) if name in template}

    def with_alias(found: re.Match[str]) -> str:
        return found[0] if found[1] is None else "{" + aliases[found[1]]

    if aliases:
        any_name = "|".join(map(re.escape, aliases))
        template = re.sub(r"\{\{|\{(" + any_name + r")(?=[}:!])", with_alias, template)
    named: dict[str | None, str] = {alias: name for name, alias in aliases.items()}
    try:
        return [
            _Part(words, named.get(name, name), style or "", conversion)
            for words, name, style, conversion in _FORMATTER.parse(template)
        ]
    except ValueError as error:
        raise UsageError(f"The template is wrong: {error}. Write a plain brace twice.") from None


def filled(template: str, rows: Any, mask: Mask, gap: Filled | None) -> Iterator[Filled | None]:
    """Each row's prompt. The template's words pass no mask.

    `gap` takes the place of a missing value. If that is None, the row has no prompt.
    """
    mask = cache(mask)
    pieces: list[list[Filled | None]] = []
    for words, name, style, conversion in _parts_of(template, rows):
        pieces.append([Filled(words, words, words)] * len(rows))
        if name is not None:
            texts = _Field(name, style, conversion, mask).texts(rows)
            pieces.append([text or gap for text in texts])
    for row in zip(*pieces, strict=True):
        if None in row:
            yield None
            continue
        whole, masked, formatted = zip(*row, strict=True)
        as_formatted = None if None in formatted else "".join(formatted)
        yield Filled("".join(whole), "".join(masked), as_formatted)


def column_of(rows: Any, name: str) -> Any:
    """A frame's Series, or a list."""
    is_frame = hasattr(rows, "columns")
    keys = _keys_of(rows)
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
    return rows[key] if is_frame else [row.get(key) for row in rows]


def _keys_of(rows: Any) -> list[Any]:
    if hasattr(rows, "columns"):
        return list(rows.columns)
    return list({key: None for row in rows for key in row})
