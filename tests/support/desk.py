"""Turns of Python and shell commands in a real shell, with no agent, and their undo."""

import gc
import subprocess
from pathlib import Path

from cosmos_notebook.changes.change import Side
from cosmos_notebook.changes.stack import Keeper, UndoStack
from cosmos_notebook.kernel.tools import Kernel, KernelTools
from cosmos_notebook.tools.effects import TurnEffects


class Desk:
    """It works in the present folder."""

    def __init__(self, shell, copies):
        gc.freeze()  # Else the reset goes through every library's objects.
        shell.reset()
        self.shell = shell
        self.folder = Path.cwd()
        self.names = shell.user_ns
        self.outcomes = []
        self._kernel = Kernel(shell)
        self._keeper = Keeper(self.folder, copies)
        self._stack = UndoStack(self._keeper)

    def cell(self, source):
        exec(source, self.names)

    def turn(self, *calls):
        """A call that starts with "$ " is the agent's own shell. Returns what the turn changed."""
        effects = TurnEffects(self.folder, self._keeper.begin_turn(self.folder))
        self.outcomes = []
        for call in calls:
            if call.startswith("$ "):
                effects.may_write([call[2:]])
                subprocess.run(call[2:], shell=True, check=False, stderr=subprocess.DEVNULL)
            else:
                self.outcomes.append(KernelTools(self._kernel).run(call, effects, lambda _: None))
            effects.calls_ended()
        self._kernel.end_watch()
        effects.conclude()
        self._stack.push(None, effects.changes)
        return effects.changes

    def undo(self):
        return self._stack.move(Side.BEFORE)[1]

    def redo(self):
        return self._stack.move(Side.AFTER)[1]

    def files(self):
        return files_in(self.folder)

    def contents(self):
        """Those of every file, in the trash too."""
        return {path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}


def files_in(folder):
    """All but our own."""
    paths = (path for path in folder.rglob("*") if ".auggie" not in path.parts)
    return {path.relative_to(folder).as_posix(): _state_of(path) for path in paths}


def _state_of(path):
    if path.is_symlink():
        return path.readlink()
    return path.stat().st_mode, path.is_file() and path.read_bytes()
