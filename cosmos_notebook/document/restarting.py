"""Which cells must run again before a cell that would apply its change a second time.

A cell compounds a variable if its result depends on the variable's own earlier value, as with
`df = df[df.a > 0]` or `df["a"] /= 10`. To run it anew, the variable must first be made afresh.
"""

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from .cells import Cell
from .flow import (
    is_in_place,
    names_in,
    names_with_turns,
    reassigned_from_themselves,
    root_of,
    statements_in,
)

_ACCUMULATING_METHODS = {"append", "extend", "insert", "remove", "pop", "partial_fit"}


def restarts_for(cells: Sequence[Cell], stale: Iterable[Cell]) -> list[Cell]:
    """Return the cells that rebuild the variables which the `stale` ones have compounded."""
    restarts: list[Cell] = []
    waiting = list(stale)
    while waiting:
        cell = waiting.pop()
        is_code = cell.kind == "code" and not cell.is_prompt
        if not (is_code and cell.has_run) or cell.failed:
            continue
        for name in compounded_in(cell.source):
            new = [each for each in _rebuilding(name, cells, cell) if each not in restarts]
            restarts += new
            waiting += new
    return restarts


def _rebuilding(name: str, cells: Sequence[Cell], compounding: Cell) -> list[Cell]:
    """Return the last cell above that makes a variable afresh, and those that alter its results."""
    have_run = [cell for cell in cells if cell.has_run]
    above = have_run[: have_run.index(compounding)]
    makers = [cell for cell in above if name in _made_afresh_by(cell)]
    if not makers:
        return []
    maker = makers[-1]
    reset = _made_afresh_by(maker) - _imported_by(maker)  # To import again resets nothing.
    if name not in reset:
        return []
    rebuilding = [maker]
    for cell in have_run[have_run.index(maker) + 1 :]:
        used = names_with_turns(cell)
        if reset & used.reads & (used.sets | used.changes):
            rebuilding.append(cell)
        reset -= _made_afresh_by(cell)
    return rebuilding


def _made_afresh_by(cell: Cell) -> frozenset[str]:
    used = names_with_turns(cell)
    return used.sets - used.reads


def _imported_by(cell: Cell) -> set[str]:
    nodes = (node for statement in statements_in(cell.source) for node in ast.walk(statement))
    aliases = (node for node in nodes if isinstance(node, ast.alias))
    return {alias.asname or alias.name.partition(".")[0] for alias in aliases}


@lru_cache(maxsize=4096)
def compounded_in(source: str) -> frozenset[str]:
    """Return the variables from earlier cells that some code compounds."""
    names: set[str] = set()
    for statement in statements_in(source):
        names.update(reassigned_from_themselves(statement), _compounded_in_place(statement))
    used = names_in(source)
    return used.reads & (used.sets | used.changes) & names


def _compounded_in_place(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.AugAssign(target) | ast.Delete([target, *_]):
                yield from root_of(target)
            case ast.Assign([target, *_], value) if _parts_named(target) & _parts_named(value):
                yield from root_of(target)
            case ast.Call(ast.Attribute(owner, method)):
                if is_in_place(node) or method in _ACCUMULATING_METHODS:
                    yield from root_of(owner)


def _parts_named(expression: ast.expr) -> set[tuple[str, str]]:
    """Return each variable with a part of it that is named, so that `df.a` equals `df["a"]`."""
    parts = set()
    for node in ast.walk(expression):
        if isinstance(node, ast.Attribute):
            parts |= {(root, node.attr) for root in root_of(node)}
        elif isinstance(node, ast.Subscript):
            parts |= {(root, ast.unparse(node.slice).strip("'")) for root in root_of(node)}
    return parts
