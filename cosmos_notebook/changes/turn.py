"""All that one turn changed."""

from collections.abc import Sequence, Set
from pathlib import Path

from .change import Change, ChangeOfVariables, Moved, Side
from .file_watch import FileWatch
from .files import FileChanges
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
        self._words: list[str] = []
        self._doubts: list[str] = []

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
        return self._words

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

    def add(self, change: Change, *words: str) -> None:
        """`words` are for the turn's footer."""
        self._changes.append(change)
        self.tell(*words)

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

    def tell(self, *words: str) -> None:
        self._words += words

    def cannot_vouch_for(self, *things: str) -> None:
        self._doubts += things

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
        self.tell(*files.in_words())

    def move(self, to: Side, notebook_folder: Path) -> Moved:
        """On the main thread."""
        trash = Bin(notebook_folder)
        undoing = to == Side.BEFORE
        moved = Moved(to, doubts=list(self._doubts) if undoing else [])
        for change in reversed(self._changes) if undoing else self._changes:
            for each in change.move(to, trash):
                moved.note(each)
        moved.trash = trash.name
        return moved

    def release(self) -> None:
        for each in self._changes:
            each.release()
        self._changes = []
        self._answer = None
