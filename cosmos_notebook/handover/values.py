"""A recorded answer as a Python expression.

Throughout, `typed` is the source of the answer's type, such as "list[int]", and `rows` is the
name of a variable that holds the rows which a map was given.
"""

import ast
import inspect
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pprint import pformat
from typing import Any, Literal, Optional

from ..errors import UsageError
from ..mapping.as_given import has_a_wrapped_part
from ..mapping.items import pandas_dtype
from ..mapping.standalone import (
    answers_as,
    as_masks,
    column_called,
    polars_column,
    rows_with_answers,
    value_in_full,
    variable_as,
)
from ..recordings.map_results import MapResult
from ..recordings.recording import Recording
from ..replies import json_in
from ..tools.answer_fields import is_wrapped
from ..tools.answers import AnswerType, delivered_by, said_in
from ..turns.turn import ToolCall

_LONGEST_LITERAL = 2000
_FRAME = re.compile(r"[\w.]*\bDataFrame")
_PLAIN: tuple[Any, ...] = (str, int, float, bool, list, dict, set, tuple, Literal, Optional, Any)
_PLAIN_TYPES = {each.__name__: each for each in _PLAIN}
_TYPE_SYNTAX = (ast.Name, ast.Subscript, ast.Tuple, ast.Constant, ast.BinOp, ast.BitOr, ast.Load)


class NotFrozen(Exception):
    """A cell cannot be frozen. The message tells the user why."""


@dataclass
class Values:
    """Writes answers as Python expressions."""

    folder: str  # Beside the notebook, for long answers.
    files: dict[str, str] = field(default_factory=dict)  # What goes into that folder.
    imports: set[str] = field(default_factory=set)  # Those that the expressions so far need.
    functions: set[str] = field(default_factory=set)  # The source of those that they call.
    defined: set[str] = field(default_factory=set)  # The functions that the copy has by now.

    def of_turn(self, recording: Recording, typed: str | None) -> str:
        """Return an expression for a turn's answer: its words, a variable, or its value.

        A value of a plain type is validated now. One of the notebook's own type is validated when
        the copy runs.
        """
        if not typed:
            return self._expression_for(recording.text)
        calls = [block for block in recording.blocks if isinstance(block, ToolCall)]
        delivered = delivered_by(calls)
        if delivered and delivered.variable.isidentifier():
            if _FRAME.fullmatch(typed):
                return delivered.variable
            return f"{self._validator(variable_as)}({typed}, {delivered.variable})"
        said = said_in(calls, recording.text)
        if plain := _plain_type(typed):
            value = _read_as(plain, said, typed)
            if _is_literal(value) and len(repr(value)) <= _LONGEST_LITERAL:
                return pformat(value, width=100, sort_dicts=False)
            if _is_json(value):
                return self._expression_for(value)
        answer = said["value"] if delivered else json_in(said["text"])
        if not plain and has_a_wrapped_part(answer):
            raise NotFrozen('a part of its answer is under "value", which only its type can judge')
        if _FRAME.fullmatch(typed) and isinstance(answer, list):
            return f"{typed}({self._expression_for(answer)})"
        replied = ", replied=True" if is_wrapped(answer) and not delivered else ""
        return (
            f"{self._validator(answers_as)}({typed}, [{self._expression_for(answer)}]{replied})[0]"
        )

    def of_map(self, result: MapResult, typed: str | None, rows: str) -> str:
        """Return an expression for a map's answers, in the form in which the map returned them."""
        shaped = self._shaped(result, typed, rows)
        if not result.masks:
            return shaped
        return f"{self._copy_of(as_masks)}({shaped}, {result.masks!r})"

    def _shaped(self, result: MapResult, typed: str | None, rows: str) -> str:
        data = self._expression_for(result.values)
        if not result.plain:
            data = f"{self._validator(answers_as)}({typed}, {data})"
        if result.library == "polars":
            as_column = self._copy_of(polars_column)  # `rows_with_answers` calls it too.
            if result.columns is None:
                return f'{as_column}("answer", {data})'
        if result.columns is not None:
            return f"{self._copy_of(rows_with_answers)}({rows}, {data}, {result.columns!r})"
        if result.library == "pandas":
            self.imports.add("import pandas")
            dtype = pandas_dtype(result.values)
            if not result.plain and dtype:
                dtype = "object"  # Its values are not those of the JSON.
            dtype_argument = f", {dtype!r}" if dtype else ""
            return f"pandas.Series({data}, {rows}.index{dtype_argument})"
        return data

    def checks_of(self, result: MapResult, rows: str) -> Iterator[str]:
        """Yield assertions that the rows are still those which the map answered.

        The answers go by position, so other rows must not get them.
        """
        for column, checksum in result.checksums.items():
            self.imports.add("import zlib")
            if not column:  # The checksum is of the items themselves.
                values = rows
            elif column in result.not_named_by_text:
                values = f"{self._copy_of(column_called)}({rows}, {column!r})"
            elif result.library:
                values = f"{rows}[{column!r}]"
            else:
                values = f"(r.get({column!r}) for r in {rows})"
            as_text = self._copy_of(value_in_full) if column in result.nested else "str"
            actual = f"zlib.crc32(ascii([*map({as_text}, {values})]).encode())"
            yield f"assert {actual} == {checksum}, 'These are not the rows that were answered.'"

    def finished_future(self, name: str, value: str) -> str:
        """Return code that binds `name` to a Future with this result, as for a background turn."""
        self.imports.add("from concurrent.futures import Future")
        return f"{name} = Future()\n{name}.set_result({value})"

    def take_imports(self) -> list[str]:
        """Return the imports, and then the new functions, that the latest expressions need.

        They are then forgotten, so that the next cell gets only its own.
        """
        taken = [*sorted(self.imports), *sorted(self.functions - self.defined)]
        self.defined |= self.functions
        self.drop_imports()
        return taken

    def drop_imports(self) -> None:
        """Forget the imports and functions that the latest expressions need."""
        self.imports.clear()
        self.functions.clear()

    def _copy_of(self, function: Callable[..., Any]) -> str:
        """Have one of our functions defined in the copy, and return its name."""
        self.imports.add("from typing import Any")
        self.functions.add(f"\n\n{inspect.getsource(function)}")
        return function.__name__

    def _validator(self, function: Callable[..., Any]) -> str:
        """Do as `_copy_of` does, for a function that needs pydantic."""
        self.imports.add("import pydantic")
        return self._copy_of(function)

    def _expression_for(self, value: Any) -> str:
        """Return a short value as a literal.

        Put any other in a file, and return code to read it.
        """
        if len(repr(value)) <= _LONGEST_LITERAL and _is_literal(value):
            if type(value) is str:
                return repr(value)
            return pformat(value, width=100, sort_dicts=False, compact=True)
        name = f"{self.folder}/{len(self.files) + 1}.json"
        self.files[name] = json.dumps(value, indent=1)
        self.imports |= {"import json", "import pathlib"}
        return f"json.loads(pathlib.Path({name!r}).read_text())"


