"""What one object holds at one moment, without what the objects in it hold.

Looking at an object runs none of its own code: every read goes through a base type's method.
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

    deadline: float
    room: int

    def check_time(self, needed: float = 0) -> None:
        if time.monotonic() + needed > self.deadline:
            raise CannotTell

    def take_room(self, size: int) -> bool:
        if size > self.room:
            return False
        self.room -= size
        return True


class Content:
    """This one is of an object that cannot change, though those in it may."""

    size = 0  # The bytes that it keeps alive.
    can_be_put = True
    is_partial = False  # The object has more state than this.
    is_a_view = False  # It must be put back whenever something in it is.

    def __init__(self, value: Any, inner: Sequence[Any] = ()) -> None:
        self.value = value
        self.inner = without_atoms(inner)

    def holds(self, allowance: Allowance) -> bool:
        """Whether the object still has this content. Raises CannotTell."""
        return True

    def put(self) -> None:
        """Give it this content again, in place."""

    def weigh(self) -> int:
        """Its `size`, now that the object has changed."""
        return self.size


def without_atoms(items: Sequence[Any]) -> Sequence[Any]:
    if set(map(type, items)) <= ATOMS:
        return ()
    return [each for each in items if type(each) not in ATOMS]


def are_the_same_objects(one: Sequence[Any], other: Sequence[Any]) -> bool:
    return len(one) == len(other) and all(map(is_, one, other))
