"""Subcommands on the agent's session files."""

from dataclasses import replace
from pathlib import Path

from ...agent.interface import Exchange
from ...agent.saved import Saved, delete_session, find_saved, saved_by
from ...agent.session_file import SessionFile
from ...conversation.history import PastTurn
from ...display.reports import Report, cost_tables
from ...errors import SetupError, UsageError
from ...jobs.dialog import Dialog
from ...mapping.engine import MAP_TITLE
from ...sessions import CostReport, cost_report, read_session
from ...text import count, dollars, some_of
from ...tools.effects import digest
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


def delete(call: Call) -> None:
    paths = _to_delete(call)
    what = count(len(paths), "conversation file")
    question = Dialog("confirm", f"Delete {what}?", "This cannot be undone.")
    if not call.flags.yes and call.ask(question, "Add --yes to delete.") is not True:
        call.say("Nothing was deleted.")
        return
    for conversation in call.notebook.conversations.values():
        if conversation.agent.file.paths & paths:
            conversation.close()
            replace(call, conversation=conversation).start_afresh()
    kept = [path for path in sorted(paths) if not delete_session(path)]
    done = f"Deleted {count(len(paths) - len(kept), 'conversation file')}."
    if kept:
        done += f" Kept, because another kernel has them open: {some_of(p.name for p in kept)}."
    call.say(f"{done} `%auggie forget all` deletes the recordings.")


def _to_delete(call: Call) -> set[Path]:
    if call.flags.all:
        paths = {each.path for each in saved_by(call.agent())}
    elif call.text:
        paths = {each.path for each in find_saved(saved_by(call.agent()), call.text)}
    else:
        paths = {path for path in call.conversation.agent.file.paths if path.exists()}
    if not paths:
        raise UsageError("There is no saved conversation to delete.")
    return paths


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
