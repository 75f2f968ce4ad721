"""All that one turn changed."""

from collections.abc import Iterable, Sequence, Set
from pathlib import Path

from .change import Change, ChangeOfVariables, Moved, Side
from .file_watch import FileWatch
from .files import FileChanges
from .summary import Deed, folded
from .trash import Bin


class TurnChanges:
    """Its turn's job owns it, and lends it to the main thread while a tool runs.

    Without `files`, as for a map's item, nothing of the folder is watched.
    """

    def __init__(self, files: FileWatch | None = None) -> None:
        self.files = files
        self._changes: list[Change] = []
        self._answer: Change | None = None
        self._of_files: FileChanges | None = None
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
        return self._bound

    @property
    def mutated(self) -> Set[str]:
        return self._mutated - self._bound

    @property
    def written(self) -> Sequence[str]:
        """Known once it has concluded."""
        return self._written

    @property
    def in_words(self) -> Sequence[str]:
        """Cells, files and then variables."""
        kinds = (self._deeds_to_cells, self._deeds_to_files, self._deeds_in_kernel)
        return [words for deeds in kinds for words in folded(deeds)]

    @property
    def of_variables(self) -> list[ChangeOfVariables]:
        """Those that its code made, and not the binding of its answer."""
        changes = (each for each in self._changes if each is not self._answer)
        return [each for each in changes if isinstance(each, ChangeOfVariables)]

    @property
    def memory(self) -> int:
        return sum(each.memory for each in self._changes)

    @property
    def disk(self) -> int:
        return sum(each.disk for each in self._changes)

    def note_bound(self, names: Set[str]) -> None:
        self._bound |= names

    def note_mutated(self, names: Set[str]) -> None:
        self._mutated |= names

    def add(self, change: Change, *deeds: Deed) -> None:
        """`deeds` are for the turn's footer."""
        self._changes.append(change)
        self._deeds_in_kernel += deeds

    def add_answer(self, binding: Change) -> None:
        self._answer = binding
        self.add(binding)

    def add_first(self, change: Change) -> None:
        """One that was made before all the others."""
        self._changes.insert(0, change)

    def trash_replaced_files(self, trash: Bin) -> None:
        """Once it has concluded. Raises OSError."""
        if self._of_files:
            self._of_files.trash_replaced(trash)

    def note_cell(self, verb: str, name: str) -> None:
        self._deeds_to_cells.append(Deed(verb, name))

    def cannot_vouch_for(self, *things: str) -> None:
        self._doubts += things

    def doubt_variables(self, doubted: Iterable[str], named: Iterable[str]) -> None:
        """`named` are all that its code named, or reached through the user's functions."""
        self._doubted_variables.update(doubted)
        self._named_variables.update(named)

    def conclude(self) -> None:
        if not self.files:
            return
        files = self.files.conclude()
        if not self.files.saw_all:
            self.cannot_vouch_for("files that it did not name (the folder is too large to list)")
        self.files = None
        self._written = files.names
        self._of_files = files
        # First, so that it is undone last, when no variable holds one of its files open.
        self._changes.insert(0, files)
        self._deeds_to_files = list(files.deeds())

    def move(self, to: Side, notebook_folder: Path) -> Moved:
        """On the main thread."""
        trash = Bin(notebook_folder)
        undoing = to == Side.BEFORE
        moved = Moved(to)
        if undoing:
            variables = [f"`{name}`" for name in sorted(self._doubted_variables)]
            moved.doubts = [*variables, *dict.fromkeys(self._doubts)]
            moved.remote = {f"`{name}`" for name in self._doubted_variables - self._named_variables}
        in_order = self._changes[::-1] if undoing else self._changes
        moves = [(change, each) for change in in_order for each in change.move(to, trash)]
        for change, each in moves:
            moved.note(change.named(each))
        moved.trash = trash.name
        return moved

    def release(self) -> None:
        for each in self._changes:
            each.release()
        self._changes = []
        self._answer = None
