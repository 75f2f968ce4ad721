"""Notices the files and programs that the agent's Python touches, through an audit hook.

They are reported to the turn's `TurnEffects`. A file that is read becomes an input, which a replay
checks. A file that will be or may be written is first copied, for undo.
"""

import os
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from ..tools.effects import TurnEffects
from .fingerprints import is_users_file
from .watching.change import working_folder

_CHANGES = {"os.remove", "os.rename", "os.rmdir", "os.truncate", "os.chmod"}
_LINKS = {"os.link", "os.symlink"}  # Their second argument is what they make.
_PROGRAMS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.exec", "os.forkpty"}
_READS = {"os.listdir", "os.scandir"}
_WATCHED = {"open", "shutil.rmtree", *_CHANGES, *_LINKS, *_PROGRAMS, *_READS}
_WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT
_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/")
_NO_DIR_FD = ((), (None,), (-1,))  # What follows the path in a removal that has no `dir_fd`.
_MAX_PATH = 1000
_PATH_TYPES = (str, type(Path()))
# These read files and run helpers for their own ends, and mostly on the first run only.
_HOUSEKEEPERS = (
    *("importlib._bootstrap", "linecache", "ctypes.util", "platform", "uuid", "zoneinfo"),
    *("threadpoolctl", "joblib.externals", "matplotlib.font_manager", "multiprocessing"),
    *("pickleshare", "IPython.external.pickleshare", "importlib.metadata", "importlib_metadata"),
)
_this_thread = threading.local()  # Its `effects` is set while the thread runs the agent's code.


def run_watched(work: Callable[[], Any], effects: TurnEffects) -> Any:
    """Run `work`, and record in `effects` the files and programs that it touches on this thread."""
    _install_hook()
    tempfile.gettempdir()  # Its first call writes a file.
    _this_thread.effects = effects
    try:
        return work()
    finally:
        _this_thread.effects = None


def is_a_path(value: Any) -> bool:
    """Whether the value could name a file: a string or a Path, and not too long."""
    return type(value) in _PATH_TYPES and len(str(value)) < _MAX_PATH


@contextmanager
def watching_named_files(texts: list[str], effects: TurnEffects) -> Iterator[None]:
    """Treat each file that one of `texts` names as read, and afterwards report those that changed.

    `texts` are the strings that the agent's code holds or reads, of which any might be a path. Some
    libraries open files in compiled code, out of the audit hook's sight.
    """
    here = Path(working_folder() or effects.folder)
    stamps = {here / text: _stamp(text) for text in texts if len(text) < _MAX_PATH}
    for path, stamp in stamps.items():
        if stamp:
            effects.inputs.read_file(path)  # This only fingerprints it, as an input to the turn.
    effects.may_write(texts, here)  # This copies the files, for undo.
    try:
        yield
    finally:
        effects.saw_changed(path for path, stamp in stamps.items() if _stamp(path) != stamp)


def _stamp(name: str | Path) -> tuple[int, int] | None:
    """Return a regular file's modified time and size, or None if the name is not of one."""
    with suppress(OSError, ValueError):
        status = Path(name).stat()
        if stat.S_ISREG(status.st_mode):
            return status.st_mtime_ns, status.st_size
    return None


@cache
def _install_hook() -> None:
    sys.addaudithook(_audit_hook)  # Python cannot remove one, so this waits for the first call.


def _audit_hook(event: str, arguments: tuple[Any, ...]) -> None:
    """Record an event of the agent's code. Python calls this for every audit event there is."""
    if event not in _WATCHED:
        return
    effects = getattr(_this_thread, "effects", None)
    if effects is None:
        return
    _this_thread.effects = None  # Recording opens files too, which must not come back here.
    try:
        with suppress(OSError, ValueError):
            if not _is_housekeeping():
                _record(effects, event, arguments)
    finally:
        _this_thread.effects = effects


def _record(effects: TurnEffects, event: str, arguments: tuple[Any, ...]) -> None:
    """Record an audit event in `effects`, before Python carries it out."""
    if event in _PROGRAMS:
        effects.ran_program()
        program_and_arguments = arguments[:2]
        effects.may_write(_words_of(program_and_arguments), Path.cwd())
    elif event in _LINKS:
        _record_destination(effects, arguments)
    elif path := _path_worth_watching(arguments[0], effects.folder):
        _record_access(effects, event, path, arguments)


def _record_access(
    effects: TurnEffects, event: str, path: Path, arguments: tuple[Any, ...]
) -> None:
    """Record an event as a read of `path` or as a write to it."""
    open_flags = arguments[2] if event == "open" else 0
    if event == "shutil.rmtree":
        effects.will_write(path)
    elif event in ("os.remove", "os.rmdir") and arguments[1:] not in _NO_DIR_FD:
        # The name is relative to an open folder, as in rmtree, so `path` is not the real one.
        # All we can note is that a replay must not do this again.
        effects.acted("changed files")
    elif event in _CHANGES or open_flags & _WRITING_FLAGS:
        replaces_all_content = bool(open_flags & os.O_TRUNC)
        effects.will_write(path, whole=replaces_all_content)
        if event == "os.rename":
            _record_destination(effects, arguments)
    else:
        effects.will_read(path)


def _record_destination(effects: TurnEffects, arguments: tuple[Any, ...]) -> None:
    """Record that a rename or a link replaces whatever is at its second argument."""
    only_the_destination = arguments[1:2]
    _record(effects, "os.remove", only_the_destination)


def _path_worth_watching(name: Any, folder: Path) -> Path | None:
    """Return the absolute path, or None for a descriptor or a system, library or cache file.

    Nothing in `folder`, where the turn works, counts as a system file.
    """
    if name is None:  # As in `os.listdir()`.
        name = "."
    if not isinstance(name, str | bytes | os.PathLike):
        return None
    path = Path(os.fsdecode(name)).absolute()
    is_of_the_system = not path.is_relative_to(folder) and str(path).startswith(_SYSTEM_FOLDERS)
    is_in_a_cache = {"__pycache__", ".cache"} & set(path.parts)
    if is_of_the_system or is_in_a_cache or not is_users_file(str(path)):
        return None
    return path


def _words_of(command: Any) -> list[str]:
    """Return the strings and paths in a command, which may be one string or nested lists."""
    if isinstance(command, list | tuple):
        return [word for each in command for word in _words_of(each)]
    return [os.fsdecode(command)] if isinstance(command, str | bytes | os.PathLike) else []


def _is_housekeeping() -> bool:
    """Whether one of the `_HOUSEKEEPERS` is on the stack between the agent's code and here."""
    frame: Any = sys._getframe()
    while frame and frame.f_code is not run_watched.__code__:
        if str(frame.f_globals.get("__name__")).startswith(_HOUSEKEEPERS):
            return True
        frame = frame.f_back
    return False
