"""Printed text as it ended, after a progress bar or a training loop has redrawn it."""

import re

from .printed import Printed

_CURSOR_MOVE = re.compile(r"[\r\x08]|\x1b\[\d*[A-GK]")
_PIECES = re.compile(r"([\r\n\x08]|\x1b\[[0-?]*+[ -/]*+[@-~])")
_CURSOR_COMMAND = re.compile(r"\x1b\[(\d{0,3})([A-GK])")
_BATCH = 64_000  # How many characters are gathered before they are redrawn.
_ROWS_IN_REACH = 20  # How far up the cursor can still go after that.


class _Terminal:
    """Just enough of a terminal to follow a progress bar: lines of text, and a cursor."""

    def __init__(self) -> None:
        self.lines = [""]
        self._row = 0
        self._column = 0

    def take(self, piece: str) -> None:
        """Apply a control character, an escape sequence, or text that overwrites at the cursor.

        Other escape sequences, such as colours, are dropped.
        """
        line = self.lines[self._row]
        if piece == "\n":
            self._move_cursor(self._row + 1, 0)
        elif piece == "\r":
            self._column = 0
        elif piece == "\b":
            if self._column == len(line):  # Jupyter rubs it out.
                self.lines[self._row] = line[:-1]
            self._move_cursor(self._row, self._column - 1)
        elif escape := _CURSOR_COMMAND.fullmatch(piece):
            digits, command = escape.groups()
            self._run_command(command, int(digits or 0))
        elif piece and not piece.startswith("\x1b["):
            end = self._column + len(piece)
            self.lines[self._row] = line[: self._column].ljust(self._column) + piece + line[end:]
            self._column = end

    def _run_command(self, command: str, number: int) -> None:
        """Apply an ANSI command: K erases in the line, and A to G move the cursor.

        For K, `number` 0 erases from the cursor on, 1 up to the cursor, and any other the whole
        line.
        """
        if command == "K":
            line = self.lines[self._row]
            kept = {0: line[: self._column], 1: " " * self._column + line[self._column :]}
            self.lines[self._row] = kept.get(number, "")
            return
        steps = number or 1
        places = {
            "A": (self._row - steps, self._column),
            "B": (self._row + steps, self._column),
            "C": (self._row, self._column + steps),
            "D": (self._row, self._column - steps),
            "E": (self._row + steps, 0),
            "F": (self._row - steps, 0),
            "G": (self._row, steps - 1),
        }
        self._move_cursor(*places[command])

    def _move_cursor(self, row: int, column: int) -> None:
        self._row = max(0, row)
        self._column = max(0, column)
        self.lines += [""] * (self._row + 1 - len(self.lines))


def as_it_ended(text: str) -> str:
    """Return text as a terminal would show it, after its carriage returns and cursor moves."""
    if not _CURSOR_MOVE.search(text):
        return text
    terminal = _Terminal()
    for piece in _PIECES.split(text):
        terminal.take(piece)
    return "\n".join(terminal.lines)


class RedrawnText(Printed):
    """A bounded stream that can also give its text as a terminal would end up showing it.

    It redraws before it cuts, so that a line's earlier states crowd nothing out. `getvalue` still
    gives the text as it was written.
    """

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self._limit = limit
        self._settled = Printed(limit)  # Redrawn, and now out of the cursor's reach.
        self._recent: list[str] = []  # What follows that, which later text may still redraw.
        self._recent_size = 0

    def write(self, text: str) -> int:
        self._recent.append(text)
        self._recent_size += len(text)
        if self._recent_size > _BATCH:
            self._settle()
        return super().write(text)

    def ended(self, limit: int | None = None) -> str:
        """Return the text as the screen now shows it, with its middle cut out if over the limit."""
        whole = Printed(self._limit)
        whole.extend(self._settled)
        whole.write(as_it_ended("".join(self._recent)))
        return whole.getvalue(limit)

    def _settle(self) -> None:
        """Redraw the recent text, and move all but its last rows to the settled text."""
        text = "".join(self._recent)
        last_return = max(0, text.rfind("\r"))  # From there on, the cursor's column matters.
        drawn = as_it_ended(text[:last_return]) + text[last_return:]
        if len(drawn) > _BATCH // 2:
            drawn = as_it_ended(drawn)
        in_reach = "\n".join(drawn[-_BATCH // 2 :].split("\n")[-_ROWS_IN_REACH:])
        self._settled.write(drawn[: len(drawn) - len(in_reach)])
        self._recent = [in_reach]
        self._recent_size = len(in_reach)
