"""The libraries that a notebook's cells import."""

import ast
import sys
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

from .syntax import tree_of

_RUN_THEIR_BODY = ("%%time", "%%capture", "%%prun")


def libraries_for(sources: Iterable[str], folder: Path) -> list[str]:
    """List what the sources import from outside the standard library, as lines of Markdown.

    `folder` holds the notebook's own modules.
    """
    distributions = metadata.packages_distributions()
    lines = set[str]()
    for module, is_optional in {each for source in sources for each in _imports_in(source)}:
        top = module.partition(".")[0]
        if top in sys.stdlib_module_names or top == "__main__":
            continue
        if (folder / f"{top}.py").is_file() or any((folder / top).glob("*.py")):
            lines.add(f"`{top}`, a module in the notebook's folder")
        elif top in distributions:
            names = _providers(module, set(distributions[top]))
            lines |= {f"`{name}=={metadata.version(name)}`" for name in names}
        elif not is_optional:
            lines.add(f"the library that provides `{top}`, whose version is not known")
    return sorted(lines, key=str.lower)


def _providers(module: str, names: set[str]) -> set[str]:
    """Return those of the distributions `names` that hold the module, or all if none does.

    Several may share a top-level name, as `google` is shared.
    """
    if len(names) == 1:
        return names
    parts = tuple(module.split("."))
    holding = {
        name
        for name in names
        for file in metadata.files(name) or ()
        if file.with_suffix("").parts[: len(parts)] == parts
    }
    return holding or names


def _imports_in(source: str) -> Iterator[tuple[str, bool]]:
    """Yield each imported module, and whether it is optional: imported inside a `try`."""
    if source.lstrip().startswith(_RUN_THEIR_BODY):
        source = source.lstrip().partition("\n")[2]
    tree = tree_of(source)
    nodes = list(ast.walk(tree)) if tree else []
    attempts = [each for node in nodes if isinstance(node, ast.Try) for each in node.body]
    inside_a_try = {node for each in attempts for node in ast.walk(each)}
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((alias.name, node in inside_a_try) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (
                (f"{node.module}.{alias.name}", node in inside_a_try) for alias in node.names
            )
