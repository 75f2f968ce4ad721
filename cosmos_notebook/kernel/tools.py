"""The tools through which the agent works in the kernel."""

from __future__ import annotations

import json
import types
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from ..client.turn import Image
from ..errors import suggest
from ..text import without_addresses
from ..tools.answers import explain
from ..tools.effects import OPAQUE, TurnEffects, digest
from ..tools.tool import Outcome, Progress, Tool, schema
from .audit import watching_named_files
from .description import MAX_DESCRIPTION, safely_describe
from .execution import Capture, compile_cell, run_code
from .fingerprints import fingerprint
from .names import literals_in, names_bound, names_read, words_in
from .printed import format_error
from .user_tools import UserTool
from .variables import Variables

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

LISTING_INPUT = "the list of variables"
_CODE = schema(["code"], code={"type": "string", "description": "Python; IPython magics work"})


class KernelTools:
    """`running` is true while one of them runs the user's or the agent's code."""

    def __init__(self, shell: InteractiveShell | None, variables: Variables) -> None:
        self.user_tools: dict[str, UserTool] = {}
        self.running = False
        self._shell = shell
        self._variables = variables

    def all(self) -> list[Tool]:
        tools = [
            Tool(name, tool.description, tool.parameters, partial(self._call, name), tool.safe)
            for name, tool in self.user_tools.items()
        ]
        if self._shell is None:
            return tools
        run = (
            "Run Python in the user's live kernel, on their variables. Returns what it prints, its "
            "last value and its figures. Variables that it makes stay for the user."
        )
        look = "Describe one of the user's variables by its name, or with no name list them all."
        propose = "Propose code as a new notebook cell, for the user to run. It is not run now."
        return [
            Tool("python", run, _CODE, self._python),
            Tool("inspect", look, schema([], name={"type": "string"}), self._inspect, safe=True),
            Tool("add_cell", propose, _CODE, _add_cell, safe=True),
            *tools,
        ]

    def depend_on(self, name: str, effects: TurnEffects) -> None:
        if name not in effects.bound:
            effects.depend(f"variable {name}", partial(self._variables.fingerprint, name))

    def tool_fingerprint(self, name: str) -> str:
        return digest((tool := self.user_tools.get(name)) and fingerprint(tool.function))

    def listing_fingerprint(self) -> str:
        return digest(sorted(self._variables.listing(MAX_DESCRIPTION).split("\n")))

    def _python(
        self, arguments: dict[str, Any], effects: TurnEffects, progress: Progress
    ) -> Outcome:
        assert self._shell
        namespace = self._variables.namespace
        try:
            parts = compile_cell(self._shell, str(arguments.get("code", "")))
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            return Outcome(format_error(error.with_traceback(None)), failed=True)
        literals = {text for part in parts for text in literals_in(part)}
        read = self._note_variables(parts, literals, effects)
        before = {name: id(value) for name, value in namespace.items()}
        try:
            with watching_named_files([*literals, *map(namespace.get, read)], effects):
                outcome = self._capture(
                    lambda: [run_code(part, namespace) for part in parts][-1], effects, progress
                )
        finally:
            stored = names_bound(parts[0])
            changed = {n for n, v in namespace.items() if before.get(n) != id(v) or n in stored}
            effects.bound |= {name for name in changed if name in self._variables}
            effects.bound |= before.keys() - namespace.keys()
            unsure = read - effects.changed
            effects.mutated |= {name for name in unsure if self._differs(name, effects)}
        if any(each.startswith(OPAQUE) for each in effects.inputs.values()):
            # What it fetched through a connection is part of its result, printed or not.
            data = sorted(n for n in changed & effects.bound if _is_data(namespace[n]))
            outcome.steady = digest(
                without_addresses(outcome.steady or ""), [*map(self._variables.fingerprint, data)]
            )
        return outcome

    def _note_variables(
        self, parts: list[types.CodeType], literals: set[str], effects: TurnEffects
    ) -> set[str]:
        made = names_bound(parts[0])
        read = names_read(parts[0]) | {n for last in parts[1:] for n in names_read(last)} - made
        read |= {w for text in literals for w in words_in(text) - made if w in self._variables}
        for name in read:
            self.depend_on(name, effects)
        return read

    def _differs(self, name: str, effects: TurnEffects) -> bool:
        return self._variables.fingerprint(name) != effects.inputs.get(f"variable {name}")

    def _inspect(
        self, arguments: dict[str, Any], effects: TurnEffects, _progress: Progress
    ) -> Outcome:
        name = str(arguments.get("name") or "").strip()
        if not name:
            if not effects.bound:  # Else the replay's own comparison of results has to do.
                effects.depend(LISTING_INPUT, self.listing_fingerprint)
            listing = self._variables.listing(MAX_DESCRIPTION) or "There are no variables."
            return Outcome(listing, steady=self.listing_fingerprint())
        if not name.isidentifier():
            return Outcome("inspect takes a plain name. For more, use python.", failed=True)
        self.depend_on(name, effects)
        if name not in self._variables:
            hint = suggest(name, [n for n in self._variables.namespace if n in self._variables])
            return Outcome(f"There is no variable {name}.{hint}", failed=True, steady="")
        described = safely_describe(self._variables.namespace[name], name)
        if isinstance(described, Image):
            return Outcome("See the image.", images=[described])
        return Outcome(described or "An empty string.")

    def _call(
        self, name: str, arguments: dict[str, Any], effects: TurnEffects, progress: Progress
    ) -> Outcome:
        tool = self.user_tools[name]
        effects.depend(f"tool {name}", partial(self.tool_fingerprint, name))
        try:
            valid = tool.arguments.model_validate_json(json.dumps(arguments))
        except ValidationError as error:
            return Outcome(f"Wrong arguments:\n{explain(error)}", failed=True)
        return self._capture(partial(tool.call, valid), effects, progress)

    def _capture(self, work: Any, effects: TurnEffects, progress: Progress) -> Outcome:
        self.running = True
        try:
            outcome = Capture(self._shell, progress).run_agent_code(work, effects)
        finally:
            self.running = False
        mask = self._variables.without_secrets
        return replace(outcome, text=mask(outcome.text), html=[*map(mask, outcome.html)])


def _is_data(value: Any) -> bool:
    return str(type(value).__module__).startswith(("builtins", "pandas", "polars", "numpy"))


def _add_cell(arguments: dict[str, Any], _ledger: TurnEffects, _progress: Progress) -> Outcome:
    code = str(arguments.get("code") or "").strip()
    if not code:
        return Outcome("Give the cell's code.", failed=True)
    return Outcome("Proposed to the user. It has not been run.", proposal=code)
