"""A recorded answer as a Python expression."""

import ast
import inspect
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pprint import pformat
from typing import Any, Literal, Optional

from ..mapping.items import pandas_dtype
from ..mapping.standalone import rows_with_answers, value_in_full
from ..recordings.map_results import MapResult
from ..recordings.recording import Recording
from ..tools.answer_fields import is_wrapped
from ..tools.answers import AnswerType, delivered_by, said_in
from ..turns.turn import ToolCall

_LONGEST_LITERAL = 2000
_PLAIN: tuple[Any, ...] = (str, int, float, bool, list, dict, set, tuple, Literal, Optional, Any)
_PLAIN_TYPES = {each.__name__: each for each in _PLAIN}
_TYPE_SYNTAX = (ast.Name, ast.Subscript, ast.Tuple, ast.Constant, ast.BinOp, ast.BitOr, ast.Load)


class NotFrozen(Exception):
    """The message says why."""


@dataclass
class Values:
    """Writes answers as Python expressions."""

    folder: str  # Beside the notebook, for long answers.
    files: dict[str, str] = field(default_factory=dict)  # What goes into that folder.
    imports: set[str] = field(default_factory=set)  # Those that the expressions so far need.
    functions: set[str] = field(default_factory=set)  # The source of those that they call.

    def of_turn(self, recording: Recording, typed: str | None) -> str:
        if not typed:
            return self._data(recording.text)
        calls = [block for block in recording.blocks if isinstance(block, ToolCall)]
        given = delivered_by(calls)
        if given and given.variable.isidentifier():
            return given.variable
        said = said_in(calls, recording.text)
        plain = _plain_type(typed)
        wanted = AnswerType(plain or Any)
        try:
            value = wanted.from_json(said["value"]) if given else wanted.from_text(said["text"])
        except ValueError:
            raise NotFrozen(f"its recorded answer is no {typed}") from None
        if plain and _is_literal(value) and len(repr(value)) <= _LONGEST_LITERAL:
            return pformat(value, width=100, sort_dicts=False)
        if not plain and _has_a_wrapped_part(value):
            raise NotFrozen('a part of its answer is under "value", which only its type can judge')
        data = self._data(json.loads(json.dumps(value, default=list)))
        if not plain and is_wrapped(value):
            fields = f"pydantic.TypeAdapter({typed}).json_schema().get('properties', ())"
            self.imports.add("import pydantic")
            data = f"{data} if 'value' in {fields} else {data}['value']"
        return self._validated(data, typed)

    def of_map(self, result: MapResult, typed: str | None, rows: str) -> str:
        data = self._data(result.values)
        data = data if result.plain else self._validated(data, f"list[{typed} | None]")
        if result.columns is not None:
            return f"{self._copy_of(rows_with_answers)}({rows}, {data}, {result.columns!r})"
        if result.library:
            self.imports.add(f"import {result.library}")
        if result.library == "pandas":
            dtype = pandas_dtype(result.values)
            last = f", {dtype!r}" if dtype else ""
            return f"pandas.Series({data}, ({rows}).index{last})"
        if result.library == "polars":
            last = "" if result.plain else ", polars.Object"
            return f'polars.Series("answer", {data}{last})'
        return data

    def checks_of(self, result: MapResult, rows: str) -> Iterator[str]:
        """The answers go by position, so other rows must not get them."""
        for name, checksum in result.checksums.items():
            self.imports.add("import zlib")
            column = (
                f"({rows})[{name!r}]" if result.library else f"(r.get({name!r}) for r in ({rows}))"
            )
            as_text = self._copy_of(value_in_full) if name in result.nested else "str"
            found = f"zlib.crc32(ascii([*map({as_text}, {column if name else rows})]).encode())"
            yield f"assert {found} == {checksum}, 'These are not the rows that were answered.'"

    def finished_future(self, name: str, value: str) -> str:
        self.imports.add("from concurrent.futures import Future")
        return f"{name} = Future()\n{name}.set_result({value})"

    def take_imports(self) -> list[str]:
        """And the functions, which go after them."""
        taken = [*sorted(self.imports), *sorted(self.functions)]
        self.imports.clear()
        self.functions.clear()
        return taken

    def _copy_of(self, function: Callable[..., Any]) -> str:
        self.imports.add("from typing import Any")
        self.functions.add(f"\n\n{inspect.getsource(function)}\n")
        return function.__name__

    def _validated(self, data: str, typed: str) -> str:
        if re.fullmatch(r"[\w.]*\bDataFrame", typed):
            return f"{typed}({data})"
        self.imports.add("import pydantic")
        return f"pydantic.TypeAdapter({typed}).validate_python({data})"

    def _data(self, value: Any) -> str:
        if len(repr(value)) <= _LONGEST_LITERAL and _is_literal(value):
            return (
                pformat(value, width=100, sort_dicts=False, compact=True)
                if type(value) is not str
                else repr(value)
            )
        name = f"{self.folder}/{len(self.files) + 1}.json"
        self.files[name] = json.dumps(value, indent=1)
        self.imports |= {"import json", "import pathlib"}
        return f"json.loads(pathlib.Path({name!r}).read_text())"


def _plain_type(typed: str) -> Any:
    """The type, if it can be had without running the notebook."""
    nodes = list(ast.walk(ast.parse(typed, mode="eval").body))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    if names <= _PLAIN_TYPES.keys() and all(isinstance(node, _TYPE_SYNTAX) for node in nodes):
        return eval(typed, dict(_PLAIN_TYPES))
    return None


def _has_a_wrapped_part(value: Any) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(
        (is_wrapped(each) and isinstance(each["value"], dict)) or _has_a_wrapped_part(each)
        for each in parts
    )


def _is_literal(value: Any) -> bool:
    try:
        return bool(ast.literal_eval(repr(value)) == value)
    except (ValueError, SyntaxError):
        return False
