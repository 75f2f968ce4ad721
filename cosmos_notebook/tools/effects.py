"""What a turn read, what it changed, and whether a replay could do the same."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..changes.turn import TurnChanges
from ..turns.paths import name_of
from .inputs import Inputs


class TurnEffects:
    """Its turn's job owns it, and lends it to the main thread while a tool runs."""

    def __init__(self, folder: Path, changes: TurnChanges | None = None) -> None:
        self.folder = folder
        self.inputs = Inputs(folder)
        self.changes = changes or TurnChanges()
        self._here = folder
        self._unrepeatable: str | None = None
        self._deeds = 0
        self._writes = 0
        self._written_by_checks: set[Path] = set()
        self._written_to: set[Path] = set()
        self._read_first: set[Path] = set()
        self._written_whole: set[Path] = set()
        self._just_written_whole: set[Path] = set()

    @property
    def here(self) -> Path:
        """Where relative paths start. It follows the turn's own %cd."""
        return self._here

    @property
    def unrepeatable(self) -> str | None:
        """The first thing that it did which a replay does not do."""
        return self._unrepeatable

    @property
    def deeds(self) -> int:
        """How often it has done something outside the kernel that must not be done twice."""
        return self._deeds

    @property
    def writes(self) -> int:
        """How often it has set out to write a file."""
        return self._writes

    @property
    def written(self) -> set[str]:
        """With the files that it gave the content that they had."""
        return {*self.changes.written, *(name_of(each, self.folder) for each in self._written_to)}

    def moved_to(self, folder: Path) -> None:
        self._here = folder

    def may_write(self, texts: Iterable[str] = (), here: Path | None = None) -> None:
        """Before a call that could change any file. Those that `texts` name are copied."""
        if files := self.changes.files:
            files.begin()
            files.may_write(texts, here or self._here)

    @contextmanager
    def checking(self, sources: Iterable[str], here: Path) -> Iterator[None]:
        """What a check writes can be undone. It is the cells' work, so no replay misses it."""
        self.may_write(sources, here)
        self.changes.cannot_vouch_for("what its check did outside the working folder")
        try:
            yield
        finally:
            if self.changes.files:
                self._written_by_checks.update(self.changes.files.end())

    def will_read(self, path: Path) -> None:
        self.inputs.read_file(path)
        if path.resolve() not in self._written_whole:
            self._read_first.add(path.resolve())

    def will_write(self, path: Path, *, whole: bool = False) -> None:
        """Writing a whole file can be done twice, unless its content comes from that file."""
        if files := self.changes.files:
            files.begin()
            files.will_write(path)
        self._writes += 1
        self._written_to.add(path)
        if whole and path.resolve() not in self._read_first:
            self._written_whole.add(path.resolve())
            self._just_written_whole.add(path.resolve())
            self.cannot_repeat("changed files")
        else:
            self.acted("changed files")

    def saw_changed(self, paths: Iterable[Path]) -> None:
        """Where we did not see how a file was written, it may have been added to."""
        if any(
            not each.is_dir() and each.resolve() not in self._just_written_whole for each in paths
        ):
            self.acted("changed files")

    def calls_ended(self) -> None:
        """No call of the turn is running, so what changes from now on is not its work."""
        if self.changes.files:
            self.saw_changed(self.changes.files.end())
        self._just_written_whole.clear()

    def conclude(self) -> None:
        self.changes.conclude()
        if {self.folder / name for name in self.changes.written} - self._written_by_checks:
            self.cannot_repeat("changed files")

    def ran_program(self) -> None:
        self.changes.cannot_vouch_for("what its shell commands did outside the working folder")
        self.acted("ran shell commands")

    def used_unknown_tool(self, name: str) -> None:
        self.changes.cannot_vouch_for(f"what {name} did outside the working folder")
        self.acted(f"used {name}")

    def acted(self, how: str) -> None:
        self._deeds += 1
        self.cannot_repeat(how)

    def cannot_repeat(self, because: str) -> None:
        self._unrepeatable = self._unrepeatable or because
