"""What a stretch of a turn did to the variables, and how to undo and redo it.

A `Binding` is a name that got another object, and a `Mutation` is objects that were changed in
place. Each knows its `side`: whether it is now as before the turn or as after it. That is None once
the user has changed it, and then it is left alone.

To "move" one is to undo or redo it, and a `Move` is the report of how that went. A `Content` is a
record of what one object held, which `put` restores in place.
"""

import io
import os
import time
from collections.abc import Hashable, Iterator, Set
from dataclasses import dataclass
from typing import Any

from ...changes.change import Change, ChangeOfVariables, Fate, Move, Side
from ...changes.trash import Bin
from ..caution import tried
from .content import Allowance, Content
from .kinds import look_for
from .snapshot import ValueSnapshot

UNBOUND: Any = object()  # The value of a name that does not exist.
_MAY_HOLD_USERS_WORK = "redo brings back anything that you did to it"
_UNLIMITED_ROOM = 2**62
_FIRST_SNAPSHOT_SECONDS = 0.15
_LATER_SNAPSHOT_SECONDS = 1
_UNHURRIED_SECONDS = 30


@dataclass(eq=False)
class Binding:
    """A name's object before and after. They are the same where only its content has changed."""

    name: str
    before: Any
    after: Any
    side: Side | None = Side.AFTER  # None once the user has changed it.

    def at(self, side: Side) -> Any:
        return self.before if side == Side.BEFORE else self.after


@dataclass(eq=False)
class Mutation:
    """Objects that were changed in place. They move together, since their values share them."""

    values: dict[str, Any]  # By the names that they had before.
    other_side: list[Content]  # What the objects held on the side that they are not on now.
    side: Side | None = Side.AFTER


class VariableChanges(ChangeOfVariables):
    """The bindings and mutations of one stretch of a turn.

    Mutated objects are restored in place, which keeps every other name for them right too.
    """

    def __init__(
        self,
        namespace: dict[str, Any],
        bindings: list[Binding],
        mutations: list[Mutation],
        memory: int = 0,
    ) -> None:
        self.memory = memory  # The bytes that it keeps alive for undo.
        self._namespace = namespace
        self._bindings = bindings
        self._mutations = mutations
        self._as_last_left = self._snapshot_without_copies(_FIRST_SNAPSHOT_SECONDS)

    def leave(self, names: Set[str]) -> None:
        """Never move the bindings of these names, which the user has set since."""
        for binding in self._bindings:
            if binding.name in names:
                binding.side = None

    def move(self, to: Side, trash: Bin) -> list[Move]:
        """Undo or redo the mutations and then the bindings, except what the user has changed."""
        # All are checked before any is moved, because two may share an object.
        findings = self._as_last_left.compare(_UNHURRIED_SECONDS)
        self._leave_what_the_user_changed(findings.changed_keys)
        due = [each for each in self._mutations if each.side != to]
        movable = [each for each in due if each.side is not None]
        # All are copied before any is put, because two arrays may share their memory.
        present = {mutation: _present_contents(mutation) for mutation in movable}
        moves = []
        for mutation in due:
            moves += _move_mutation(mutation, to, present.get(mutation))
        for binding in self._bindings:
            if binding.side != to:
                moves.append(self._move_binding(binding, to, is_unsure=binding in findings.unsure))
        self._as_last_left = self._snapshot_without_copies(_LATER_SNAPSHOT_SECONDS)
        return moves

    def _leave_what_the_user_changed(self, changed_since: Set[Hashable]) -> None:
        """Give up each binding and mutation that is no longer as the turn or a move left it."""
        for binding in self._bindings:
            now = self._namespace.get(binding.name, UNBOUND)
            if binding.side and (binding in changed_since or now is not binding.at(binding.side)):
                binding.side = None
        for mutation in self._mutations:
            if mutation in changed_since:
                mutation.side = None

    def _move_binding(self, binding: Binding, to: Side, *, is_unsure: bool) -> Move:
        """Give a name the object that it has on side `to`, or remove it if it has none there.

        `is_unsure` says that we cannot tell whether the user has changed its present object.
        """
        if binding.side is None:
            return Move(f"`{binding.name}`", Fate.KEPT)
        if binding.at(to) is UNBOUND:
            removed = self._namespace.pop(binding.name, None)
            if to == Side.BEFORE and is_an_open_file(removed):
                tried(removed.close, None)  # Or its file could not be restored.
        else:
            self._namespace[binding.name] = binding.at(to)
        binding.side = to
        why = _MAY_HOLD_USERS_WORK if is_unsure and to == Side.BEFORE else ""
        return Move(f"`{binding.name}`", why=why, is_gone=binding.at(to) is UNBOUND)

    def _snapshot_without_copies(self, seconds: float) -> ValueSnapshot[Hashable]:
        """Record the changed values as they are now, to see later if the user has changed them.

        Its keys are the bindings and mutations themselves.
        """
        values: dict[Hashable, Any] = {
            each: each.at(each.side)
            for each in self._bindings
            if each.side and each.before is not each.after
        }
        values |= {each: tuple(each.values.values()) for each in self._mutations}
        return ValueSnapshot(values, room=0, seconds=seconds)


