"""The nesting of code or settings in any language, as indents, [sections] and brackets show it.

A place is an offset in the text. A part is a line with those that lie under it, or an item between
brackets. A part's heading is its start, up to a bracket or the end of the line.

The places are those of masked secrets. A place's key is the word that it is the value of, such as
"password", and its rivals are the other places with that key.
"""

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
    """Knows which parts of a text surround each of some places, given in ascending order."""

    def __init__(self, text: str, places: Sequence[int]) -> None:
        self._text = text
        # For each place, the parts that hold it, the innermost first.
        self._parts_around: dict[int, list[Span]] = {place: [] for place in places}
        parts = {*_indented_parts(text), *_bracketed_items(text)}
        for start, end in sorted(parts, key=_length):
            places_inside = places[bisect_left(places, start) : bisect_left(places, end)]
            for place in places_inside:
                self._parts_around[place].append((start, end))

    def key_at(self, place: int) -> str:
        """Return the last word before a place in its innermost part, or else in its headings.

        So in `password = ***` it is "password", and it is never a word of the item before.
        """
        start, _ = self._parts_around[place][0]
        words = words_in(self._text[start:place]) or self.headings_at(place)
        return words[-1] if words else ""

    def headings_at(self, place: int) -> list[str]:
        """Return the words in the headings that a place lies under, the outermost first."""
        return self._headings(self._parts_around[place])

    def block_at(self, place: int, key: str, rivals: Sequence[int]) -> list[str]:
        """Return the words of the largest part that belongs to this place alone.

        Such a part holds none of the `rivals` places, and has the word `key` only once, or as often
        as the innermost part has it. The words of the headings above the part come first.
        """
        parts = self._parts_around[place]
        most_uses_of_key = max(1, self._words(parts[0]).count(key))
        # Go outwards, and stop at the last part before one that is shared.
        for level, (part, outer) in enumerate(pairwise(parts)):
            start, end = outer
            has_a_rival = any(start <= rival < end for rival in rivals)
            if has_a_rival or self._words(outer).count(key) > most_uses_of_key:
                return self._headings(parts[level:]) + self._words(part)
        return self._words(parts[-1])

    def _words(self, part: Span) -> list[str]:
        return _WORD.findall(self._text, *part)

    def _headings(self, parts: list[Span]) -> list[str]:
        """Return the words in the headings of nested parts, the outermost first.

        `parts` start with the innermost, whose own heading is left out.
        """
        words: list[str] = []
        for (inner_start, _), (outer_start, _) in pairwise(parts):
            # A heading ends, at the latest, where the part inside it begins.
            latest_end = max(outer_start, inner_start)
            if heading := _HEADING.match(self._text, outer_start, latest_end):
                words = words_in(heading[0]) + words
        return words


def _length(part: Span) -> int:
    start, end = part
    return end - start


def _indented_parts(text: str) -> Iterator[Span]:
    """Yield the span of each line together with the lines that lie under it."""
    unfinished: list[tuple[int, int]] = []  # The depth and the start of each, the deepest last.
    for line in _LINE.finditer(text):
        depth = len(line["indent"])
        if line["content"].startswith("- "):  # YAML need not indent a list.
            depth += 1
        elif _SECTION.fullmatch(line[0]):  # Even lines with no indent lie under a [section].
            depth = -1
        # This line ends every part that is at least as deep.
        while unfinished and unfinished[-1][0] >= depth:
            _, start = unfinished.pop()
            yield start, line.start()
        unfinished.append((depth, line.start("content")))
    for _, start in unfinished:
        yield start, len(text)


def _bracketed_items(text: str) -> Iterator[Span]:
    """Yield the span of each item between brackets, with its comma and any comment after that."""
    starts: list[int] = []  # Where the current item began, for each open bracket.
    for punctuation in _PUNCTUATION.finditer(text):  # It matches strings too, so as to skip them.
        sign = punctuation.group()[0]
        ends_an_item = sign in ",)]}"
        if starts and ends_an_item:
            item = text[starts.pop() : punctuation.start()].lstrip()
            start = punctuation.start() - len(item)  # After the item's leading whitespace.
            if sign == ",":
                yield start, punctuation.end()
                starts.append(punctuation.end())
            else:
                yield start, punctuation.start()
        elif sign in "([{":
            starts.append(punctuation.end())
