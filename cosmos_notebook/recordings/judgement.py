"""How the present differs from what a recorded turn was shown and used."""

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
    digest: str
    prompt: str
    drift: Drift = field(default_factory=Drift)
    # When the cells were last mended in a way that explains its drift. A value that was bound
    # later was checked against all that this turn read. Empty if that cannot be checked.
    mended: str = ""

    @cached_property
    def tag(self) -> str:
        """As a later turn's recording names it."""
        return ":".join([self.digest[:8], *astuple(self.drift)]).rstrip(":")


@dataclass(frozen=True)
class Present:
    given: Set[Input]  # The inputs that come with the question.
    fingerprint: Callable[[Input], str]
    compare: Callable[[Seen], Comparison]
    history: Sequence[EarlierTurn] = ()
    left_behind: Set[str] = frozenset()  # The variables of turns that were set aside.
    never_live: bool = False
    binds: bool = False


def judge(recording: Recording, now: Present) -> Comparison:
    cells = now.compare(recording.seen) if recording.seen else Comparison()
    inputs = dict(_changed_inputs(recording, now))
    then = dict(map(_read_tag, recording.history))
    differences = [
        *inputs.values(),
        *cells.differences,
        *_changed_history([_read_tag(each)[0] for each in recording.history], now.history),
        *_drifted_history(then, recording, now),
    ]
    familiar = cells.familiar or any(each.digest[:8] in then for each in now.history)
    found = {read: each.now for read, each in inputs.items()}
    return Comparison(differences, cells.seen, familiar, found)


def drift_after(accepted: Drift, differences: Sequence[Difference]) -> Drift:
    def moved(start: str, excuse: Mark | None) -> str:
        found = sorted(each.now for each in differences if each.now and each.excuse == excuse)
        return digest(start, found)[:8] if found else start

    return Drift(
        moved(accepted.changed, None),
        moved(accepted.in_times, Mark.ONLY_TIMES),
        moved(accepted.by_mends, Mark.LATER_TURNS),
    )


def _read_tag(tag: str) -> tuple[str, Drift]:
    start, *drift = tag.split(":")
    return start, Drift(*drift[:3])


def _changed_inputs(recording: Recording, now: Present) -> Iterator[tuple[Input, Difference]]:
    for read in sorted(recording.inputs.keys() | now.given):
        then = recording.inputs.get(read, ABSENT)
        if then == ABSENT and _made_by_its_last_run(read, recording, now):
            continue
        found = now.fingerprint(read)
        # Its own commands, which are not run now, may have made or changed the file.
        maybe_its_own = read.kind == InputKind.FILE and recording.unrepeatable and now.never_live
        if found == then or (maybe_its_own and found == ABSENT):
            continue
        difference = Difference(
            f"{read} changed",
            decisive=not maybe_its_own,
            now=found,
            values={
                name: now.fingerprint(Input(InputKind.VARIABLE, name)) for name in read.variables
            },
            derived=read.kind in (InputKind.VARIABLE, InputKind.TOOL, InputKind.REFERENCE),
            in_question=read.kind in (InputKind.REFERENCE, InputKind.IMAGE, InputKind.APPROVAL),
        )
        yield read, difference


def _made_by_its_last_run(read: Input, recording: Recording, now: Present) -> bool:
    is_variable = read.kind == InputKind.VARIABLE
    return is_variable and read.name in now.left_behind and read.name in recording.bound


def _changed_history(then: list[str], now: Sequence[EarlierTurn]) -> Iterator[Difference]:
    if then == [each.digest[:8] for each in now]:
        return
    known = set(then)
    lines = [f"New, or answered anew: {e.prompt}" for e in now if e.digest[:8] not in known]
    if (gone := len(then) - len(now)) > 0:
        lines.append(f"No longer there: {count(gone, 'earlier turn')}")
    detail = "\n".join(lines[-10:]) or "The earlier turns are in another order."
    yield Difference("the conversation before it changed", False, detail)


def _drifted_history(
    then: dict[str, Drift], recording: Recording, now: Present
) -> Iterator[Difference]:
    def matters(earlier: EarlierTurn) -> bool:
        was = then.get(earlier.digest[:8], earlier.drift)
        if was.changed != earlier.drift.changed:
            return True
        allowed_for = "" < earlier.mended <= recording.recorded
        is_mended = was.by_mends != earlier.drift.by_mends and not allowed_for
        return now.binds and (is_mended or was.in_times != earlier.drift.in_times)

    if prompts := [each.prompt for each in now.history if matters(each)]:
        yield Difference("what an earlier turn saw has changed", False, "\n".join(prompts[-10:]))
