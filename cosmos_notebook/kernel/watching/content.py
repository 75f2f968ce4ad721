"""The base of watching: a `Content` records what one object holds at one moment.

It can later say whether the object still `holds` that content, and `put` the content back. The
objects inside it, its `inner` ones, get contents of their own. To "look" at an object is to make
its content. A look runs none of the object's own code: every read goes through a base type's
method.
"""

import datetime
import time
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from operator import is_
from typing import Any
from uuid import UUID

# These cannot change, and fill whole columns, so they are not visited one by one.
ATOMS = frozenset(
    {str, bytes, int, float, complex, bool, type(None)}
    | {datetime.date, datetime.time, datetime.datetime, datetime.timedelta, Decimal, UUID}
)


class CannotTell(Exception):
    """The object cannot be looked at, or not in the time that is left."""


@dataclass
class Allowance:
    """The time and the memory that a look may take."""

    deadline: float  # By `time.monotonic`.
    room: int  # The bytes that are left for copies.

    def check_time(self, needed: float = 0) -> None:
        """Raise CannotTell unless `needed` more seconds fit before the deadline."""
        if time.monotonic() + needed > self.deadline:
            raise CannotTell

    def take_room(self, size: int) -> bool:
        """Reserve `size` bytes for a copy. Returns False, and takes none, if they do not fit."""
        if size > self.room:
            return False
        self.room -= size
        return True


class Content:
    """A record of what one object held.

    This base class serves as it is for an object that cannot change, such as a tuple, though the
    objects in it may.
    """

    size = 0  # The bytes that it keeps alive.
    can_be_put = True  # False if there was no room for a copy, so a change can only be seen.
    is_partial = False  # True if the object has state that this does not record.
    is_a_view = False  # True if it must be put back whenever an object in it is, as a frame must.

    def __init__(self, value: Any, inner: Sequence[Any] = ()) -> None:
        self.value = value  # The live object.
        self.inner = without_atoms(inner)  # The objects directly in it that need watching too.

    def holds(self, allowance: Allowance) -> bool:
        """Whether the object still has this content. Raises CannotTell."""
        return True

    def put(self) -> None:
        """Give the object this content again, in place."""

    def weigh(self) -> int:
        """Return the bytes that this record keeps alive, now that the object has changed."""
        return self.size


def without_atoms(items: Sequence[Any]) -> Sequence[Any]:
    """Return the items that need watching. The first check is a fast path for plain columns."""
    if set(map(type, items)) <= ATOMS:
        return ()
    return [each for each in items if type(each) not in ATOMS]


def are_the_same_objects(one: Sequence[Any], other: Sequence[Any]) -> bool:
    return len(one) == len(other) and all(map(is_, one, other))
