"""Subcommands on the agent's session files."""

from contextlib import suppress
from pathlib import Path

from ...agent.interface import Exchange
from ...agent.saved import Saved, find_saved, saved_by
from ...agent.session_file import SessionFile
from ...conversation.history import PastTurn
from ...display.reports import Report, cost_tables
from ...errors import SessionError, SetupError, UsageError
from ...files import write_atomically
from ...jobs.dialog import Dialog
from ...kernel.references import evaluate
from ...mapping.engine import MAP_TITLE
from ...sessions import CostReport, Session, cost_report, read_session, redact
from ...sessions.entries import Header
from ...text import count, dollars
from ...tools.effects import digest
from .call import Call

_EXPORTED = "exportedByCosmosNotebook"


class _ShownCostReport(CostReport):
    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return cost_tables(self)._repr_mimebundle_()


def sessions(call: Call) -> None:
    rows = [(s.name, s.date, s.first_prompt, _cost_of(s)) for s in _conversations(call)]
    if rows:
        call.show(Report().table(["Name", "Started (UTC)", "First prompt", "Cost"], rows))
    else:
        call.say("This folder has no saved conversations.")


def resume(call: Call) -> None:
    if chosen := _choose(call):
        for other in call.notebook.conversations.values():
            if other is not call.conversation and other.agent.file.path == chosen.path:
                raise UsageError(f"The conversation {other.name} has that one open. Use fork.")
        call.conversation.agent.file.release()
        if opened := chosen.open():
            _continue(call, chosen, opened, f"Resumed {chosen.name}.")
        else:
            _continue_a_copy(call, chosen, f"Another kernel has {chosen.name} open. ")


def fork(call: Call) -> None:
    if chosen := _choose(call):
        _continue_a_copy(call, chosen)


def cost(call: Call) -> CostReport:
    if call.flags.all:
        counted = [each.session for each in saved_by(call.agent())]
    else:
        counted = [
            read_session(file) for file in call.conversation.agent.file.paths if file.exists()
        ]
    return _ShownCostReport(cost_report(counted).rows)


def export(call: Call) -> None:
    if call.flags.mongo:
        _export_to_mongo(call)
        return
    path = Path(call.text or "conversation.html").expanduser().absolute()
    if path.suffix.lower() not in (".html", ".jsonl"):
        raise UsageError("Give a path that ends in .html, or in .jsonl for a redacted session.")
    session = _this_session(call)
    if path == call.conversation.agent.file.path:
        raise UsageError("That is the agent's own session file. Give another path.")
    if path.exists() and not (call.flags.force or _is_an_export(path, session)):
        question = Dialog("confirm", f"Replace {path}?", "It is not an earlier export.")
        if call.ask(question, f"{path} exists. Give another path, or add --force.") is not True:
            call.say("Nothing was written.")
            return
    if path.suffix.lower() == ".html":
        call.with_agent(lambda job, agent: agent.export_html(job, session, path))
        call.say(f"Wrote {path}. It is not redacted: to share, export a .jsonl.")
        return
    redacted = redact(session)
    redacted.header = Header.model_validate(redacted.header.to_wire() | {_EXPORTED: True})
    try:
        write_atomically(path, redacted.to_jsonl())
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Give another path.") from None
    call.say(f"Wrote {path}, redacted. Read it before you share it.")


def _is_an_export(path: Path, session: Session) -> bool:
    with suppress(OSError, SessionError):
        if path.suffix.lower() == ".html":
            return b'<script id="session-data"' in path.read_bytes()
        header = read_session(path).header
        return bool(header.get(_EXPORTED)) or header.id == session.header.id
    return False


def _export_to_mongo(call: Call) -> None:
    try:
        from ...sessions.mongo import MongoSink
    except ImportError as error:
        raise SetupError(str(error)) from None
    sink = MongoSink(evaluate(call.flags.mongo, call.notebook.shell.user_ns, "--mongo"))
    sink.write(session := _this_session(call))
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


def _conversations(call: Call) -> list[Saved]:
    return [each for each in saved_by(call.agent()) if each.name != MAP_TITLE]


def _choose(call: Call) -> Saved | None:
    saved = _conversations(call)
    if call.text and len(saved := find_saved(saved, call.text)) == 1:
        return saved[0]
    if call.text and not call.notebook.screen.attended:
        ids = ", ".join(f"{each.short_id} ({each.date})" for each in saved)
        raise UsageError(f"Several conversations are called {call.text}. Name one of these: {ids}.")
    if not saved or not call.notebook.screen.attended:
        raise UsageError("Name a saved conversation. `%auggie sessions` lists them.")
    labelled = {
        f"{s.date} · {s.session.name or ''} {s.short_id} · {s.first_prompt}": s for s in saved
    }
    return labelled.get(call.pick("Conversation", list(labelled)) or "")


def _continue_a_copy(call: Call, saved: Saved, why: str = "") -> None:
    try:
        opened = saved.copy().open()
    except OSError as error:
        raise SetupError(f"Cannot copy the conversation: {error}.") from None
    assert opened
    opened[0].title = saved.session.name and f"{saved.session.name} (copy)"
    _continue(call, saved, opened, f"{why}Continuing a copy of {saved.name}.")


def _continue(call: Call, saved: Saved, opened: tuple[SessionFile, Exchange], done: str) -> None:
    file, said = opened
    call.continue_in(file, PastTurn(said, digest(said.messages)))
    if model := call.agent().model:
        done += f" The model is {model.full_name}."
        if saved.model not in (None, model.full_name):
            done += f" It was {saved.model}: `%auggie model {saved.model}` goes back to that."
    call.say(done)


def _cost_of(saved: Saved) -> str:
    costs = [row["cost"] for row in cost_report(saved.session).rows]
    known = [each for each in costs if each is not None]
    if len(known) == len(costs):
        return dollars(sum(known))
    return f"{dollars(sum(known))} + unknown" if known else "unknown"
