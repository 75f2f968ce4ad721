"""How the present differs from what a recorded turn was shown and used."""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass

from ..digests import ABSENT
from ..text import count
from ..tools.inputs import Input, InputKind
from ..tools.workspace import Comparison, Difference, Seen
from .recording import Recording


@dataclass(frozen=True)
class EarlierTurn:
    digest: str
    prompt: str

    @property
    def tag(self) -> str:
        """As a later turn's recording names it."""
        return self.digest[:8]


@dataclass(frozen=True)
class Present:
    given: Set[Input]  # The inputs that come with the question.
    fingerprint: Callable[[Input], str]
    compare: Callable[[Seen], Comparison]
    history: Sequence[EarlierTurn] = ()
    left_behind: Set[str] = frozenset()  # The variables of turns that were set aside.
    never_live: bool = False


def judge(recording: Recording, now: Present) -> Comparison:
    cells = now.compare(recording.seen) if recording.seen else Comparison()
    differences = [
        *_changed_inputs(recording, now),
        *cells.differences,
        *_changed_history(recording.history, now.history),
    ]
    shares_history = any(each.tag in recording.history for each in now.history)
    return Comparison(differences, cells.seen, cells.familiar or shares_history)


def _changed_inputs(recording: Recording, now: Present) -> Iterator[Difference]:
    for read in sorted(recording.inputs.keys() | now.given):
        then = recording.inputs.get(read, ABSENT)
        if then == ABSENT and _made_by_its_last_run(read, recording, now):
            continue
        found = now.fingerprint(read)
        # Its own commands, which are not run now, may have made or changed the file.
        maybe_its_own = read.kind == InputKind.FILE and recording.unrepeatable and now.never_live
        if found != then and not (maybe_its_own and found == ABSENT):
            yield Difference(f"{read} changed", decisive=not maybe_its_own)


def _made_by_its_last_run(read: Input, recording: Recording, now: Present) -> bool:
    is_variable = read.kind == InputKind.VARIABLE
    return is_variable and read.name in now.left_behind and read.name in recording.bound


def _changed_history(then: list[str], now: Sequence[EarlierTurn]) -> Iterator[Difference]:
    if then == [each.tag for each in now]:
        return
    known = set(then)
    lines = [f"New, or answered anew: {each.prompt}" for each in now if each.tag not in known]
    if (gone := len(then) - len(now)) > 0:
        lines.append(f"No longer there: {count(gone, 'earlier turn')}")
    detail = "\n".join(lines[-10:]) or "The earlier turns are in another order."
    yield Difference("the conversation before it changed", False, detail)
