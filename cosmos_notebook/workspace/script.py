"""The workspace of a turn that has no notebook, only the user's tools and files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from ..client.turn import ToolCall
from ..document.reading import notebook_as_text
from ..kernel.modules import stale_note
from ..kernel.tools import Kernel, KernelTools
from ..kernel.variables import masked
from ..tools.effects import ABSENT, TurnEffects
from ..tools.policy import WRITING_TOOLS
from ..tools.searching import searching_tools
from ..tools.tool import Outcome, Tool
from ..tools.workspace import Workspace


class ScriptWorkspace(Workspace):
    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._kernel_tools = kernel, KernelTools(kernel)
        self._stale_before = kernel.modules.stale()

    def tools(self) -> list[Tool]:
        offered = [*self._own_tools(), *searching_tools(), *self._kernel_tools.the_users()]
        return [replace(tool, run=partial(self._run, tool)) for tool in offered]

    def mask(self, text: str) -> str:
        return masked(text, self._secrets)

    def variable(self, name: str, effects: TurnEffects) -> tuple[Any, str]:
        self._kernel_tools.depend_on(name, effects)
        if name not in (variables := self._kernel.variables):
            raise KeyError(name)
        return variables.namespace[name], variables.fingerprint(name)

    def before_agents_call(self, call: ToolCall, path: Path | None) -> str | None:
        self._kernel.modules.note()
        module = path and call.name in WRITING_TOOLS and self._kernel.modules.loaded_from(path)
        return stale_note([module]) if module else None

    def content_of(self, path: Path, offset: int) -> str | None:
        return (
            notebook_as_text(path, offset, self.mask) if path.suffix.lower() == ".ipynb" else None
        )

    def conclude(self, effects: TurnEffects, *, answered_live: bool) -> list[str]:
        self._kernel_tools.changes.conclude(effects)
        stale = [name for name in self._kernel.modules.stale() if name not in self._stale_before]
        return [stale_note(stale)] if stale else []

    def fingerprint(self, key: str, recording_format: int) -> str:
        kind, _, name = key.partition(" ")
        if kind == "variable":
            return self._kernel.variables.fingerprint(name, recording_format)
        return self._kernel.tool_fingerprint(name, recording_format) if kind == "tool" else ABSENT

    def _own_tools(self) -> Sequence[Tool]:
        return []

    @cached_property
    def _secrets(self) -> list[str]:
        return self._kernel.variables.secrets()

    def _run(self, tool: Tool, *arguments: Any) -> Outcome:
        """A call may have fetched a secret, or dropped the name of one."""
        before = self._secrets
        try:
            return tool.run(*arguments)
        finally:
            self._secrets = sorted(
                {*before, *self._kernel.variables.secrets()}, key=len, reverse=True
            )
