"""The cell magic's flags, and how a magic's line is read."""

import argparse
import math
import re
import shlex
from functools import cache
from typing import Any, NoReturn

from ..errors import UsageError, suggest
from ..modes import APPROVE_MODES, TOOL_SETS

THINKING_LEVELS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
_FLAG = re.compile(r"\s*(--[a-z][\w-]*(?:=\S+)?|-o)(?!\S)")
_VALUE = re.compile(r""" +(?:"[^"\n]*"|'[^'\n]*'|[^\s\[]+(?:\[[^\n]*?\](?=\s|$))?(?: *\| *\S+)*)""")


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str) -> None:
        super().__init__(prog, description=description, add_help=False, allow_abbrev=False)

    @property
    def flags(self) -> list[str]:
        return list(self._option_string_actions)

    def takes_a_value(self, flag: str) -> bool:
        action = self._option_string_actions.get(flag)
        return action is not None and action.nargs != 0

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{self.prog}: {message}. See `%%auggie?`.")

    def read(self, words: list[str]) -> argparse.Namespace:
        known, rest = self.parse_known_args(words)
        flags = [word for word in rest if word.startswith("-")]
        if {"-h", "--help"} & {*flags}:
            raise UsageError("For help, run `%%auggie?` or `%auggie help`.")
        if flags:
            raise UsageError(f"{self.prog} has no flag {flags[0]}.{suggest(flags[0], self.flags)}")
        if hasattr(known, "words"):
            known.words += rest
        elif rest:
            where = " The prompt goes on the lines below." if "%%" in self.prog else ""
            raise UsageError(f"{self.prog} does not take {' '.join(rest)!r}.{where}")
        return known


def split(line: str) -> list[str]:
    """Words as a shell would see them, but `dict[str, int]` is one, and so is `C:\\data`."""
    words: list[str] = []
    word = ""
    quote = ""
    depth = 0
    for character in line + " ":
        if quote:
            quote = "" if character == quote else quote
        elif character in "\"'" and (depth or not word or word[-1] == "="):
            quote = character
        elif character in "[(":
            depth += 1
        elif character in "])":
            depth = max(0, depth - 1)
        elif character.isspace() and not depth:
            if word.startswith("#"):
                return words
            if word and words and "|" in (word[0], words[-1][-1]):  # As in `int | None`.
                word = f"{words.pop()} {word}"
            words += [word[1:-1] if word[0] == word[-1] in "\"'" else word] if word else []
            word = ""
            continue
        word += character
    if word:
        raise UsageError(f"A quote or a bracket is not closed in {shlex.quote(word.strip())}.")
    return words


def leading_flags(message: str) -> tuple[str, str]:
    """Those that a message in the panel begins with, and its prompt."""
    end = 0
    while flag := _FLAG.match(message, end):
        value = cell_parser().takes_a_value(flag[1]) and _VALUE.match(message, flag.end())
        end = (value or flag).end()
    return " ".join(message[:end].split("\n")), message[end:].lstrip()


def amount(typed: Any) -> float:
    value = float(str(typed).removeprefix("$"))
    if not math.isfinite(value) or value < 0:
        raise ValueError(typed)
    return value


@cache
def cell_parser() -> Parser:
    parser = Parser("%%auggie", "Send the cell's text to the agent, and stream its work here.")
    add = parser.add_argument
    thinking = f"Think this hard, for this cell only: {', '.join(THINKING_LEVELS)}."
    tools = "What the model is offered: everything; no shell and no file writes; nothing."
    add("-o", dest="output", metavar="NAME", help="Bind the answer to this variable.")
    add("--as", dest="returns", metavar="TYPE", help="Validate the answer as this Python type.")
    add("--image", action="append", default=[], metavar="X", help="Attach a path or a figure.")
    add("--model", metavar="M", help="Use this model for this cell only.")
    add("--thinking", type=str.lower, choices=THINKING_LEVELS, metavar="LEVEL", help=thinking)
    add("--tools", type=str.lower, choices=TOOL_SETS, help=tools)
    add("--session", metavar="NAME", help="Use a separate conversation of this name.")
    add("--approve", type=str.lower, choices=APPROVE_MODES, help="What tool calls need.")
    add("--max-cost", type=amount, metavar="USD", help="Abort the turn past this amount.")
    add("--fresh", action="store_true", help="Ask again, even if the turn could replay.")
    add("--rerun", action="store_true", help="Replay even Python that appends or runs programs.")
    add("--append", action="store_true", help="Keep this cell's earlier turns when it runs again.")
    add("--bg", action="store_true", help="Return at once. -o then binds a handle.")
    return parser
