"""How a subcommand is declared. Help, completion and the reference are all read from that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

from ...app.flags import Parser
from .invocation import Invocation

Handler = Callable[[Invocation], Any]


class Addresses(Enum):
    """The conversation that a subcommand means, where there is no --session."""

    MAIN = auto()
    LATEST = auto()  # That of the latest turn.
    RUNNING = auto()  # The only one that is busy.


@dataclass(frozen=True)
class Flag:
    name: str
    help: str
    value: str = ""  # What the help calls its value. Without one, it is a switch.
    type: Callable[[str], Any] = str
    default: Any = None


@dataclass(frozen=True)
class Subcommand:
    handler: Handler
    summary: str
    words: str = ""  # What the help calls the words that follow its name.
    flags: Sequence[Flag] = ()
    free_text: bool = False  # The rest of the line is one text, quotes and dashes included.
    addresses: Addresses = Addresses.MAIN
    may_open: bool = False  # --session may name a conversation that there is not yet.
    sets_up_a_model: bool = False  # Its failure is no error under COSMOS_REPLAY=only.
    alters_records: bool = False  # It changes recordings or saved files, so a check skips it.
    check_line: Callable[[str], None] = lambda _: None  # May refuse the line before it is parsed.

    @property
    def name(self) -> str:
        return self.handler.__name__

    @property
    def usage(self) -> str:
        return f"{self.name} {self.words}".strip()

    @cached_property
    def parser(self) -> Parser:
        parser = Parser(f"%auggie {self.name}", self.summary)
        add = parser.add_argument
        if self.words:
            add("words", nargs="*", metavar=self.words)
        add("--session", metavar="NAME", help="Address the conversation of this name.")
        for flag in self.flags:
            if flag.value:
                add(
                    flag.name,
                    help=flag.help,
                    metavar=flag.value,
                    type=flag.type,
                    default=flag.default,
                )
            else:
                add(flag.name, help=flag.help, action="store_true")
        return parser


SUBCOMMANDS: dict[str, Subcommand] = {}


def subcommand(summary: str, **fields: Any) -> Callable[[Handler], Handler]:
    """Make a decorator that registers a function as the subcommand of the same name.

    `summary` is its line in the help. `fields` are further fields of Subcommand.
    """

    def declare(handler: Handler) -> Handler:
        SUBCOMMANDS[handler.__name__] = Subcommand(handler, summary, **fields)
        return handler

    return declare
