"""One turn, from a prompt to its output. The cell magic and `auggie.ask` both come through here.

A turn is "live" if the model is asked, and not replayed from a recording. A "place" is a notebook
and a cell's id. The "talk" is the side panel's history.
"""

from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

from ..conversation.conversation import Conversation
from ..conversation.past_turn import PastTurn, variables_read_by
from ..conversation.question import Question
from ..document.cell_log import CellRun
from ..document.cells import NO_NAMES, Names
from ..document.presence import Place
from ..jobs.job import Job, View
from ..kernel.references import attach
from ..masking.known import Masker
from ..recordings.talk import TalkEntry
from ..threads import settle
from ..tools.workspace import Workspace
from ..turns.places import is_in_panel
from ..turns.turn import Proposal, Turn
from .app import App
from .handle import Handle
from .panel import Panel, warning_of_panel_python
from .questions import Flags, question_of, workspace_for
from .runner import outcome_of

SCRIPTED = "The model's words are scripted. For a real one: %auggie login, or %auggie connect URL"


def take_turn(app: App, conversation: Conversation, prompt: str, flags: Flags) -> Any:
    """Take one turn, live or replayed. Returns the answer, or for a background turn its Handle."""
    question = question_of(app, conversation, prompt, flags)
    question = _as_a_rerun(app, question)
    app.recall_talk(conversation)
    turn = Turn(question.prompt)
    # A rerun began by taking back the last run's variables, and may have to give them back.
    end_rerun = partial(app.reruns.end, app.screen.place, question.rerun, turn)
    try:
        return _run_turn(app, conversation, question, flags, turn)
    finally:
        jobs = list(conversation.queue.jobs)
        if job := next((each for each in jobs if each.turn is turn and each.in_background), None):
            job.done.add_done_callback(lambda _: conversation.main_thread.add(end_rerun))
        else:
            end_rerun()


def _as_a_rerun(app: App, question: Question) -> Question:
    """Add to the question what follows from its cell's last run, and from any button.

    This also takes back the variables that the last run set. With `--append`, that run stands and
    the question is left as it is. The panel always asks afresh.
    """
    place = app.screen.place
    if not place or question.append:
        return question
    _, cell_id = place
    if is_in_panel(cell_id):
        return replace(question, fresh=True)
    rerun, request = app.reruns.begin(place, app.document())
    # `by_hand` can have the model asked again, so it is dropped where a replay is demanded: by the
    # mode "only", or by `--rerun`, which sets `with_side_effects`.
    may_go_live = question.replay != "only" and not question.with_side_effects
    return replace(
        question,
        rerun=replace(rerun, by_hand=rerun.by_hand and may_go_live),
        fresh=question.fresh or request.fresh,
        with_side_effects=question.with_side_effects or request.with_side_effects,
    )


def _run_turn(
    app: App, conversation: Conversation, question: Question, flags: Flags, turn: Turn
) -> Any:
    """Run the turn. Returns its outcome, or its Handle if it was asked for in the background."""
    workspace = workspace_for(app, question.profile, question.prompt)
    namespace = app.live_kernel.variables.namespace
    # The values of the prompt's $`references`, and its images.
    attached = attach(question.prompt, flags.images, namespace, workspace.mask)
    question = replace(question, attached=attached)
    if question.options.get("scripted"):
        turn.footnotes.append(SCRIPTED)
    app.note_turn(conversation, turn)  # It becomes the latest turn, and older undo buttons go.
    if question.origin.cell and not question.append:
        app.stop_jobs_of(question.origin.cell)  # The background turns that this one replaces.
    run = app.cell_log.run if app.cell_log else None
    work = partial(_answer, app, conversation, question, workspace, app.screen.place, run)
    is_queued = bool(conversation.queue.jobs)

    def leaves_its_cell(job: Job) -> bool:
        if not flags.background:
            return False
        return _goes_on_in_background(conversation, question, job, is_queued=is_queued)

    job = app.runner.run(
        conversation,
        turn,
        work,
        view=partial(_view, app, conversation, question, workspace.mask, flags),
        leave_if=leaves_its_cell,
    )
    _offer_proposals(app, turn)
    # A magic that was stopped quietly must not raise. A call from Python has a value to return.
    is_a_magic = flags.line is not None
    ends_without_error = job.ends_quietly and is_a_magic
    result = None
    if not (job.in_background or ends_without_error):
        result = outcome_of(job)
    return Handle(job, conversation.main_thread) if flags.background else result


