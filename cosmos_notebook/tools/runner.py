"""Runs our own tools, for a live turn or a replayed one. Approval has come before.

A deed is something done outside the kernel that must not be done twice, such as running a program.
"""

from concurrent.futures import Future
from dataclasses import replace

from ..jobs.job import Job
from ..masking.known import Masker
from ..text import well_formed
from ..turns.refusal import Refusal
from ..turns.turn import ToolCall
from .effects import TurnEffects
from .tool import Outcome, Tool


def start_call(
    job: Job, tool: Tool, call: ToolCall, effects: TurnEffects, mask: Masker
) -> Future[Outcome]:
    """Start a call on the main thread, and return the future of its masked outcome.

    The result is copied into `call` before any later step of the job runs.
    """

    def show_progress(text: str) -> None:
        def show() -> None:
            if not outcome.done():  # Late progress must not replace the result.
                call.output = mask(text)

        job.post(show)

    def work() -> Outcome:
        """Run the tool, and return its masked outcome, with whether it did a deed."""
        # `calls_ended` stops watching files, and counts the deeds among their changes. It comes
        # first too, so that the changes of the agent's own last call do not pass for this tool's.
        effects.calls_ended()
        deeds_before = effects.deeds
        try:
            result = tool.run(call.arguments, effects, show_progress)
        except Refusal as refusal:
            result = Outcome(str(refusal), failed=True, repeats=False)
        effects.calls_ended()  # Files that the tool changed may add a deed.
        return replace(
            result,
            text=well_formed(mask(result.text)),
            html=[*map(mask, result.html)],
            displays=mask.data(result.displays),
            diff=mask(result.diff) if result.diff else result.diff,
            acted=effects.deeds > deeds_before,
        )

    call.status = "running"
    outcome = job.on_main(work)
    job.then(outcome, lambda done: _copy_result(done, call))
    return outcome


def _copy_result(done: Future[Outcome], call: ToolCall) -> None:
    """Copy a finished tool's outcome into its call. If the tool raised, the call is "stopped"."""
    if done.exception():
        call.status = "stopped"
        return
    result = done.result()
    call.status = "failed" if result.failed else "done"
    call.output = result.text
    call.images = result.images
    call.html = result.html
    call.displays = result.displays
    call.cell = result.cell
    call.diff = result.diff
    call.code = result.source if result.ran_a_cell else None
