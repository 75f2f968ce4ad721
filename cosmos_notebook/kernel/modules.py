"""The user's own modules: which of their files some code uses, and which are stale.

A module is stale if its file has changed since the kernel loaded it.
"""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .caution import tried
from .fingerprints import is_users_file

_NO_SPEC = object()


class _Loaded(NamedTuple):
    spec: object  # The module's `__spec__`. A reload gives it a new one.
    file: Path
    stamp: object  # That of the file, when the module was first seen with this spec.


class Modules:
    """Remembers the state of each user module's file at the time that the module was loaded.

    Any thread may use it: it only reads modules, replaces whole entries, and walks copies. Unlike
    `dict.copy()`, `list(dict.items())` can be interrupted by another thread's import.
    """

    def __init__(self) -> None:
        self._loaded: dict[str, _Loaded] = {}

    def note(self) -> None:
        """Record the modules that have been loaded or reloaded since the last call.

        Call it before a file may change, and after a module may have loaded.
        """
        for name, module in sys.modules.copy().items():
            spec = _globals_of(module).get("__spec__")
            known = self._loaded.get(name)
            if known and known.spec is spec:
                continue
            if file := _file_of(name):
                self._loaded[name] = _Loaded(spec, file, _stamp(file))

    def stale(self) -> list[str]:
        """Return the modules whose files have changed, and which have not been reloaded since."""
        names = []
        for name, loaded in self._loaded.copy().items():
            present_spec = _globals_of(sys.modules.get(name)).get("__spec__", _NO_SPEC)
            if present_spec is loaded.spec and _stamp(loaded.file) != loaded.stamp:
                names.append(name)
        return names

    def loaded_from(self, path: Path) -> str | None:
        """Return the name of the module that was loaded from this file, if one was."""
        with suppress(OSError, ValueError):
            for name, loaded in self._loaded.copy().items():
                if loaded.file.samefile(path):
                    return name
        return None


def stale_note(modules: list[str]) -> str:
    return (
        f"The kernel still holds the old {', '.join(modules)}. Use importlib.reload, or restart "
        "the kernel, to get the edited code."
    )


def local_files(names: Iterable[str], folder: Path) -> set[Path]:
    """Return the files of the named modules and, in turn, of the modules that those import.

    Only the user's own modules count, and only if they are loaded and lie under `folder`.
    """
    waiting = list(names)
    files = set[Path]()
    while waiting:
        name = waiting.pop()
        file = _file_of(name)
        if file and file not in files and file.is_relative_to(folder):
            files.add(file)
            package = str(_globals_of(sys.modules[name]).get("__package__") or "")
            with suppress(OSError, SyntaxError, ValueError):
                waiting += imports_in(ast.parse(file.read_bytes()), package)
    return files


def imports_in(tree: ast.AST, package: str = "") -> Iterator[str]:
    """Yield every name that the code's imports could load as a module.

    `from a import b` gives both `a` and `a.b`. Relative imports start from `package`.
    """
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from (alias.name, alias.name.partition(".")[0])
        elif isinstance(node, ast.ImportFrom):
            # One leading dot means `package` itself, and each further dot goes up a level.
            start = package.rsplit(".", node.level - 1)[0] if node.level else ""
            base = ".".join(filter(None, [start, node.module]))
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)


def _globals_of(module: Any) -> dict[str, Any]:
    """Return a module's globals, without running a lazy module's hooks, which would load it."""
    return tried(lambda: object.__getattribute__(module, "__dict__"), {})


def _file_of(name: str) -> Path | None:
    """Return the file of a loaded module, or None unless it is one of the user's own."""
    file = _globals_of(sys.modules.get(name)).get("__file__")
    if name == "__main__" or type(file) is not str:
        return None
    return Path(file) if is_users_file(file) else None


def _stamp(file: Path) -> object:
    """Return a file's modified time and size, or None if it cannot be read."""
    status = tried(file.stat, None)
    return None if status is None else (status.st_mtime_ns, status.st_size)


def reloads_by_itself(shell: Any) -> bool:
    """Whether %autoreload is on for all modules, so that none stays stale."""
    reloader = _autoreloader_of(shell)
    return bool(reloader and reloader.enabled and reloader.check_all)


def reload_edited_modules(shell: Any) -> None:
    """If %autoreload is on, reload edited modules, as it would before a cell."""
    reloader = _autoreloader_of(shell)
    if reloader and reloader.enabled:
        tried(reloader.check, None)


def note_imports_for_reloading(shell: Any) -> None:
    """If %autoreload is loaded, have it note new imports, as it would after a cell."""
    if _autoreloader_of(shell):
        shell.magics_manager.registry["AutoreloadMagics"].post_execute_hook()


def _autoreloader_of(shell: Any) -> Any:
    """Return the reloader of %autoreload, or None without a shell or that extension."""
    if not shell:
        return None
    magics = shell.magics_manager.registry.get("AutoreloadMagics")
    return getattr(magics, "_reloader", None)
