"""What a turn read, what it changed, and whether a replay could do the same.

A deed is something done outside the kernel that must not be done twice, such as running a program
or appending to a file. Writing a whole file is no deed, since doing so again does no harm.

A check runs the notebook's cells in a new kernel. `changes.files` watches the working folder for
undo, if that is possible: `begin` starts the watch, and `end` returns the paths that changed since.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from ..changes.named_paths import paths_named_in
from ..changes.turn import TurnChanges
from ..turns.paths import name_of
from .inputs import Inputs

_MAX_NAMED_INPUTS = 100


class TurnEffects:
    """The tools of one turn report here.

    Its job owns it, and lends it to the main thread while a tool runs.
    """

    def __init__(self, folder: Path, changes: TurnChanges | None = None) -> None:
        self.folder = folder
        self.inputs = Inputs(folder)
        self.changes = changes or TurnChanges()
        self._here = folder
        self._unrepeatable: str | None = None
        self._deeds = 0
        self._writes = 0
        self._written_by_checks: set[Path] = set()
        self._written_to: set[Path] = set()  # Every path that was given to `will_write`.
        self._read_first: set[Path] = set()  # Read before the turn had written them whole.
        self._written_whole: set[Path] = set()
        self._just_written_whole: set[Path] = set()  # Since the last `calls_ended`.

    @property
    def here(self) -> Path:
        """Where relative paths start. It follows the turn's own %cd."""
        return self._here

    @property
    def unrepeatable(self) -> str | None:
        """The first thing that the turn did which a replay does not do, as in "changed files"."""
        return self._unrepeatable

    @property
    def deeds(self) -> int:
        """How many deeds the turn has done."""
        return self._deeds

    @property
    def writes(self) -> int:
        """How often the turn has set out to write a file."""
        return self._writes

    @property
    def written(self) -> set[str]:
        """The names of the files that the turn wrote, even if their content stayed the same."""
        return {*self.changes.written, *(name_of(each, self.folder) for each in self._written_to)}

    def moved_to(self, folder: Path) -> None:
        self._here = folder

    def may_write(self, texts: Iterable[str] = (), here: Path | None = None) -> None:
        """Prepare for a call that could change any file.

        Files that are named in `texts`, such as its code or its command, are copied for undo.
        Relative names start at `here`.
        """
        if files := self.changes.files:
            files.begin()
            files.may_write(list(texts), here or self._here)

    def may_read(self, command: str) -> list[Path]:
        """Note as inputs the first files of the project that a command names, and return them.

        Notebooks are left out, since each save changes one.
        """
        named = paths_named_in([command], self._here)
        nearby = (path for path in named if path.is_relative_to(self.folder.parent))
        files = (path for path in nearby if path.suffix != ".ipynb" and _is_a_file(path))
        first = list(islice(files, _MAX_NAMED_INPUTS))
        for path in first:
            self.inputs.read_file(path)
        return first

    @contextmanager
    def checking(self, sources: Iterable[str], here: Path) -> Iterator[None]:
        """Watch the files while a check runs the cells' `sources`, so that it can be undone.

        What a check writes is the cells' work, so it does not make the turn unrepeatable.
        """
        self.may_write(sources, here)
        self.changes.cannot_vouch_for("what its check did outside the working folder")
        try:
            yield
        finally:
            if self.changes.files:
                self._written_by_checks.update(self.changes.files.end())

    def will_read(self, path: Path) -> None:
        """Note a file as an input, and whether the turn reads it before having written it whole."""
        self.inputs.read_file(path)
        if path.resolve() not in self._written_whole:
            self._read_first.add(path.resolve())

    def will_write(self, path: Path, *, whole: bool = False) -> None:
        """Note a write that is about to happen, so that it can be undone.

        It is a deed, unless it replaces the `whole` file and the turn has not read the old content,
        which the new might be made from.
        """
        if files := self.changes.files:
            files.begin()
            files.will_write(path)
        self._writes += 1
        self._written_to.add(path)
        is_harmless_to_repeat = whole and path.resolve() not in self._read_first
        if is_harmless_to_repeat:
            self._written_whole.add(path.resolve())
            self._just_written_whole.add(path.resolve())
            self.cannot_repeat("changed files")
        else:
            self.acted("changed files")  # Counts a deed, too.

    def saw_changed(self, paths: Iterable[Path]) -> None:
        """Count a deed if any of these changed files was not just written whole.

        We did not see how such a file was written, so it may have been appended to.
        """
        files = (path for path in paths if not path.is_dir())
        if any(file.resolve() not in self._just_written_whole for file in files):
            self.acted("changed files")

    def calls_ended(self) -> None:
        """Stop watching files: no call is running, so later changes are not the turn's work."""
        if self.changes.files:
            self.saw_changed(self.changes.files.end())
        self._just_written_whole.clear()

    def conclude(self) -> None:
        """Settle the turn's changes. Files written, except by a check, make it unrepeatable."""
        self.changes.conclude()
        written = {self.folder / name for name in self.changes.written}
        if written - self._written_by_checks:
            self.cannot_repeat("changed files")

    def ran_program(self) -> None:
        self.changes.cannot_vouch_for("what its shell commands did outside the working folder")
        self.acted("ran shell commands")

    def used_unknown_tool(self, name: str) -> None:
        self.changes.cannot_vouch_for(f"what {name} did outside the working folder")
        self.acted(f"used {name}")

    def acted(self, how: str) -> None:
        """Count a deed. `how` completes the sentence "Last time it …"."""
        self._deeds += 1
        self.cannot_repeat(how)

    def cannot_repeat(self, because: str) -> None:
        """Note why a replay cannot do all that the turn did. Only the first reason is kept."""
        self._unrepeatable = self._unrepeatable or because


def _is_a_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (`Path.is_file` raises for too long a name)
