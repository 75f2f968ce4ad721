"""Reads a cell's source, magics and all, without running it."""

import ast

from IPython.core.inputtransformer2 import TransformerManager

_LOOKING_FUNCTIONS = {"print", "display", "len", "type", "repr", "str", "round", "dir"}
_LOOKING_METHODS = {
    *("head", "tail", "describe", "info", "keys", "unique", "nunique", "value_counts", "isna"),
    *("isnull", "count", "sum", "mean", "median", "min", "max", "groupby", "tolist", "to_string"),
}


def tree_of(source: str) -> ast.Module | None:
    """Parse a cell's source, with its magics turned into Python. None if it cannot compile."""
    try:
        tree = ast.parse(TransformerManager().transform_cell(source))
        compile(tree, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError):
        return None
    return tree


def surviving_its_error(tree: ast.Module) -> str:
    """Return the code inside a `try` that ignores its error.

    It is made from the tree, because indenting the source would change its long strings.
    """
    # An import from `__future__` is not allowed inside a block.
    statements = [s for s in tree.body if getattr(s, "module", None) != "__future__"]
    [handler] = ast.parse("try: pass\nexcept (Exception, SystemExit): pass").body
    assert isinstance(handler, ast.Try)
    handler.body = statements or handler.body
    why = "# This failed when it first ran. What it did before the error still counts."
    return f"{why}\n{ast.unparse(handler)}"


def only_looks(source: str) -> bool:
    """Tell whether code is sure to change nothing, as `df.head()` is.

    In doubt the answer is no, since a call may change what later cells get.
    """
    tree = tree_of(source)
    if tree is None or not all(isinstance(each, ast.Expr) for each in tree.body):
        return False
    return not any(map(_may_change_something, ast.walk(tree)))


def _may_change_something(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name(id=name)):
            return name not in _LOOKING_FUNCTIONS or any(k.arg == "file" for k in node.keywords)
        case ast.Call(func=ast.Attribute(attr=name)):
            return name not in _LOOKING_METHODS
        case _:
            drains_iterators = ast.comprehension | ast.Starred
            return isinstance(node, ast.Call | ast.NamedExpr | ast.Await | drains_iterators)
