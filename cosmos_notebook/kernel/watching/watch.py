"""Watches the variables while one turn runs code."""

from collections.abc import Iterator, Set
from typing import Any

from ...changes.summary import Deed
from ...changes.turn import TurnChanges
from ..caution import tried
from ..variables import Variables, shape_of
from .change import (
    UNBOUND,
    Binding,
    FolderChange,
    Mutation,
    VariableChanges,
    is_an_open_file,
    working_folder,
)
from .content import Content
from .kinds import weight_of
from .snapshot import Snapshot

NOTING_SECONDS = 0.35
MAX_COPIED_BYTES = 2**29


class VariableWatch:
    """From before a turn's first code until it ends, or until a cell of the user's runs meanwhile.

    The main thread owns it.
    """

    def __init__(self, variables: Variables, likely: Set[str], changes: TurnChanges) -> None:
        self.changes = changes
        self._variables = variables
        self._folder = working_folder()
        self._before = variables.as_dict()
        self._sizes = {name: _size_of(value) for name, value in self._before.items()}
        self._likely = sorted(likely & self._before.keys())
        self._named = set(likely)
        self._snapshot = Snapshot(
            self._before, self._likely, room=MAX_COPIED_BYTES, seconds=NOTING_SECONDS
        )

    def has_passed_over(self, names: Set[str]) -> bool:
        """Notes that more code names these. Whether starting again might see more of them."""
        self._named |= names
        return self._snapshot.ran_out and bool(names & self._snapshot.unnoted - set(self._likely))

    def end(self) -> None:
        after = self._variables.as_dict()
        found = self._snapshot.compare()
        mutated = found.changed_keys
        bindings = [
            Binding(name, self._before.get(name, UNBOUND), after.get(name, UNBOUND))
            for name in self._before | after
        ]
        bindings = [
            each for each in bindings if each.before is not each.after or each.name in mutated
        ]
        for each in bindings:
            if is_an_open_file(each.after):
                tried(each.after.flush, None)  # So that the file is seen as the turn left it.
        if bindings:
            memory = sum(tried(each.weigh, 0) for each in found.changed)
            memory += self._weight_of_replaced(bindings, after)
            mutations = self._grouped(found.changed)
            change = VariableChanges(self._variables.namespace, bindings, mutations, memory)
            self.changes.add(change, *self._deeds(bindings))
        self.changes.note_mutated(mutated)
        self.changes.doubt_variables(found.unsure, self._named)
        if (folder := working_folder()) != self._folder:
            deed = Deed("changed", "the current directory")
            self.changes.add(FolderChange(self._folder, folder), deed)

    def _grouped(self, changed: dict[Content, set[str]]) -> list[Mutation]:
        by_name: dict[str, Mutation] = {}
        for content, names in changed.items():
            known = {by_name[name] for name in names if name in by_name}
            group = known.pop() if known else Mutation({}, [])
            for other in known:
                group.values |= other.values
                group.other_side += other.other_side
            group.values |= {name: self._before[name] for name in sorted(names)}
            group.other_side.append(content)
            by_name |= dict.fromkeys(group.values, group)
        return list(dict.fromkeys(by_name.values()))

    def _weight_of_replaced(self, bindings: list[Binding], after: dict[str, Any]) -> int:
        still_named = set(map(id, after.values()))
        replaced = {
            id(each.before): each for each in bindings if id(each.before) not in still_named
        }
        return sum(map(self._weight_of, replaced.values()))

    def _weight_of(self, binding: Binding) -> int:
        weight = tried(lambda: weight_of(binding.before, binding.after), None)
        return self._snapshot.bytes_in(binding.before) if weight is None else weight

    def _deeds(self, bindings: list[Binding]) -> Iterator[Deed]:
        """An object that has changed in place is told once, by a name that the code used."""
        told: set[int] = set()
        for each in sorted(bindings, key=lambda each: each.name not in self._named):
            what = f"`{each.name}`"
            if each.name.startswith("_") or each.before is UNBOUND:
                continue
            if each.after is UNBOUND:
                yield Deed("deleted", what)
            elif each.after is not each.before:
                yield Deed("replaced", what, detail=self._resizing_of(each))
            elif id(each.after) not in told:
                told.add(id(each.after))
                yield Deed("changed", what, " in place", self._resizing_of(each))
        made = [each.name for each in bindings if each.before is UNBOUND]
        yield from (Deed("made", f"`{name}`") for name in made if not name.startswith("_"))

    def _resizing_of(self, binding: Binding) -> str:
        nouns = ("rows", "columns") if shape_of(binding.after) else ("items",)
        sizes = zip(self._sizes[binding.name], _size_of(binding.after), nouns, strict=False)
        how = " and ".join(f"{old:,} → {new:,} {noun}" for old, new, noun in sizes if old != new)
        return f": {how}" if how else ""


def _size_of(value: Any) -> tuple[int, ...]:
    return (len(value),) if type(value) in (list, dict, set, tuple) else shape_of(value) or ()
