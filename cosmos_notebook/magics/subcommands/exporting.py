"""`%auggie export`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...agent.past_turns import turns_in
from ...display.page import SIGNATURE, conversation_page
from ...errors import SessionError, SetupError, UsageError
from ...files import write_atomically
from ...jobs.dialog import Dialog
from ...kernel.references import evaluate
from ...masking.known import Masker
from ...sessions import Session, read_session, redact
from ...sessions.entries import Header, MessageEntry, typed_entry
from ...text import count
from .call import Call

_EXPORTED = "exportedByCosmosNotebook"
_AGENTS_OWN_PAGE = '<script id="session-data"'
_REDACTED = "Tool results, the contents of files and secrets have been taken out."
_RAW = "This is not redacted. It holds all that the agent read."


def export(call: Call) -> None:
    if call.flags.mongo:
        _export_to_mongo(call)
        return
    path = Path(call.text or "conversation.html").expanduser().absolute()
    if path.suffix.lower() not in (".html", ".jsonl"):
        raise UsageError("Give a path that ends in .html for a page, or in .jsonl for a session.")
    session = _this_session(call)
    if path == call.conversation.agent.file.path:
        raise UsageError("That is the agent's own session file. Give another path.")
    if path.exists() and not (call.flags.force or _is_an_export(path, session)):
        question = Dialog("confirm", f"Replace {path}?", "It is not an earlier export.")
        if call.ask(question, f"{path} exists. Give another path, or add --force.") is not True:
            call.say("Nothing was written.")
            return
    if not call.flags.raw:
        session = _redacted(session, call.masker)
    remark = _RAW if call.flags.raw else _REDACTED
    text = _as_page(session, remark) if path.suffix.lower() == ".html" else _as_lines(session)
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


def _as_page(session: Session, remark: str) -> str:
    messages = [each.message for each in session.entries if isinstance(each, MessageEntry)]
    turns = turns_in(messages, Path(session.header.cwd or ""))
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


def _export_to_mongo(call: Call) -> None:
    if call.flags.raw:
        raise UsageError("An export to MongoDB is always redacted. Leave out --raw.")
    try:
        from ...sessions.mongo import MongoSink
    except ImportError as error:
        raise SetupError(str(error)) from None
    sink = MongoSink(evaluate(call.flags.mongo, call.notebook.shell.user_ns, "--mongo"))
    session = _redacted(_this_session(call), call.masker)
    sink.write(session)
    stored = count(len(session.entries), "document")
    call.say(f"Exported session {session.header.id}, redacted: {stored}.")


def _this_session(call: Call) -> Session:
    file = call.with_agent(lambda _, agent: agent.file.path)
    if not file or not file.exists():
        raise UsageError("The conversation is empty, so there is nothing to export.")
    session = read_session(file)
    if not call.flags.all:
        kept = {entry.id for entry in session.branch()}
        session.entries = [e for e in session.entries if e.id in kept or e.type == "session_info"]
    return session
