"""The tools through which the agent works in the kernel."""

import ast
import json
import threading
import types
from collections.abc import Callable, Set
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..changes.turn import TurnChanges
from ..digests import digest, is_opaque
from ..errors import suggest
from ..jobs.interrupts import interrupts_not_swallowed
from ..outputs.collecting import Outputs
from ..outputs.printed import format_error
from ..tools.answers import explain
from ..tools.effects import TurnEffects
from ..tools.inputs import Input, InputKind
from ..tools.tool import OnProgress, Outcome, Tool, schema
from ..turns.actions import Inspects, RunsPython
from ..turns.turn import Image
from .audit import is_a_path, watching_named_files
from .capture import MAX_OUTPUT, Capture
from .caution import module_of
from .description import MAX_DESCRIPTION, safely_describe
from .execution import compile_cell, run_code
from .fingerprints import Fingerprinter, fingerprint
from .inspection import follow, steps_in, with_summary
from .modules import (
    Modules,
    imports_in,
    local_files,
    note_imports_for_reloading,
    reload_edited_modules,
)
from .names import literals_in, names_bound, names_reached, names_read, names_used, words_in
from .user_tools import UserTool
from .variables import Variables
from .watching.change import working_folder
from .watching.watch import VariableWatch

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
    made_by_python: set[str] = field(default_factory=set)  # And not by a cell.

    def __post_init__(self) -> None:
        self.variables = Variables(self.shell)
        self._watch: VariableWatch | None = None

    def watch(self, likely: Set[str], changes: TurnChanges) -> None:
        """Before a turn runs code, which will likely use these variables."""
        watch = self._watch
        if watch and (watch.changes is not changes or watch.has_passed_over(likely)):
            self.end_watch()
        self._watch = self._watch or VariableWatch(self.variables, likely, changes)

    def end_watch(self, of: TurnChanges | None = None) -> None:
        """What changes from now on is not that turn's work."""
        watch = self._watch
        if watch and of in (None, watch.changes):
            self._watch = None
            watch.end()

    def tool_fingerprint(self, name: str, of: Fingerprinter = fingerprint) -> str:
        tool = self.user_tools.get(name)
        return digest(tool and of(tool.function))

    def names_set_by(self, source: str) -> set[str]:
        try:
            return names_bound(compile_cell(self.shell, source)[0])
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return set()

    def listing(self) -> str:
        return self.variables.listing(MAX_DESCRIPTION)


class KernelTools:
    """One turn's. They run on the main thread."""

    def __init__(self, kernel: Kernel) -> None:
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
        paths = [*literals, *(str(each) for each in used if is_a_path(each))]
        before = dict(namespace)
        try:
            with watching_named_files(paths, effects):
                outcome = self._run_watched(
                    lambda: [run_code(part, namespace) for part in parts][-1],
                    reached,
                    effects,
                    progress,
                )
        finally:
            bound = self._bound_since(before, names_bound(parts[0]))
            effects.changes.note_bound(bound)
        modules = {*imports_in(ast.parse(shell.transform_cell(source))), *map(_home_of, used)}
        for file in local_files(modules, effects.folder):
            effects.inputs.read_file(file)
        self._add_fetched_data(outcome, bound, effects)
        outcome.source = source
        return outcome

    def _bound_since(self, before: dict[str, Any], stored: Set[str]) -> set[str]:
        """`stored` are those that the code binds, if only to the object that they had."""
        now = self._variables.as_dict()
        rebound = {name for name, value in now.items() if before.get(name, before) is not value}
        gone = before.keys() - self._variables.namespace.keys()
        return rebound | (stored & now.keys()) | {name for name in gone if type(name) is str}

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
        namespace = self._variables.namespace
        before = dict(namespace)
        effects.may_write([each for each in arguments.values() if isinstance(each, str)])
        try:
            reached = names_reached([tool.function], namespace)
            return self._run_watched(partial(tool.call, valid), reached, effects, progress)
        finally:
            effects.changes.note_bound(self._bound_since(before, set()))

    def _run_watched(
        self, work: Callable[[], Any], likely: Set[str], effects: TurnEffects, progress: OnProgress
    ) -> Outcome:
        kernel = self._kernel
        thread = threading.get_ident()
        folder = working_folder()
        reload_edited_modules(kernel.shell)
        kernel.modules.note()
        kernel.watch(likely, effects.changes)
        try:
            kernel.running.add(thread)
            with interrupts_not_swallowed():
                return Capture(kernel.shell, progress).run_agent_code(work, effects)
        finally:
            kernel.running.discard(thread)
            note_imports_for_reloading(kernel.shell)
            if working_folder() not in (folder, ""):
                effects.moved_to(Path.cwd())


def _is_data(value: Any) -> bool:
    return module_of(value).startswith(("builtins", "pandas", "polars", "numpy"))


def _home_of(value: Any) -> str:
    if type(value) is types.ModuleType:
        return value.__name__
    return str(value.__module__) if type(value) in (types.FunctionType, type) else module_of(value)
