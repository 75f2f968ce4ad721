"""What an attempt comes to: a recording, a turn for the history, or an error.

A mend is a turn's change to the notebook's cells. A turn's inputs are the things that it read, each
with a fingerprint by which a replay notices a change.
"""

from collections.abc import Set
from functools import partial

from ..agents.interface import TurnReport
from ..errors import TurnFailed
from ..jobs.job import Cancelled
from ..recordings.pruning import prune
from ..recordings.recording import Recording
from ..recordings.shelf import Shelf
from ..text import some_of
from ..turns.transcript import Transcript
from . import recorder
from .attempt import Attempt
from .candidates import Candidates
from .history import History
from .live import raise_if_cut_off
from .past_turn import PastTurn, variables_read_by


def account_for_mends(attempt: Attempt, history: History) -> dict[str, str]:
    """Before a live turn, look at the variables that turns read up to the latest mend.

    The mend may have changed how they are made, so they become this turn's inputs if code uses its
    answer. If the mend was the latest turn, the user may since have run the changed cells. Then the
    variables' fingerprints are returned by name, for `record`. Otherwise the result is empty.
    """
    if attempt.question.binds:
        variables = history.variables_read_before_a_mend
        if variables:
            attempt.run_on_main(partial(attempt.depend_on, variables))
    if history.ends_in_a_mend:
        return attempt.fingerprints_of(history.variables_read_before_a_mend)
    return {}


def record(
    attempt: Attempt,
    recording: Recording,
    history: History,
    fingerprints_after_mend: dict[str, str],
    candidates: Candidates,
) -> PastTurn:
    """Store a completed live turn over those it supersedes, and return its history entry."""
    # By `standing`, a replay of an earlier turn knows that a mend is what changed a variable.
    recording.standing = fingerprints_after_mend
    if recording.cell_edits:  # This turn is itself the latest mend.
        inputs = [*(each.inputs for each in history.turns), recording.inputs]
        recording.standing = attempt.fingerprints_of(variables_read_by(inputs))
    _warn_if_out_of_order(attempt, recording, history.variables_changed_below)
    attempt.job.turn.recorded = recording.recorded
    path = recorder.save(attempt, recording, replaced=candidates.superseded())
    if path and candidates.files:
        prune(candidates.files, path, attempt.owner, attempt.question.prompt)
    shelf = recorder.shelve(attempt, recording, path)  # Also updates the cell's metadata.
    return recorded_turn(attempt, recording, shelf)


def _warn_if_out_of_order(
    attempt: Attempt, recording: Recording, variables_changed_below: Set[str]
) -> None:
    """Warn if the turn read a variable that a turn further down the page had changed."""
    read = {each.name for each in variables_read_by([recording.inputs])}
    if names := read & variables_changed_below:
        listed = some_of(f"`{name}`" for name in sorted(names))
        attempt.warn(f"It read {listed} as a turn below has left it, so Run All may mark it.")


def unrecorded_turn(attempt: Attempt) -> PastTurn:
    """The history's entry for a turn that failed, was stopped or was cut off."""
    changes = attempt.effects.changes
    return PastTurn(
        Transcript(),
        attempt.job.turn,
        last_execution=attempt.briefing.last_execution,
        seen=attempt.workspace.seen(),
        inputs=attempt.effects.inputs.fingerprints,
        variables=changes.bound | changes.mutated,
        files=set(changes.written),
        output=attempt.question.output,
        changes=changes,
    )


def recorded_turn(attempt: Attempt, recording: Recording, shelf: Shelf) -> PastTurn:
    """The history's entry for a turn that has a recording, whether new or replayed."""
    return PastTurn(
        recording.transcript,
        attempt.job.turn,
        digest=recording.digest,
        last_execution=attempt.briefing.last_execution,
        seen=recording.seen,
        inputs=recording.inputs,
        variables={*recording.bound, *recording.mutated},
        files=set(attempt.effects.changes.written),
        output=attempt.question.output,
        changes=attempt.effects.changes,
        shelf=shelf,
        drift=recording.drift,
        news=recording.news,
    )


def raise_unless_answered(attempt: Attempt, report: TurnReport) -> None:
    """Raise if the turn failed or was stopped, or if an answer that code uses was cut off."""
    turn = attempt.job.turn
    if turn.error:
        failure = report.failure or TurnFailed()
        said = attempt.workspace.mask(turn.error)
        raise TurnFailed(said, kind=failure.kind, retry_after=failure.retry_after)
    if turn.status != "completed":
        raise Cancelled
    if attempt.question.binds:
        raise_if_cut_off(turn)
