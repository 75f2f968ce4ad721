"""Finds our magics, decorator and calls in a code cell."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .syntax import tree_of
from .values import NotFrozen

_SETTING_UP = re.compile(
    r"^(?:%(?:(?:re)?load_ext +cosmos_notebook|auggie|config +Auggie)\b.*"
    r"|@auggie\.tool\b(?:\(.*\))?|from cosmos_notebook import auggie) *(?:#.*)?(?:\n|\Z)",
    re.MULTILINE,
)
_CELL_MAGIC = re.compile(r"\A\s*%%.*")
_MAGIC_LINE = re.compile(r"^([ \t]*)(?:\w+ *= *)?[%!].*", re.MULTILINE)
_OUR_MAGIC = re.compile(r"^[^#\n]*%auggie\b", re.MULTILINE)
_RUNS_ONCE = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr)
_KIND_BY_FUNCTION = {"auggie.ask": "ask", "auggie.map": "map"}


@dataclass
class AuggieCall:
    """A call of `ask` or `map`, and the statement that holds it."""

    kind: str  # "ask" or "map".
    node: ast.Call
    statement: ast.stmt

    @property
    def is_the_whole_statement(self) -> bool:
        statement = self.statement
        is_bare = isinstance(statement, ast.Expr) and statement.value is self.node
        return is_bare and statement.col_offset == self.node.col_offset  # Not in brackets.

    def argument(self, *names: str) -> ast.expr | None:
        """Return the first of these keyword arguments that the call has, or None.

        The name "" stands for the first positional argument.
        """
        given = {each.arg: each.value for each in self.node.keywords}
        if self.node.args:
            given[""] = self.node.args[0]
        return next((given[name] for name in names if name in given), None)


class Cutter:
    """Hands out a cell's source piece by piece, from the top."""

    def __init__(self, source: str) -> None:
        self._source = source.encode()  # A syntax tree counts columns in bytes.
        self._at = 0

    def up_to(self, node: ast.stmt | ast.expr) -> str:
        """Return the source from the last cut to the start of a node."""
        return self._take(self._offset(node.lineno, node.col_offset))

    def skip(self, node: ast.expr) -> None:
        """Drop the source from the last cut to the end of a node."""
        self._take(self._offset(node.end_lineno or 0, node.end_col_offset or 0))

    def rest(self) -> str:
        return self._take(len(self._source))

    def _offset(self, line: int, column: int) -> int:
        """Convert a syntax tree's line (from 1) and column to an offset in bytes."""
        return sum(len(each) + 1 for each in self._source.split(b"\n")[: line - 1]) + column

    def _take(self, end: int) -> str:
        piece = self._source[self._at : end]
        self._at = end
        return piece.decode()


def showing_no_value(source: str) -> str:
    """Keep a cell from showing the value of its last expression.

    This is for the first part of a cell that is split, where that expression was not the last.
    """
    source = source.rstrip()
    tree = tree_of(source)
    ends_in_expression = tree and tree.body and isinstance(tree.body[-1], ast.Expr)
    if not ends_in_expression:
        return source
    last_line = source.rpartition("\n")[2]
    if "#" in last_line:  # A comment would swallow ";".
        return f"{source}\npass"
    return source if source.endswith(";") else f"{source};"


def without_set_up(source: str) -> str:
    """Remove the lines that only load, import or configure us, and the gaps that they leave."""
    for line in reversed(list(_SETTING_UP.finditer(source))):
        before = source[: line.start()]
        after = source[line.end() :]
        if not _is_in_a_string(before, after):
            source = _joined(before, after)
    return source.strip("\n")


def _is_in_a_string(before: str, after: str) -> bool:
    """Whether the line between these is in a string, where even a stray bracket is no error."""
    return tree_of(_CELL_MAGIC.sub("", f"{before})\n{after}")) is not None


def _joined(before: str, after: str) -> str:
    """Join two pieces of source, with at most two blank lines between them."""
    above = before.rstrip("\n")
    below = after.lstrip("\n")
    line_ends = len(before) - len(above) + len(after) - len(below)
    return above + "\n" * min(line_ends, 3) + below


def agent_calls(source: str) -> list[AuggieCall]:
    """Return a cell's calls of `ask` and `map`, in order.

    Raises NotFrozen if the cell needs us for anything else, or if a call may not run exactly once.
    """
    if not re.search("auggie|cosmos_notebook", source):
        return []
    if _OUR_MAGIC.search(source):
        raise NotFrozen("it uses the result of %auggie, or runs that in a block")
    try:
        statements = ast.parse(_MAGIC_LINE.sub(r"\1pass", source)).body
    except SyntaxError:
        raise NotFrozen("it is not plain Python") from None
    return [call for statement in statements for call in _calls_in(statement)]


def _calls_in(statement: ast.stmt) -> Iterator[AuggieCall]:
    """Yield the call of `ask` or `map` in a top-level statement, if any. Raises NotFrozen."""
    nodes = list(ast.walk(statement))
    modules = [n.name if isinstance(n, ast.alias) else getattr(n, "module", "") for n in nodes]
    if any(str(name).partition(".")[0] == "cosmos_notebook" for name in modules):
        raise NotFrozen("it imports cosmos_notebook")
    uses = sum(isinstance(node, ast.Name) and node.id == "auggie" for node in nodes)
    calls = [
        n for n in nodes if isinstance(n, ast.Call) and ast.unparse(n.func) in _KIND_BY_FUNCTION
    ]
    if uses > len(calls):
        raise NotFrozen("it uses auggie for more than ask and map")
    run_once = set(_parts_run_once(statement)) if isinstance(statement, _RUNS_ONCE) else set()
    if len(calls) > 1 or not run_once.issuperset(calls):
        raise NotFrozen("it asks inside a function, a loop, a condition or another question")
    for call in calls:
        if any(each.arg is None for each in call.keywords):
            raise NotFrozen("its options come through **, which may hide a type. Write them out")
        yield AuggieCall(_KIND_BY_FUNCTION[ast.unparse(call.func)], call, statement)


def _parts_run_once(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the node, and each part of it that is evaluated exactly once when it is."""
    yield node
    parts: Iterable[ast.AST]
    match node:
        case ast.Lambda():
            parts = []
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            parts = [node.generators[0].iter]
        case ast.IfExp():
            parts = [node.test]
        case ast.BoolOp():
            parts = node.values[:1]
        case _:
            parts = ast.iter_child_nodes(node)
    for part in parts:
        yield from _parts_run_once(part)
