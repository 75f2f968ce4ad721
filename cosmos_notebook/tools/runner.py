"""Runs our own tools, for a live turn or a replayed one. Approval has come before."""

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
    """Run it on the main thread. The call has its result before any later step of the job runs."""

    def show_progress(text: str) -> None:
        job.post(lambda: None if outcome.done() else setattr(call, "output", mask(text)))

    def work() -> Outcome:
        effects.calls_ended()  # One of the agent's own may have run just before.
        deeds = effects.deeds
        try:
            result = tool.run(call.arguments, effects, show_progress)
        except Refusal as refusal:
            result = Outcome(str(refusal), failed=True, repeats=False)
        effects.calls_ended()
        return replace(
            result,
            text=well_formed(mask(result.text)),
            html=[*map(mask, result.html)],
            displays=mask.data(result.displays),
            diff=result.diff and mask(result.diff),
            acted=effects.deeds > deeds,
        )

    def show_result(done: Future[Outcome]) -> None:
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

    call.status = "running"
    job.then(outcome := job.on_main(work), show_result)
    return outcome
