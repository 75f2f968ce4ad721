"""What some values hold at one moment, object by object, within an allowance.

The "values" are the top-level ones, each under a key such as a variable's name. Every object in
them gets a `Content`: a record of what it holds, with a copy if there is room. An object's
"holders" are the objects that it is directly in.
"""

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
    """What a comparison found. A value may be both changed and unsure, or neither."""

    # The earlier content of each changed object, with the keys of the values that it is part of.
    changed: dict[Content, set[K]]
    unsure: set[K]  # The keys of the values that have a part of which we cannot tell.

    @property
    def changed_keys(self) -> set[K]:
        return {key for keys in self.changed.values() for key in keys}


class ValueSnapshot(Generic[K]):
    """Records every object inside some values, so that `compare` can find which have changed.

    It takes at most `seconds`, and `room` bytes for copies. So the values whose keys are `likely`
    come first. Of the others, small objects come before large ones.
    """

    def __init__(
        self,
        values: Mapping[K, Any],
        likely: Sequence[K] = (),
        *,
        room: int,
        seconds: float,
    ) -> None:
        self._allowance = Allowance(time.monotonic() + seconds, room)
        # Each int here is an object's id.
        self._contents: dict[int, Content] = {}
        self._holders: defaultdict[int, list[int]] = defaultdict(list)  # What each is directly in.
        self._keys: defaultdict[int, list[K]] = defaultdict(list)  # Only for the values themselves.
        self._unknown: set[int] = set()  # Not recorded, or only in part.
        self._safe_from_writes: set[int] = set()  # pandas copies these before it writes to them.
        self._values = dict(values)  # Held, so that no id is used again.
        self._looks: dict[type, Look] = {}  # The function that records each type met so far.
        for key, value in self._values.items():
            self._keys[id(value)].append(key)
        with warnings.catch_warnings(action="ignore"):
            # The first two walks put off large objects, so that those cannot crowd out small ones.
            deferred_likely = self._walk(self._values[key] for key in likely)
            deferred_others = self._walk(self._values.values(), defer_all_after=seconds / 4)
            for value in [*deferred_likely, *sorted(deferred_others, key=_bulk_of)]:
                self._walk([value], deferring=False)
        has_large_others = any(_bulk_of(value) > _LARGE_BYTES for value in deferred_others)
        # Whether a value might have fared better as a `likely` one: time ran out, or a large object
        # had only the room that the likely ones left.
        self.ran_out = has_large_others or self._is_late()

    @property
    def uncopied_keys(self) -> set[K]:
        """The keys of the values of which some part has no copy."""
        uncopied = (object_id for object_id, each in self._contents.items() if not each.can_be_put)
        return self._keys_holding({*self._unknown, *uncopied} - self._safe_from_writes)

    def _is_late(self) -> bool:
        return time.monotonic() > self._allowance.deadline

    def compare(self, seconds: float = COMPARING_SECONDS) -> Findings[K]:
        """Find the objects that have changed since the snapshot, in at most about `seconds`."""
        allowance = Allowance(time.monotonic() + seconds, room=0)
        unknown = set(self._unknown)
        changed = []
        with warnings.catch_warnings(action="ignore"):
            for object_id, content in self._contents.items():
                holds = _holds(content, allowance)
                if holds is None:
                    unknown.add(object_id)
                elif not holds:
                    changed.append(object_id)
        return Findings(changed=self._to_put_back(changed), unsure=self._keys_holding(unknown))

    def _to_put_back(self, changed_ids: list[int]) -> dict[Content, set[K]]:
        """Return the contents that an undo must restore, each with the keys of the values it is in.

        They are those of the changed objects, and of any view, such as a frame, that holds one.
        """
        holders = self._with_holders(changed_ids)
        view_ids = [holder for holder in holders if self._contents[holder].is_a_view]
        return {
            self._contents[object_id]: self._keys_holding([object_id])
            for object_id in dict.fromkeys([*changed_ids, *view_ids])
        }

    def bytes_in(self, value: Any) -> int:
        """Estimate the bytes of the containers and arrays that the snapshot saw in a value."""
        seen = {id(value)}
        waiting = [value]
        total = 0
        while waiting:
            part = waiting.pop()
            total += _bulk_of(part)
            if content := self._contents.get(id(part)):
                new = [item for item in content.inner if id(item) not in seen]
                seen.update(map(id, new))
                waiting += new
        return total

    def _walk(
        self, values: Iterable[Any], *, deferring: bool = True, defer_all_after: float | None = None
    ) -> list[Any]:
        """Record these values and all that is in them, until the snapshot's time runs out.

        With `deferring`, it skips large objects, and all objects after `defer_all_after` seconds.
        It returns those, to be walked later. What the time does not reach is marked as unknown.
        """
        waiting = [each for each in values if type(each) not in ATOMS][::-1]
        defer_all_at = time.monotonic() + defer_all_after if defer_all_after else float("inf")
        deferred = []
        while waiting:
            value = waiting.pop()
            if id(value) in self._contents or id(value) in self._unknown:
                continue
            now = time.monotonic()
            if now > self._allowance.deadline:
                self._unknown.update(map(id, [value, *waiting]))
                break
            if deferring and (now > defer_all_at or _bulk_of(value) > _LARGE_BYTES):
                deferred.append(value)
            else:
                waiting += self._record(value)
        return deferred

    def _record(self, value: Any) -> Sequence[Any]:
        """Record one object's content, or that it is unknown. Returns the objects in it."""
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
        """Make an object's content in the way that fits its type. Raises CannotTell."""
        if type(value) not in self._looks:
            self._looks[type(value)] = look_for(value)
        allowance = self._allowance
        if id(value) in self._safe_from_writes and _bulk_of(value) > _LARGE_BYTES:
            # It needs no copy. Given no room, its content keeps a checksum, which still sees the
            # rare write that gets round pandas.
            allowance = Allowance(allowance.deadline, room=0)
        return self._looks[type(value)](value, allowance)

    def _with_holders(self, ids: Iterable[int]) -> set[int]:
        """Return these ids, and those of all objects that hold them at any depth."""
        reached = set(ids)
        waiting = list(reached)
        while waiting:
            new = set(self._holders.get(waiting.pop(), ())) - reached
            reached |= new
            waiting += new
        return reached

    def _keys_holding(self, ids: Iterable[int]) -> set[K]:
        """Return the keys of the values that are, or contain, one of these objects."""
        return {key for each in self._with_holders(ids) for key in self._keys.get(each, ())}


def _holds(content: Content, allowance: Allowance) -> bool | None:
    """Whether the object still has this content, or None if we cannot tell."""
    return tried(lambda: content.holds(allowance), None)


def _bulk_of(value: Any) -> int:
    """Estimate the bytes of an array or a container, without what is in it.

    Others count as 0. A container's length is scaled so that `_LARGE_LENGTH` items count as
    `_LARGE_BYTES`.
    """
    if type(value) in (list, dict, set, tuple):
        return len(value) * _LARGE_BYTES // _LARGE_LENGTH
    return int(value.nbytes) if is_a(value, "numpy", "ndarray") else 0


def _copies_on_write() -> bool:
    """Whether pandas always copies a shared array before writing to it, as it does from 3.0."""
    return int(sys.modules["pandas"].__version__.partition(".")[0]) >= 3
