"""Which variables a cell reads and sets, as far as its source shows."""

import ast
import re
import symtable
import warnings
from collections.abc import Iterator, Sequence, Set
from functools import lru_cache

from IPython.core.inputtransformer2 import TransformerManager

from .cells import NO_NAMES, Cell, Names

_MAGICS_THAT_RUN_THEIR_BODY = ("%%time", "%%capture", "%%prun")
_MUTATING_METHODS = {"pop", "setdefault", "set_params"}
_MUTATING_METHODS |= {"fit", "partial_fit", "fit_transform", "fit_predict"}
# These return nothing. One whose result is used, as of `np.sort`, is another of the same name.
_MUTATING_STATEMENTS = {"append", "extend", "insert", "update", "add", "remove", "discard", "clear"}
_MUTATING_STATEMENTS |= {"sort", "reverse", "compile"}
# As pandas reads a variable in `df.query("a > @limit")`, and DuckDB in "SELECT * FROM df".
_NAME_IN_A_QUERY = re.compile(r"(?:(?<!\w)@|\b(?:from|join)\s+)([^\W\d]\w*)", re.IGNORECASE)
_RUNS_A_QUERY = {"query", "eval", "sql", "execute"}


def names_of(cell: Cell) -> Names:
    """Return the variables that a code cell's source uses. Prompts and other cells use none."""
    return names_in(cell.source) if cell.kind == "code" and not cell.is_prompt else NO_NAMES


def names_with_turns(cell: Cell) -> Names:
    """As `names_of`, but for a prompt return the variables that its turn was seen to use."""
    return cell.turn_names if cell.is_prompt else names_of(cell)


@lru_cache(maxsize=4096)
def names_in(source: str) -> Names:
    """Return the global variables that some code reads, sets and changes in place."""
    reads: set[str] = set()
    sets: set[str] = set()
    changes: set[str] = set()
    for statement in statements_in(source):
        read, bound = _read_and_bound_by(statement)
        reads |= read - sets
        sets |= bound
        changes |= set(_changed_by(statement))
    return Names(frozenset(reads), frozenset(sets), frozenset(changes))


def first_to_need(cells: Sequence[Cell], names: Set[str]) -> dict[str, Cell]:
    """Find the names that are read before any cell sets them, each with its first reader."""
    first_reader: dict[str, Cell] = {}
    undecided = set(names)
    for cell in cells:
        if not undecided:
            break
        used = names_of(cell)
        first_reader |= dict.fromkeys(undecided & used.reads, cell)
        undecided -= used.reads | used.sets
    return first_reader


def changed_between(one: str, other: str) -> set[str]:
    """Return the variables that two versions of a cell's source may leave differently.

    Those are set by a statement that only one version has, or that reads another such variable.
    If the statements are only in another order, every variable that they set counts.
    """
    ones = statements_in(one)
    others = statements_in(other)
    one_dumps = [ast.dump(statement) for statement in ones]
    other_dumps = [ast.dump(statement) for statement in others]
    is_reordered = sorted(one_dumps) == sorted(other_dumps) and one_dumps != other_dumps
    changed: set[str] = set()
    for statement, dump in zip(ones + others, one_dumps + other_dumps, strict=True):
        read, bound = _read_and_bound_by(statement)
        differs = is_reordered or one_dumps.count(dump) != other_dumps.count(dump)
        if differs or read & changed:
            changed |= bound | set(_changed_by(statement))
    return changed


def resting_on(cells: Sequence[Cell], names: Set[str]) -> list[Cell]:
    """Return the cells that have run and depend on these variables, directly or through others."""
    changed = set(names)
    dependents = []
    for cell in cells:
        if not changed:
            break
        used = names_with_turns(cell)
        if used.reads & changed:
            changed |= used.sets | used.changes
            if cell.has_run:
                dependents.append(cell)
        else:
            changed -= used.sets  # It sets them afresh, from nothing that has changed.
    return dependents


def statements_in(source: str) -> list[ast.stmt]:
    """Parse a cell into its top-level statements, or none if it cannot be parsed.

    Magics such as `%%time` are taken off first, so that the code which they run is seen.
    """
    if source.lstrip().startswith(_MAGICS_THAT_RUN_THEIR_BODY):
        source = source.lstrip().partition("\n")[2]
    lines = (line.removeprefix("%time ") for line in source.split("\n"))
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(TransformerManager().transform_cell("\n".join(lines))).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _read_and_bound_by(statement: ast.stmt) -> tuple[set[str], set[str]]:
    """Return the globals that a statement reads, in its functions too, and those that it binds."""
    try:
        with warnings.catch_warnings(action="ignore"):
            table = symtable.symtable(ast.unparse(statement), "cell", "exec")
    except (SyntaxError, RecursionError):
        return set(), set()
    bound = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
    read = {*_globals_read(table), *_named_in_queries(statement)}
    if isinstance(statement, ast.AugAssign):  # symtable does not count `x += 1` as a read of x.
        read |= set(reassigned_from_themselves(statement))
    elif hasattr(statement, "body"):
        # A loop or a block is taken to set a variable before it reads it, so it needs no earlier
        # value. The exceptions are assignments such as `df = df.dropna()` and `total += x`.
        needs_earlier_value = bound & set(reassigned_from_themselves(statement))
        read = (read - bound) | needs_earlier_value
    return read, bound


def _globals_read(table: symtable.SymbolTable) -> Iterator[str]:
    """Yield the globals that are read in a scope and in all the scopes inside it."""
    yield from (s.get_name() for s in table.get_symbols() if s.is_referenced() and s.is_global())
    for child in table.get_children():
        yield from _globals_read(child)


def _named_in_queries(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Call(ast.Attribute(attr=method), [query, *_]) if method in _RUNS_A_QUERY:
                for part in ast.walk(query):
                    if isinstance(part, ast.Constant):
                        yield from _NAME_IN_A_QUERY.findall(str(part.value))


def reassigned_from_themselves(statement: ast.stmt) -> Iterator[str]:
    """Yield the names that are assigned from their own value, as in `df = df.dropna()`."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Assign):
            used = {each.id for each in ast.walk(node.value) if isinstance(each, ast.Name)}
            yield from (t.id for t in node.targets if isinstance(t, ast.Name) and t.id in used)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            yield node.target.id


def _changed_by(statement: ast.stmt) -> Iterator[str]:
    """Yield the variables that a statement appears to change in place, as `x[0] = 1` does."""
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return  # A definition is taken to change nothing until it is called.
    for node in ast.walk(statement):
        match node:
            case ast.Subscript() | ast.Attribute() if not isinstance(node.ctx, ast.Load):
                yield from root_of(node)
            case ast.Call(ast.Attribute(owner, method)):
                if is_in_place(node) or method in _MUTATING_METHODS:
                    yield from root_of(owner)
            case ast.Expr(value):
                yield from _changed_for_effect(value)


def _changed_for_effect(unused: ast.expr) -> Iterator[str]:
    """Yield the variables that are changed by an expression whose value is not used."""
    match unused:
        case ast.Call(ast.Attribute(owner, method)) if method in _MUTATING_STATEMENTS:
            yield from root_of(owner)
        case ast.ListComp(inner) | ast.IfExp(body=inner):
            yield from _changed_for_effect(inner)


def is_in_place(call: ast.Call) -> bool:
    return any(each.arg == "inplace" for each in call.keywords)


def root_of(node: ast.expr) -> list[str]:
    """Return ["df"] for `df.loc[0].a`, or [] if the chain does not start at a variable."""
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return [node.id] if isinstance(node, ast.Name) else []
