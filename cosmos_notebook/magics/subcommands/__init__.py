"""`%auggie SUBCOMMAND`. Each is declared on its function, in the module for its subject.

A "check" is a trial run of the whole notebook in a new kernel.
"""

import re
from argparse import Namespace
from typing import Any

from ...app.app import App
from ...app.flags import cell_parser, split
from ...conversation.conversation import MAIN, Conversation
from ...errors import SetupError, UsageError, suggest
from ...modes import is_in_a_check
from . import control, doctor, exporting, handover, recorded, saved, setup, undoing  # noqa: F401 (they declare them)
from .declaring import SUBCOMMANDS as SUBCOMMANDS
from .declaring import Addresses, Subcommand
from .invocation import Invocation

_SESSION_FLAG = re.compile(r"(?:^|\s)--session[ =]\s*(\S+)")


def run_subcommand(app: App, line: str) -> Any:
    """Run the subcommand on a `%auggie` line. What it returns is the cell's value."""
    session_flag = _SESSION_FLAG.search(line)
    name, _, rest = _SESSION_FLAG.sub("", line).strip().partition(" ")
    if name.lower() in ("help", "--help", "-h"):
        print(help_text())
        return None
    command = _find(name)
    if is_in_a_check() and command.alters_records:
        print(f"A check skips %auggie {command.name}.")
        return None
    words, flags = _read_arguments(command, rest)
    if session_flag:
        conversation = _named_conversation(app, session_flag[1], command)
    else:
        conversation = _default_conversation(app, command.addresses)
    call = Invocation(app, conversation, words, flags)
    try:
        return command.handler(call)
    except (SetupError, UsageError) as error:
        may_skip = command.sets_up_a_model and app.settings.replay_mode() == "only"
        if not may_skip:
            raise
        call.say(f"Skipped, because COSMOS_REPLAY=only needs no model. {error}")
        return None


def _read_arguments(command: Subcommand, text: str) -> tuple[list[str], Namespace]:
    """Parse the text after a subcommand's name into its words, none empty, and its flags."""
    command.check_line(text)
    if command.free_text:
        flags = command.parser.read([])  # Each flag gets its default.
        words = [text.strip()]
    else:
        flags = command.parser.read(split(text))
        words = getattr(flags, "words", [])
    return [word for word in words if word], flags


def help_text() -> str:
    return "\n".join(
        [
            cell_parser().format_help().replace("%%%%", "%%"),
            "In a prompt, $`expr` attaches a description of a Python value. For example:\n",
            "  %%auggie -o odd --as list[str]\n  Which columns of $`orders` look wrong?\n",
            "%auggie SUBCOMMAND [--session NAME] controls the agent:\n",
            *(f"  {each.usage:22}{each.summary}" for each in SUBCOMMANDS.values()),
            "\n`%config Auggie` lists the settings.",
        ]
    )


def _find(typed: str) -> Subcommand:
    """Return the subcommand of this name. With no name, that is `status`."""
    if command := SUBCOMMANDS.get(typed.lower() or "status"):
        return command
    hint = suggest(typed, SUBCOMMANDS) or " A prompt goes below %%auggie, with two % signs."
    raise UsageError(f"%auggie has no subcommand {typed!r}.{hint}")


def _named_conversation(app: App, name: str, command: Subcommand) -> Conversation:
    """Return the conversation that --session names. Only some subcommands may create it."""
    if name not in (MAIN, *app.conversations) and not command.may_open:
        raise UsageError(f"There is no conversation {name!r}.{suggest(name, app.conversations)}")
    return app.conversation(name)


def _default_conversation(app: App, addresses: Addresses) -> Conversation:
    """Return the conversation that a subcommand means without --session.

    As `addresses` asks, it is the busy one or that of the latest turn. Else it is the main one.
    """
    main = app.conversation()
    conversations = list(app.conversations.values())
    busy = [each for each in conversations if each.queue.jobs]
    if addresses == Addresses.RUNNING and busy and main not in busy:
        if len(busy) > 1:
            names = ", ".join(each.name for each in busy)
            raise UsageError(f"Turns are running in {names}. Name one with --session.")
        return busy[0]
    latest = app.last_conversation  # It may be another notebook's.
    if addresses == Addresses.LATEST and latest and latest in conversations:
        return latest
    return main
