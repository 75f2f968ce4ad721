"""Quotes and line breaks, as they look in source, in a listing or diff, and in a JSON string."""

import re

Span = tuple[int, int]

# What a diff, grep or a numbered listing puts before a line, with the line's own indent.
MARGIN = (
    r"(?:[\w./-]{1,80}?[:-](?=\d{1,7}[:-]))?[ \t]{0,80}+[+>-]?[ \t]{0,80}+"
    r"(?:\d{1,7}+(?:[:|→\t -]| \|))?[ \t]{0,80}+"
)
BREAK = rf"[ \t\r\v]{{0,80}}+\n{MARGIN}"
GAP = rf"(?:\\{{0,2}}{BREAK}|[^\S\n]{{1,80}}+)"
QUOTE = r"""(?:\\{0,3}["'])"""

_OPENING = re.compile(r"""(?P<prefix>[bfruBFRUE]{0,2})(?P<quote>(?:\\?"){3}|'''|\\{0,3}["'])""")
_BODIES = {
    '"': re.compile(r'(?:[^"\\\r\n\v]++|\\[^\r\n]|\v\n?)*+'),
    "'": re.compile(r"(?:[^'\\\r\n\v]++|\\[^\r\n]|\v\n?|'')*+"),
}
_ESCAPED_BODY = re.compile(r"""(?:[^"\\\r\n\v]++|\\\\\\["']|\\[^"'\r\n\v]|\v\n?)*+""")
_TWICE_ESCAPED_BODY = re.compile(r"""(?:[^"\\\r\n\v]++|\\++(?!["']))*+""")
_LONGEST_BLOCK = 8192
_FROM_A_QUOTE = re.compile(r"""["'][^\n]*+""")
# As in "$DB_PASSWORD", "{password}", "%s" and "<pad>".
_STAND_IN = re.compile(
    r"\$[{(]|(?:\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|\{.*\}|<[\w|/ -]{1,40}>|\[[A-Z]{1,8}\]"
    r"|%s|%\(\w+\)s|\?|\s*)\Z"
)


class Literal:
    """A quoted string. One that is never closed runs to the end of its line."""

    def __init__(self, opening: re.Match[str]) -> None:
        text = opening.string
        self.quote = opening["quote"]
        start = opening.end()
        stop = _end_of_body(text, start, self.quote)
        self.value = text[start:stop]
        self.span = (start, stop)
        if "\n" in self.value:
            self.span = (stop - len(self.value.lstrip()), start + len(self.value.rstrip()))
        self.is_computed = "f" in opening["prefix"].lower() and "{" in self.value
        self.is_closed = text.startswith(self.quote, stop)
        self.end = stop + len(self.quote) if self.is_closed else stop


def literal_at(text: str, position: int) -> Literal | None:
    opening = _OPENING.match(text, position)
    return Literal(opening) if opening else None


def _end_of_body(text: str, start: int, quote: str) -> int:
    if quote.count(quote[-1]) == 3:
        closing = text.find(quote, start, start + _LONGEST_BLOCK)
        if closing >= 0:
            return closing
        quote = quote[-1]
    escaped = _ESCAPED_BODY if len(quote) == 2 else _TWICE_ESCAPED_BODY
    body = _BODIES.get(quote, escaped).match(text, start)
    return body.end() if body else start


def is_stand_in(value: str) -> bool:
    return _STAND_IN.match(value) is not None


def line_before(text: str, position: int) -> str:
    return text[max(0, position - 200) : position].rpartition("\n")[2]


def with_plain_breaks(text: str) -> str:
    r"""Turns each `\n` in a string into `\v` and a line break, which keeps every position."""
    if "\\" not in text:
        return text
    return _FROM_A_QUOTE.sub(_unescaped, text)


def _unescaped(found: re.Match[str]) -> str:
    return found[0].replace(r"\r\n", "\v\v\v\n").replace(r"\n", "\v\n").replace(r"\t", "\t\t")


def lowercase(text: str) -> str:
    """Keeps every position, though the lower case of a dotted capital I is two characters."""
    return text.replace("İ", "i").lower()
