"""The calls of a recorded turn as Python, one step for each."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..document.cells import Cell
from ..recordings.recording import Recording
from ..recordings.store import Stored
from ..text import one_line
from ..tools.answers import delivered_by
from ..turns.actions import Harmless, OnACell, RunsPython
from ..turns.subjects import call_subject
from ..turns.turn import ToolCall
from .syntax import only_looks, surviving_its_error, tree_of
from .values import NotFrozen

_AS_IN_JSON = {"str", "int", "bool"}


@dataclass
class Step:
    """Code that becomes a cell, so that its figures and its last value are its own."""

    source: str
    # What it showed, each by MIME type.
    displays: list[dict[str, Any]] = field(default_factory=list)
    only_looks: bool = False  # It drew nothing and changed nothing.


def steps_of(recording: Recording, above: list[Cell], below: list[Cell]) -> list[Step]:
    """Return a step for each call that the copy repeats.

    `above` and `below` are the cells around the turn. A call that failed is included, unless it
    cannot compile, since later ones may rest on what it did first.
    """
    steps = []
    for call in _calls_to_repeat(recording, below):
        source = _source_of(call, above)
        tree = tree_of(source)
        displays = [*call.displays, *({image.mime_type: image.data} for image in call.images)]
        looks = only_looks(source) and not displays
        displays += [{"text/html": table} for table in call.html]
        if call.status == "done":
            steps.append(Step(source, displays, looks))
        elif tree:
            steps.append(Step(surviving_its_error(tree), displays, looks))
    return steps


def left_out_of(stored: Stored) -> Iterator[str]:
    """Yield a note for the user on each thing that the turn did and its steps do not do again."""
    for at, call in enumerate(stored.recording.blocks):
        if not isinstance(call, ToolCall) or isinstance(call.action, Harmless | OnACell):
            continue
        if at in stored.recording.results:
            continue
        if call.status == "done":
            yield f"its {call.name} call is not repeated: {call_subject(call)}"
        elif call.status in ("failed", "stopped"):
            what = f"its {call.name} call, which may have changed something before it ended"
            yield f"{what}, is not repeated: {call_subject(call)}"


def _calls_to_repeat(recording: Recording, below: list[Cell]) -> list[ToolCall]:
    """Return the calls that a replay would run, less harmless ones and last runs of cells below."""
    blocks = [recording.blocks[at] for at in recording.calls]
    calls = [b for b in blocks if isinstance(b, ToolCall) and not isinstance(b.action, Harmless)]
    answer = delivered_by([b for b in recording.blocks if isinstance(b, ToolCall)])
    if answer and answer.variable:
        return calls
    # A cell below runs in its own place, unless the rest of the turn needs it sooner.
    sources = {cell.source.strip() for cell in below}
    while calls and calls[-1].code and calls[-1].code.strip() in sources:
        calls.pop()
    return calls


def _source_of(call: ToolCall, above: list[Cell]) -> str:
    """Return a call as Python: the code that it ran, or a call of the user's tool function.

    pydantic converts that function's arguments, unless they are known to need no conversion.
    """
    if call.code:
        return call.code.strip("\n")
    if isinstance(call.action, RunsPython):
        return call.action.code.strip("\n")
    if not all(name.isidentifier() for name in (call.name, *call.arguments)):
        raise NotFrozen(f"its call of {one_line(call.name)} has no form in Python")
    definition = _definition_of(call.name, above)
    waiting = "await " if isinstance(definition, ast.AsyncFunctionDef) else ""
    arguments = ", ".join(f"{name}={value!r}" for name, value in call.arguments.items())
    if not call.arguments or (definition and _takes_json_values(definition)):
        return f"{waiting}{call.name}({arguments})"
    return f"import pydantic\n{waiting}pydantic.validate_call({call.name})({arguments})"


def _definition_of(name: str, cells: list[Cell]) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    """Return the last top-level definition of a function in these cells, or None."""
    trees = [tree_of(cell.source) for cell in cells if cell.kind == "code" and name in cell.source]
    statements = [statement for tree in trees if tree for statement in tree.body]
    for each in reversed(statements):
        if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef) and each.name == name:
            return each
    return None


def _takes_json_values(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """Tell whether a function can take its arguments just as JSON has them.

    Otherwise they were converted, as from text to a date.
    """
    parameters = [*function.args.args, *function.args.kwonlyargs]
    return {ast.unparse(each.annotation) for each in parameters if each.annotation} <= _AS_IN_JSON
