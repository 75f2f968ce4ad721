"""The replay rule: what becomes of a recorded turn when its cell runs again.

docs/replay.md has the same table, in words. A turn's deeds are what it did outside the kernel, such
as running programs, which a replay does not do again. A turn binds if its answer flows into code,
and is settled if it changed cells or was undone. A difference is `decisive` if it has the turn
asked again when nobody is there to read a warning, and its `excuse` is why it needs no warning.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ..text import cut_middle, some_of
from ..tools.noise import Likeness, noise_free_part
from ..tools.previews import diff
from ..tools.workspace import Difference
from ..turns.actions import Inspects
from ..turns.subjects import call_subject
from ..turns.turn import Mark, ToolCall
from .recording import Recording

MASKED_CODE = "a secret in its code was masked when it was recorded"


@dataclass(frozen=True)
class Circumstances:
    # The replay mode: "auto", "strict" (warnings will not do) or "only" (no model may be asked).
    mode: str
    binds: bool  # Its answer flows into code.
    differences: Sequence[Difference] = ()
    attended: bool = False  # Somebody is there to read a warning.
    by_hand_again: bool = False  # The user has run this one cell a second time.
    deeds_stand: bool = False  # What it did outside the kernel was done here, and is in place.
    in_a_check: bool = False  # A check keeps what Run All would keep with the user there.


@dataclass(frozen=True)
class AskAgain:
    reason: str


@dataclass(frozen=True)
class Keep:
    marks: tuple[Mark, ...] = ()  # The notices to show above the replayed answer.


def rule(recording: Recording, now: Circumstances) -> AskAgain | Keep:
    """Decide whether to keep a recorded turn or ask again. The first `if` that fits decides."""
    # An excuse holds only for an answer in words, not for one that flows into code.
    counted = [each for each in now.differences if now.binds or not each.excuse]
    # These change the question itself: a reference in the prompt, an image or a setting.
    in_question = [each for each in counted if each.in_question]
    deed_marks = (Mark.NOT_REPEATED,) if recording.unrepeatable else ()

    if in_question:
        return AskAgain(_in_words(in_question))
    if now.by_hand_again and recording.is_settled:
        return AskAgain("you ran its cell a second time")
    if recording.undone:
        return AskAgain("it was undone") if now.binds else Keep((Mark.UNDONE,))
    if recording.changed_cells and not now.binds:
        return Keep((Mark.ALREADY_DONE, *deed_marks))

    # The turn may be kept with a warning, in place of being asked again.
    may_warn = not now.binds and now.mode != "strict"
    # A warning must also be read, and a user who runs the cell again by hand wants a new answer.
    is_read = now.mode == "auto" and now.attended and not now.by_hand_again
    warning_is_enough = may_warn and (is_read or now.in_a_check)
    decisive = [each for each in counted if each.decisive]

    if decisive and not warning_is_enough:
        return AskAgain(_in_words(decisive))
    # `unrepeatable` says what the turn did that a replay does not, as in "changed files".
    may_skip_deeds = now.mode == "only" or (warning_is_enough and now.deeds_stand)
    if recording.unrepeatable and not may_skip_deeds:
        return AskAgain(f"last time it {recording.unrepeatable}")
    if counted and not may_warn:
        return AskAgain(_in_words(counted))
    if "calls" in recording.masked:
        return AskAgain(MASKED_CODE)
    if "answer" in recording.masked and now.binds:
        return AskAgain("a secret in its answer was masked when it was recorded")
    return Keep((*_marks_for(now.differences), *deed_marks))


def calls_to_repeat(
    recording: Recording, *, binds: bool, with_side_effects: bool
) -> dict[int, ToolCall]:
    """Return the calls that this replay runs again, by their places in the turn.

    Calls with deeds are left out unless `with_side_effects`. A turn that changed cells and binds
    no value also skips its runs of cells, since the notebook runs those itself.
    """
    if recording.undone:
        return {}
    skipped = set() if with_side_effects else set(recording.acted)
    if recording.changed_cells and not binds:
        skipped |= set(recording.cell_runs)
    return {at: call for at, call in recording.calls.items() if at not in skipped}


def changed_result(
    then: ToolCall, now: ToolCall, alike: Likeness, result: str, mode: str
) -> Difference:
    """Describe a call that was run again and gave another result, whose digest is `result`.

    `alike` is how that result compares with the recorded one, and `mode` is the replay mode.
    """
    change = "Its figure or its data differ."
    if then.output != now.output:
        change = cut_middle(diff(then.output, now.output), 2000)
    detail = f"{call_subject(now)}\n{change}".strip()
    lists_all_variables = now.action == Inspects(name="")
    if lists_all_variables:
        what = "the list of variables changed"
        return Difference(what, decisive=False, detail=detail, derived=True)
    has_failed = now.status == "failed" and then.status == "done"
    # In the mode "only", which is for CI, a changed result must fail the run, unless the call
    # merely inspected a variable.
    must_be_the_same = mode == "only" and not isinstance(now.action, Inspects)
    return Difference(
        f"a replayed {now.name} call {'failed' if has_failed else 'gave a different result'}",
        decisive=has_failed or must_be_the_same,
        detail=detail,
        now=noise_free_part(result),
        derived=not has_failed,  # It may only follow from a changed cell above.
        is_a_result=True,
        excuse=Mark.ONLY_TIMES if alike == Likeness.BUT_FOR_TIMES else None,
    )


def _marks_for(differences: Sequence[Difference]) -> list[Mark]:
    """Return "out of date" if any difference has no excuse, or else the excuses themselves."""
    excuses = {each.excuse for each in differences}
    if None in excuses:
        return [Mark.OUT_OF_DATE]
    return [mark for mark in (Mark.LATER_TURNS, Mark.ONLY_TIMES) if mark in excuses]


def _in_words(differences: Sequence[Difference]) -> str:
    return some_of(each.what for each in differences)
