"""Loading and unloading. This imports little: the rest loads in the background, with the agent."""

from __future__ import annotations

import re
import threading
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from IPython.core.magic import Magics, line_cell_magic, magics_class, no_var_expand

from ..app.settings import settings_of
from ..document.cell_log import CellRun
from ..document.front_end import FrontEnd
from ..turns.places import is_in_panel
from .completion import complete, matchers

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from ..app.app import App
    from ..app.panel import Panel

_PRESTART_DELAY = 0.05
_FIX = "Fix this cell, and run it."


def _help() -> str:
    from .subcommands import help_text

    return help_text()


@magics_class
class AuggieMagics(Magics):
    """Registers the magic and the front end's hooks at once, and makes the App on first use."""

    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        self.settings = settings_of(shell)
        self.front_end = FrontEnd(shell)
        self.front_end.log.after_cell += [self._offer_fix, self._update_panel]
        self.front_end.channel.listeners |= {  # For these messages from a page's side panel.
            "open": lambda page, body: self._panel(page.notebook).open(page, body),
            "earlier": lambda page, body: self._panel(page.notebook).send_earlier(page, body),
        }
        self.started: App | None = None  # None until `app` is first read.
        self.unloaded = False
        self._loading_lock = threading.Lock()  # Held for late imports, and while the App is made.

    @property
    def app(self) -> App:
        """The App, which is made on first use because its imports are slow."""
        from ..app.app import App

        with self._loading_lock:
            self.started = self.started or App(self.shell, self.settings, self.front_end)
            return self.started

    @no_var_expand
    @line_cell_magic
    def auggie(self, line: str, cell: str | None = None) -> Any:
        with self._loading_lock:  # Two threads must not import the same modules at once.
            from .cell import run_cell
            from .subcommands import run_subcommand

        if cell is None:  # `%auggie`, whose printing is not logged as the cell's output.
            with self.front_end.log.deaf():
                return run_subcommand(self.app, line)
        return run_cell(self.app, line, cell)

    # IPython prefers `getdoc` to a docstring, so the subcommands load only when help is asked for.
    auggie.getdoc = _help  # type: ignore[union-attr]

    def keep_prompt(self, lines: list[str]) -> list[str]:
        """Rewrite a cell of ours as a call of the magic, before IPython can alter its text.

        IPython would strip `>>> ` and indentation from a prompt, and would take a subcommand that
        ends in `?` for a request for help. Any other cell's lines are returned as they are.
        """
        if not lines:
            return lines
        not_blank = (at for at, line in enumerate(lines) if line.strip())
        start = next(not_blank, 0)
        first_line = lines[start]
        if first_line.split()[:1] == ["%%auggie"]:
            flags = first_line.strip().removeprefix("%%auggie").strip()
            body = "".join(lines[start + 1 :]) or "\n"
            return [f"get_ipython().run_cell_magic('auggie', {flags!r}, {body!r})\n"]
        is_only_line = len(lines) == start + 1
        if is_only_line and re.fullmatch(r"\s*%auggie\s.*\?\s*", first_line):
            line = first_line.strip().removeprefix("%auggie")
            return [f"get_ipython().run_line_magic('auggie', {line!r})\n"]
        return lines

    def _offer_fix(self, run: CellRun) -> None:
        """Under a code cell that has failed, show a button that asks the panel to fix it."""
        front = self.front_end
        # There is a `page` only if the cell was run in a browser that has our extension.
        if not (run.failed and self.settings.offer_fix and front.page):
            return
        if run.as_cell().is_prompt or is_in_panel(run.id):
            return
        # A click passes in its page, whose panel then sends `_FIX` as a prompt about this cell.
        fix = partial(front.channel.tell, op="say", cell=run.id, text=_FIX)
        front.presence.offer((front.log.notebook, run.id), {"Fix with Auggie": fix})

    def _panel(self, notebook: str) -> Panel:
        with self._loading_lock:
            from ..app.panel import Panel

        return Panel(self.app, self.front_end, notebook)

    def _update_panel(self, run: CellRun) -> None:
        """Tell the notebook's panel that a cell has run, if the panel is in use."""
        notebook = self.front_end.log.notebook
        if self.started and self.started.talks.get(notebook):
            self._panel(notebook).after_cell(run)

    def prestart(self) -> None:
        """Import the rest and get the agent ready, on a timer's thread soon after loading."""
        with suppress(Exception):  # The first turn meets the same problem, and explains it.
            with self._loading_lock:
                from . import cell, subcommands  # noqa: F401
            if not self.unloaded:
                self.app.prestart()


def magics_of(shell: Any) -> AuggieMagics | None:
    """Return the shell's instance of our magics, or None if the extension is not loaded."""
    magics: AuggieMagics | None = shell.magics_manager.registry.get("AuggieMagics")
    return magics


def load(shell: Any) -> None:
    """Add our magic, settings and completion to the shell, and start the rest in the background."""
    if magics_of(shell):  # The panel has loaded us, and IPython does not know.
        return
    magics = AuggieMagics(shell)
    shell.register_magics(magics)
    shell.configurables.append(magics.settings)
    # After IPython's clean-up of leading blank lines, and before those of indentation and `>>> `.
    shell.input_transformers_cleanup.insert(1, magics.keep_prompt)
    shell.Completer.custom_matchers.extend(matchers())
    timer = threading.Timer(_PRESTART_DELAY, magics.prestart)
    timer.daemon = True
    timer.start()


def unload(shell: Any) -> None:
    """Remove from the shell all that `load` added, and close the agents."""
    if (magics := magics_of(shell)) is None:
        return
    manager = shell.magics_manager
    magics.unloaded = True
    del manager.registry["AuggieMagics"]
    for kind in ("line", "cell"):
        manager.magics[kind].pop("auggie", None)
    for each in (magics, magics.settings):
        shell.configurables.remove(each)
    shell.input_transformers_cleanup.remove(magics.keep_prompt)
    if complete in shell.Completer.custom_matchers:  # On IPython 7, `matchers` gave none.
        shell.Completer.custom_matchers.remove(complete)
    magics.front_end.close()
    magics.app.close()
