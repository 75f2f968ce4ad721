"""Cuts growing markdown into chunks that never change again, so that each is sent only once."""

import re

from ..text import fence_after
from .markup import MAX_HIGHLIGHTED

_ENOUGH = 600
_TOO_LONG = 1500
_TABLE_RULE = re.compile(r" *+\|?[ :]*+-[-|: ]*+\n")


class Chunker:
    """A chunk ends between blocks. Inside a huge one, the next repeats its fence or its header."""

    def __init__(self) -> None:
        self.frozen: list[str] = []
        self._seen = ""
        self._pending = ""
        self._fence = self._opening = self._previous = ""
        self._fenced_size = 0

    def accepts(self, text: str) -> bool:
        return text.startswith(self._seen)

    def advance(self, text: str) -> str:
        """Take the text so far, and return the open chunk that follows the frozen ones."""
        at = len(self._seen)
        while end := text.find("\n", at) + 1 or self._soft_break(text, at):
            self._take(text[at:end])
            at = end
        self._seen = text[:at]
        return self._pending + text[at:]

    def _soft_break(self, text: str, at: int) -> int:
        if len(text) - at < 2 * _TOO_LONG:
            return 0
        return text.rfind(" ", at + 1, at + _TOO_LONG) + 1 or at + _TOO_LONG + 1

    def _take(self, line: str) -> None:
        fence = fence_after(line, self._fence, math=True)
        if not self._fence and not line.strip():
            self._opening = ""
        at_block_start = not self._fence and not self._previous.strip() and not line[0].isspace()
        if len(self._pending) > (_ENOUGH if at_block_start else _TOO_LONG):
            self.frozen.append(self._pending)
            plain = self._fence and self._fenced_size > MAX_HIGHLIGHTED
            self._pending = f"{self._fence}\n" if plain else self._opening
        if self._fence:
            self._fenced_size += len(line)
            if not fence:
                self._fence = self._opening = ""
        elif fence:
            self._fence = fence
            self._opening = line[:80].strip() + "\n"
            self._fenced_size = 0
        elif (
            "|" in self._previous and len(self._previous) < _ENOUGH and _TABLE_RULE.fullmatch(line)
        ):
            self._opening = self._previous + line
        self._pending += line
        self._previous = line
