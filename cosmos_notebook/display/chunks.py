"""Cuts growing markdown into chunks that never change again, so that each is sent only once."""

import re

from ..text import fence_after
from .markup import MAX_HIGHLIGHTED

_ENOUGH = 600  # Past this many characters, a chunk ends at the next block.
_TOO_LONG = 1500  # Past this many, it ends at the next line, even inside a block.
_TABLE_RULE = re.compile(r" *+\|?[ :]*+-[-|: ]*+\n")


class Chunker:
    """Cuts one text. A chunk ends between Markdown blocks where it can.

    When a huge code block or table is cut, the next chunk repeats its fence or its header.
    """

    def __init__(self) -> None:
        self.frozen: list[str] = []
        self._seen = ""  # The text that has been taken, line by line.
        self._pending = ""  # The lines of the open chunk.
        self._fence = ""  # That of the code or math block which is open, if one is.
        self._opening = ""  # The open block's fence line or table header, to repeat after a cut.
        self._previous = ""  # The last line taken.
        self._fenced_size = 0  # The characters so far inside the open fence.

    def accepts(self, text: str) -> bool:
        """Tell whether `text` goes on from what has been taken. If not, it needs a new Chunker."""
        return text.startswith(self._seen)

    def advance(self, text: str) -> str:
        """Take the text so far, and return the open chunk that follows the frozen ones."""
        at = len(self._seen)
        while end := self._end_of_line(text, at):
            self._take(text[at:end])
            at = end
        self._seen = text[:at]
        return self._pending + text[at:]

    def _end_of_line(self, text: str, start: int) -> int:
        """Return the offset just past the line that begins at `start`, or 0 if it is unfinished.

        An unfinished line that has grown very long is broken, at a space if it has one.
        """
        newline = text.find("\n", start)
        if newline >= 0:
            return newline + 1
        if len(text) - start < 2 * _TOO_LONG:
            return 0
        space = text.rfind(" ", start + 1, start + _TOO_LONG)
        return space + 1 if space >= 0 else start + _TOO_LONG + 1

    def _take(self, line: str) -> None:
        """Add a line to the open chunk, after freezing that chunk if it is long enough."""
        if not self._fence and not line.strip():  # A blank line ends a table.
            self._opening = ""
        at_block_start = not self._fence and not self._previous.strip() and not line[0].isspace()
        if len(self._pending) > (_ENOUGH if at_block_start else _TOO_LONG):
            self.frozen.append(self._pending)
            # A bare fence names no language, so the rest of a huge block is not highlighted.
            too_long_to_highlight = self._fence and self._fenced_size > MAX_HIGHLIGHTED
            self._pending = f"{self._fence}\n" if too_long_to_highlight else self._opening
        self._follow_blocks(line)
        self._pending += line
        self._previous = line

    def _follow_blocks(self, line: str) -> None:
        """Note whether this line opens or closes a fenced block, or ends a table's header."""
        fence = fence_after(line, self._fence, math=True)
        if self._fence:
            self._fenced_size += len(line)
            if not fence:
                self._fence = ""
                self._opening = ""
        elif fence:
            self._fence = fence
            self._opening = line[:80].strip() + "\n"
            self._fenced_size = 0
        elif _is_table_header(self._previous, line):
            self._opening = self._previous + line


def _is_table_header(titles: str, rule: str) -> bool:
    """Tell whether two lines begin a table, with titles that are short enough to repeat."""
    return "|" in titles and len(titles) < _ENOUGH and bool(_TABLE_RULE.fullmatch(rule))
