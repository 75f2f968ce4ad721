"""Finds the columns of secrets in CSV and its like, by their header."""

import re
from collections.abc import Iterator

from .names import CLUES, is_secret, is_secret_name
from .syntax import MARGIN, Span, is_stand_in

_LAST_IN_A_FIELD = {clue: re.compile(rf'{clue}[\w-]{{0,40}}+"?(?=[,;\t|\r\n\v])') for clue in CLUES}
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


def tabled_secrets(text: str, lowered: str) -> list[Span]:
    if "\n" not in text:
        return []
    spans: list[Span] = []
    done = 0
    for start, end in sorted(_lines_with_a_clue(lowered)):
        header = _HEADER.fullmatch(text, start, end)
        if not header or start < done:
            continue
        names = [
            name.strip('" ').replace(" ", "_") for name in header["names"].split(header["sign"])
        ]
        columns = [at for at, name in enumerate(names) if is_secret_name(name)]
        for row in _rows(header, len(names)) if columns else []:
            done = row[-1][1]
            spans += [row[at] for at in columns if _holds_one(names[at], text[slice(*row[at])])]
    return spans


def _lines_with_a_clue(lowered: str) -> set[Span]:
    lines = set()
    for clue, pattern in _LAST_IN_A_FIELD.items():
        position = 0 if clue in lowered else -1
        while position >= 0 and (found := pattern.search(lowered, position)):
            start = lowered.rfind("\n", 0, found.start()) + 1
            position = lowered.find("\n", found.end())
            if 0 < position - start < _LONGEST_HEADER:
                lines.add((start, position))
    return lines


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


def _holds_one(name: str, value: str) -> bool:
    return not is_stand_in(value) and value != name and is_secret(name, value)
