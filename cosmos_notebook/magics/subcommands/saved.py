"""Subcommands on the agent's session files, each of which is a saved conversation.

A "ledger" is a file in the same format that records what one `auggie.map` spent.
"""

from dataclasses import dataclass
from pathlib import Path

from ...agents.optional import KeepsSessions, SessionPlace
from ...agents.saved import SavedConversation, find_saved
from ...conversation.conversation import Conversation
from ...display.reports import Report, cost_tables
from ...errors import SetupError, UsageError
from ...jobs.job import Job
from ...mapping.engine import MAP_TITLE
from ...mapping.ledger import ledgers_of, read_ledgers
from ...sessions import CostReport, cost_report, read_session
from ...sessions.charges import session_of
from ...text import count, dollars, some_of
from ...turns.dialogs import Dialog
from .declaring import Flag, subcommand
from .invocation import Invocation

_WITH_REPLAYS = "This may include what replayed turns cost when they were first asked."


@dataclass(repr=False)
class _ShownCostReport(CostReport):
    """A cost report that a notebook displays as tables, followed by a remark."""

    remark: str = ""

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        is_only_a_remark = self.remark and not self.rows
        report = Report() if is_only_a_remark else cost_tables(self)
        if self.remark:
            report.say(self.remark)
        return report._repr_mimebundle_()


@subcommand("List this folder's saved conversations.")
def sessions(call: Invocation) -> None:
    rows = [(s.name, s.date, s.first_prompt, _cost_of(s)) for s in _saved_without_workers(call)]
    if rows:
        call.show(Report().table(["Name", "Started (UTC)", "First prompt", "Cost"], rows))
    else:
        call.say("This folder has no saved conversations.")


@subcommand("Continue a saved conversation.", words="NAME", may_open=True)
def resume(call: Invocation) -> None:
    if not (chosen := _choose(call)):
        return
    for other in call.app.conversations.values():
        if other is not call.conversation and _place_of(other).path == chosen.path:
            raise UsageError(f"The conversation {other.name} has that one open. Use fork.")
    is_resumed = _switch_to(call, chosen, copy=False)
    if is_resumed:
        _say_with_model(call, chosen, f"Resumed {chosen.name}.")
    else:
        _switch_to(call, chosen, copy=True)
        why = f"Another kernel has {chosen.name} open."
        _say_with_model(call, chosen, f"{why} Continuing a copy of {chosen.name}.")


@subcommand("Continue a copy of a saved conversation.", words="NAME", may_open=True)
def fork(call: Invocation) -> None:
    if chosen := _choose(call):
        _switch_to(call, chosen, copy=True)
        _say_with_model(call, chosen, f"Continuing a copy of {chosen.name}.")


@subcommand(
    "Show what the conversation and its maps have cost, and return the report.",
    flags=[Flag("--all", "Every conversation and map of this folder.")],
)
def cost(call: Invocation) -> CostReport:
    conversation = call.conversation
    if call.flags.all:
        records = read_ledgers(_folders_ledgers(call))
        if isinstance(conversation.agent, KeepsSessions):
            records += [each.session for each in _all_saved(call)]
        conversations = list(call.app.conversations.values())
    else:
        records = read_ledgers(conversation.ledgers)
        records += [read_session(file) for file in _place_of(conversation).paths if file.exists()]
        conversations = [conversation]
    # Add the spend that this kernel has counted. What a file also has is counted only once.
    records += [session_of(each.name, each.charges) for each in conversations]
    report = cost_report(records)
    return _ShownCostReport(report.rows, _remark_on(report, call))


def _remark_on(report: CostReport, call: Invocation) -> str:
    """Return a remark on what the cost report leaves out, or an empty string."""
    if not report.rows:
        maps = cost_report(read_ledgers(_folders_ledgers(call)))
        if not maps.rows:
            return ""
        return (
            "This conversation has made no request in this kernel. The cost of this folder's "
            f"earlier maps is {_total_of(maps)}. `%auggie cost --all` shows all its spend."
        )
    if isinstance(call.conversation.agent, KeepsSessions):  # Its files have every request.
        has_replays = any(past.turn.replayed_from for past in call.conversation.turns)
        return _WITH_REPLAYS if has_replays and not call.flags.all else ""
    remark = "This agent's turns count as one request each, and only those of this kernel."
    if all(row["cost"] is None for row in report.rows):
        remark += " It does not say what they cost."
    return remark


def _folders_ledgers(call: Invocation) -> list[Path]:
    return ledgers_of(call.app.profile(call.conversation).folder)


