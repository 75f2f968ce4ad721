"""The tools through which the agent works in the kernel."""

import ast
import json
import threading
import types
from collections.abc import Callable, Set
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic import ValidationError

from ..digests import digest, is_opaque
from ..errors import suggest
from ..outputs.collecting import Outputs
from ..outputs.printed import format_error
from ..tools.answers import explain
from ..tools.effects import TurnEffects
from ..tools.inputs import Input, InputKind
from ..tools.tool import OnProgress, Outcome, Tool, schema
from ..turns.actions import Inspects, RunsPython
from ..turns.turn import Image
from .audit import watching_named_files
from .capture import MAX_OUTPUT, Capture
from .caution import module_of
from .changes import VariableChanges
from .description import MAX_DESCRIPTION, safely_describe
from .execution import compile_cell, run_code
from .fingerprints import Fingerprinter, fingerprint
from .inspection import follow, steps_in, with_summary
from .modules import Modules, imports_in, local_files
from .names import literals_in, names_bound, names_reached, names_read, names_used, words_in
from .user_tools import UserTool
from .variables import Variables

_CODE = schema(["code"], code={"type": "string", "description": "Python; IPython magics work"})
# With one of these, a string that is just a name may stand for the variable.
_TAKE_NAMES = {"get_ipython", "globals", "locals", "vars", "eval", "exec", "table"}


@dataclass
class Kernel:
    """What lasts from turn to turn. `running` has the threads that run a tool's code."""

    shell: Any
    user_tools: dict[str, UserTool] = field(default_factory=dict)
    modules: Modules = field(default_factory=Modules)
    running: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.variables = Variables(self.shell)

    def tool_fingerprint(self, name: str, of: Fingerprinter = fingerprint) -> str:
        tool = self.user_tools.get(name)
        return digest(tool and of(tool.function))

    def listing(self) -> str:
        return self.variables.listing(MAX_DESCRIPTION)


class KernelTools:
    """One turn's. They run on the main thread."""

    def __init__(self, kernel: Kernel) -> None:
        self.changes = VariableChanges(kernel.variables)
        self._kernel = kernel
        self._variables = kernel.variables

    def built_in(self) -> list[Tool]:
        run = (
            "Run Python in the user's live kernel, on their variables. Returns what it prints, its "
            "last value and its figures. Variables that it makes stay for the user."
        )
        look = (
            "Describe a variable, or its column, key or attribute: a frame's statistics and "
            "commonest values, a database connection's tables. With no name, list all variables."
        )
        name = {"type": "string", "description": "As in df, df['total'] or model.coef_"}
        return [
            Tool(
                "python",
                run,
                _CODE,
                lambda given, *rest: self.run(str(given.get("code", "")), *rest),
                action=lambda given: RunsPython(str(given.get("code", ""))),
            ),
            Tool(
                "inspect",
                look,
                schema([], name=name),
                self._inspect,
                safe=True,
                action=lambda given: Inspects(str(given.get("name") or "").strip()),
            ),
        ]

    def the_users(self) -> list[Tool]:
        return [
            Tool(name, tool.description, tool.parameters, partial(self._call, name), tool.safe)
            for name, tool in self._kernel.user_tools.items()
        ]

    def depend_on(self, name: str, effects: TurnEffects) -> None:
        if name not in effects.changes.bound:
            now = partial(self._variables.fingerprint, name)
            effects.inputs.depend(Input(InputKind.VARIABLE, name), now)

    def run(self, source: str, effects: TurnEffects, progress: OnProgress) -> Outcome:
        namespace = self._variables.namespace
        shell = self._kernel.shell
        try:
            parts = compile_cell(shell, source)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            (outputs := Outputs(MAX_OUTPUT)).error(error.with_traceback(None))
            return Outcome(format_error(error), failed=True, outputs=outputs)
        literals = {text for part in parts for text in literals_in(part)}
        read = self._names_read(parts, literals)
        for name in read:
            self.depend_on(name, effects)
        used = [namespace[name] for name in read if name in namespace]
        reached = read | names_reached(used, namespace)
        with (
            self.changes.watching(reached, names_bound(parts[0]), effects.changes) as bound,
            watching_named_files([*literals, *used], effects),
        ):
            outcome = self._capture(
                lambda: [run_code(p, namespace) for p in parts][-1], effects, progress
            )
        modules = {*imports_in(ast.parse(shell.transform_cell(source))), *map(_home_of, used)}
        for file in local_files(modules, effects.folder):
            effects.inputs.read_file(file)
        self._add_fetched_data(outcome, bound, effects)
        outcome.source = source
        return outcome

    def _names_read(self, parts: list[types.CodeType], literals: set[str]) -> set[str]:
        made = names_bound(parts[0])
        read = names_read(parts[0]) | {n for last in parts[1:] for n in names_read(last)} - made
        texts = (
            literals
            if names_used(parts) & _TAKE_NAMES
            else {t for t in literals if not t.isidentifier()}
        )
        return read | {w for text in texts for w in words_in(text) - made if w in self._variables}

    def _add_fetched_data(self, outcome: Outcome, bound: Set[str], effects: TurnEffects) -> None:
        """What code fetched through a connection is part of its result, printed or not."""
        if any(map(is_opaque, effects.inputs.fingerprints.values())):
            namespace = self._variables.namespace
            outcome.fetched = sorted(n for n in bound if n in namespace and _is_data(namespace[n]))
            outcome.evidence = [self._variables.fingerprint(name) for name in outcome.fetched]

    def _inspect(self, arguments: dict[str, Any], effects: TurnEffects, _: OnProgress) -> Outcome:
        if not (path := str(arguments.get("name") or "").strip()):
            listing = self._kernel.listing() or "There are no variables."
            return Outcome(listing, steady="\n".join(sorted(listing.split("\n"))))
        name, steps = steps_in(path)
        self.depend_on(name, effects)
        if name not in self._variables:
            hint = suggest(name, [n for n in self._variables.namespace if n in self._variables])
            return Outcome(f"There is no variable {name}.{hint}", failed=True, steady="")
        value = follow(self._variables.namespace[name], steps)
        described = safely_describe(value, path, describer=with_summary)
        if isinstance(described, Image):
            return Outcome("See the image.", images=[described])
        return Outcome(described or "An empty string.")

    def _call(
        self, name: str, arguments: dict[str, Any], effects: TurnEffects, progress: OnProgress
    ) -> Outcome:
        tool = self._kernel.user_tools[name]
        effects.inputs.depend(
            Input(InputKind.TOOL, name), partial(self._kernel.tool_fingerprint, name)
        )
        try:
            valid = tool.arguments.model_validate_json(json.dumps(arguments))
        except ValidationError as error:
            return Outcome(f"Wrong arguments:\n{explain(error)}", failed=True)
        with self.changes.watching(
            names_reached([tool.function], self._variables.namespace), set(), effects.changes
        ):
            return self._capture(partial(tool.call, valid), effects, progress)

    def _capture(
        self, work: Callable[[], Any], effects: TurnEffects, progress: OnProgress
    ) -> Outcome:
        kernel = self._kernel
        thread = threading.get_ident()
        kernel.modules.note()
        try:
            kernel.running.add(thread)
            return Capture(kernel.shell, progress).run_agent_code(work, effects)
        finally:
            kernel.running.discard(thread)


def _is_data(value: Any) -> bool:
    return module_of(value).startswith(("builtins", "pandas", "polars", "numpy"))


def _home_of(value: Any) -> str:
    if type(value) is types.ModuleType:
        return value.__name__
    return str(value.__module__) if type(value) in (types.FunctionType, type) else module_of(value)
