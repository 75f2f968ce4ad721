"""The user's own modules: which of their files some code uses, and which the kernel holds old."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from .caution import tried
from .fingerprints import is_users_file


class Modules:
    """Any thread may use it: it only reads modules, and replaces whole entries."""

    def __init__(self) -> None:
        self._loaded: dict[str, tuple[object, Path, object]] = {}

    def note(self) -> None:
        """Before a file may change, and after a module may have loaded. A reload has a new spec."""
        for name, module in list(sys.modules.items()):
            spec = _globals_of(module).get("__spec__")
            if self._loaded.get(name, (self,))[0] is not spec and (file := _file_of(name)):
                self._loaded[name] = (spec, file, _stamp(file))

    def stale(self) -> list[str]:
        return [
            name
            for name, (spec, file, stamp) in list(self._loaded.items())
            if _globals_of(sys.modules.get(name)).get("__spec__", self) is spec
            and _stamp(file) != stamp
        ]

    def loaded_from(self, path: Path) -> str | None:
        with suppress(OSError, ValueError):
            loaded = list(self._loaded.items())
            return next((name for name, (_, file, _) in loaded if file.samefile(path)), None)
        return None


def stale_note(modules: list[str]) -> str:
    return (
        f"The kernel still holds the old {', '.join(modules)}. Use importlib.reload, or restart "
        "the kernel, to get the edited code."
    )


def local_files(names: Iterable[str], folder: Path) -> set[Path]:
    """The files of those that lie in the folder, and of the modules there that these import."""
    waiting = list(names)
    files = set[Path]()
    while waiting:
        file = _file_of(name := waiting.pop())
        if file and file not in files and file.is_relative_to(folder):
            files.add(file)
            package = str(_globals_of(sys.modules[name]).get("__package__") or "")
            with suppress(OSError, SyntaxError, ValueError):
                waiting += imports_in(ast.parse(file.read_bytes()), package)
    return files


def imports_in(tree: ast.AST, package: str = "") -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from (alias.name, alias.name.partition(".")[0])
        elif isinstance(node, ast.ImportFrom):
            start = package.rsplit(".", node.level - 1)[0] if node.level else ""
            yield (base := ".".join(filter(None, [start, node.module])))
            yield from (f"{base}.{alias.name}" for alias in node.names)


def _globals_of(module: Any) -> dict[str, Any]:
    """Past a lazy module's own hooks, which would load it."""
    return tried(lambda: object.__getattribute__(module, "__dict__"), {})


def _file_of(name: str) -> Path | None:
    file = _globals_of(sys.modules.get(name)).get("__file__")
    return Path(file) if name != "__main__" and type(file) is str and is_users_file(file) else None


def _stamp(file: Path) -> object:
    return tried(lambda: ((status := file.stat()).st_mtime_ns, status.st_size), None)


def reloads_by_itself(shell: Any) -> bool:
    reloader = _autoreloader_of(shell)
    return bool(reloader and reloader.enabled and reloader.check_all)


def reload_edited_modules(shell: Any) -> None:
    """As %autoreload does before a cell."""
    if (reloader := _autoreloader_of(shell)) and reloader.enabled:
        tried(reloader.check, None)


def note_imports_for_reloading(shell: Any) -> None:
    """As %autoreload does after a cell."""
    if _autoreloader_of(shell):
        shell.magics_manager.registry["AutoreloadMagics"].post_execute_hook()


def _autoreloader_of(shell: Any) -> Any:
    magics = shell and shell.magics_manager.registry.get("AutoreloadMagics")
    return getattr(magics, "_reloader", None)
