"""`%auggie SUBCOMMAND`. Each is a function of its name, in the module for its subject."""

import re
from typing import Any

from ...conversation.conversation import MAIN
from ...errors import SetupError, UsageError, suggest
from ..arguments import SUBCOMMANDS, cell_help, split, subcommand_parser
from ..chat import Chat
from ..notebook import Notebook
from . import control, exporting, recorded, saved, setup
from .call import Call

_FREE_TEXT = ("steer", "compact", "name")
_ON_THE_LAST_TURN = ("undo", "accept", "forget", "code", "sent")
_FOR_A_MODEL = ("connect", "login", "model", "thinking")
_SESSION_FLAG = re.compile(r"(?:^|\s)--session[ =]\s*(\S+)")
_MAY_OPEN_A_CONVERSATION = ("model", "thinking", "resume", "fork", "connect", "new", "name")


def run_subcommand(notebook: Notebook, line: str) -> Any:
    session = found[1] if (found := _SESSION_FLAG.search(line)) else None
    typed, _, rest = _SESSION_FLAG.sub("", line).strip().partition(" ")
    name = typed.lower() or "status"
    if name in ("help", "--help", "-h"):
        return print(cell_help())
    if name not in SUBCOMMANDS:
        hint = suggest(name, SUBCOMMANDS) or " A prompt goes below %%auggie, with two % signs."
        raise UsageError(f"%auggie has no subcommand {typed!r}.{hint}")
    if (
        session
        and session not in (MAIN, *notebook.conversations)
        and name not in _MAY_OPEN_A_CONVERSATION
    ):
        raise UsageError(
            f"There is no conversation {session!r}.{suggest(session, notebook.conversations)}"
        )
    if name == "connect" and re.search(r"--key(?:=|\s+(?!-|\S+://|localhost\b)\S)", rest):
        raise UsageError(f"--key takes no value: type the key when asked. {setup.KEY_IN_THE_CELL}")
    flags = subcommand_parser(name).read([] if name in _FREE_TEXT else split(rest))
    words = [rest.strip()] if name in _FREE_TEXT else getattr(flags, "words", [])
    handler = next(
        getattr(m, name) for m in (control, exporting, recorded, saved, setup) if hasattr(m, name)
    )
    conversation = notebook.conversation(session) if session else _meant(notebook, name)
    call = Call(notebook, conversation, list(filter(None, words)), flags)
    try:
        return handler(call)
    except (SetupError, UsageError) as error:
        if name not in _FOR_A_MODEL or notebook.settings.replay_mode() != "only":
            raise
        return call.say(f"Skipped, because COSMOS_REPLAY=only needs no model. {error}")


def _meant(notebook: Notebook, subcommand: str) -> Chat:
    """With no --session: the only conversation that is running, or that of the latest turn."""
    main = notebook.conversation()
    every = list(notebook.conversations.values())
    busy = [each for each in every if each.queue.jobs]
    if subcommand in ("steer", "abort") and busy and main not in busy:
        if len(busy) > 1:
            names = ", ".join(each.name for each in busy)
            raise UsageError(f"Turns are running in {names}. Name one with --session.")
        return busy[0]
    latest = notebook.last_conversation
    return latest if subcommand in _ON_THE_LAST_TURN and latest and latest in every else main
