"""Finds our magics, decorator and calls in a code cell."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from .values import NotFrozen

_SETTING_UP = re.compile(
    r"^(?:%(?:(?:re)?load_ext +cosmos_notebook|auggie|config +Auggie)\b.*"
    r"|@auggie\.tool\b(?:\(.*\))?|from cosmos_notebook import auggie) *(?:#.*)?(?:\n|\Z)",
    re.MULTILINE,
)
_MAGIC_LINE = re.compile(r"^([ \t]*)(?:\w+ *= *)?[%!].*", re.MULTILINE)
_OUR_MAGIC = re.compile(r"^[^#\n]*%auggie\b", re.MULTILINE)
_RUNS_ONCE = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr)
_KINDS = {"auggie.ask": "ask", "auggie.map": "map"}
_MAY_NOT = (ast.Lambda, ast.comprehension, ast.IfExp, ast.BoolOp)


@dataclass
class AgentCall:
    """A call of `ask` or `map` in `source`, within the statement that starts on `line`."""

    kind: str
    node: ast.Call
    line: int

    def argument(self, *names: str) -> ast.expr | None:
        """The first of these that is given. "" is the first by position."""
        given = {each.arg: each.value for each in self.node.keywords}
        given |= {"": self.node.args[0]} if self.node.args else {}
        return next((given[name] for name in names if name in given), None)

    def replace_in(self, lines: list[bytes], before: list[str], value: str) -> None:
        node = self.node
        first = node.lineno - 1
        last = (node.end_lineno or 0) - 1
        head = lines[first][: node.col_offset]
        tail = lines[last][node.end_col_offset :]
        lines[first] = head + value.encode() + tail
        del lines[first + 1 : last + 1]
        statements = "".join(f"{each}\n" for each in before)
        lines[self.line - 1] = statements.encode() + lines[self.line - 1]


def without_set_up(source: str) -> str:
    return re.sub(r"\n{4,}", "\n\n\n", _SETTING_UP.sub("", source)).strip("\n")


def agent_calls(source: str) -> list[AgentCall]:
    """In their order. Raises NotFrozen unless they are all that needs us, and each runs once."""
    if not re.search("auggie|cosmos_notebook", source):
        return []
    if _OUR_MAGIC.search(source):
        raise NotFrozen("it uses the result of %auggie, or runs that in a block")
    try:
        statements = ast.parse(_MAGIC_LINE.sub(r"\1pass", source)).body
    except SyntaxError:
        raise NotFrozen("it is not plain Python") from None
    return [call for statement in statements for call in _calls_in(statement)]


def _calls_in(statement: ast.stmt) -> Iterator[AgentCall]:
    nodes = list(ast.walk(statement))
    modules = [n.name if isinstance(n, ast.alias) else getattr(n, "module", "") for n in nodes]
    if any(str(name).partition(".")[0] == "cosmos_notebook" for name in modules):
        raise NotFrozen("it imports cosmos_notebook")
    uses = sum(isinstance(node, ast.Name) and node.id == "auggie" for node in nodes)
    calls = [n for n in nodes if isinstance(n, ast.Call) and ast.unparse(n.func) in _KINDS]
    if uses > len(calls):
        raise NotFrozen("it uses auggie for more than ask and map")
    runs_once = isinstance(statement, _RUNS_ONCE) and not any(
        isinstance(n, _MAY_NOT) for n in nodes
    )
    if calls and not (runs_once and len(calls) == 1):
        raise NotFrozen("it asks inside a function, a loop, a condition or another question")
    for call in calls:
        yield AgentCall(_KINDS[ast.unparse(call.func)], call, statement.lineno)
