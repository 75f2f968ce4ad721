"""What one turn's code does to the variables, in words and as steps that take it back."""

from collections.abc import Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..changes.undo import ChangedSince, TurnChanges
from ..turns.refusal import Refusal
from .caution import tried
from .states import MAX_COPIED_BYTES, State
from .variables import Variables, shape_of

_NOTHING: Any = object()


@dataclass
class _Change:
    """`was` is the name's object before the turn, and `state` its content, if that has changed."""

    was: Any
    size: tuple[int, ...] | None
    state: State | None = None
    left_as: State | None = None


class VariableChanges:
    """The main thread owns it."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._changes: dict[str, _Change] = {}
        self._opaque: set[str] = set()

    @contextmanager
    def watching(
        self, read: Set[str], stored: Set[str], changes: TurnChanges
    ) -> Iterator[set[str]]:
        """Around code that may change the values of `read`. Yields the names that it then binds."""
        namespace = self._variables.namespace
        bound = set[str]()
        before = dict(namespace)
        states = {}
        room = MAX_COPIED_BYTES - sum(c.state.size for c in self._changes.values() if c.state)
        for name in sorted(name for name in read if name in self._variables):
            states[name] = State(namespace[name], room)
            room -= states[name].size
        sizes = {name: _size_of(before[name]) for name in states}
        try:
            yield bound
        finally:
            rebound = {n for n, v in list(namespace.items()) if before.get(n, _NOTHING) is not v}
            bound |= {name for name in rebound | stored if name in self._variables}
            bound |= {name for name in before.keys() - namespace.keys() if type(name) is str}
            mutated = {name for name, state in states.items() if state.changed()}
            changes.note_variables(bound, mutated)
            self._opaque |= {name for name, state in states.items() if state.is_opaque}
            for name in sorted(bound | mutated):
                was = before.get(name, _NOTHING)
                change = self._changes.setdefault(
                    name, _Change(was, sizes.get(name) or _size_of(was))
                )
                if name in mutated and change.was is was:
                    change.state = change.state or states[name]
            for name in (
                bound | mutated | {n for n, c in self._changes.items() if mutated and c.left_as}
            ):
                self._changes[name].left_as = State(namespace.get(name, _NOTHING), 0)

    def conclude(self, turn: TurnChanges, *, quietly: bool = False) -> None:
        changes = self._changes
        self._changes = {}
        for name, change in reversed(changes.items()):
            assert change.left_as
            words = _in_words(name, change, change.left_as.value)
            if words and not quietly:
                turn.tell(words, first=True)
        held = {
            name: c
            for name, c in changes.items()
            if c.left_as and (c.state or c.was is not c.left_as.value)
        }
        kept: set[str] = set()
        for name, change in held.items():
            turn.add_step(f"`{name}`", partial(self._restore, name, change, kept))
        if held:  # All are checked before any is restored, because two may share an object.
            turn.add_step("", partial(self._check, held, kept))
        for name in sorted(self._opaque - changes.keys()):
            turn.cannot_restore(f"whatever it did through `{name}`")

    def _check(self, changes: dict[str, _Change], kept: set[str]) -> None:
        for name, change in changes.items():
            assert change.left_as
            now = self._variables.namespace.get(name, _NOTHING)
            if now is not change.left_as.value or change.left_as.changed():
                kept.add(name)

    def _restore(self, name: str, change: _Change, kept: set[str]) -> None:
        if name in kept:
            raise ChangedSince
        if change.was is _NOTHING:
            self._variables.namespace.pop(name, None)
        else:
            self._variables.namespace[name] = change.was
        if change.state:
            whole = change.state.can_restore()
            change.state.restore()
            if not whole:
                raise Refusal("no copy of it could be kept")


def _in_words(name: str, change: _Change, now: Any) -> str:
    if (now is change.was and not change.state) or name.startswith("_"):
        return ""
    if now is _NOTHING or change.was is _NOTHING:
        return f"{'deleted' if now is _NOTHING else 'made'} `{name}`"
    nouns = ("rows", "columns") if shape_of(now) else ("items",)
    sizes = zip(change.size or (), _size_of(now) or (), nouns, strict=False)
    how = " and ".join(f"{old:,} → {new:,} {noun}" for old, new, noun in sizes if old != new)
    did = f"changed `{name}` in place" if now is change.was else f"replaced `{name}`"
    return f"{did}: {how}" if how else did


def _size_of(value: Any) -> tuple[int, ...] | None:
    is_container = issubclass(type(value), list | dict | set | tuple)
    return tried(lambda: (len(value),), None) if is_container else shape_of(value)
