"""One turn, from a prompt to its output. The cell magic and `auggie.ask` both come through here."""

from __future__ import annotations

import keyword
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from ..client.connection import settle
from ..client.turn import Proposal, Turn
from ..conversation.answers import AnswerType
from ..conversation.job import Job
from ..conversation.modes import TOOL_SETS, checked_mode
from ..conversation.question import Question
from ..display.interrupts import interrupts_held, one_interrupt_at_a_time
from ..display.views import View, WidgetView
from ..errors import UsageError
from ..kernel.references import attach, evaluate
from .arguments import THINKING_LEVELS, cell_parser, split
from .handle import Handle
from .notebook import MAIN, Notebook, Seat, outcome_of

MAX_PROMPT = 2_000_000
SCRIPTED = "The model's words are scripted. For a real one: %auggie login, or %auggie connect URL"


@dataclass
class Request:
    prompt: str
    _: KW_ONLY
    returns: Any = None
    images: Sequence[Any] = ()
    model: str | None = None
    thinking: str | None = None
    session: str | None = None
    approve: str | None = None
    tools: str | None = None
    max_cost: float | None = None
    fresh: bool = False
    append: bool = False
    background: bool = False
    binds: bool = True


def run_cell(notebook: Notebook, line: str, prompt: str) -> Any:
    flags = cell_parser().read(split(line))
    name, namespace = flags.output, notebook.shell.user_ns
    if name is not None and (not name.isidentifier() or keyword.iskeyword(name)):
        raise UsageError(f"-o needs a variable's name, and {name!r} is not one.")
    request = Request(
        prompt,
        returns=flags.returns and evaluate(flags.returns, namespace, f"--as {flags.returns}"),
        images=flags.image,
        model=flags.model,
        thinking=flags.thinking,
        session=flags.session,
        approve=flags.approve,
        tools=flags.tools,
        max_cost=flags.max_cost,
        fresh=flags.fresh,
        append=flags.append,
        background=flags.bg,
        binds=name is not None,
    )
    answer = take_turn(notebook, request, output=name)
    if name:
        namespace[name] = answer
    return answer if flags.returns and not name and not flags.bg else None


def take_turn(notebook: Notebook, request: Request, output: str | None = None) -> Any:
    """The answer, or for a background turn its handle."""
    seat = notebook.seat(request.session)
    question = _question(notebook, seat, request)
    question.output = output
    turn = Turn(prompt=question.prompt)
    if question.options.get("scripted"):
        turn.footnotes.append(SCRIPTED)
    with one_interrupt_at_a_time(in_a_kernel=notebook.kernel is not None):
        return _run(notebook, seat, question, turn, background=request.background)


def _run(
    notebook: Notebook, seat: Seat, question: Question, turn: Turn, *, background: bool
) -> Any:
    """Returns when the turn has ended, or has been left to go on in the background."""
    job = None
    try:
        with interrupts_held():
            view = notebook.view()
            if question.cell and not question.append:
                notebook.stop_jobs_of(question.cell)
            queued, notebook.last = bool(seat.jobs), turn
            job = notebook.begin(seat, turn, view, lambda job: _answer(seat, job, question))
        if background and isinstance(view, WidgetView) and _goes_on(seat, job, queued):
            job.cell = question.cell
            job.done.add_done_callback(lambda _: view.close(turn, show_error=True))
            return Handle(job, seat.errands)
        seat.errands.serve_until(job.done)
    except BaseException as error:
        if job is None:
            raise
        notebook.stop(job)
        if not isinstance(error, KeyboardInterrupt):
            view.close(turn)
            raise
    with interrupts_held():
        _finish(notebook, view, turn)
    answer = outcome_of(job)
    return Handle(job, seat.errands) if background else answer


def _question(notebook: Notebook, seat: Seat, request: Request) -> Question:
    if not isinstance(request.prompt, str) or not request.prompt.strip():
        raise UsageError("The prompt is empty. Write it on the lines below %%auggie.")
    if len(request.prompt) > MAX_PROMPT:
        raise UsageError(f"The prompt is over {MAX_PROMPT:,} characters. Put the text in a file.")
    if request.thinking and request.thinking not in THINKING_LEVELS:
        raise UsageError(f"thinking must be one of: {', '.join(THINKING_LEVELS)}.")
    profile = notebook.profile(seat, request.model, request.thinking)
    rules = notebook.rules(
        profile, notebook.settings.approve_mode(request.approve), request.max_cost
    )
    tools = checked_mode(request.tools or notebook.settings.tools or "", TOOL_SETS, "tools")
    rules = replace(rules, tools=tools)
    options = {
        "tools": request.tools and tools != "all" and tools,
        "model": request.model,
        "thinking": request.thinking,
        "session": seat.name != MAIN and seat.name,
        "scripted": notebook.on_stand_in(seat, request.model),
    }
    question = Question(
        request.prompt.replace("\r\n", "\n").strip("\n").rstrip(),
        rules,
        None if request.returns is None else AnswerType(request.returns),
        options={name: value for name, value in options.items() if value},
        binds=request.binds,
        fresh=request.fresh,
        append=request.append,
    )
    if journal := notebook.journal:
        question.cell, question.execution = journal.cell_id, journal.mark
    attach(question, list(request.images), notebook.workspace.variables.namespace)
    return question


def _answer(seat: Seat, job: Job, question: Question) -> Any:
    turn = seat.answer(job, question)
    return turn.value if question.returns else turn.text


def _goes_on(seat: Seat, job: Job, queued: bool) -> bool:
    """Wait until it is clear whether the turn replays: a replay finishes in the foreground."""
    decided: Future[None] = Future()
    for each in (job.gone_live, job.done):
        each.add_done_callback(lambda _: settle(decided, None))
    if not queued:
        seat.errands.serve_until(decided)
    return queued or job.gone_live.done()


def _finish(notebook: Notebook, view: View, turn: Turn) -> None:
    view.close(turn)
    proposals = [block.code for block in turn.blocks if isinstance(block, Proposal)]
    if proposals and notebook.shell and not turn.replayed_from:
        notebook.shell.set_next_input("\n\n".join(proposals))  # A front end takes only one.
