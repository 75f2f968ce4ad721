"""Finds the columns of secrets in CSV and its like, by their header."""

import re
from collections.abc import Iterator

from .names import is_secret_in_column, is_secret_name
from .syntax import MARGIN, Span, is_stand_in

_END_OF_A_FIELD = re.compile(r'"?[,;\t|\r\n\v]')
_NAME = r'"?[^\W\d][\w .()/#-]{0,60}+"?'
_HEADER = re.compile(
    rf"\ufeff?{MARGIN}(?P<names>(?:{_NAME})?(?P<sign>[,;\t|]){_NAME}(?:(?P=sign){_NAME})*+)[\r\v]*+"
)
_FIELDS = {
    sign: re.compile(rf'(?:"(?P<quoted>(?:[^"\n]|"")*+)"|(?P<bare>[^{sign}\r\n\v]*+))[{sign}]?')
    for sign in ",;\t|"
}
_MARGIN = re.compile(MARGIN)
_LONGEST_HEADER = 4000


def tabled_secrets(text: str, name_ends: list[int]) -> list[Span]:
    spans: list[Span] = []
    done = 0
    for start, end in _possible_headers(text, name_ends):
        header = _HEADER.fullmatch(text, start, end)
        if not header or start < done:
            continue
        names = [
            name.strip('" ').replace(" ", "_") for name in header["names"].split(header["sign"])
        ]
        columns = [at for at, name in enumerate(names) if is_secret_name(name)]
        for row in _rows(header, len(names)) if columns else []:
            done = row[-1][1]
            spans += [row[at] for at in columns if holds_one(names[at], text[slice(*row[at])])]
    return spans


def _possible_headers(text: str, name_ends: list[int]) -> Iterator[Span]:
    end = 0
    for name_end in name_ends:
        if name_end <= end or not _END_OF_A_FIELD.match(text, name_end):
            continue
        start = text.rfind("\n", 0, name_end) + 1
        end = text.find("\n", name_end)
        if end < 0:
            return
        if end - start < _LONGEST_HEADER:
            yield start, end


def _rows(header: re.Match[str], width: int) -> Iterator[list[Span]]:
    """The fields of each line below, up to one that is no row."""
    text = header.string
    has_a_margin = bool(text[header.start() : header.start("names")].strip("\ufeff"))
    start = header.end() + 1
    while start < len(text):
        end = text.find("\n", start)
        end = len(text) if end < 0 else end
        if has_a_margin and (margin := _MARGIN.match(text, start, end)):
            start = margin.end()
        if text.find(header["sign"], start, end) < 0:
            return
        fields = _FIELDS[header["sign"]].finditer(text, start, end)
        row = [field.span(field.lastgroup or 0) for field in fields]
        if len(row) >= width:
            yield row
        start = end + 1


def holds_one(name: str, value: str) -> bool:
    return not is_stand_in(value) and value != name and is_secret_in_column(name, value)
