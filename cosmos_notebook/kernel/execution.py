"""Runs the agent's Python in the user's namespace, outside the notebook's own history."""

import ast
import asyncio
import inspect
import linecache
import types
from typing import Any

from ..digests import digest


def compile_cell(shell: Any, source: str) -> list[types.CodeType]:
    """Compile IPython source into its statements and then, if it ends in one, its last expression.

    The expression is compiled apart so that running it gives the cell's value. As in a cell, a
    final semicolon means that there is no value.
    """
    python = shell.transform_cell(source)
    name = f"<agent-{digest(python)[:8]}>"
    # So that tracebacks and `inspect.getsource` can show its lines.
    linecache.cache[name] = (len(python), None, python.splitlines(keepends=True), name)
    tree = ast.parse(python, name)
    last = tree.body[-1] if tree.body else None
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    if not isinstance(last, ast.Expr) or source.rstrip().endswith(";"):
        return [compile(tree, name, "exec", flags, dont_inherit=True)]
    tree.body.pop()
    return [
        compile(tree, name, "exec", flags, dont_inherit=True),
        compile(ast.Expression(last.value), name, "eval", flags, dont_inherit=True),
    ]


def run_code(code: types.CodeType, namespace: dict[str, Any]) -> Any:
    """Run one part from `compile_cell` and return its value. It may use top-level `await`."""
    result = eval(code, namespace)
    return run_to_completion(result) if code.co_flags & inspect.CO_COROUTINE else result


def run_to_completion(coroutine: Any) -> Any:
    """Run a coroutine to its end, even from inside the kernel's own event loop."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(coroutine)
    import nest_asyncio2

    nest_asyncio2.apply(loop)  # This lets a loop that is already running be entered again.
    task = loop.create_task(coroutine)
    try:
        return loop.run_until_complete(task)
    finally:
        task.cancel()  # After an interrupt, it must not go on in the background.
