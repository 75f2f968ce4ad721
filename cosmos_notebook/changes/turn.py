"""All that one turn changed.

To "move" a change is to undo it, to `Side.BEFORE`, or to redo it, to `Side.AFTER`.
A `Deed` is a phrase for the turn's footer, such as "wrote `a.csv`".
"""

from collections.abc import Iterable, Sequence, Set
from pathlib import Path

from ..text import some_of
from .change import Change, ChangeOfVariables, MoveReport, Side
from .file_watch import FileWatch
from .files import FileChanges
from .summary import Deed, folded
from .trash import Bin


class TurnChanges:
    """Collects one turn's changes to cells, files and variables, and undoes or redoes them.

    Its turn's job owns it, and lends it to the main thread while a tool runs. Without `files`, as
    for a map's item, nothing of the folder is watched. A "doubt" is something that the turn may
    have changed, and that undo cannot vouch for.
    """

    def __init__(self, files: FileWatch | None = None) -> None:
        self.files = files
        self._changes: list[Change] = []
        self._answer_binding: Change | None = None
        self._file_changes: FileChanges | None = None
        self._bound: set[str] = set()
        self._mutated: set[str] = set()
        self._written: list[str] = []
        self._deeds_to_cells: list[Deed] = []
        self._deeds_to_files: list[Deed] = []
        self._deeds_in_kernel: list[Deed] = []
        self._doubts: list[str] = []
        self._doubted_variables: set[str] = set()
        self._named_variables: set[str] = set()

    @property
    def bound(self) -> Set[str]:
        """The variables that the turn made, replaced or deleted."""
        return self._bound

    @property
    def mutated(self) -> Set[str]:
        """The variables that the turn changed only in place."""
        return self._mutated - self._bound

    @property
    def written(self) -> Sequence[str]:
        """The names of the paths that the turn changed. It is empty until `conclude`."""
        return self._written

    @property
    def in_words(self) -> Sequence[str]:
        """The footer's phrases for what the turn changed: cells, then files, then variables."""
        kinds = (self._deeds_to_cells, self._deeds_to_files, self._deeds_in_kernel)
        return [words for deeds in kinds for words in folded(deeds)]

    @property
    def of_variables(self) -> list[ChangeOfVariables]:
        """The changes to variables that the turn's code made, without the binding of its answer."""
        changes = (each for each in self._changes if each is not self._answer_binding)
        return [each for each in changes if isinstance(each, ChangeOfVariables)]

    @property
    def memory(self) -> int:
        """The bytes of memory that are held so that the turn can be undone."""
        return sum(each.memory for each in self._changes)

    @property
    def disk(self) -> int:
        """The bytes of the copies of files that are held so that the turn can be undone."""
        return sum(each.disk for each in self._changes)

    def note_bound(self, names: Set[str]) -> None:
        self._bound |= names

    def note_mutated(self, names: Set[str]) -> None:
        self._mutated |= names

    def add(self, change: Change, *deeds: Deed) -> None:
        """Add a change that can be undone, with the `deeds` that describe it in the footer."""
        self._changes.append(change)
        self._deeds_in_kernel += deeds

    def add_answer(self, binding: Change) -> None:
        """Add the change that bound the turn's answer to a variable."""
        self._answer_binding = binding
        self.add(binding)

    def add_first(self, change: Change) -> None:
        """Add a change that was made before all the others, and so is undone after them."""
        self._changes.insert(0, change)

    def trash_replaced_files(self, trash: Bin) -> None:
        """Copy to the trash what the changed files held before the turn.

        Call it after `conclude`. Raises OSError.
        """
        if self._file_changes:
            self._file_changes.trash_replaced(trash)

    def note_cell(self, verb: str, name: str) -> None:
        """Note for the footer what the turn did to a cell."""
        self._deeds_to_cells.append(Deed(verb, name))

    def cannot_vouch_for(self, *things: str) -> None:
        """Note, in words for the user, things that an undo may not restore."""
        self._doubts += things

    def doubt_variables(self, doubted: Iterable[str], named: Iterable[str]) -> None:
        """Note the variables of which we cannot tell whether the turn changed them.

        `named` are all that its code named, or reached through the user's functions. An undo lists
        the doubted ones among those, and only counts the rest.
        """
        self._doubted_variables.update(doubted)
        self._named_variables.update(named)

    def conclude(self) -> None:
        """Stop watching the folder, and add what changed in it. A second call does nothing."""
        if not self.files:
            return
        file_changes = self.files.conclude()
        if not self.files.saw_all:
            self.cannot_vouch_for("files that it did not name (the folder is too large to list)")
        if unclaimed := sorted(f"`{path}`" for path in self.files.unclaimed):
            self.cannot_vouch_for(f"{some_of(unclaimed)} (changed while it ran)")
        self.files = None
        self._written = file_changes.names
        self._file_changes = file_changes
        # First, so that it is undone last, when no variable holds one of its files open.
        self._changes.insert(0, file_changes)
        self._deeds_to_files = list(file_changes.deeds())

    def move(self, to: Side, notebook_folder: Path) -> MoveReport:
        """Undo or redo every change, and return an account of it. Call it on the main thread."""
        trash = Bin(notebook_folder)
        undoing = to == Side.BEFORE
        report = MoveReport(to)
        if undoing:
            variables = [f"`{name}`" for name in sorted(self._doubted_variables)]
            report.doubts = [*variables, *dict.fromkeys(self._doubts)]
            unnamed = self._doubted_variables - self._named_variables
            report.unnamed_doubts = {f"`{name}`" for name in unnamed}
        in_order = self._changes[::-1] if undoing else self._changes
        moves = [(change, move) for change in in_order for move in change.move(to, trash)]
        # Things are named only once all have moved, since a cell's name may depend on the others.
        for change, move in moves:
            report.note(change.named(move))
        report.trash = trash.name
        return report

    def release(self) -> None:
        """Drop the changes and their copies. The turn can then no longer be undone or redone."""
        for each in self._changes:
            each.release()
        self._changes = []
        self._answer_binding = None