def named_rows(result: MapResult, given: str) -> tuple[str, list[str]]:
    """Return a name for a map's rows, whose source is `given`, and any code that binds it.

    The copy reads the rows several times, and a sample or an iterator would differ each time.
    """
    if not result.library:
        return "_rows", [f"_rows = list({given})"]
    return (given, []) if given.isidentifier() else ("_rows", [f"_rows = {given}"])


def _plain_type(typed: str) -> Any:
    """Evaluate a type that is made of built-in names alone. None if it needs the notebook."""
    nodes = list(ast.walk(ast.parse(typed, mode="eval").body))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    if names <= _PLAIN_TYPES.keys() and all(isinstance(node, _TYPE_SYNTAX) for node in nodes):
        with suppress(TypeError):
            return eval(typed, dict(_PLAIN_TYPES))
    return None


def _read_as(kind: Any, said: dict[str, Any], typed: str) -> Any:
    """Validate an answer from `said_in` as the type `kind`, or raise NotFrozen."""
    try:
        wanted = AnswerType(kind)
        return wanted.from_text(said["text"]) if "text" in said else wanted.from_json(said["value"])
    except (ValueError, UsageError):
        raise NotFrozen(f"its recorded answer is no {typed}") from None


def _is_json(value: Any) -> bool:
    """Tell whether JSON would bring a value back as it is: no tuple, no set, no key but text."""
    try:
        return repr(json.loads(json.dumps(value))) == repr(value)
    except TypeError:
        return False


def _is_literal(value: Any) -> bool:
    """Tell whether a value's `repr` is a Python literal that gives the value back."""
    try:
        return bool(ast.literal_eval(repr(value)) == value)
    except (ValueError, SyntaxError):
        return False
