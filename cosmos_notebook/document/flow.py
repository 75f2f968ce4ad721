"""Which variables a cell reads and sets, as far as its source shows."""

import ast
import symtable
import warnings
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache

from IPython.core.inputtransformer2 import TransformerManager

from .cells import Cell

_RUN_THEIR_BODY = ("%%time", "%%capture", "%%prun")
_CHANGE_THEIR_OBJECT = {"append", "extend", "insert", "update", "add", "remove", "discard", "clear"}
_CHANGE_THEIR_OBJECT |= {"pop", "sort", "reverse", "setdefault", "fit_transform", "fit_predict"}
_CHANGE_THEIR_OBJECT |= {"fit", "partial_fit", "set_params", "compile"}


@dataclass(frozen=True)
class Names:
    reads: frozenset[str] = frozenset()  # Before it has set them itself.
    sets: frozenset[str] = frozenset()
    changes: frozenset[str] = frozenset()  # In place.


def names_of(cell: Cell) -> Names:
    return names_in(cell.source) if cell.kind == "code" and not cell.is_prompt else Names()


@lru_cache(maxsize=4096)
def names_in(source: str) -> Names:
    reads: set[str] = set()
    sets: set[str] = set()
    changes: set[str] = set()
    for statement in _statements(source):
        read, bound = _used_by(statement)
        reads |= read - sets
        sets |= bound
        changes |= set(_changed_by(statement))
    return Names(frozenset(reads), frozenset(sets), frozenset(changes))


def first_to_need(cells: Sequence[Cell], names: Set[str]) -> dict[str, Cell]:
    """For each name, the cell that reads it where no cell above has set it."""
    found: dict[str, Cell] = {}
    open_ = set(names)
    for cell in cells:
        if not open_:
            break
        used = names_of(cell)
        found |= dict.fromkeys(open_ & used.reads, cell)
        open_ -= used.reads | used.sets
    return found


def changed_between(one: str, other: str) -> set[str]:
    """The variables that two versions of a cell may leave differently."""
    versions = [_statements(one), _statements(other)]
    texts = [[ast.dump(each) for each in version] for version in versions]
    is_reordered = sorted(texts[0]) == sorted(texts[1]) and texts[0] != texts[1]
    changed: set[str] = set()
    for at, statements in enumerate(versions):
        for statement, text in zip(statements, texts[at], strict=True):
            read, bound = _used_by(statement)
            if is_reordered or texts[0].count(text) != texts[1].count(text) or read & changed:
                changed |= bound | set(_changed_by(statement))
    return changed


def resting_on(cells: Sequence[Cell], names: Set[str]) -> list[Cell]:
    """Those that have run and read one of the variables, or what such a cell has set."""
    changed = set(names)
    found = []
    for cell in cells:
        if not changed:
            break
        used = names_of(cell)
        if used.reads & changed:
            changed |= used.sets | used.changes
            if cell.has_run:
                found.append(cell)
        else:
            changed -= used.sets
    return found


def _statements(source: str) -> list[ast.stmt]:
    if source.lstrip().startswith(_RUN_THEIR_BODY):
        source = source.lstrip().partition("\n")[2]
    lines = (line.removeprefix("%time ") for line in source.split("\n"))
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(TransformerManager().transform_cell("\n".join(lines))).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _used_by(statement: ast.stmt) -> tuple[set[str], set[str]]:
    """The globals that it reads, in the functions that it defines too, and those that it binds."""
    try:
        with warnings.catch_warnings(action="ignore"):
            table = symtable.symtable(ast.unparse(statement), "cell", "exec")
    except (SyntaxError, RecursionError):
        return set(), set()
    bound = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
    read = set(_globals_read(table))
    if isinstance(statement, ast.AugAssign) and isinstance(statement.target, ast.Name):
        read.add(statement.target.id)
    elif hasattr(statement, "body"):  # A loop or a block reads what it has just set.
        read -= bound - set(_updated_in(statement))
    return read, bound


def _globals_read(table: symtable.SymbolTable) -> Iterator[str]:
    yield from (s.get_name() for s in table.get_symbols() if s.is_referenced() and s.is_global())
    for child in table.get_children():
        yield from _globals_read(child)


def _updated_in(statement: ast.stmt) -> Iterator[str]:
    """As in `df = df.dropna()`."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Assign):
            used = {each.id for each in ast.walk(node.value) if isinstance(each, ast.Name)}
            yield from (t.id for t in node.targets if isinstance(t, ast.Name) and t.id in used)


def _changed_by(statement: ast.stmt) -> Iterator[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return
    for node in ast.walk(statement):
        if isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load):
            yield from _root_of(node)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            in_place = any(each.arg == "inplace" for each in node.keywords)
            if in_place or node.func.attr in _CHANGE_THEIR_OBJECT:
                yield from _root_of(node.func)


def _root_of(node: ast.expr) -> list[str]:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return [node.id] if isinstance(node, ast.Name) else []
