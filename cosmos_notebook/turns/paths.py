"""The one reading of a path that a model has typed."""

import os
from pathlib import Path, PurePath, PureWindowsPath
from urllib.parse import unquote, urlsplit


def read_path(typed: str, folder: Path) -> Path:
    """Return the file that a typed path means, starting at `folder`.

    `~` and `file://` are expanded, and `..` is taken out before any link is followed.
    """
    if typed.startswith("file://"):
        typed = unquote(urlsplit(typed).path)
    expanded = os.path.expanduser(typed)  # noqa: PTH111 (Path would raise for an unknown user)
    return Path(os.path.normpath(folder / expanded))


def name_of(path: PurePath, folder: PurePath) -> str:
    """Return a path as text, relative to `folder` if inside it, so a recording survives a move."""
    inside = path.is_relative_to(folder)
    return (path.relative_to(folder) if inside else path).as_posix()


def is_of_another_system(typed: str, folder: PurePath) -> bool:
    """Whether a path is written for another operating system than that of `folder`.

    On Linux and macOS, that is a path with a drive, such as `C:/x`. On Windows, it is a path from
    the root with no drive, such as `/tmp/x`, or `/c/x`, which some programs take for `C:/x`.
    """
    windows = PureWindowsPath(typed)
    if folder.drive:
        return bool(windows.root) and not windows.drive
    return bool(windows.drive)
