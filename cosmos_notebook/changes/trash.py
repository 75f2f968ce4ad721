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
    """The trash of one undo. Its folder is made when it is first used. Each raises OSError."""

    def __init__(self, notebook_folder: Path) -> None:
        self._notebook_folder = notebook_folder

    @property
    def name(self) -> str:
        """Of its folder, if that holds anything."""
        if "_folder" not in vars(self):
            return ""
        if any(files for _, _, files in os.walk(self._folder)):
            return name_of(self._folder, self._notebook_folder)
        return ""

    def take(self, path: Path) -> Path:
        return Path(shutil.move(path, self._place_for(path)))

    def take_copy(self, path: Path, content: Path | None = None) -> Path:
        """`content` is a file that has what the path held earlier."""
        return Path(shutil.copy2(content or path, self._place_for(path)))

    def take_text(self, name: str, text: str) -> None:
        write_atomically(self._place_for(self._notebook_folder / name), text)

    def _place_for(self, path: Path) -> Path:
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
        # Its own, because people let git have the recordings beside it.
        write_atomically(trash / ".gitignore", "*\n")
        _empty_old(trash)
        return Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-%H%M%S-"), dir=trash))


def _empty_old(trash: Path) -> None:
    oldest = time.time() - TRASH_DAYS * 86_400
    for each in trash.glob("*-*"):
        with suppress(OSError):
            if each.stat().st_mtime < oldest:
                shutil.rmtree(each)
