"""The nesting of code or settings in any language, as indents, [sections] and brackets show it."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ..masking.syntax import Span

_WORD = re.compile(r"\w+")
_LINE = re.compile(r"^(?P<indent>[ \t]*+)(?P<content>\S.*)", re.MULTILINE)
_SECTION = re.compile(r"\[\[?[\w. \"'-]++\]\]?\s*+(?:[#;].*)?")
_PUNCTUATION = re.compile(r""""[^"\n]*+"|'[^'\n]*+'|[(\[{}\])]|,(?:[ \t]*+(?:\#|//).*)?""")
_HEADING = re.compile(r"\s*+\[{0,2}[^(\[{\n]*+")


def words_in(text: str) -> list[str]:
    return _WORD.findall(text)


class Outline:
    """Knows the parts of a text around some places in it, which are given in order."""

    def __init__(self, text: str, places: Sequence[int]) -> None:
        self._text = text
        self._around: dict[int, list[Span]] = {place: [] for place in places}
        parts = {*_indented_parts(text), *_bracketed_items(text)}
        for start, end in sorted(parts, key=lambda part: part[1] - part[0]):
            for place in places[bisect_left(places, start) : bisect_left(places, end)]:
                self._around[place].append((start, end))

    def key_at(self, place: int) -> str:
        """The word that introduces it, which is never one of the item before."""
        start, _ = self._around[place][0]
        words = words_in(self._text[start:place]) or self.headings_at(place)
        return words[-1] if words else ""

    def headings_at(self, place: int) -> list[str]:
        return self._headings(self._around[place])

    def block_at(self, place: int, key: str, rivals: Sequence[int]) -> list[str]:
        """The words of the largest part with no rival and no second key, after its headings."""
        parts = self._around[place]
        keys_allowed = max(1, self._words(parts[0]).count(key))
        for at, (start, end) in enumerate(parts[1:]):
            has_a_rival = any(start <= rival < end for rival in rivals)
            if has_a_rival or self._words((start, end)).count(key) > keys_allowed:
                return self._headings(parts[at:]) + self._words(parts[at])
        return self._words(parts[-1])

    def _words(self, part: Span) -> list[str]:
        return _WORD.findall(self._text, *part)

    def _headings(self, parts: list[Span]) -> list[str]:
        """Of each part but the innermost, the outermost first."""
        words: list[str] = []
        for (inner_start, _), (start, _) in pairwise(parts):
            if heading := _HEADING.match(self._text, start, max(start, inner_start)):
                words[:0] = words_in(heading[0])
        return words


def _indented_parts(text: str) -> Iterator[Span]:
    """Each line with those that lie under it."""
    unfinished: list[tuple[int, int]] = []
    for line in _LINE.finditer(text):
        depth = len(line["indent"])
        if line["content"].startswith("- "):  # YAML need not indent a list.
            depth += 1
        elif _SECTION.fullmatch(line[0]):
            depth = -1
        while unfinished and unfinished[-1][0] >= depth:
            yield unfinished.pop()[1], line.start()
        unfinished.append((depth, line.start("content")))
    for _, start in unfinished:
        yield start, len(text)


def _bracketed_items(text: str) -> Iterator[Span]:
    """A comment after an item's comma is a part of it."""
    starts: list[int] = []
    for found in _PUNCTUATION.finditer(text):
        sign = found[0][0]
        if starts and sign in ",)]}":
            item = text[starts.pop() : found.start()].lstrip()
            yield found.start() - len(item), found.end() if sign == "," else found.start()
            if sign == ",":
                starts.append(found.end())
        elif sign in "([{":
            starts.append(found.end())
