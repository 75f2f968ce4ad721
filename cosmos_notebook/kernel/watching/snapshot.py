"""What some values hold at one moment, object by object, within an allowance."""

import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ..caution import is_a, tried
from .content import ATOMS, Allowance, Content
from .kinds import Look, look_for
from .tables import PandasContent

COMPARING_SECONDS = 0.45
_LARGE_BYTES = 2**22
_LARGE_LENGTH = 20_000
K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True)
class Findings(Generic[K]):
    """A value is changed, or we cannot tell, or both. Any other is the same."""

    changed: dict[Content, set[K]]  # With the keys of the values that each is a part of.
    unsure: set[K]

    @property
    def changed_keys(self) -> set[K]:
        return {key for keys in self.changed.values() for key in keys}


class Snapshot(Generic[K]):
    """`likely` values come first. Of the others, small objects come before large ones."""

    def __init__(
        self,
        values: Mapping[K, Any],
        likely: Sequence[K] = (),
        *,
        room: int,
        seconds: float,
    ) -> None:
        self._allowance = Allowance(time.monotonic() + seconds, room)
        self._contents: dict[int, Content] = {}  # All of these are by an object's id.
        self._holders: defaultdict[int, list[int]] = defaultdict(list)
        self._keys: defaultdict[int, list[K]] = defaultdict(list)
        self._unknown: set[int] = set()
        self._values = dict(values)  # So that no id is used again.
        self._looks: dict[type, Look] = {}
        self._safe_from_writes: set[int] = set()
        for key, value in self._values.items():
            self._keys[id(value)].append(key)
        with warnings.catch_warnings(action="ignore"):
            first = self._walk(self._values[key] for key in likely)
            later = self._walk(self._values.values(), seconds=seconds / 4)
            for value in [*first, *sorted(later, key=_bulk_of)]:
                self._walk([value], deferring=False)
        # Whether time or room may be why something was not noted, or not copied.
        self.ran_out = any(_bulk_of(each) > _LARGE_BYTES for each in later) or self._is_late()

    @property
    def unnoted(self) -> set[K]:
        """The values of which some part has no copy."""
        uncopied = (place for place, each in self._contents.items() if not each.can_be_put)
        return self._keys_above({*self._unknown, *uncopied} - self._safe_from_writes)

    def _is_late(self) -> bool:
        return time.monotonic() > self._allowance.deadline

    def compare(self, seconds: float = COMPARING_SECONDS) -> Findings[K]:
        allowance = Allowance(time.monotonic() + seconds, 0)
        unknown = set(self._unknown)
        changed = []
        with warnings.catch_warnings(action="ignore"):
            for place, content in self._contents.items():
                holds = _holds(content, allowance)
                if holds is None:
                    unknown.add(place)
                elif not holds:
                    changed.append(place)
        views = [each for each in self._above(changed) if self._contents[each].is_a_view]
        parts = dict.fromkeys([*changed, *views])
        found = {self._contents[each]: self._keys_above([each]) for each in parts}
        return Findings(found, self._keys_above(unknown))

    def bytes_in(self, value: Any) -> int:
        """About those of the containers and arrays that were seen in it."""
        seen = {id(value)}
        waiting = [value]
        total = 0
        while waiting:
            each = waiting.pop()
            total += _bulk_of(each)
            if content := self._contents.get(id(each)):
                new = [item for item in content.inner if id(item) not in seen]
                seen.update(map(id, new))
                waiting += new
        return total

    def _walk(
        self, values: Iterable[Any], *, deferring: bool = True, seconds: float | None = None
    ) -> list[Any]:
        """Returns the objects that it has left for later: large ones, and all past `seconds`."""
        waiting = [each for each in values if type(each) not in ATOMS][::-1]
        until = time.monotonic() + seconds if seconds else float("inf")
        deferred = []
        while waiting:
            value = waiting.pop()
            if id(value) in self._contents or id(value) in self._unknown:
                continue
            now = time.monotonic()
            if now > self._allowance.deadline:
                self._unknown.update(map(id, [value, *waiting]))
                break
            if deferring and (now > until or _bulk_of(value) > _LARGE_BYTES):
                deferred.append(value)
            else:
                waiting += self._note(value)
        return deferred

    def _note(self, value: Any) -> Sequence[Any]:
        """Returns the objects in it."""
        content = tried(lambda: self._content_of(value), None)
        if content is None or content.is_partial:
            self._unknown.add(id(value))
        if content is None:
            return ()
        self._contents[id(value)] = content
        for each in content.inner:
            self._holders[id(each)].append(id(value))
        if type(content) is PandasContent and _copies_on_write():
            self._safe_from_writes.update(map(id, content.inner))
        return content.inner

    def _content_of(self, value: Any) -> Content:
        if type(value) not in self._looks:
            self._looks[type(value)] = look_for(value)
        allowance = self._allowance
        if id(value) in self._safe_from_writes and _bulk_of(value) > _LARGE_BYTES:
            allowance = Allowance(allowance.deadline, 0)  # A checksum sees the rare way round.
        return self._looks[type(value)](value, allowance)

    def _above(self, places: Iterable[int]) -> set[int]:
        """These objects, and all that hold them."""
        found = set(places)
        waiting = list(found)
        while waiting:
            new = set(self._holders.get(waiting.pop(), ())) - found
            found |= new
            waiting += new
        return found

    def _keys_above(self, places: Iterable[int]) -> set[K]:
        return {key for each in self._above(places) for key in self._keys.get(each, ())}


def _holds(content: Content, allowance: Allowance) -> bool | None:
    """None where we cannot tell."""
    return tried(lambda: content.holds(allowance), None)


def _bulk_of(value: Any) -> int:
    """About its own bytes."""
    if type(value) in (list, dict, set, tuple):
        return len(value) * _LARGE_BYTES // _LARGE_LENGTH
    return int(value.nbytes) if is_a(value, "numpy", "ndarray") else 0


def _copies_on_write() -> bool:
    return int(sys.modules["pandas"].__version__.partition(".")[0]) >= 3
