"""Finds the columns of secrets in a frame as pandas or polars prints it, by their header.

Both pad every line to one length. pandas aligns a column on the right, and polars draws its sides.
"""

import re
from collections.abc import Iterator

from .names import is_secret_name
from .syntax import Span
from .tables import holds_one

Line = tuple[int, str]  # Where it starts, and its text.
_PANDAS_HEADER = re.compile(r"(?: ++\w[\w.()/#-]*+| ++\.\.\.)++(?:  \\)?")
_PANDAS_FIELD = re.compile(r"(?<=  )\S++(?: \S++)*+")
_POLARS_FIELD = re.compile(r"(?<=[│┆] )[^│┆]*[^│┆\s]")
# As `isna` and `describe` print under a column's name.
_STATISTIC = re.compile(r"True|False|true|false|NaN|None|null|<NA>|-?\d{1,7}|-?\d++\.\d\S*+")
_LONGEST_LINE = 4000


def framed_secrets(text: str, name_ends: list[int]) -> list[Span]:
    spans: list[Span] = []
    done = 0
    for name_end in name_ends:
        if name_end < done:
            continue
        start = text.rfind("\n", 0, name_end) + 1
        done = text.find("\n", name_end)
        if done < 0:
            break
        header = text[start:done]
        names = _secret_columns(header) if len(header) < _LONGEST_LINE else {}
        is_indented_code = text.startswith(" ", done + 1)  # A frame's first row has its label.
        if names and not is_indented_code:
            lines = list(_lines_below(text, header, done + 1))
            spans += _secrets_in(lines, header, names)
            done += sum(len(line) + 1 for _, line in lines)
    return spans


def _secret_columns(header: str) -> dict[int, str]:
    """Return the names of secrets in a line that is a frame's header, by their aligned edge."""
    if not (header.startswith("│") or _PANDAS_HEADER.fullmatch(header)):
        return {}
    names = {edge: field[0].replace(" ", "_") for edge, field in _fields(header, header).items()}
    return {edge: name for edge, name in names.items() if is_secret_name(name)}


def _fields(line: str, header: str) -> dict[int, re.Match[str]]:
    """Return the fields of a line under this header, by the edge on which they are aligned."""
    if header.startswith("│"):
        return {field.start(): field for field in _POLARS_FIELD.finditer(line)}
    return {field.end(): field for field in _PANDAS_FIELD.finditer(line)}


def _lines_below(text: str, header: str, start: int) -> Iterator[Line]:
    """Yield the lines from `start` that have the header's length, or may have had before a mask."""
    while start < len(text):
        end = text.find("\n", start)
        line = text[start : end if end >= 0 else len(text)]
        if len(line) != len(header) and "***" not in line:
            return
        yield start, line
        start += len(line) + 1


def _secrets_in(lines: list[Line], header: str, names: dict[int, str]) -> Iterator[Span]:
    """Yield the values under these names. polars has its rows below a rule."""
    rules = (at for at, (_, line) in enumerate(lines) if line.startswith("╞"))
    for start, line in lines[next(rules, 0) :]:
        is_aligned = len(line) == len(header)
        for edge, field in _fields(line, header).items():
            is_a_value = is_aligned and not _STATISTIC.fullmatch(field[0])
            if is_a_value and edge in names and holds_one(names[edge], field[0]):
                yield start + field.start(), start + field.end()
