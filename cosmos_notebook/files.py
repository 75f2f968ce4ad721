"""What all our stored files share: no reader sees half of one, and each states its format."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path


def read_text(path: Path) -> str:
    """Without the byte-order mark that some editors add."""
    return path.read_text(encoding="utf-8-sig")


OWN_FOLDER = ".auggie"
_IGNORE = "# Recordings hold your data. To keep them in git, empty this file.\n*\n"


def write_atomically(path: Path, text: str) -> None:
    """Replace `path` in one step. Only its owner can read the result."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(text.encode(errors="replace"))
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def is_newer(content: object, known_format: int) -> bool:
    """Whether stored JSON says that it is of a later format than the one that we know."""
    stated = content.get("format") if isinstance(content, Mapping) else None
    return type(stated) is int and stated > known_format


def own_folder_in(notebook_folder: Path) -> Path:
    """`.auggie`, made if need be. Raises OSError."""
    folder = notebook_folder / OWN_FOLDER
    if not folder.exists():
        write_atomically(folder / ".gitignore", _IGNORE)
    return folder
