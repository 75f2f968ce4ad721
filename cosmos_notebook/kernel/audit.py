"""Notices the files and programs that the agent's Python touches, through an audit hook."""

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
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/")
_MAX_PATH = 1000
_PATHS = (str, type(Path()))
# These read files and run helpers for their own ends, and mostly on the first run only.
_HOUSEKEEPERS = (
    *("importlib._bootstrap", "linecache", "ctypes.util", "platform", "uuid", "zoneinfo"),
    *("threadpoolctl", "joblib.externals", "matplotlib.font_manager", "multiprocessing"),
    *("pickleshare", "IPython.external.pickleshare"),
)
_watch = threading.local()


def run_watched(work: Callable[[], Any], effects: TurnEffects) -> Any:
    _install_hook()
    tempfile.gettempdir()  # Its first call writes a file.
    _watch.effects = effects
    try:
        return work()
    finally:
        _watch.effects = None


def is_a_path(value: Any) -> bool:
    """Or might be."""
    return type(value) in _PATHS and len(str(value)) < _MAX_PATH


@contextmanager
def watching_named_files(texts: list[str], effects: TurnEffects) -> Iterator[None]:
    """Some libraries open files out of the hook's sight, so watch whatever could be a path."""
    here = Path(working_folder() or effects.folder)
    stamps = {here / text: _stamp(text) for text in texts if len(text) < _MAX_PATH}
    for path in filter(stamps.get, stamps):
        effects.inputs.read_file(path)
    effects.may_write(texts, here)
    try:
        yield
    finally:
        effects.saw_changed(path for path, stamp in stamps.items() if _stamp(path) != stamp)


def _stamp(name: str | Path) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        if stat.S_ISREG((status := Path(name).stat()).st_mode):
            return status.st_mtime_ns, status.st_size
    return None


@cache
def _install_hook() -> None:
    sys.addaudithook(_hear)  # Python cannot remove one, so this waits for the first call.


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _WATCHED or (effects := getattr(_watch, "effects", None)) is None:
        return
    _watch.effects = None  # Taking a fingerprint opens the file too.
    try:
        with suppress(OSError, ValueError):
            if not _is_housekeeping():
                _enter(effects, event, arguments)
    finally:
        _watch.effects = effects


def _enter(effects: TurnEffects, event: str, arguments: tuple[Any, ...]) -> None:
    if event in _PROGRAMS:
        effects.ran_program()
        effects.may_write(_words_of(arguments[:2]), Path.cwd())
        return
    if event in _LINKS:
        _enter(effects, "os.remove", arguments[1:2])
        return
    name = "." if arguments[0] is None else arguments[0]
    if not isinstance(name, str | bytes | os.PathLike):
        return
    path = Path(os.fsdecode(name)).absolute()
    ours = path.is_relative_to(effects.folder) or not str(path).startswith(_SYSTEM)
    if not ours or not is_users_file(str(path)) or {"__pycache__", ".cache"} & set(path.parts):
        return
    if event == "shutil.rmtree":
        effects.will_write(path)
    elif event in ("os.remove", "os.rmdir") and arguments[1:] not in ((), (None,), (-1,)):
        effects.acted("changed files")  # The name is relative to an open folder, as in rmtree.
    elif event in _CHANGES or (event == "open" and arguments[2] & _WRITING):
        effects.will_write(path, whole=event == "open" and bool(arguments[2] & os.O_TRUNC))
        if event == "os.rename":
            _enter(effects, "os.remove", arguments[1:2])
    else:
        effects.will_read(path)


def _words_of(command: Any) -> list[str]:
    if isinstance(command, list | tuple):
        return [word for each in command for word in _words_of(each)]
    return [os.fsdecode(command)] if isinstance(command, str | bytes | os.PathLike) else []


def _is_housekeeping() -> bool:
    frame: Any = sys._getframe()
    while frame and frame.f_code is not run_watched.__code__:
        if str(frame.f_globals.get("__name__")).startswith(_HOUSEKEEPERS):
            return True
        frame = frame.f_back
    return False
