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
_QUOTES = "\"'"
# A flag with the space before it: `--name`, `--name=value` or `-o`.
_FLAG = re.compile(r"\s*(--[a-z][\w-]*(?:=\S+)?|-o)(?!\S)")
# A flag's value: quoted text, or a word that may go on as a type does, as in `list[str] | None`.
_VALUE = re.compile(r""" +(?:"[^"\n]*"|'[^'\n]*'|[^\s\[]+(?:\[[^\n]*?\](?=\s|$))?(?: *\| *\S+)*)""")


class Parser(argparse.ArgumentParser):
    """A parser for a magic's line. It raises UsageError where argparse would exit."""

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
        """Parse the words, and explain any unknown flag or stray word in a UsageError."""
        parsed, unparsed = self.parse_known_args(words)
        unknown = [word for word in unparsed if word.startswith("-")]
        if {"-h", "--help"} & {*unknown}:
            raise UsageError("For help, run `%%auggie?` or `%auggie help`.")
        if unknown:
            hint = suggest(unknown[0], self.flags)
            raise UsageError(f"{self.prog} has no flag {unknown[0]}.{hint}")
        takes_words = hasattr(parsed, "words")
        if takes_words:
            parsed.words += unparsed  # argparse leaves over the words that follow a flag.
        elif unparsed:
            where = " The prompt goes on the lines below." if "%%" in self.prog else ""
            raise UsageError(f"{self.prog} does not take {' '.join(unparsed)!r}.{where}")
        return parsed


def split(line: str) -> list[str]:
    """Split a line into words as a shell would, up to any `#` comment.

    Unlike in a shell, `dict[str, int]` is one word, and `C:\\data` keeps its backslash.
    """
    words: list[str] = []
    word = ""
    open_quote = ""
    open_brackets = 0
    for character in line + " ":  # The space ends the last word.
        may_open_quote = open_brackets or not word or word[-1] == "="  # Not the ' of "it's".
        if open_quote:
            if character == open_quote:
                open_quote = ""
        elif character in _QUOTES and may_open_quote:
            open_quote = character
        elif character in "[(":
            open_brackets += 1
        elif character in "])":
            open_brackets = max(0, open_brackets - 1)
        elif character.isspace() and not open_brackets:
            if word.startswith("#"):
                return words
            if word:
                _add_word(words, word)
            word = ""
            continue
        word += character
    if word:
        raise UsageError(f"A quote or a bracket is not closed in {shlex.quote(word.strip())}.")
    return words


def _add_word(words: list[str], word: str) -> None:
    """Append a word without its quotes. Around a `|`, as in `int | None`, it joins the last one."""
    if words and (word.startswith("|") or words[-1].endswith("|")):
        word = f"{words.pop()} {word}"
    is_quoted = word[0] in _QUOTES and word[-1] == word[0]
    words.append(word[1:-1] if is_quoted else word)


def leading_flags(message: str) -> tuple[str, str]:
    """Split a message from the panel into the flags at its start, as one line, and its prompt."""
    end = 0
    while flag := _FLAG.match(message, end):
        end = flag.end()
        if cell_parser().takes_a_value(flag[1]):
            value = _VALUE.match(message, end)
            if value:
                end = value.end()
    return message[:end].replace("\n", " "), message[end:].lstrip()


def amount(typed: Any) -> float:
    """Read dollars, such as `0.5` or `$0.50`. Raises ValueError unless finite and 0 or more."""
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
