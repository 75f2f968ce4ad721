"""A database in use is several files and a connection's memory. Moving a part would corrupt it."""

import os
from collections.abc import Set
from pathlib import Path

_LOG_ENDINGS = (".wal", "-wal", "-journal")  # DuckDB's, and then SQLite's.
_INDEX_ENDING = "-shm"
_SUFFIXES = (".db", ".sqlite", ".sqlite3", ".duckdb", ".ddb")


def database_of_log(path: Path) -> Path | None:
    """Return the database whose log or log index this path is, or None if it is neither."""
    for ending in (*_LOG_ENDINGS, _INDEX_ENDING):
        name = path.name.removesuffix(ending)
        if name and name != path.name and (path.parent / name).is_file():
            return path.parent / name
    return None


def is_a_log(path: Path) -> bool:
    return path.name.endswith(_LOG_ENDINGS)


def is_database_in_use(path: Path, open_files: Set[str], moving: Set[Path]) -> bool:
    """Whether the path is a database that is open, or one whose log would stay behind.

    `moving` are all the paths that move along with it.
    """
    logs_left_behind = {path.with_name(path.name + ending) for ending in _LOG_ENDINGS} - moving
    is_open = str(path) in open_files and path.suffix in _SUFFIXES
    return is_open or any(os.path.lexists(each) for each in logs_left_behind)
