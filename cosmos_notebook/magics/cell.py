"""One turn, from a prompt to its output. The cell magic and `auggie.ask` both come through here."""

import keyword
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

from ..client.connection import settle
from ..client.turn import Proposal, Turn
from ..conversation.question import Question
from ..errors import UsageError
from ..jobs.job import Job
from ..kernel.changes import VariableChanges
from ..kernel.references import attach, evaluate
from ..tools.effects import TurnEffects
from .arguments import cell_parser, split
from .chat import Chat
from .handle import Handle
from .notebook import Notebook
from .questions import question_of, situate
from .runner import outcome_of

SCRIPTED = "The model's words are scripted. For a real one: %auggie login, or %auggie connect URL"


def run_cell(notebook: Notebook, line: str, prompt: str) -> Any:
    flags = vars(cell_parser().read(split(line)))
    name = flags["output"]
    background = flags.pop("bg")
    namespace = notebook.shell.user_ns
    if name is not None and (not name.isidentifier() or keyword.iskeyword(name)):
        raise UsageError(f"-o needs a variable's name, and {name!r} is not one.")
    if typed := flags["returns"]:
        flags["returns"] = evaluate(typed, namespace, f"--as {typed}")
    conversation = notebook.conversation(flags.pop("session"))
    images = flags.pop("image")
    question = question_of(notebook, conversation, prompt, binds=bool(name or typed), **flags)
    answer = take_turn(notebook, conversation, question, images, background=background)
    if name:
        _bind(notebook, conversation, question, name, answer)
    return answer if typed and not name and not background else None


def _bind(
    notebook: Notebook, conversation: Chat, question: Question, name: str, answer: Any
) -> None:
    """As part of the turn, so that an undo takes it back too."""
    changes = VariableChanges(notebook.live_kernel.variables)
    latest = conversation.latest
    effects = TurnEffects(question.profile.folder)
    with changes.watching(set(), {name}, effects):
        notebook.shell.user_ns[name] = answer
    changes.conclude(effects)
    if latest and latest[1].question is question:
        latest[1].effects.undo += effects.undo


def take_turn(
    notebook: Notebook,
    conversation: Chat,
    question: Question,
    images: Sequence[Any],
    *,
    background: bool = False,
) -> Any:
    """The answer, or for a background turn its handle."""

    def answer(job: Job) -> Any:
        try:
            conversation.answer(job, question)
        finally:
            if actions and place:
                actions.offer(conversation, question, place)
        return turn.text if question.returns is None else turn.value

    def goes_on(job: Job) -> bool:
        """Wait until it is clear whether the turn replays: a replay finishes in the foreground."""
        if not (background and job.view.outlives_its_cell):
            return False
        decided: Future[None] = Future()
        for each in (job.gone_live, job.done):
            each.add_done_callback(lambda _: settle(decided, None))
        if not queued:
            conversation.main_thread.serve_until(decided)
        job.cell = question.origin.cell
        return queued or job.gone_live.done()

    situate(notebook, question)
    attach(question, list(images), notebook.live_kernel.variables.namespace)
    notebook.last = turn = Turn(prompt=question.prompt)
    notebook.last_conversation = conversation
    actions = notebook.actions
    place = notebook.screen.place
    if actions:
        actions.withdraw_undo()
        question.fresh |= place in actions.fresh
    if question.options.get("scripted"):
        turn.footnotes.append(SCRIPTED)
    if question.origin.cell and not question.append:
        notebook.stop_jobs_of(question.origin.cell)
    queued = bool(conversation.queue.jobs)
    view = partial(notebook.screen.view, question.workspace.mask)
    job = notebook.runner.run(conversation, turn, answer, view=view, leave_if=goes_on)
    proposals = [b for b in turn.blocks if isinstance(b, Proposal) and b.language == "python"]
    if proposals and notebook.shell and not turn.replayed_from:
        # A front end takes only one.
        sources = [
            f"# Proposed {p.place}\n" * (bool(p.place) and p.code[:2] != "%%") + p.code
            for p in proposals
        ]
        notebook.shell.set_next_input("\n\n".join(sources))
    result = None if job.in_background else outcome_of(job)
    return Handle(job, conversation.main_thread) if background else result