@subcommand(
    "Delete the agent's file of this conversation, or of a saved one.",
    words="NAME",
    flags=[
        Flag("--all", "Every conversation of this folder."),
        Flag("--yes", "Delete without asking."),
    ],
    alters_records=True,
)
def delete(call: Invocation) -> None:
    paths = _to_delete(call)
    what = count(len(paths), "conversation file")
    question = Dialog("confirm", f"Delete {what}?", "This cannot be undone.")
    if not (call.flags.yes or call.confirms(question, if_unattended="Add --yes to delete.")):
        call.say("Nothing was deleted.")
        return
    for conversation in call.app.conversations.values():
        is_losing_a_file = _place_of(conversation).paths & paths
        if is_losing_a_file:
            conversation.close()
            _start_afresh(call, conversation)
    kept = []
    for path in sorted(paths):
        is_deleted = call.sessions.delete(path)
        if not is_deleted:
            kept.append(path)
    done = f"Deleted {count(len(paths) - len(kept), 'conversation file')}."
    if kept:
        done += f" Kept, because another kernel has them open: {some_of(p.name for p in kept)}."
    call.say(f"{done} `%auggie forget all` deletes the recordings.")


def _start_afresh(call: Invocation, conversation: Conversation) -> None:
    call.app.runner.perform(conversation, lambda _: conversation.start_afresh())


def _to_delete(call: Invocation) -> set[Path]:
    """Return the files to delete: all, with the ledgers; those named; or this conversation's."""
    if call.flags.all:
        paths = {each.path for each in _all_saved(call)} | set(_folders_ledgers(call))
    elif call.text:
        paths = {each.path for each in find_saved(_all_saved(call), call.text)}
    else:
        paths = {path for path in call.sessions.place().paths if path.exists()}
    if not paths:
        raise UsageError("There is no saved conversation to delete.")
    return paths


def _saved_without_workers(call: Invocation) -> list[SavedConversation]:
    """List the folder's saved conversations, without those of maps' workers."""
    return [each for each in _all_saved(call) if each.name != MAP_TITLE]


def _choose(call: Invocation) -> SavedConversation | None:
    """Return the saved conversation that the user named, or let them pick among those that fit.

    Returns None if they cancel.
    """
    saved = _saved_without_workers(call)
    if call.text:
        saved = find_saved(saved, call.text)
        if len(saved) == 1:
            return saved[0]
    if call.text and not call.app.screen.attended:
        ids = ", ".join(f"{each.short_id} ({each.date})" for each in saved)
        raise UsageError(f"Several conversations are called {call.text}. Name one of these: {ids}.")
    if not saved or not call.app.screen.attended:
        raise UsageError("Name a saved conversation. `%auggie sessions` lists them.")
    labelled = {
        f"{s.date} · {s.session.name or ''} {s.short_id} · {s.first_prompt}": s for s in saved
    }
    label = call.pick("Conversation", list(labelled))
    return labelled.get(label) if label else None


def _all_saved(call: Invocation) -> list[SavedConversation]:
    """List all the folder's session files, starting the agent if need be."""
    sessions = call.sessions
    call.describe_agent()  # Only to start it.
    return sessions.saved()


def _place_of(conversation: Conversation) -> SessionPlace:
    """Return where a conversation is saved. It is empty for an agent that keeps no files."""
    agent = conversation.agent
    if isinstance(agent, KeepsSessions):
        return agent.place()
    return SessionPlace(title=None, path=None, paths=set())


def _switch_to(call: Invocation, saved: SavedConversation, *, copy: bool) -> bool:
    """Switch the conversation to a saved one, or to a copy of it.

    Returns False if another kernel has the file open.
    """

    def switch(_job: Job) -> bool:
        transcript = call.sessions.resume(saved, copy=copy)
        if transcript:
            call.conversation.continue_from(transcript)
        return transcript is not None

    try:
        has_switched = call.perform(switch)
    except OSError as error:
        raise SetupError(f"Cannot copy the conversation: {error}.") from None
    if has_switched:  # The panel's history must not bring back the conversation that is replaced.
        call.app.end_talk(call.conversation)
    return has_switched


def _say_with_model(call: Invocation, saved: SavedConversation, message: str) -> None:
    """Show `message`, adding the model in use and the saved one's if it differs."""
    if model := call.describe_agent().abilities.model:
        message += f" The model is {model.full_name}."
        if saved.model not in (None, model.full_name):
            message += f" It was {saved.model}: `%auggie model {saved.model}` goes back to that."
    call.say(message)


def _cost_of(saved: SavedConversation) -> str:
    return _total_of(cost_report(saved.session))


def _total_of(report: CostReport) -> str:
    """Word a report's total in dollars, and say so if some costs are unknown."""
    costs = [row["cost"] for row in report.rows]
    known = [each for each in costs if each is not None]
    if len(known) == len(costs):
        return dollars(sum(known))
    return f"{dollars(sum(known))} + unknown" if known else "unknown"
