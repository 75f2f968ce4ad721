"""`.auggie/trash`, which holds whatever an undo, a redo or a second run removes or replaces."""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ..files import own_folder_in, write_atomically
from ..turns.paths import name_of

TRASH_DAYS = 30


class Bin:
    """The trash of one undo or redo. Its folder is made on first use. Its methods raise OSError."""

    def __init__(self, notebook_folder: Path) -> None:
        self._notebook_folder = notebook_folder

    @property
    def name(self) -> str:
        """The name of its folder for the user, or "" if it holds no file."""
        if "_folder" not in vars(self):  # Reading the cached property would make the folder.
            return ""
        if any(files for _, _, files in os.walk(self._folder)):
            return name_of(self._folder, self._notebook_folder)
        return ""

    def take(self, path: Path) -> Path:
        """Move a path into the trash, and return where it now is."""
        return Path(shutil.move(path, self._place_for(path)))

    def take_copy(self, path: Path, content: Path | None = None) -> Path:
        """Copy a file into the trash, and return where the copy is.

        If `content` is given, that file is copied instead, under the name of `path`.
        """
        return Path(shutil.copy2(content or path, self._place_for(path)))

    def take_text(self, name: str, text: str) -> None:
        """Save text that is not a file, such as a cell's source, in the trash under `name`."""
        write_atomically(self._place_for(self._notebook_folder / name), text)

    def _place_for(self, path: Path) -> Path:
        """Return a free place in the trash that mirrors the path, and make its folders."""
        if path.is_relative_to(self._notebook_folder):
            place = self._folder / path.relative_to(self._notebook_folder)
        else:
            place = self._folder / "elsewhere" / path.relative_to(path.anchor)
        place.parent.mkdir(parents=True, exist_ok=True)
        while os.path.lexists(place):
            place = place.with_name(place.name + "~")
        return place

    @cached_property
    def _folder(self) -> Path:
        trash = own_folder_in(self._notebook_folder) / "trash"
        # The trash has a .gitignore of its own, because people commit the recordings beside it.
        write_atomically(trash / ".gitignore", "*\n")
        _empty_old(trash)
        return Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-%H%M%S-"), dir=trash))


def _empty_old(trash: Path) -> None:
    """Delete the folders in the trash that are older than `TRASH_DAYS`."""
    oldest = time.time() - TRASH_DAYS * 86_400
    for each in trash.glob("*-*"):
        with suppress(OSError):
            if each.stat().st_mtime < oldest:
                shutil.rmtree(each)
