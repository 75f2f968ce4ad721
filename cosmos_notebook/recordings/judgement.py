"""How the present differs from what a recorded turn was shown and used.

A recording names each turn before it by a tag: the start of that turn's digest, and then its
`Drift`. A mend is a turn's change to a cell. See mends.py.
"""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import astuple, dataclass, field
from functools import cached_property

from ..digests import ABSENT, digest
from ..text import count
from ..tools.inputs import Input, InputKind
from ..tools.workspace import Comparison, Difference, Seen
from ..turns.turn import Mark
from .recording import Drift, Recording


@dataclass(frozen=True)
class EarlierTurn:
    """A turn that comes before the one being judged, in the present conversation."""

    digest: str
    prompt: str
    drift: Drift = field(default_factory=Drift)
    # When the cells were last mended in a way that explains its drift. A value that was bound
    # later was checked against all that this turn read. Empty if that cannot be checked.
    mended: str = ""

    @cached_property
    def tag(self) -> str:
        """The name by which a later turn's recording knows this turn and its drift."""
        return ":".join([self.digest[:8], *astuple(self.drift)]).rstrip(":")


@dataclass(frozen=True)
class Present:
    """What a recording is judged against."""

    given: Set[Input]  # The inputs that come with the question.
    fingerprint: Callable[[Input], str]
    compare: Callable[[Seen], Comparison]  # Compares the cells that were seen with today's.
    history: Sequence[EarlierTurn] = ()
    left_behind: Set[str] = frozenset()  # The variables of turns that were set aside.
    never_live: bool = False  # The replay mode is "only".
    binds: bool = False  # The answer flows into code.


def judge(recording: Recording, now: Present) -> Comparison:
    """Find every difference in a recording's inputs, its cells and the conversation before it."""
    cells = now.compare(recording.seen) if recording.seen else Comparison()
    inputs = dict(_changed_inputs(recording, now))
    tags = [_read_tag(tag) for tag in recording.history]
    drift_then = dict(tags)
    differences = [
        *inputs.values(),
        *cells.differences,
        *_changed_history([short_digest for short_digest, _ in tags], now.history),
        *_drifted_history(drift_then, recording, now),
    ]
    familiar = cells.familiar or any(turn.digest[:8] in drift_then for turn in now.history)
    new_fingerprints = {read: difference.now for read, difference in inputs.items()}
    return Comparison(differences, cells.seen, familiar, new_fingerprints)


def drift_after(accepted: Drift, differences: Sequence[Difference]) -> Drift:
    """Return a turn's drift once it is kept despite these further differences."""

    def moved(start: str, excuse: Mark | None) -> str:
        """Chain the differences that have this excuse, if any do, onto the digest `start`."""
        states = sorted(each.now for each in differences if each.now and each.excuse == excuse)
        return digest(start, states)[:8] if states else start

    return Drift(
        moved(accepted.changed, None),
        moved(accepted.in_times, Mark.ONLY_TIMES),
        moved(accepted.by_mends, Mark.LATER_TURNS),
    )


def _read_tag(tag: str) -> tuple[str, Drift]:
    short_digest, *drift = tag.split(":")
    return short_digest, Drift(*drift[:3])


def _changed_inputs(recording: Recording, now: Present) -> Iterator[tuple[Input, Difference]]:
    """Yield each input whose fingerprint is not the recorded one, with its difference."""
    for read in sorted(recording.inputs.keys() | now.given):
        then = recording.inputs.get(read, ABSENT)
        if then == ABSENT and _made_by_its_last_run(read, recording, now):
            continue
        present = now.fingerprint(read)
        # Its own commands, which are not run now, may have made or changed the file.
        maybe_its_own = read.kind == InputKind.FILE and recording.unrepeatable and now.never_live
        if present == then or (maybe_its_own and present == ABSENT):
            continue
        difference = Difference(
            f"{read} changed",
            decisive=not maybe_its_own,
            now=present,
            values={
                name: now.fingerprint(Input(InputKind.VARIABLE, name)) for name in read.variables
            },
            derived=read.kind in (InputKind.VARIABLE, InputKind.TOOL, InputKind.REFERENCE),
            in_question=read.kind in (InputKind.REFERENCE, InputKind.IMAGE, InputKind.APPROVAL),
        )
        yield read, difference


def _made_by_its_last_run(read: Input, recording: Recording, now: Present) -> bool:
    """Tell whether an input is a variable that this very turn left behind when it last ran."""
    is_variable = read.kind == InputKind.VARIABLE
    return is_variable and read.name in now.left_behind and read.name in recording.bound


def _changed_history(then: list[str], now: Sequence[EarlierTurn]) -> Iterator[Difference]:
    """Yield one difference unless the earlier turns are those whose short digests are `then`."""
    if then == [turn.digest[:8] for turn in now]:
        return
    known = set(then)
    lines = [f"New, or answered anew: {t.prompt}" for t in now if t.digest[:8] not in known]
    gone = len(then) - len(now)
    if gone > 0:
        lines.append(f"No longer there: {count(gone, 'earlier turn')}")
    detail = "\n".join(lines[-10:]) or "The earlier turns are in another order."
    yield Difference("the conversation before it changed", decisive=False, detail=detail)


def _drifted_history(
    then: dict[str, Drift], recording: Recording, now: Present
) -> Iterator[Difference]:
    """Yield one difference if earlier turns have drifted since the recording was made.

    `then` has the drift that each had at that time. Drift in times, or by mends, matters only to an
    answer that flows into code.
    """

    def matters(earlier: EarlierTurn) -> bool:
        was = then.get(earlier.digest[:8], earlier.drift)
        if was.changed != earlier.drift.changed:
            return True
        recorded_after_mend = bool(earlier.mended) and earlier.mended <= recording.recorded
        is_mended = was.by_mends != earlier.drift.by_mends and not recorded_after_mend
        return now.binds and (is_mended or was.in_times != earlier.drift.in_times)

    if prompts := [each.prompt for each in now.history if matters(each)]:
        detail = "\n".join(prompts[-10:])
        yield Difference("what an earlier turn saw has changed", decisive=False, detail=detail)
