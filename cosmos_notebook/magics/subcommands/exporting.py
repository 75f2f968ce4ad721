"""`%auggie export`.

A "session" is the agent's file of a conversation. A "ledger" is a file in the same format that
records what one `auggie.map` spent.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...app.questions import workspace_for
from ...display.page import SIGNATURE, conversation_page
from ...errors import SessionError, SetupError, UsageError
from ...files import write_atomically
from ...kernel.references import evaluate
from ...mapping.ledger import read_ledgers
from ...masking.known import Masker
from ...sessions import Session, read_session, redact
from ...sessions.entries import Header, typed_entry
from ...text import count
from ...tools.answers import answer_tool
from ...tools.effects import TurnEffects
from ...tools.tool import Tool
from ...turns.dialogs import Dialog
from .declaring import Flag, subcommand
from .invocation import Invocation

_EXPORTED = "exportedByCosmosNotebook"  # A key in the header of a .jsonl file that we wrote.
_AGENTS_OWN_PAGE = '<script id="session-data"'  # In a page that the agent itself exported.
_REDACTED = "Tool results, the contents of files and secrets have been taken out."
_EMPTY = "The conversation is empty, so there is nothing to export."
_RAW = "This is not redacted. It holds all that the agent read."


@subcommand(
    "Write the conversation, redacted, as a page, as .jsonl or to MongoDB.",
    words="PATH",
    flags=[
        Flag("--mongo", "A pymongo client, database or collection.", value="HANDLE"),
        Flag("--all", "Also the turns that were edited away or undone."),
        Flag("--raw", "Do not redact it."),
        Flag("--force", "Replace a file that is there."),
    ],
)
def export(call: Invocation) -> None:
    if call.flags.mongo:
        _export_to_mongo(call)
        return
    path = Path(call.text or "conversation.html").expanduser().absolute()
    if path.suffix.lower() not in (".html", ".jsonl"):
        raise UsageError("Give a path that ends in .html for a page, or in .jsonl for a session.")
    session = _session_to_export(call)
    if path == call.sessions.place().path:
        raise UsageError("That is the agent's own session file. Give another path.")
    if not _may_write(call, path, session):
        call.say("Nothing was written.")
        return
    if not call.flags.raw:
        session = _redacted(session, call.masker)
    remark = _RAW if call.flags.raw else _REDACTED
    text = _as_page(call, session, remark) if path.suffix.lower() == ".html" else _as_lines(session)
    try:
        write_atomically(path, text)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Give another path.") from None
    state = "not redacted" if call.flags.raw else "redacted"
    call.say(f"Wrote {path}, {state}. Read it before you share it.")


def _may_write(call: Invocation, path: Path, session: Session) -> bool:
    """Whether to write to `path`. It asks before replacing a file that is no earlier export."""
    if not path.exists() or call.flags.force or _is_an_export(path, session):
        return True
    question = Dialog("confirm", f"Replace {path}?", "It is not an earlier export.")
    advice = f"{path} exists. Give another path, or add --force."
    return call.confirms(question, if_unattended=advice)


def _redacted(session: Session, mask: Masker) -> Session:
    """Return the session without tool results or files' contents, and with secrets masked."""
    redacted = redact(session)
    masked_dicts = (mask.data(entry.to_wire()) for entry in redacted.entries)
    return replace(redacted, entries=[typed_entry(each) for each in masked_dicts])


def _as_page(call: Invocation, session: Session, remark: str) -> str:
    """Render the session as an HTML page, with `remark` to say whether it is redacted."""
    ours = _our_tools(call)
    turns = call.sessions.turns_in(session)
    # A call is drawn by its action, which a session file does not have for our own tools.
    for turn in turns:
        for tool_call in turn.tool_calls:
            if tool_call.name in ours:
                tool_call.action = ours[tool_call.name].action(tool_call.arguments)
    return conversation_page(session.name or "Conversation", remark, turns)


def _our_tools(call: Invocation) -> dict[str, Tool]:
    """Return, by name, the tools that we offer to a turn, with the one for a typed answer."""
    profile = call.app.profile(call.conversation)
    workspace = workspace_for(call.app, profile)
    tools = [*workspace.tools(TurnEffects(profile.folder)), answer_tool(None)]
    return {tool.name: tool for tool in tools}


def _as_lines(session: Session) -> str:
    """Return the session as JSON lines, with a header that marks it as our export."""
    header = Header.model_validate(session.header.to_wire() | {_EXPORTED: True})
    return replace(session, header=header).to_jsonl()


def _is_an_export(path: Path, session: Session) -> bool:
    """Whether the file is an earlier export, or a copy of this session, so safe to replace."""
    with suppress(OSError, SessionError):
        if path.suffix.lower() == ".html":
            page = path.read_text(encoding="utf-8", errors="replace")
            return SIGNATURE in page or _AGENTS_OWN_PAGE in page
        header = read_session(path).header
        return bool(header.get(_EXPORTED)) or header.id == session.header.id
    return False


def _export_to_mongo(call: Invocation) -> None:
    """Write the redacted session, and what each of its maps spent, to MongoDB."""
    if call.flags.raw:
        raise UsageError("An export to MongoDB is always redacted. Leave out --raw.")
    try:
        from ...sessions.mongo import MongoSink
    except ImportError as error:
        raise SetupError(str(error)) from None
    handle = evaluate(call.flags.mongo, call.app.shell.user_ns, "--mongo")
    sink = MongoSink(handle)
    ledgers = read_ledgers(call.conversation.ledgers)
    session = _whole_session(call)
    if not (session or ledgers):
        raise UsageError(_EMPTY)
    if session:
        redacted = _redacted(session, call.masker)
        if call.flags.all:
            sink.write(redacted)
        else:
            # Of an undone turn that is not yet in the database, this stores only the cost.
            sink.write_standing(redacted)
        stored, undone = sink.count(session.header.id)
        message = f"Exported session {session.header.id}, redacted: {count(stored, 'document')}"
        call.say(f"{message}, {undone:,} of them marked as undone." if undone else f"{message}.")
    for ledger in ledgers:
        sink.write(ledger)
        stored, _ = sink.count(ledger.header.id)
        call.say(f"Exported a map's spend as {ledger.header.id}: {count(stored, 'document')}.")


def _whole_session(call: Invocation) -> Session | None:
    """Read the conversation's session file, undone turns too. None means that it has none."""
    file = call.perform_with_agent(lambda _: call.sessions.place().path)
    return read_session(file) if file and file.exists() else None


def _session_to_export(call: Invocation) -> Session:
    """Read the session to export: without its undone turns, unless --all is given."""
    if not (session := _whole_session(call)):
        raise UsageError(_EMPTY)
    if not call.flags.all:
        undone = session.undone_ids()
        session.entries = [entry for entry in session.entries if entry.id not in undone]
    return session
