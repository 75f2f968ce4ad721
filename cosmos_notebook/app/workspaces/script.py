"""The workspace of a turn that has no notebook, only the user's tools and files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ...changes.undo import TurnChanges
from ...digests import ABSENT
from ...document.reading import notebook_as_text
from ...kernel.changes import VariableChanges
from ...kernel.modules import stale_note
from ...kernel.tools import Kernel, KernelTools
from ...masking.known import Masker
from ...tools.effects import TurnEffects
from ...tools.inputs import Input, InputKind
from ...tools.searching import searching_tools
from ...tools.tool import Outcome, Tool
from ...tools.workspace import Attached, FormerFingerprints, Workspace
from ..former_fingerprints import Format1Fingerprints


class ScriptWorkspace(Workspace):
    def __init__(self, kernel: Kernel, mask: Masker) -> None:
        super().__init__(mask)
        self._kernel = kernel
        self._kernel_tools = KernelTools(kernel)
        self._stale_before = kernel.modules.stale()

    def tools(self, folder: Path) -> list[Tool]:
        searching = searching_tools(folder, self.mask)
        offered = [*self._own_tools(), *searching, *self._kernel_tools.the_users()]
        return [replace(tool, run=partial(self._run, tool)) for tool in offered]

    def variable(self, name: str, effects: TurnEffects) -> tuple[Any, str]:
        self._kernel_tools.depend_on(name, effects)
        if name not in (variables := self._kernel.variables):
            raise KeyError(name)
        return variables.namespace[name], variables.fingerprint(name)

    def before_agents_call(self, writes: Path | None) -> str | None:
        self._kernel.modules.note()
        module = writes and self._kernel.modules.loaded_from(writes)
        return stale_note([module]) if module else None

    def content_of(self, path: Path, offset: int) -> str | None:
        return (
            notebook_as_text(path, offset, self.mask) if path.suffix.lower() == ".ipynb" else None
        )

    def conclude(self, effects: TurnEffects, *, answered_live: bool) -> list[str]:
        self._kernel_tools.changes.conclude(effects.changes)
        stale = [name for name in self._kernel.modules.stale() if name not in self._stale_before]
        return [stale_note(stale)] if stale else []

    def bind(self, name: str, value: Any, changes: TurnChanges) -> None:
        binding = VariableChanges(self._kernel.variables)
        with binding.watching(set(), {name}, TurnChanges(Path())):
            self._kernel.variables.namespace[name] = value
        binding.conclude(changes, quietly=True)

    def fingerprint(self, read: Input) -> str:
        if read.kind == InputKind.VARIABLE:
            return self._kernel.variables.fingerprint(read.name)
        return self._kernel.tool_fingerprint(read.name) if read.kind == InputKind.TOOL else ABSENT

    def former_fingerprints(self, attached: Attached) -> FormerFingerprints:
        return Format1Fingerprints(self._kernel, attached, None, 0)

    def _own_tools(self) -> Sequence[Tool]:
        return []

    def _run(self, tool: Tool, *arguments: Any) -> Outcome:
        try:
            return tool.run(*arguments)
        finally:  # The call may have fetched a secret.
            self.mask.learn(self._kernel.variables.secrets())
