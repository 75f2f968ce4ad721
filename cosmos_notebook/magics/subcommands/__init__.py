"""`%auggie SUBCOMMAND`. Each is declared on its function, in the module for its subject."""

import re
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
    named = _SESSION_FLAG.search(line)
    typed, _, rest = _SESSION_FLAG.sub("", line).strip().partition(" ")
    if typed.lower() in ("help", "--help", "-h"):
        return print(help_text())
    command = _find(typed)
    if is_in_a_check() and command.alters_records:
        return print(f"A check passes over %auggie {command.name}.")
    command.check_line(rest)
    flags = command.parser.read([] if command.free_text else split(rest))
    words = [rest.strip()] if command.free_text else getattr(flags, "words", [])
    conversation = _named(app, named[1], command) if named else _meant(app, command.addresses)
    call = Invocation(app, conversation, list(filter(None, words)), flags)
    try:
        return command.handler(call)
    except (SetupError, UsageError) as error:
        if not command.sets_up_a_model or app.settings.replay_mode() != "only":
            raise
        return call.say(f"Skipped, because COSMOS_REPLAY=only needs no model. {error}")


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
    if command := SUBCOMMANDS.get(typed.lower() or "status"):
        return command
    hint = suggest(typed, SUBCOMMANDS) or " A prompt goes below %%auggie, with two % signs."
    raise UsageError(f"%auggie has no subcommand {typed!r}.{hint}")


def _named(app: App, name: str, command: Subcommand) -> Conversation:
    if name not in (MAIN, *app.conversations) and not command.may_open:
        raise UsageError(f"There is no conversation {name!r}.{suggest(name, app.conversations)}")
    return app.conversation(name)


def _meant(app: App, addresses: Addresses) -> Conversation:
    main = app.conversation()
    every = list(app.conversations.values())
    busy = [each for each in every if each.queue.jobs]
    if addresses == Addresses.RUNNING and busy and main not in busy:
        if len(busy) > 1:
            names = ", ".join(each.name for each in busy)
            raise UsageError(f"Turns are running in {names}. Name one with --session.")
        return busy[0]
    latest = app.last_conversation
    return latest if addresses == Addresses.LATEST and latest and latest in every else main
