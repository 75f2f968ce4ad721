"""The tools through which the agent works in the kernel.

Each call reports to the turn's `effects`. Its `inputs` are what the turn read, each with a
fingerprint that must be the same for a replay. Its `changes` are what an undo takes back. To "bind"
a variable is to make, replace or delete it. A "watch" copies variables to find what code changes.
"""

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
from .watching.change import UNBOUND, working_folder
from .watching.watch import VariableWatch

_PYTHON_PARAMETERS = schema(
    ["code"], code={"type": "string", "description": "Python; IPython magics work"}
)
_INSPECT_PARAMETERS = schema(
    [], name={"type": "string", "description": "As in df, df['total'] or model.coef_"}
)
# In code that uses one of these, a string such as "df" may stand for the variable of that name.
_LOOK_UP_BY_NAME = {"get_ipython", "globals", "locals", "vars", "eval", "exec", "table"}


@dataclass
class Kernel:
    """The state of the user's kernel that lasts from turn to turn."""

    shell: Any
    user_tools: dict[str, UserTool] = field(default_factory=dict)
    modules: Modules = field(default_factory=Modules)
    running: set[int] = field(default_factory=set)  # The threads that are running a tool's code.
    # The variables that the `python` tool bound, and not a cell.
    made_by_python: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.variables = Variables(self.shell)
        self._watch: VariableWatch | None = None

    def watch(self, likely: Set[str], changes: TurnChanges) -> None:
        """Make sure that the variables are watched for the turn that `changes` belongs to.

        Call it before the turn runs code. `likely` are the variables that the code will probably
        use. A watch in progress goes on, unless it is another turn's or had no time or room to copy
        those variables.
        """
        watch = self._watch
        if watch and watch.changes is changes:
            watch.note_named(likely)  # Its report prefers these names to others for an object.
            if not watch.has_passed_over(likely):
                return
        self.end_watch()
        self._watch = VariableWatch(self.variables, likely, changes)

    def end_watch(self, of: TurnChanges | None = None) -> None:
        """End the watch, so that later changes to variables do not count as its turn's work.

        If `of` is given, the watch ends only if it is that turn's.
        """
        current = self._watch
        if current and of in (None, current.changes):
            self._watch = None
            current.end()

    def tool_fingerprint(self, name: str, fingerprint_of: Fingerprinter = fingerprint) -> str:
        """Return a digest of the function of a user's tool, or a fixed one if there is none."""
        tool = self.user_tools.get(name)
        return digest(fingerprint_of(tool.function) if tool else None)

    def names_set_by(self, source: str) -> set[str]:
        """Return the variables that a cell's source may assign, or none if it does not compile."""
        try:
            statements = compile_cell(self.shell, source)[0]
            return names_bound(statements)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return set()

    def listing(self) -> str:
        """List the variables with their types, for the model."""
        return self.variables.listing(MAX_DESCRIPTION)


