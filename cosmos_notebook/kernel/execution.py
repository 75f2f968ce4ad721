"""Runs the agent's Python in the user's namespace, outside the notebook's own history."""

from __future__ import annotations

import ast
import asyncio
import builtins
import getpass
import inspect
import linecache
import sys
import threading
import types
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING, Any

from ..client.turn import Image
from ..images import picture
from ..sessions.secrets import mask_secrets
from ..text import cut_middle, html_as_text, without_controls
from ..tools.effects import TurnEffects, digest
from ..tools.tool import Outcome, Progress
from .audit import run_watched
from .charts import describe_chart
from .description import safely_describe
from .printed import Printed, format_error

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

MAX_OUTPUT = 16_000
MAX_DISPLAYS = 8
_MAX_HTML = 100_000
_PROGRESS_SECONDS = 0.2


def compile_cell(shell: InteractiveShell, source: str) -> list[types.CodeType]:
    """The statements, and then the last expression if there is one."""
    python = shell.transform_cell(source)
    name = f"<agent-{digest(python)[:8]}>"
    linecache.cache[name] = (len(python), None, python.splitlines(keepends=True), name)
    tree = ast.parse(python, name)
    last = tree.body[-1] if tree.body and not source.rstrip().endswith(";") else None
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    if not isinstance(last, ast.Expr):
        return [compile(tree, name, "exec", flags, dont_inherit=True)]
    tree.body.pop()
    return [
        compile(tree, name, "exec", flags, dont_inherit=True),
        compile(ast.Expression(last.value), name, "eval", flags, dont_inherit=True),
    ]


def run_code(code: types.CodeType, namespace: dict[str, Any]) -> Any:
    result = eval(code, namespace)
    return finish(result) if code.co_flags & inspect.CO_COROUTINE else result


def finish(coroutine: Any) -> Any:
    """Run a coroutine to its end, even from inside the kernel's own event loop."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(coroutine)
    import nest_asyncio2

    nest_asyncio2.apply(loop)
    task = loop.create_task(coroutine)
    try:
        return loop.run_until_complete(task)
    finally:
        task.cancel()


class Capture:
    """Collects what some code prints, displays, draws and returns."""

    def __init__(self, shell: InteractiveShell | None, progress: Progress) -> None:
        self._shell = shell
        self._progress = progress
        self._due: threading.Timer | None = None
        self._stdout = Printed(MAX_OUTPUT, self._report_soon)
        self._stderr = Printed(MAX_OUTPUT // 4)
        self._images: list[Image] = []
        self._html: list[str] = []

    def run_agent_code(self, work: Callable[[], Any], effects: TurnEffects) -> Outcome:
        failure = ""
        with self._redirected():
            figures_before = _open_figures()
            try:
                self._show(run_watched(work, effects))
            except (Exception, SystemExit, asyncio.CancelledError) as error:
                failure = format_error(error)
            finally:
                if due := self._due:
                    due.cancel()
                self._collect_figures(figures_before)
        steady = "\n".join(filter(None, [self._stdout.getvalue().rstrip(), failure]))
        parts = [steady, self._stderr.getvalue().rstrip()]
        if len(self._images) > MAX_DISPLAYS:
            parts.append(f"Only the first {MAX_DISPLAYS} of {len(self._images)} images are shown.")
        text = without_controls("\n".join(filter(None, parts)))
        text = text or ("See the image." if self._images else "Done, with no output.")
        return Outcome(
            cut_middle(mask_secrets(text), MAX_OUTPUT + 200),
            failed=bool(failure),
            images=self._images[:MAX_DISPLAYS],
            html=self._html[:MAX_DISPLAYS],
            steady=mask_secrets(failure.strip().rpartition("\n")[2] + self._stdout.getvalue()),
        )

    def _report_soon(self) -> None:
        def report() -> None:
            self._due = None
            self._progress(mask_secrets(self._stdout.getvalue()))

        if self._due is None:
            self._due = due = threading.Timer(_PROGRESS_SECONDS, report)
            due.start()

    def _show(self, value: Any) -> None:
        if value is None or _is_open_figure(value):
            return
        if self._shell and not isinstance(value, str):
            data = self._shell.display_formatter.format(value)[0]  # type: ignore[union-attr]
            self._publish({"text/plain": chart} if (chart := describe_chart(value)) else data)
        else:
            self._stdout.write(value if isinstance(value, str) else repr(value))

    def _publish(self, data: dict[str, Any], *_: Any, **__: Any) -> None:
        if image := data.get("image/png") or data.get("image/jpeg"):
            try:
                self._images.append(picture(image))
            except ValueError as error:
                self._stderr.write(f"An image was left out: {error}.\n")
            return
        if isinstance(html := data.get("text/html"), str) and len(html) < _MAX_HTML:
            self._html.append(mask_secrets(html))
        text = data.get("text/markdown") or data.get("text/latex") or data.get("text/plain") or ""
        if isinstance(html, str) and str(text).startswith("<IPython."):
            text = html_as_text(html)
        self._stdout.write(f"{text}\n" if text else "")

    def _collect_figures(self, before: set[int]) -> None:
        """Or the notebook would show them again at the end of the cell."""
        for number in sorted(_open_figures() - before):
            pyplot = sys.modules["matplotlib.pyplot"]
            figure = pyplot.figure(number)
            if isinstance(image := safely_describe(figure), Image):
                self._images.append(image)
            else:
                self._stderr.write(image)
            pyplot.close(figure)

    @contextmanager
    def _redirected(self) -> Iterator[None]:
        swaps: list[tuple[Any, str, Any]] = [
            (builtins, "input", _refuse_input),
            (getpass, "getpass", _refuse_input),
        ]
        if self._shell:
            swaps += [
                (self._shell.display_pub, "publish", self._publish),
                (self._shell.display_pub, "clear_output", lambda *_, **__: None),
                (self._shell, "ask_exit", sys.exit),
            ]
        with ExitStack() as stack:
            stack.enter_context(redirect_stdout(self._stdout))
            stack.enter_context(redirect_stderr(self._stderr))
            for owner, name, stand_in in swaps:
                stack.callback(setattr, owner, name, getattr(owner, name, None))
                setattr(owner, name, stand_in)
            yield


def _refuse_input(*_: Any, **__: Any) -> str:
    raise RuntimeError("The agent's code cannot ask for input. Ask the user in your reply.")


def _open_figures() -> set[int]:
    pyplot = sys.modules.get("matplotlib.pyplot")
    return set(pyplot.get_fignums()) if pyplot else set()


def _is_open_figure(value: Any) -> bool:
    is_figure = isinstance(value, getattr(sys.modules.get("matplotlib.figure"), "Figure", ()))
    return is_figure and getattr(value, "number", None) in _open_figures()
