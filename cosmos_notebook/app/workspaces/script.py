"""The workspace of a turn that has no notebook, only the user's tools and files."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from ...changes.turn import TurnChanges
from ...digests import ABSENT
from ...document.reading import notebook_as_text
from ...kernel.modules import reloads_by_itself, stale_note
from ...kernel.tools import Kernel, KernelTools
from ...kernel.watching.change import UNBOUND, Binding, VariableChanges
from ...kernel.watching.kinds import weight_of
from ...masking.known import Masker, secrets_in_frames
from ...tools.effects import TurnEffects
from ...tools.inputs import Input, InputKind
from ...tools.searching import searching_tools
from ...tools.tool import Outcome, Tool
from ...tools.workspace import Attached, FormerFingerprints, Workspace
from .former.format1 import Format1Fingerprints
from .former.format2 import Format2Fingerprints


class ScriptWorkspace(Workspace):
    """Gives a turn the kernel's variables and tools. NotebookWorkspace adds the cells.

    A module is "stale" if its file has changed since it was imported.
    """

    def __init__(self, kernel: Kernel, mask: Masker) -> None:
        super().__init__(mask)
        self._kernel = kernel
        self._kernel_tools = KernelTools(kernel)
        self._stale_before = kernel.modules.stale()

    def tools(self, effects: TurnEffects) -> list[Tool]:
        """Return our tools and the user's, each wrapped to look for new secrets after it runs."""
        searching = searching_tools(effects, self.mask)
        offered = [*self._own_tools(), *searching, *self._kernel_tools.the_users()]
        return [replace(tool, run=partial(self._run_and_learn_secrets, tool)) for tool in offered]

    def variable(self, name: str, effects: TurnEffects) -> tuple[Any, str]:
        """Return a variable's value and fingerprint, and record that the turn depends on it."""
        self._kernel_tools.depend_on(name, effects)  # A replay checks its absence too.
        variables = self._kernel.variables
        if name not in variables:
            raise KeyError(name)
        return variables.namespace[name], variables.fingerprint(name)

    def before_agents_call(self, writes: Path | None) -> str | None:
        """Return a note for the model if its own tool is about to make an imported module stale.

        `writes` is the file that the call will write, if any.
        """
        self._kernel.modules.note()  # Records the loaded modules' files before any changes.
        if not writes:
            return None
        module = self._kernel.modules.loaded_from(writes)
        if module and not reloads_by_itself(self._kernel.shell):
            return stale_note([module])
        return None

    def content_of(self, path: Path, offset: int) -> str | None:
        """Return a notebook file as readable cells, or None to leave any other file as it is.

        `offset` is the position of the first cell to give, from 1.
        """
        if path.suffix.lower() == ".ipynb":
            return notebook_as_text(path, offset, self.mask)
        return None

    def conclude(self, effects: TurnEffects) -> list[str]:
        """Stop watching variables. Returns a warning of any modules that the turn made stale."""
        self._kernel.end_watch(effects.changes)
        if reloads_by_itself(self._kernel.shell):
            return []
        stale = [name for name in self._kernel.modules.stale() if name not in self._stale_before]
        return [stale_note(stale)] if stale else []

    def bind(self, name: str, value: Any, changes: TurnChanges) -> None:
        """Put the turn's answer in a variable, and add that to `changes` for undo."""
        self._kernel.end_watch()  # Else the watch on the turn's Python would record this too.
        namespace = self._kernel.variables.namespace
        binding = Binding(name, before=namespace.get(name, UNBOUND), after=value)
        namespace[name] = value
        # Undo keeps the old value alive, which costs what it does not share with the new one.
        bytes_kept = weight_of(binding.before, successor=value) or 0
        changes.add_answer(VariableChanges(namespace, [binding], mutations=[], memory=bytes_kept))

    def fingerprint(self, read: Input) -> str:
        """Return the present fingerprint of a variable or a user's tool, and else ABSENT."""
        if read.kind == InputKind.VARIABLE:
            return self._kernel.variables.fingerprint(read.name)
        if read.kind == InputKind.TOOL:
            return self._kernel.tool_fingerprint(read.name)
        return ABSENT

    def former_fingerprints(
        self, attached: Attached, format_: int, day: date
    ) -> FormerFingerprints:
        """Return what takes fingerprints as a recording of format 1 or 2, made on `day`, did."""
        if format_ == 2:
            return Format2Fingerprints(self._kernel, attached, reader=None, recorded_on=day)
        return Format1Fingerprints(self._kernel, attached, document=None, since=0)

    def _own_tools(self) -> Sequence[Tool]:
        """Return the tools that only this kind of workspace has. A script has none."""
        return []

    def _run_and_learn_secrets(self, tool: Tool, *arguments: Any) -> Outcome:
        try:
            outcome = tool.run(*arguments)
        finally:  # The call may have fetched a secret.
            self.mask.learn(self._kernel.variables.secrets())
        self.mask.learn(secrets_in_frames(outcome.text))  # Its HTML shows the same rows.
        return outcome
