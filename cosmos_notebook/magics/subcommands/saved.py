"""Subcommands on the agent's session files."""

from __future__ import annotations

from pathlib import Path

from ...agent.process import Agent, sessions_folder
from ...conversation.crew import MAP_TITLE
from ...conversation.history import History
from ...conversation.job import Job
from ...conversation.past_sessions import Saved, find_saved, saved_in
from ...display.reports import Report, cost_tables
from ...errors import SetupError, UsageError
from ...files import write_atomically
from ...kernel.references import evaluate
from ...sessions import CostReport, Session, cost_report, read_session, redact
from ...text import count, dollars
from .call import Call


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
        for other in call.notebook.seats.values():
            if other is not call.seat and other.link.history.file == chosen.path:
                raise UsageError(f"The conversation {other.name} has that one open. Use fork.")
        _continue(call, History.of(chosen.session, chosen.path), f"Resumed {chosen.name}.")


def fork(call: Call) -> None:
    if chosen := _choose(call):
        _continue(call, History.of(chosen.session, None), f"Continuing a copy of {chosen.name}.")


def cost(call: Call) -> CostReport:
    if call.flags.all:
        counted = [each.session for each in _everything_saved(call)]
    else:
        history = call.seat.link.history
        counted = [read_session(file) for file in history.files if file.exists()]
    return _ShownCostReport(cost_report(counted).rows)


def export(call: Call) -> None:
    if call.flags.mongo:
        _export_to_mongo(call)
        return
    path = Path(call.text or "conversation.html").expanduser().absolute()
    if path.suffix.lower() not in (".html", ".jsonl"):
        raise UsageError("Give a path that ends in .html, or in .jsonl for a redacted session.")
    session = _this_session(call)
    if path == call.seat.link.history.file:
        raise UsageError("That is the agent's own session file. Give another path.")
    if path.suffix.lower() == ".html":
        link = call.seat.link
        call.with_agent(lambda job, a: link.command(job, a, "export_html", outputPath=str(path)))
        call.say(f"Wrote {path}. It is not redacted: to share, export a .jsonl.")
        return
    try:
        write_atomically(path, redact(session).to_jsonl())
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Give another path.") from None
    call.say(f"Wrote {path}, redacted. Read it before you share it.")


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
    def read(_job: Job, _agent: Agent) -> Session:
        file = call.seat.link.history.file
        if not file or not file.exists():
            raise UsageError("The conversation is empty, so there is nothing to export.")
        return read_session(file)

    return call.with_agent(read)


def _everything_saved(call: Call) -> list[Saved]:
    agent = call.agent()
    return saved_in(sessions_folder(agent.get_state().data), agent.launch.cwd)


def _conversations(call: Call) -> list[Saved]:
    return [each for each in _everything_saved(call) if each.name != MAP_TITLE]


def _choose(call: Call) -> Saved | None:
    saved = _conversations(call)
    if call.text:
        return find_saved(saved, call.text)
    if not saved or not call.notebook.attended:
        raise UsageError("Name a saved conversation. `%auggie sessions` lists them.")
    labelled = {
        f"{s.date} · {s.session.name or ''} {s.short_id} · {s.first_prompt}": s for s in saved
    }
    return labelled.get(call.pick("Conversation", list(labelled)) or "")


def _continue(call: Call, history: History, done: str) -> None:
    call.notebook.perform(call.seat, lambda _: call.seat.continue_with(history))
    call.say(done)


def _cost_of(saved: Saved) -> str:
    costs = [row["cost"] for row in cost_report(saved.session).rows]
    known = [each for each in costs if each is not None]
    if len(known) == len(costs):
        return dollars(sum(known))
    return f"{dollars(sum(known))} + unknown" if known else "unknown"
