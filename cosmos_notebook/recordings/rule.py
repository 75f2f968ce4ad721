"""The replay rule: what becomes of a recorded turn when its cell runs again.

docs/replay.md has the same table, in words.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ..text import cut_middle, some_of
from ..tools.previews import diff
from ..tools.workspace import Difference
from ..turns.actions import Inspects
from ..turns.subjects import call_subject
from ..turns.turn import Mark, ToolCall
from .recording import Recording


@dataclass(frozen=True)
class Circumstances:
    mode: str
    binds: bool  # Its answer flows into code.
    differences: Sequence[Difference] = ()
    # Someone is there, this kernel has not run it yet, and what it did is still in place.
    deeds_stand: bool = False


@dataclass(frozen=True)
class AskAgain:
    reason: str


@dataclass(frozen=True)
class Keep:
    marks: tuple[Mark, ...] = ()


def rule(recording: Recording, now: Circumstances) -> AskAgain | Keep:
    """The first row that fits decides."""
    decisive = [each for each in now.differences if each.decisive]
    may_mark = not now.binds and now.mode != "strict"
    may_skip_deeds = now.mode == "only" or (may_mark and now.deeds_stand)

    if decisive:
        return AskAgain(_in_words(decisive))
    if recording.unrepeatable and not may_skip_deeds:
        return AskAgain(f"last time it {recording.unrepeatable}")
    if now.differences and not may_mark:
        return AskAgain(_in_words(now.differences))
    if "calls" in recording.masked:
        return AskAgain("a secret in its code was masked when it was recorded")
    if "answer" in recording.masked and now.binds:
        return AskAgain("a secret in its answer was masked when it was recorded")
    marks = {Mark.OUT_OF_DATE: now.differences, Mark.NOT_REPEATED: recording.unrepeatable}
    return Keep(tuple(mark for mark, applies in marks.items() if applies))


def calls_to_repeat(recording: Recording, mode: str) -> dict[int, ToolCall]:
    """With no model to fall back on, nothing may be written or run that was so before."""
    skipped = recording.acted if mode == "only" else []
    return {at: call for at, call in recording.calls.items() if at not in skipped}


def changed_result(then: ToolCall, now: ToolCall, mode: str) -> Difference:
    """For a call that was run again, and gave something else."""
    if now.status == "failed" and then.status == "done":  # Later calls count on it.
        return Difference(f"a replayed {now.name} call failed")
    what = f"a replayed {now.name} call gave a different result"
    if now.action == Inspects():
        what = "the list of variables changed"
    change = "Its figure or its data differ."
    if then.output != now.output:
        change = cut_middle(diff(then.output, now.output), 2000)
    decisive = mode == "only" and not isinstance(now.action, Inspects)
    return Difference(what, decisive, f"{call_subject(now)}\n{change}".strip())


def _in_words(differences: Sequence[Difference]) -> str:
    return some_of(each.what for each in differences)
