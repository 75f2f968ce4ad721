"""How the present differs from what a recorded turn was shown and used.

A turn that is kept although what it saw has changed has drifted: its `Drift` digests those changes.
A recording names each turn before it by a tag: that turn's short digest, and then its drift.
A mend is a turn's change to a cell. An excuse is why a difference needs no warning. A difference is
decisive if it has the turn asked again when nobody is there to read a warning.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import astuple, dataclass, field

from ..digests import ABSENT, digest
from ..text import count
from ..tools.inputs import Input, InputKind
from ..tools.workspace import Comparison, Difference, Seen
from ..turns.turn import Mark
from .recording import Drift, Recording

_MAX_DETAIL_LINES = 10


@dataclass(frozen=True)
class EarlierTurn:
    """A turn that comes before the one being judged, in the present conversation."""

    digest: str
    prompt: str
    drift: Drift = field(default_factory=Drift)
    # The time of the latest mend that may explain its drift. A recording made after that time has
    # taken the mend into account. Empty if nothing differs, or what it read cannot be checked.
    mended: str = ""

    @property
    def short_digest(self) -> str:
        return self.digest[:8]

    @property
    def tag(self) -> str:
        """The name by which a later turn's recording knows this turn and its drift."""
        return ":".join([self.short_digest, *astuple(self.drift)]).rstrip(":")


def tags_of(turns: Iterable[EarlierTurn]) -> str:
    """Return the `history` of a recording that comes after these turns."""
    return " ".join(turn.tag for turn in turns)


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
    of_cells = now.compare(recording.seen) if recording.seen else Comparison()
    changed_inputs = dict(_changed_inputs(recording, now))
    history_then = [_read_tag(tag) for tag in recording.history.split()]
    drift_then = dict(history_then)  # By each earlier turn's short digest.
    differences = [
        *changed_inputs.values(),
        *of_cells.differences,
        *_changed_history([short_digest for short_digest, _ in history_then], now.history),
        *_drifted_history(drift_then, recording, now),
    ]
    # An unchanged cell, or an earlier turn in common, suggests a recording of this notebook.
    familiar = of_cells.familiar or any(turn.short_digest in drift_then for turn in now.history)
    new_fingerprints = {read: difference.now for read, difference in changed_inputs.items()}
    return Comparison(differences, seen=of_cells.seen, familiar=familiar, inputs=new_fingerprints)


def drift_after(accepted: Drift, differences: Sequence[Difference]) -> Drift:
    """Return a turn's drift once it is kept despite these further differences."""

    def extended(so_far: str, *, excuse: Mark | None) -> str:
        """Digest `so_far` with what is there now, for each difference with exactly this excuse.

        A difference has an empty `now` if the answer cannot rest on it, and is then left out.
        """
        states = sorted(each.now for each in differences if each.now and each.excuse == excuse)
        return digest(so_far, states)[:8] if states else so_far

    moved = sorted(each.rearranged for each in differences if each.rearranged and not each.excuse)
    return Drift(
        rearranged=digest(accepted.rearranged, moved)[:8] if moved else accepted.rearranged,
        changed=extended(accepted.changed, excuse=None),
        in_times=extended(accepted.in_times, excuse=Mark.ONLY_TIMES),
        by_mends=extended(accepted.by_mends, excuse=Mark.LATER_TURNS),
    )


def _read_tag(tag: str) -> tuple[str, Drift]:
    short_digest, *drift = tag.split(":")
    return short_digest, Drift(*drift[:4])


def _changed_inputs(recording: Recording, now: Present) -> Iterator[tuple[Input, Difference]]:
    """Yield each input whose fingerprint is not the recorded one, with its difference.

    Left out are a variable that the turn itself made, and a missing file that it may have made.
    """
    for read in sorted(recording.inputs.keys() | now.given):
        then = recording.inputs.get(read, ABSENT)
        if then == ABSENT and _made_by_its_last_run(read, recording, now):
            continue
        present = now.fingerprint(read)
        # `unrepeatable` names what the turn did that a replay does not, such as run a command.
        # That may have made or changed a file, and `never_live` rules out asking again.
        skips_commands = bool(recording.unrepeatable) and now.never_live
        may_be_its_own_file = read.kind == InputKind.FILE and skips_commands
        if present == then or (may_be_its_own_file and present == ABSENT):
            continue
        may_follow_from_a_cell_above = read.kind in (
            InputKind.VARIABLE,
            InputKind.TOOL,
            InputKind.REFERENCE,
        )
        difference = Difference(
            f"{read} changed",
            decisive=not may_be_its_own_file,
            now=present,
            values={
                name: now.fingerprint(Input(InputKind.VARIABLE, name)) for name in read.variables
            },
            derived=may_follow_from_a_cell_above,
            in_question=read.kind in (InputKind.REFERENCE, InputKind.IMAGE, InputKind.APPROVAL),
        )
        yield read, difference


def _made_by_its_last_run(read: Input, recording: Recording, now: Present) -> bool:
    """Tell whether an input is a variable that this very turn left behind when it last ran."""
    is_variable = read.kind == InputKind.VARIABLE
    return is_variable and read.name in now.left_behind and read.name in recording.bound


def _changed_history(then: list[str], now: Sequence[EarlierTurn]) -> Iterator[Difference]:
    """Yield one difference unless the earlier turns are those whose short digests are `then`."""
    if then == [turn.short_digest for turn in now]:
        return
    known = set(then)
    new_turns = [turn for turn in now if turn.short_digest not in known]
    lines = [f"New, or answered anew: {turn.prompt}" for turn in new_turns]
    gone = len(then) - len(now)
    if gone > 0:
        lines.append(f"No longer there: {count(gone, 'earlier turn')}")
    detail = "\n".join(lines[-_MAX_DETAIL_LINES:]) or "The earlier turns are in another order."
    yield Difference("the conversation before it changed", decisive=False, detail=detail)


def _drifted_history(
    drift_then: dict[str, Drift], recording: Recording, now: Present
) -> Iterator[Difference]:
    """Yield one difference if earlier turns have drifted since the recording was made.

    `drift_then` has each one's drift at that time, by its short digest. Drift in times, by
    mends or by rearranged cells matters only to an answer that flows into code.
    """

    def has_drift_that_matters(earlier: EarlierTurn) -> bool:
        was = drift_then.get(earlier.short_digest, earlier.drift)  # A new turn has not drifted.
        if was.changed != earlier.drift.changed:
            return True
        if not now.binds:
            return False
        # A recording that was made after the mend has already taken it into account.
        recorded_after_mend = bool(earlier.mended) and earlier.mended <= recording.recorded
        drifted_by_mends = was.by_mends != earlier.drift.by_mends and not recorded_after_mend
        is_rearranged = was.rearranged != earlier.drift.rearranged
        return drifted_by_mends or is_rearranged or was.in_times != earlier.drift.in_times

    if prompts := [turn.prompt for turn in now.history if has_drift_that_matters(turn)]:
        detail = "\n".join(prompts[-_MAX_DETAIL_LINES:])
        yield Difference("what an earlier turn saw has changed", decisive=False, detail=detail)