class KernelTools:
    """One turn's `python` and `inspect` tools, and the user's own. They run on the main thread."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._variables = kernel.variables

    def built_in(self) -> list[Tool]:
        """Return the `python` and `inspect` tools."""
        about_python = (
            "Run Python in the user's live kernel, on their variables. Returns what it prints, its "
            "last value and its figures. Variables that it makes stay for the user."
        )
        about_inspect = (
            "Describe a variable, or its column, key or attribute: a frame's statistics and "
            "commonest values, a database connection's tables. With no name, list all variables."
        )
        return [
            Tool(
                name="python",
                description=about_python,
                parameters=_PYTHON_PARAMETERS,
                run=lambda arguments, *rest: self.run(str(arguments.get("code", "")), *rest),
                action=lambda arguments: RunsPython(str(arguments.get("code", ""))),
            ),
            Tool(
                name="inspect",
                description=about_inspect,
                parameters=_INSPECT_PARAMETERS,
                run=self._inspect,
                safe=True,
                action=lambda arguments: Inspects(str(arguments.get("name") or "").strip()),
            ),
        ]

    def the_users(self) -> list[Tool]:
        """Return a tool for each function that the user has registered as one."""
        return [
            Tool(
                name,
                tool.description,
                tool.parameters,
                run=partial(self._call, name),
                safe=tool.safe,
            )
            for name, tool in self._kernel.user_tools.items()
        ]

    def depend_on(self, name: str, effects: TurnEffects) -> None:
        """Record a variable as an input to the turn, unless the turn has bound it itself."""
        if name not in effects.changes.bound:
            take_fingerprint = partial(self._variables.fingerprint, name)
            effects.inputs.depend(Input(InputKind.VARIABLE, name), take_fingerprint)

    def run(self, source: str, effects: TurnEffects, progress: OnProgress) -> Outcome:
        """Run the agent's Python, and record in `effects` what it read and what it changed."""
        namespace = self._variables.namespace
        try:
            parts = compile_cell(self._kernel.shell, source)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            return _failure_to_compile(error)

        def run_parts() -> Any:
            """Run the statements and then the final expression, if any, and return its value."""
            values = [run_code(part, namespace) for part in parts]
            return values[-1]

        literals = {text for part in parts for text in literals_in(part)}
        read = self._names_read(parts, literals)
        for name in read:
            self.depend_on(name, effects)
        values_read = [namespace[name] for name in read if name in namespace]
        likely = read | names_reached(values_read, namespace)  # Also through the user's functions.
        possible_paths = [*literals, *(str(value) for value in values_read if is_a_path(value))]
        before = dict(namespace)
        try:
            with watching_named_files(possible_paths, effects):
                outcome = self._run_watched(run_parts, likely, effects, progress)
        finally:
            bound = self._bound_since(before, assigned=names_bound(parts[0]))
            effects.changes.note_bound(bound)
        self._depend_on_modules(source, values_read, effects)
        self._add_fetched_data(outcome, bound, effects)
        outcome.source = source
        return outcome

    def _depend_on_modules(self, source: str, values_read: list[Any], effects: TurnEffects) -> None:
        """Record as inputs the user's modules that the code imports, or that define its values."""
        tree = ast.parse(self._kernel.shell.transform_cell(source))
        modules = {*imports_in(tree), *map(_defining_module, values_read)}
        for file in local_files(modules, effects.folder):
            effects.inputs.read_file(file)

    def _bound_since(self, before: dict[str, Any], assigned: Set[str]) -> set[str]:
        """Return the variables made, replaced or deleted since `before`, a copy of the namespace.

        The names that the code has `assigned` count too, even where they got the object that they
        already had.
        """
        now = self._variables.as_dict()
        rebound = {name for name, value in now.items() if before.get(name, UNBOUND) is not value}
        gone = before.keys() - self._variables.namespace.keys()
        return rebound | (assigned & now.keys()) | {name for name in gone if type(name) is str}

    def _names_read(self, parts: list[types.CodeType], literals: set[str]) -> set[str]:
        """Return the names that the code may read, with the variables that its strings mention."""
        statements, *last_expression = parts
        assigned = names_bound(statements)
        read = names_read(statements)
        for expression in last_expression:
            read |= names_read(expression) - assigned
        if not names_used(parts) & _LOOK_UP_BY_NAME:
            # A string of one word is then more likely a column or a key than a variable.
            literals = {text for text in literals if not text.isidentifier()}
        mentioned = {word for text in literals for word in words_in(text)} - assigned
        return read | {word for word in mentioned if word in self._variables}

    def _add_fetched_data(self, outcome: Outcome, bound: Set[str], effects: TurnEffects) -> None:
        """Have a replay compare the data in the `bound` variables, if it may have been fetched.

        It may if the turn has read something whose content has no fingerprint, such as a
        connection. What came through that may differ next time, whether it was printed or not.
        """
        read_something_opaque = any(map(is_opaque, effects.inputs.fingerprints.values()))
        if not read_something_opaque:
            return
        namespace = self._variables.namespace
        existing = (name for name in bound if name in namespace)
        outcome.fetched = sorted(name for name in existing if _is_data(namespace[name]))
        outcome.evidence = [self._variables.fingerprint(name) for name in outcome.fetched]

    def _inspect(self, arguments: dict[str, Any], effects: TurnEffects, _: OnProgress) -> Outcome:
        """Run the `inspect` tool: describe one value, or with no name, list the variables."""
        path = str(arguments.get("name") or "").strip()
        if not path:
            listing = self._kernel.listing() or "There are no variables."
            # A replay compares `steady`, in which the order of the variables must not matter.
            return Outcome(listing, steady="\n".join(sorted(listing.split("\n"))))
        name, steps = steps_in(path)
        self.depend_on(name, effects)
        if name not in self._variables:
            hint = suggest(name, list(self._variables.as_dict()))
            # A replay compares none of this text, since the hint depends on other variables.
            return Outcome(f"There is no variable {name}.{hint}", failed=True, steady="")
        value = follow(self._variables.namespace[name], steps)
        described = safely_describe(value, path, describer=with_summary)
        if isinstance(described, Image):
            return Outcome("See the image.", images=[described])
        return Outcome(described or "An empty string.")

    def _call(
        self, name: str, arguments: dict[str, Any], effects: TurnEffects, progress: OnProgress
    ) -> Outcome:
        """Run the user's tool `name`, and record in `effects` what it read and what it changed."""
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
        possible_paths = [value for value in arguments.values() if isinstance(value, str)]
        effects.may_write(possible_paths)  # This copies any such files, for undo.
        try:
            reached = names_reached([tool.function], namespace)
            return self._run_watched(partial(tool.call, valid), reached, effects, progress)
        finally:
            effects.changes.note_bound(self._bound_since(before, assigned=set()))

    def _run_watched(
        self, work: Callable[[], Any], likely: Set[str], effects: TurnEffects, progress: OnProgress
    ) -> Outcome:
        """Run `work` as a cell would run, capturing its output and watching what it changes.

        `likely` are the variables that it will probably use.
        """
        kernel = self._kernel
        thread = threading.get_ident()
        folder = working_folder()
        reload_edited_modules(kernel.shell)  # Only if %autoreload is on.
        kernel.modules.note()  # So that an edit to a loaded module can be seen later.
        kernel.watch(likely, effects.changes)
        try:
            kernel.running.add(thread)
            with interrupts_not_swallowed():
                return Capture(kernel.shell, progress).run_agent_code(work, effects)
        finally:
            kernel.running.discard(thread)
            note_imports_for_reloading(kernel.shell)
            # The code may have changed directory. "" means that the present one is deleted.
            if working_folder() not in (folder, ""):
                effects.moved_to(Path.cwd())


def _failure_to_compile(error: BaseException) -> Outcome:
    outputs = Outputs(MAX_OUTPUT)
    outputs.error(error.with_traceback(None))
    return Outcome(format_error(error), failed=True, outputs=outputs)


def _is_data(value: Any) -> bool:
    """Whether the value is of a built-in type, or of one from pandas, polars or NumPy."""
    return module_of(value).startswith(("builtins", "pandas", "polars", "numpy"))


def _defining_module(value: Any) -> str:
    """Return the name of the module that a value is, or that defines it or its type."""
    if type(value) is types.ModuleType:
        return value.__name__
    return str(value.__module__) if type(value) in (types.FunctionType, type) else module_of(value)
