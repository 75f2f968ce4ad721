"""One turn, from a prompt to its output. The cell magic and `auggie.ask` both come through here."""

import keyword
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from ..client.connection import settle
from ..client.turn import Proposal, Turn
from ..conversation.question import Question
from ..errors import UsageError
from ..jobs.job import Job
from ..kernel.references import attach, evaluate
from .arguments import cell_parser, split
from .handle import Handle
from .notebook import Chat, Notebook, outcome_of

SCRIPTED = "The model's words are scripted. For a real one: %auggie login, or %auggie connect URL"


def run_cell(notebook: Notebook, line: str, prompt: str) -> Any:
    flags = vars(cell_parser().read(split(line)))
    name, background, namespace = flags["output"], flags.pop("bg"), notebook.shell.user_ns
    if name is not None and (not name.isidentifier() or keyword.iskeyword(name)):
        raise UsageError(f"-o needs a variable's name, and {name!r} is not one.")
    if typed := flags["returns"]:
        flags["returns"] = evaluate(typed, namespace, f"--as {typed}")
    conversation, images = notebook.conversation(flags.pop("session")), flags.pop("image")
    question = notebook.question(conversation, prompt, binds=name is not None, **flags)
    answer = take_turn(notebook, conversation, question, images, background=background)
    if name:
        namespace[name] = answer
    return answer if typed and not name and not background else None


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
        conversation.answer(job, question)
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
        job.cell = question.cell
        return queued or job.gone_live.done()

    attach(question, list(images), notebook.workspace.variables.namespace)
    notebook.last = turn = Turn(prompt=question.prompt)
    if question.options.get("scripted"):
        turn.footnotes.append(SCRIPTED)
    if question.cell and not question.append:
        notebook.stop_jobs_of(question.cell)
    queued = bool(conversation.queue.jobs)
    job = notebook.run(conversation, turn, answer, leave_if=goes_on)
    proposals = [block.code for block in turn.blocks if isinstance(block, Proposal)]
    if proposals and notebook.shell and not turn.replayed_from:
        notebook.shell.set_next_input("\n\n".join(proposals))  # A front end takes only one.
    result = None if job.in_background else outcome_of(job)
    return Handle(job, conversation.main_thread) if background else result
