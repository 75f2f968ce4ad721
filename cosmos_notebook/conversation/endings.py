"""What an attempt comes to: a turn for the history, a warning, or an error."""

from collections.abc import Set

from ..agents.interface import TurnReport
from ..errors import TurnFailed
from ..jobs.job import Cancelled
from ..recordings.recording import Recording
from ..recordings.shelf import Shelf
from ..text import some_of
from ..turns.transcript import Transcript
from .attempt import Attempt
from .history import PastTurn, variables_read_by
from .live import check_whole


def warn_if_out_of_order(attempt: Attempt, recording: Recording, changed_below: Set[str]) -> None:
    if names := {each.name for each in variables_read_by([recording.inputs])} & changed_below:
        listed = some_of(f"`{name}`" for name in sorted(names))
        attempt.warn(f"It read {listed} as a turn below has left it, so Run All may mark it.")


def unrecorded_turn(attempt: Attempt) -> PastTurn:
    changes = attempt.effects.changes
    return PastTurn(
        Transcript(),
        attempt.job.turn,
        mark=attempt.briefing.mark,
        seen=attempt.workspace.seen(),
        inputs=attempt.effects.inputs.fingerprints,
        variables=changes.bound | changes.mutated,
        files=set(changes.written),
        output=attempt.question.output,
        changes=changes,
    )


def recorded_turn(attempt: Attempt, recording: Recording, shelf: Shelf) -> PastTurn:
    return PastTurn(
        recording.transcript,
        attempt.job.turn,
        digest=recording.digest,
        mark=attempt.briefing.mark,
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
    turn = attempt.job.turn
    if turn.error:
        failure = report.failure or TurnFailed()
        said = attempt.workspace.mask(turn.error)
        raise TurnFailed(said, kind=failure.kind, retry_after=failure.retry_after)
    if turn.status != "completed":
        raise Cancelled
    if attempt.question.binds:
        check_whole(turn)
