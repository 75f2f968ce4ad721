"""Guesses from the words of some code, or of a command, which files it may write.

`here` is the folder in which it runs. A listing notices any change there, but nothing notices one
outside it, so there the guess must also take in files that do not exist yet.
"""

import glob
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..text import well_formed
from ..turns.paths import read_path
from .listing import stamp_of

_MAX_WORD_LENGTH = 255
# A quoted string, or a run of characters up to a space or a shell's punctuation.
_WORD = re.compile(r"""'([^'\n]*)'|"([^"\n]*)"|([^\s'"<>|;&=(),]+)""")
_DEEPEST_JOIN = 3  # As in `root / "data" / "raw" / "a.csv"`.


def paths_named_in(texts: Iterable[str], here: Path) -> Iterator[Path]:
    """Yield the paths that the texts name, whole or as words of a command or a query.

    Outside `here`, they are only files, which may not exist yet.
    """
    words = list(_possible_paths_in(texts))
    yield from _named_inside(words, here)
    yield from filter(_is_a_file_or_absent, _named_outside(words, here))


def project_folders_named_in(texts: Iterable[str], here: Path) -> Iterator[Path]:
    """Yield the named folders outside `here` that are linked from it or lie beside it."""
    is_in_the_root = here.parent == here.parent.parent
    project = here if is_in_the_root else here.parent
    for path in _named_outside(list(_possible_paths_in(texts)), here):
        if path.is_relative_to(project) and not here.is_relative_to(path) and _is_a_folder(path):
            yield _resolved(path)


def _named_inside(words: list[str], here: Path) -> Iterator[Path]:
    """Yield the files and folders under `here` that the words name, or match as patterns."""
    for word in words:
        path = read_path(word, here)  # Made absolute, with `~` expanded.
        if not path.is_relative_to(here):
            continue
        if glob.has_magic(word):
            pattern = os.path.join(glob.escape(str(here)), word)  # noqa: PTH118
            yield from map(Path, glob.iglob(pattern))  # noqa: PTH207
        if stamp_of(path):
            yield path


def _named_outside(words: list[str], here: Path) -> Iterator[Path]:
    """Yield the paths outside `here` that the words name, alone or joined to a folder's name."""
    real_here = _resolved(here)
    named = (read_path(word, here) for word in words)
    paths = [path for path in named if not _resolved(path).is_relative_to(real_here)]
    yield from paths
    names = [word.lstrip("/") for word in words if ".." not in word]
    for _ in range(_DEEPEST_JOIN):
        paths = [folder / name for folder in filter(_is_a_folder, paths) for name in names]
        yield from paths


def _is_a_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (`Path.is_dir` raises for too long a name)


def _is_a_file_or_absent(path: Path) -> bool:
    stamp = stamp_of(path)
    return stamp is None or stat.S_ISREG(stamp.mode)


def _resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _possible_paths_in(texts: Iterable[str]) -> Iterator[str]:
    """Yield each text and each word in it once, except those that are no use as a file's name."""
    words: dict[str, None] = {}  # A set that keeps its order.
    for text in texts:
        words[text] = None
        words |= dict.fromkeys("".join(groups) for groups in _WORD.findall(text))
    for word in words:
        has_a_name = bool(word.strip("./~"))  # Unlike "." or "~/", which would take in everything.
        is_text = "\0" not in word and word == well_formed(word)
        if has_a_name and is_text and len(word) <= _MAX_WORD_LENGTH:
            yield word
