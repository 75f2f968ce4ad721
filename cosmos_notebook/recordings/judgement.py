"""Whether a recording still holds: what its turn was shown and used, against what there is now."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field

from ..text import count
from ..tools.effects import ABSENT
from ..tools.workspace import Comparison, Difference, Seen
from .recording import Recording

_LISTING = "the list of variables"


@dataclass
class Present:
    """`given` are the keys of the inputs that come with the question. `rewound` are the variables
    that set-aside turns have left. `history` has the earlier turns' digests and prompts.
    """

    given: Set[str]
    fingerprint: Callable[[str, int], str]
    compare: Callable[[Seen], Comparison]
    history: list[tuple[str, str]]
    rewound: Set[str] = field(default_factory=set)
    never_live: bool = False


def judge(recording: Recording, now: Present) -> Comparison:
    found = now.compare(recording.seen) if recording.seen else Comparison()
    found.differences[:0] = _changed_inputs(recording, now)
    if recording.format > 1:
        found.differences += _changed_history(recording.history, now.history)
        found.familiar |= any(digest in recording.history for digest, _ in now.history)
    return found


def _changed_inputs(recording: Recording, now: Present) -> Iterator[Difference]:
    always = {"the traceback"} if recording.format == 1 else set()
    for key in sorted(recording.inputs.keys() | now.given | always):
        kind, _, name = key.partition(" ")
        then = recording.inputs.get(key, ABSENT)
        remade = kind == "variable" and name in now.rewound and name in recording.bound
        if (remade and then == ABSENT) or then == (found := now.fingerprint(key, recording.format)):
            continue
        # Its own commands, which are not run now, may have made or changed the file.
        maybe_its_own = kind == "file" and recording.unrepeatable and now.never_live
        if not (maybe_its_own and (found == ABSENT or recording.format == 1)):
            yield Difference(f"{key} changed", decisive=key != _LISTING and not maybe_its_own)


def _changed_history(then: list[str], now: list[tuple[str, str]]) -> Iterator[Difference]:
    if then == [digest for digest, _ in now]:
        return
    known = set(then)
    lines = [f"New, or answered anew: {prompt}" for digest, prompt in now if digest not in known]
    if (gone := len(then) - len(now)) > 0:
        lines.append(f"No longer there: {count(gone, 'earlier turn')}")
    detail = "\n".join(lines[-10:]) or "The earlier turns are in another order."
    yield Difference("the conversation before it changed", False, detail)
