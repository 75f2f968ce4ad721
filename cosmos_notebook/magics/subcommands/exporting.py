"""`%auggie export`."""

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
from ...turns.dialogs import Dialog
from .declaring import Flag, subcommand
from .invocation import Invocation

_EXPORTED = "exportedByCosmosNotebook"
_AGENTS_OWN_PAGE = '<script id="session-data"'
_REDACTED = "Tool results, the contents of files and secrets have been taken out."
_EMPTY = "The conversation is empty, so there is nothing to export."
_RAW = "This is not redacted. It holds all that the agent read."


@subcommand(
    "Write the conversation, redacted, as a page, as .jsonl or to MongoDB.",
    "PATH",
    Flag("--mongo", "A pymongo client, database or collection.", "HANDLE"),
    Flag("--all", "Also the turns that were edited away or undone."),
    Flag("--raw", "Do not redact it."),
    Flag("--force", "Replace a file that is there."),
)
def export(call: Invocation) -> None:
    if call.flags.mongo:
        _export_to_mongo(call)
        return
    path = Path(call.text or "conversation.html").expanduser().absolute()
    if path.suffix.lower() not in (".html", ".jsonl"):
        raise UsageError("Give a path that ends in .html for a page, or in .jsonl for a session.")
    session = _this_session(call)
    if path == call.sessions.place().path:
        raise UsageError("That is the agent's own session file. Give another path.")
    if path.exists() and not (call.flags.force or _is_an_export(path, session)):
        question = Dialog("confirm", f"Replace {path}?", "It is not an earlier export.")
        if call.ask(question, f"{path} exists. Give another path, or add --force.") is not True:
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


def _redacted(session: Session, mask: Masker) -> Session:
    redacted = redact(session)
    entries = [typed_entry(mask.data(entry.to_wire())) for entry in redacted.entries]
    return replace(redacted, entries=entries)


def _as_page(call: Invocation, session: Session, remark: str) -> str:
    profile = call.app.profile(call.conversation)
    offered = [
        *workspace_for(call.app, profile).tools(TurnEffects(profile.folder)),
        answer_tool(None),
    ]
    ours = {tool.name: tool for tool in offered}
    turns = call.sessions.turns_in(session)
    for each in (each for turn in turns for each in turn.tool_calls if each.name in ours):
        each.action = ours[each.name].action(each.arguments)
    return conversation_page(session.name or "Conversation", remark, turns)


def _as_lines(session: Session) -> str:
    header = Header.model_validate(session.header.to_wire() | {_EXPORTED: True})
    return replace(session, header=header).to_jsonl()


def _is_an_export(path: Path, session: Session) -> bool:
    with suppress(OSError, SessionError):
        if path.suffix.lower() == ".html":
            page = path.read_text(encoding="utf-8", errors="replace")
            return SIGNATURE in page or _AGENTS_OWN_PAGE in page
        header = read_session(path).header
        return bool(header.get(_EXPORTED)) or header.id == session.header.id
    return False


def _export_to_mongo(call: Invocation) -> None:
    if call.flags.raw:
        raise UsageError("An export to MongoDB is always redacted. Leave out --raw.")
    try:
        from ...sessions.mongo import MongoSink
    except ImportError as error:
        raise SetupError(str(error)) from None
    sink = MongoSink(evaluate(call.flags.mongo, call.app.shell.user_ns, "--mongo"))
    maps = read_ledgers(call.conversation.ledgers)
    session = _whole_session(call)
    if not (session or maps):
        raise UsageError(_EMPTY)
    if session:
        write = sink.write if call.flags.all else sink.write_standing
        write(_redacted(session, call.masker))
        stored, undone = sink.count(session.header.id)
        said = f"Exported session {session.header.id}, redacted: {count(stored, 'document')}"
        call.say(f"{said}, {undone:,} of them marked as undone." if undone else f"{said}.")
    for ledger in maps:
        sink.write(ledger)
        stored, _ = sink.count(ledger.header.id)
        call.say(f"Exported a map's spend as {ledger.header.id}: {count(stored, 'document')}.")


def _whole_session(call: Invocation) -> Session | None:
    file = call.with_agent(lambda _: call.sessions.place().path)
    return read_session(file) if file and file.exists() else None


def _this_session(call: Invocation) -> Session:
    if not (session := _whole_session(call)):
        raise UsageError(_EMPTY)
    if not call.flags.all:
        undone = session.undone_ids()
        session.entries = [entry for entry in session.entries if entry.id not in undone]
    return session
