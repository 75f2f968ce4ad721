"""What a stretch of a turn did to the variables, and the way back and forth."""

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
from .snapshot import Snapshot

UNBOUND: Any = object()
_WITNESS_SECONDS = 0.15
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
    other_side: list[Content]
    side: Side | None = Side.AFTER


class VariableChanges(ChangeOfVariables):
    """Restoring in place keeps every other name for the same objects right too."""

    def __init__(
        self,
        namespace: dict[str, Any],
        bindings: list[Binding],
        mutations: list[Mutation],
        memory: int = 0,
    ) -> None:
        self.memory = memory
        self._namespace = namespace
        self._bindings = bindings
        self._mutations = mutations
        self._witness = self._as_it_is_now(_WITNESS_SECONDS)

    def leave(self, names: Set[str]) -> None:
        for binding in self._bindings:
            if binding.name in names:
                binding.side = None

    def move(self, to: Side, trash: Bin) -> list[Move]:
        # All are checked before any is moved, because two may share an object.
        changed_since = self._witness.compare(_UNHURRIED_SECONDS).changed_keys
        for binding in self._bindings:
            now = self._namespace.get(binding.name, UNBOUND)
            if binding.side and (binding in changed_since or now is not binding.at(binding.side)):
                binding.side = None
        for mutation in self._mutations:
            if mutation in changed_since:
                mutation.side = None
        due = [each for each in self._mutations if each.side != to]
        # All are copied before any is put, because two arrays may share their memory.
        leaving = {each: _copies_of(each) for each in due if each.side}
        moves = [move for each in due for move in _move_mutation(each, to, leaving.get(each))]
        moves += [self._move_binding(each, to) for each in self._bindings if each.side != to]
        self._witness = self._as_it_is_now(1)
        return moves

    def _move_binding(self, binding: Binding, to: Side) -> Move:
        if binding.side is None:
            return Move(f"`{binding.name}`", Fate.KEPT)
        if binding.at(to) is UNBOUND:
            removed = self._namespace.pop(binding.name, None)
            if to == Side.BEFORE and is_an_open_file(removed):
                tried(removed.close, None)  # Or its file could not be restored.
        else:
            self._namespace[binding.name] = binding.at(to)
        binding.side = to
        return Move(f"`{binding.name}`", is_gone=binding.at(to) is UNBOUND)

    def _as_it_is_now(self, seconds: float) -> Snapshot[Hashable]:
        """With no copies: it only has to see whether the user changes something."""
        values: dict[Hashable, Any] = {
            each: each.at(each.side)
            for each in self._bindings
            if each.side and each.before is not each.after
        }
        values |= {each: tuple(each.values.values()) for each in self._mutations}
        return Snapshot(values, room=0, seconds=seconds)


class FolderChange(Change):
    """Of the kernel's current directory."""

    def __init__(self, before: str, after: str) -> None:
        self._folders = {Side.BEFORE: before, Side.AFTER: after}
        self._side = Side.AFTER

    def move(self, to: Side, trash: Bin) -> Iterator[Move]:
        what = "the current directory"
        if self._side == to:
            return
        if working_folder() not in (self._folders[self._side], ""):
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
    """Empty if it has been deleted."""
    return tried(os.getcwd, "")


def is_an_open_file(value: Any) -> bool:
    return (
        type(value) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom) and not value.closed
    )


def _copies_of(mutation: Mutation) -> list[Content] | None:
    """Of the side that it is about to leave, which are made only now. None if that fails."""
    values = [each.value for each in mutation.other_side if each.can_be_put]
    allowance = Allowance(time.monotonic() + _UNHURRIED_SECONDS, 2**62)
    return tried(lambda: [look_for(each)(each, allowance) for each in values], None)


def _move_mutation(mutation: Mutation, to: Side, leaving: list[Content] | None) -> list[Move]:
    fate, why = _swap(mutation, to, leaving) if mutation.side else (Fate.KEPT, "")
    return [Move(f"`{name}`", fate, why) for name in mutation.values]


def _swap(mutation: Mutation, to: Side, leaving: list[Content] | None) -> tuple[Fate, str]:
    if leaving is None:
        return Fate.LOST, "it can no longer be copied"
    wanted = [each for each in mutation.other_side if each.can_be_put]
    lost = [each for each in mutation.other_side if not each.can_be_put]
    try:
        for each in wanted:
            each.put()
    except Exception as error:  # The user's own objects may raise anything.
        return Fate.LOST, type(error).__name__
    mutation.other_side = [*leaving, *lost]
    mutation.side = to
    return (Fate.LOST, "it is too large to copy") if lost else (Fate.MOVED, "")
