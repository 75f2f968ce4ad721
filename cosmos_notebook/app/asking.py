"""One turn, from a prompt to its output. The cell magic and `auggie.ask` both come through here."""

from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

from ..conversation.conversation import Conversation
from ..conversation.question import Question
from ..document.presence import Place
from ..jobs.job import Job, View
from ..kernel.references import attach
from ..masking.known import Masker
from ..recordings.talk import Entry
from ..threads import settle
from ..tools.workspace import Workspace
from ..turns.places import is_in_panel
from ..turns.turn import Proposal, Turn
from .app import App
from .handle import Handle
from .panel import Panel, notice_of_its_python
from .questions import Flags, question_of, workspace_for
from .runner import outcome_of

SCRIPTED = "The model's words are scripted. For a real one: %auggie login, or %auggie connect URL"


def take_turn(app: App, conversation: Conversation, prompt: str, flags: Flags) -> Any:
    """The answer, or for a background turn its handle."""
    question = question_of(app, conversation, prompt, flags)
    question = _as_a_rerun(app, question)
    app.recall_talk(conversation)
    turn = Turn(question.prompt)
    try:
        return _take(app, conversation, question, flags, turn)
    finally:
        # A replay has set again what it could, and a turn that failed has replaced nothing.
        if turn.replayed_from or not (turn.status == "completed" or turn.tool_calls):
            is_still_to_come = flags.background and conversation.queue.jobs
            if not is_still_to_come:
                question.rerun.taken_back.put_back()


def _as_a_rerun(app: App, question: Question) -> Question:
    place = app.screen.place
    if not place or question.append:
        return question
    if is_in_panel(place[1]):
        return replace(question, fresh=True)
    rerun, request = app.reruns.begin(place, app.document())
    may_go_live = question.replay != "only" and not question.with_deeds
    return replace(
        question,
        rerun=replace(rerun, by_hand=rerun.by_hand and may_go_live),
        fresh=question.fresh or request.fresh,
        with_deeds=question.with_deeds or request.with_deeds,
    )


def _take(
    app: App, conversation: Conversation, question: Question, flags: Flags, turn: Turn
) -> Any:
    """Run the turn. Returns its outcome, or its Handle if it was asked for in the background."""
    workspace = workspace_for(app, question.profile, question.prompt)
    namespace = app.live_kernel.variables.namespace
    attached = attach(question.prompt, flags.images, namespace, workspace.mask)
    question = replace(question, attached=attached)
    if question.options.get("scripted"):
        turn.footnotes.append(SCRIPTED)
    app.note_turn(conversation, turn)
    if question.origin.cell and not question.append:
        app.stop_jobs_of(question.origin.cell)
    work = partial(_answer, app, conversation, question, workspace, app.screen.place)
    is_queued = bool(conversation.queue.jobs)
    goes_on = partial(_goes_on_in_background, conversation, question, is_queued)
    job = app.runner.run(
        conversation,
        turn,
        work,
        view=partial(_view, app, conversation, question, workspace.mask, flags),
        leave_if=lambda job: flags.background and goes_on(job),
    )
    _offer_proposals(app, turn)
    # A magic that was stopped quietly must not raise. A call from Python has a value to return.
    ends_unsaid = job.ends_quietly and flags.line is not None
    result = None if job.in_background or ends_unsaid else outcome_of(job)
    return Handle(job, conversation.main_thread) if flags.background else result


def _view(
    app: App, conversation: Conversation, question: Question, mask: Masker, flags: Flags
) -> View:
    view = app.screen.view(mask)
    place = app.screen.place
    if app.front_end and place and is_in_panel(place[1]):
        entry = Entry(
            id=place[1],
            source=f"%%auggie {flags.line}".rstrip() + f"\n{question.prompt}",
            conversation=conversation.name,
            after=app.front_end.log.stamp["panel"].get("last"),
        )
        view.on_settled = partial(Panel(app, app.front_end, place[0]).note_turn, entry, mask)
    return view


def _answer(
    app: App,
    conversation: Conversation,
    question: Question,
    workspace: Workspace,
    place: Place | None,
    job: Job,
) -> Any:
    try:
        conversation.answer(job, question, workspace)
        if is_in_panel(question.origin.cell) and (
            notice := notice_of_its_python(conversation, workspace)
        ):
            job.turn.blocks.append(notice)
    finally:
        past = conversation.latest
        if place and past and past.turn is job.turn:
            app.reruns.note_turn(place, question.origin.execution, past)
        if app.buttons and place:
            app.buttons.offer(conversation, job.turn, place)
    return job.turn.text if question.returns is None else job.turn.value


def _goes_on_in_background(
    conversation: Conversation, question: Question, is_queued: bool, job: Job
) -> bool:
    """Wait until it is clear whether the turn replays: a replay finishes in the foreground."""
    if not job.view.outlives_its_cell:
        return False
    decided: Future[None] = Future()
    for each in (job.gone_live, job.done):
        each.add_done_callback(lambda _: settle(decided, None))
    if not is_queued:
        conversation.main_thread.serve_until(decided)
    job.cell = question.origin.cell
    return is_queued or job.gone_live.done()


def _offer_proposals(app: App, turn: Turn) -> None:
    """As one new cell, since a front end takes no more."""
    proposals = [b for b in turn.blocks if isinstance(b, Proposal) and b.language == "python"]
    if proposals and app.shell and not turn.replayed_from:
        app.shell.set_next_input("\n\n".join(map(_with_its_place, proposals)))


def _with_its_place(proposal: Proposal) -> str:
    if not proposal.place or proposal.code.startswith("%%"):
        return proposal.code
    return f"# Proposed {proposal.place}\n{proposal.code}"