def _view(
    app: App, conversation: Conversation, question: Question, mask: Masker, flags: Flags
) -> View:
    """Make the turn's view. For a turn of the panel, it also saves the turn in the talk."""
    view = app.screen.view(mask)
    place = app.screen.place
    if not (app.front_end and place):
        return view
    notebook, cell_id = place
    if is_in_panel(cell_id):
        entry = TalkEntry(
            id=cell_id,
            source=f"%%auggie {flags.line}".rstrip() + f"\n{question.prompt}",
            conversation=conversation.name,
            after=app.front_end.log.stamp["panel"].get("last"),  # The last cell with text.
        )
        panel = Panel(app, app.front_end, notebook)
        view.on_settled = partial(panel.note_turn, entry, mask)
    return view


def _answer(
    app: App,
    conversation: Conversation,
    question: Question,
    workspace: Workspace,
    place: Place | None,
    run: CellRun | None,
    job: Job,
) -> Any:
    """Answer the question on the job's thread, and return the text or the typed value.

    However the turn ends, it is noted for the cell's next run, and gets its buttons.
    """
    try:
        conversation.answer(job, question, workspace)
        if is_in_panel(question.origin.cell):
            warning = warning_of_panel_python(conversation, workspace)
            if warning:
                job.turn.blocks.append(warning)
    finally:
        past = conversation.latest
        if place and past and past.turn is job.turn:  # Else it failed too early to be remembered.
            app.reruns.note_turn(place, question.origin.execution, past)
            if run:
                run.turn_names = _names_used_by(past)
        if app.buttons and place:
            app.buttons.offer(conversation, job.turn, place)
    return job.turn.text if question.returns is None else job.turn.value


def _names_used_by(past: PastTurn) -> Names:
    """Return the variables that a turn read and set, by which its prompt can become stale.

    A turn that set none passes nothing on. Nor does one that changed cells, since those do.
    """
    sets = {*past.variables, past.output} if past.output else set(past.variables)
    if not sets or past.is_a_mend:
        return NO_NAMES
    reads = {read.name for read in variables_read_by([past.inputs])}
    return Names(frozenset(reads), frozenset(sets))


def _goes_on_in_background(
    conversation: Conversation, question: Question, job: Job, *, is_queued: bool
) -> bool:
    """Whether a turn with `--bg` really leaves its cell free.

    A replay finishes in the foreground, so this waits until the turn goes live or ends. A turn that
    `is_queued` behind another job leaves at once.
    """
    if not job.view.outlives_its_cell:  # Only widgets can show a turn after its cell has ended.
        return False
    live_or_ended: Future[None] = Future()
    for future in (job.gone_live, job.done):
        future.add_done_callback(lambda _: settle(live_or_ended, None))
    if not is_queued:
        conversation.main_thread.serve_until(live_or_ended)
    job.cell = question.origin.cell  # So that running the cell again stops this job.
    return is_queued or job.gone_live.done()


def _offer_proposals(app: App, turn: Turn) -> None:
    """Put a live turn's proposed Python in one new cell, since a front end takes no more."""
    proposals = [b for b in turn.blocks if isinstance(b, Proposal) and b.language == "python"]
    if proposals and app.shell and not turn.replayed_from:
        app.shell.set_next_input("\n\n".join(map(_with_its_place, proposals)))


def _with_its_place(proposal: Proposal) -> str:
    """Return the code under a comment on where it belongs. A cell magic must stay first."""
    if not proposal.place or proposal.code.startswith("%%"):
        return proposal.code
    return f"# Proposed {proposal.place}\n{proposal.code}"