class FolderChange(Change):
    """A change of the kernel's current directory. It stays if the user has moved on since."""

    def __init__(self, before: str, after: str) -> None:
        self._folders = {Side.BEFORE: before, Side.AFTER: after}
        self._side = Side.AFTER

    def move(self, to: Side, trash: Bin) -> Iterator[Move]:
        what = "the current directory"
        if self._side == to:
            return
        # If the current directory has been deleted, the user has no place there to keep.
        user_has_moved_on = working_folder() not in (self._folders[self._side], "")
        if user_has_moved_on:
            yield Move(what, Fate.KEPT)
            return
        try:
            os.chdir(self._folders[to])
        except OSError as error:
            yield Move(what, Fate.FAILED, error.strerror or "")
            return
        self._side = to
        yield Move(what)


def working_folder() -> str:
    """Return the current directory, or "" if that has been deleted."""
    return tried(os.getcwd, "")


def is_an_open_file(value: Any) -> bool:
    """Whether the value is an open text file, or an open binary file that can be written."""
    if type(value) not in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
        return False
    return tried(lambda: not value.closed, False)  # That raises once the file is detached.


def _present_contents(mutation: Mutation) -> list[Content] | None:
    """Record what a mutation's objects hold now, so that the coming move can be reversed.

    Returns None if that fails.
    """
    values = [each.value for each in mutation.other_side if each.can_be_put]
    allowance = Allowance(time.monotonic() + _UNHURRIED_SECONDS, _UNLIMITED_ROOM)

    def content_of(value: Any) -> Content:
        record = look_for(value)
        return record(value, allowance)

    return tried(lambda: [content_of(value) for value in values], None)


def _move_mutation(mutation: Mutation, to: Side, present: list[Content] | None) -> list[Move]:
    """Move a mutation unless the user has changed it since, and report on each of its names."""
    if mutation.side is None:
        return [Move(f"`{name}`", Fate.KEPT) for name in mutation.values]
    fate, why = _swap(mutation, to, present)
    return [Move(f"`{name}`", fate, why) for name in mutation.values]


def _swap(mutation: Mutation, to: Side, present: list[Content] | None) -> tuple[Fate, str]:
    """Put the other side's contents into the objects, and keep `present` as the new other side.

    `present` is what the objects hold now, or None if that could not be copied. Returns the
    mutation's fate and, if it is lost, the reason.
    """
    if present is None:
        return Fate.LOST, "it can no longer be copied"
    wanted = [each for each in mutation.other_side if each.can_be_put]
    lost = [each for each in mutation.other_side if not each.can_be_put]
    try:
        for each in wanted:
            each.put()
    except Exception as error:  # The user's own objects may raise anything.
        return Fate.LOST, type(error).__name__
    mutation.other_side = [*present, *lost]
    mutation.side = to
    return (Fate.LOST, "it is too large to copy") if lost else (Fate.MOVED, "")
