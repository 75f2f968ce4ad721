"""Printed text as it ended, after a progress bar or a training loop has redrawn it."""

import re

from .printed import Printed

_MOVES = re.compile(r"[\r\x08]|\x1b\[\d*[A-GK]")
_PIECES = re.compile(r"([\r\n\x08]|\x1b\[[0-?]*+[ -/]*+[@-~])")
_STEP = re.compile(r"\x1b\[(\d{0,3})([A-GK])")
_BATCH = 64_000
_ROWS_IN_REACH = 20


class _Terminal:
    def __init__(self) -> None:
        self.lines = [""]
        self._row = 0
        self._column = 0

    def take(self, piece: str) -> None:
        line = self.lines[self._row]
        if piece == "\n":
            self._go(self._row + 1, 0)
        elif piece == "\r":
            self._column = 0
        elif piece == "\b":
            if self._column == len(line):  # Jupyter rubs it out.
                self.lines[self._row] = line[:-1]
            self._go(self._row, self._column - 1)
        elif step := _STEP.fullmatch(piece):
            self._steer(step[2], int(step[1] or 0))
        elif piece and not piece.startswith("\x1b["):
            end = self._column + len(piece)
            self.lines[self._row] = line[: self._column].ljust(self._column) + piece + line[end:]
            self._column = end

    def _steer(self, command: str, number: int) -> None:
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
        self._go(*places[command])

    def _go(self, row: int, column: int) -> None:
        self._row = max(0, row)
        self._column = max(0, column)
        self.lines += [""] * (self._row + 1 - len(self.lines))


def as_it_ended(text: str) -> str:
    if not _MOVES.search(text):
        return text
    terminal = _Terminal()
    for piece in _PIECES.split(text):
        terminal.take(piece)
    return "\n".join(terminal.lines)


class Screen(Printed):
    """It redraws before it cuts, so that a line's earlier states crowd nothing out."""

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self._limit = limit
        self._settled = Printed(limit)
        self._recent: list[str] = []
        self._recent_size = 0

    def write(self, text: str) -> int:
        self._recent.append(text)
        self._recent_size += len(text)
        if self._recent_size > _BATCH:
            self._settle()
        return super().write(text)

    def ended(self, limit: int | None = None) -> str:
        whole = Printed(self._limit)
        whole.extend(self._settled)
        whole.write(as_it_ended("".join(self._recent)))
        return whole.getvalue(limit)

    def _settle(self) -> None:
        text = "".join(self._recent)
        last_return = max(0, text.rfind("\r"))  # From there on, the cursor's column matters.
        drawn = as_it_ended(text[:last_return]) + text[last_return:]
        if len(drawn) > _BATCH // 2:
            drawn = as_it_ended(drawn)
        in_reach = "\n".join(drawn[-_BATCH // 2 :].split("\n")[-_ROWS_IN_REACH:])
        self._settled.write(drawn[: len(drawn) - len(in_reach)])
        self._recent = [in_reach]
        self._recent_size = len(in_reach)
