"""The magics' arguments. Help, completion and the reference are all read from these parsers."""

import argparse
import math
import shlex
from functools import cache
from typing import Any, NoReturn

from ..errors import UsageError, suggest
from ..modes import APPROVE_MODES, TOOL_SETS

THINKING_LEVELS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
SUBCOMMANDS = {
    "status": "Show each conversation, its model and its agent. This is the default.",
    "doctor": "Check Node, the agent, the model and its key, the bridge, dialogs and the notebook.",
    "install": "Install the pi that fits your Node, under COSMOS_HOME.",
    "login": "Ask for a provider's key, without echo, save it and use it. An empty key forgets it.",
    "connect": "Use an OpenAI-compatible server, such as Ollama, in this kernel.",
    "model": "Choose the conversation's model, by name or from a list.",
    "thinking": "Choose the conversation's thinking level.",
    "commands": "List the agent's own /commands, skills and templates.",
    "compact": "Replace the older part of the conversation with a summary.",
    "new": "Start an empty conversation.",
    "sessions": "List this folder's saved conversations.",
    "resume": "Continue a saved conversation.",
    "fork": "Continue a copy of a saved conversation.",
    "name": "Name the conversation.",
    "cost": "Show what the conversation has cost, and return the report.",
    "export": "Write the conversation, redacted, as a page, as .jsonl or to MongoDB.",
    "delete": "Delete the agent's file of this conversation, or of a saved one.",
    "sent": "Show what the last turn was sent of the notebook.",
    "steer": "Send a message to the running turn.",
    "abort": "Stop the running turn, and those that wait for it.",
    "restart": "Start a new agent process on the same conversation.",
    "logs": "Show the end of the agent's log.",
    "code": "Put the last turn's successful Python into a new cell.",
    "undo": "Take back the last turn: its variables, files, cells, words and recording.",
    "revoke": "Ask again for a tool that is always allowed, or with no name for all.",
    "accept": "Take the last answer that may be out of date for current.",
    "freeze": "Write a copy of the notebook with no agent in it.",
    "trust": "Show the code in recordings that were made elsewhere, and sign them.",
    "forget": "Delete the last turn's recording.",
}
_WORDS = {
    "login": "PROVIDER",
    "connect": "URL [MODEL]",
    "model": "NAME",
    "thinking": "LEVEL",
    "compact": "INSTRUCTIONS",
    "resume": "NAME",
    "fork": "NAME",
    "delete": "NAME",
    "name": "NAME",
    "export": "PATH",
    "steer": "MESSAGE",
    "revoke": "TOOL",
    "freeze": "PATH",
    "forget": "last|all",
}


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str) -> None:
        super().__init__(prog, description=description, add_help=False, allow_abbrev=False)

    @property
    def flags(self) -> list[str]:
        return list(self._option_string_actions)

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
    add("--append", action="store_true", help="Keep this cell's earlier turns when it runs again.")
    add("--bg", action="store_true", help="Return at once. -o then binds a handle.")
    return parser


@cache
def subcommand_parser(name: str) -> Parser:
    parser = Parser(f"%auggie {name}", SUBCOMMANDS[name])
    add = parser.add_argument
    if name in _WORDS:
        add("words", nargs="*", metavar=_WORDS[name])
    add("--session", metavar="NAME", help="Address the conversation of this name.")
    if name == "connect":
        add("--key", action="store_true", help="Ask for the server's key.")
        add(
            "--context-window", type=int, metavar="N", help="In tokens, if the server does not say."
        )
        add("--max-tokens", type=int, default=4096, metavar="N", help="The longest answer.")
        add("--images", action="store_true", help="The models can see images.")
    elif name == "cost":
        add("--all", action="store_true", help="Every conversation of this folder.")
    elif name == "export":
        add("--mongo", metavar="HANDLE", help="A pymongo client, database or collection.")
        add("--all", action="store_true", help="Also the turns that were edited away or undone.")
        add("--raw", action="store_true", help="Do not redact it.")
    elif name == "delete":
        add("--all", action="store_true", help="Every conversation of this folder.")
        add("--yes", action="store_true", help="Delete without asking.")
    elif name == "sent":
        add("--all", action="store_true", help="For every turn of the conversation.")
    elif name == "forget":
        add("--all", action="store_true", help="Every recording in this folder.")
    elif name == "accept":
        add("--all", action="store_true", help="Every such answer of the conversation.")
    elif name == "trust":
        add("--yes", action="store_true", help="Sign without asking.")
    if name in ("export", "freeze"):
        add("--force", action="store_true", help="Replace a file that is there.")
    return parser


def subcommand_usage(name: str) -> str:
    return f"{name} {_WORDS.get(name, '')}".strip()


def cell_help() -> str:
    subcommands = [f"  {subcommand_usage(n):22}{summary}" for n, summary in SUBCOMMANDS.items()]
    return "\n".join(
        [
            cell_parser().format_help().replace("%%%%", "%%"),
            "In a prompt, $`expr` attaches a description of a Python value. For example:\n",
            "  %%auggie -o odd --as list[str]\n  Which columns of $`orders` look wrong?\n",
            "%auggie SUBCOMMAND [--session NAME] controls the agent:\n",
            *subcommands,
            "\n`%config Auggie` lists the settings.",
        ]
    )
