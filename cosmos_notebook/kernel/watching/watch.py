"""Watches the variables while one turn runs code.

A `Binding` is a name with its object before and after, and a `Mutation` is objects that changed in
place. A `Content` is what one object held before. A `Deed` is a phrase for the turn's footer.
"""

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
from .snapshot import ValueSnapshot

SNAPSHOT_SECONDS = 0.35
MAX_COPIED_BYTES = 2**29


class VariableWatch:
    """Finds what a turn's code does to the variables, by comparing them with a snapshot.

    It lasts from before the turn's first code until the turn ends, or until a cell of the user's
    runs meanwhile. `likely` are the variables that the code will probably use, which are copied
    first. The main thread owns it.
    """

    def __init__(self, variables: Variables, likely: Set[str], changes: TurnChanges) -> None:
        self.changes = changes
        self._variables = variables
        self._folder = working_folder()
        self._before = variables.as_dict()
        self._sizes_before = {name: _size_of(value) for name, value in self._before.items()}
        self._likely = sorted(likely & self._before.keys())
        self._named = set(likely)  # The names that the turn's code has used so far.
        self._snapshot = ValueSnapshot(
            self._before, self._likely, room=MAX_COPIED_BYTES, seconds=SNAPSHOT_SECONDS
        )

    def note_named(self, names: Set[str]) -> None:
        """Record that the turn's code uses these names, so that reports prefer them to others."""
        self._named |= names

    def has_passed_over(self, names: Set[str]) -> bool:
        """Whether a new watch, with these variables first, might copy some that this did not."""
        if not self._snapshot.ran_out:
            return False
        uncopied = names & self._snapshot.uncopied_keys
        return bool(uncopied - set(self._likely))  # The likely ones have had their best chance.

    def end(self) -> None:
        """Add to the turn's changes what has become of the variables and the current directory."""
        after = self._variables.as_dict()
        findings = self._snapshot.compare()
        mutated = findings.changed_keys
        bindings = self._changed_bindings(after, mutated)
        for binding in bindings:
            if is_an_open_file(binding.after):
                tried(binding.after.flush, None)  # So that the file is seen as the turn left it.
        if bindings:
            bytes_kept = sum(tried(content.weigh, 0) for content in findings.changed)
            bytes_kept += self._weight_of_replaced(bindings, after)
            mutations = self._as_mutations(findings.changed)
            change = VariableChanges(self._variables.namespace, bindings, mutations, bytes_kept)
            self.changes.add(change, *self._deeds(bindings))
        self.changes.note_mutated(mutated)
        # Undo will warn of the variables that could not be compared.
        self.changes.doubt_variables(doubted=findings.unsure, named=self._named)
        folder = working_folder()
        if folder != self._folder:
            deed = Deed("changed", "the current directory")
            self.changes.add(FolderChange(before=self._folder, after=folder), deed)

    def _changed_bindings(self, after: dict[str, Any], mutated: Set[str]) -> list[Binding]:
        """Return a binding for each variable that was made, replaced, deleted or mutated."""
        bindings = (
            Binding(name, self._before.get(name, UNBOUND), after.get(name, UNBOUND))
            for name in self._before | after
        )
        return [each for each in bindings if each.before is not each.after or each.name in mutated]

    def _as_mutations(self, changed: dict[Content, set[str]]) -> list[Mutation]:
        """Group the changed objects, so that variables which share one are in the same mutation.

        `changed` maps each object's earlier content to the variables that the object is a part of.
        A mutation has those variables as its `values`, and the earlier contents as `other_side`.
        """
        mutation_by_name: dict[str, Mutation] = {}
        for content, names in changed.items():
            # This object may link several mutations so far, which then merge into one of them.
            linked = {mutation_by_name[name] for name in names if name in mutation_by_name}
            merged = linked.pop() if linked else Mutation(values={}, other_side=[])
            for other in linked:
                merged.values |= other.values
                merged.other_side += other.other_side
            merged.values |= {name: self._before[name] for name in sorted(names)}
            merged.other_side.append(content)
            mutation_by_name |= dict.fromkeys(merged.values, merged)
        return list(dict.fromkeys(mutation_by_name.values()))  # Each one once, in order.

    def _weight_of_replaced(self, bindings: list[Binding], after: dict[str, Any]) -> int:
        """Estimate the bytes of the old values that no variable holds now, but undo keeps alive."""
        still_named = set(map(id, after.values()))
        replaced = {  # By id, so that a value which had two names counts once.
            id(each.before): each for each in bindings if id(each.before) not in still_named
        }
        return sum(map(self._weight_of, replaced.values()))

    def _weight_of(self, binding: Binding) -> int:
        """Estimate the bytes of a variable's old value, by its type or else from the snapshot."""
        weight = tried(lambda: weight_of(binding.before, successor=binding.after), None)
        return self._snapshot.bytes_in(binding.before) if weight is None else weight

    def _deeds(self, bindings: list[Binding]) -> Iterator[Deed]:
        """Yield what the footer says of each variable, leaving out names that start with `_`.

        An object that has changed in place is reported once, by a name that the code used if there
        is one.
        """
        reported_ids: set[int] = set()
        named_first = sorted(bindings, key=lambda binding: binding.name not in self._named)
        for binding in named_first:
            what = f"`{binding.name}`"
            if binding.name.startswith("_") or binding.before is UNBOUND:
                continue  # New variables come last, below.
            if binding.after is UNBOUND:
                yield Deed("deleted", what)
            elif binding.after is not binding.before:
                yield Deed("replaced", what, detail=self._resizing_of(binding))
            elif id(binding.after) not in reported_ids:
                reported_ids.add(id(binding.after))
                yield Deed("changed", what, manner=" in place", detail=self._resizing_of(binding))
        made = [binding.name for binding in bindings if binding.before is UNBOUND]
        yield from (Deed("made", f"`{name}`") for name in made if not name.startswith("_"))

    def _resizing_of(self, binding: Binding) -> str:
        """Return words such as ": 10 → 8 rows", or "" if the variable's size has not changed."""
        is_a_table = shape_of(binding.after) is not None
        was_a_table = shape_of(binding.before) is not None
        if is_a_table != was_a_table:  # Rows cannot be compared with items.
            return ""
        nouns = ("rows", "columns") if is_a_table else ("items",)
        sizes = zip(self._sizes_before[binding.name], _size_of(binding.after), nouns, strict=False)
        how = " and ".join(f"{old:,} → {new:,} {noun}" for old, new, noun in sizes if old != new)
        return f": {how}" if how else ""


def _size_of(value: Any) -> tuple[int, ...]:
    """Return a container's length or a table's or an array's shape. Other values give ()."""
    if type(value) in (list, dict, set, tuple):
        return (len(value),)
    return shape_of(value) or ()
