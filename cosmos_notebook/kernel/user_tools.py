"""Turns a Python function into a tool."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, create_model

from ..errors import UsageError
from ..text import one_line
from ..tools.answers import ANY_JSON
from .execution import finish

# The cell tools are not here: a function that has had one of their names keeps it.
_TAKEN = {"python", "inspect", "add_cell", "answer"} | {
    *("read", "bash", "edit", "write", "grep", "find", "ls")
}


@dataclass(frozen=True)
class UserTool:
    function: Callable[..., Any]
    safe: bool
    arguments: type[BaseModel]
    parameters: dict[str, Any]

    @classmethod
    def of(cls, function: Callable[..., Any], *, safe: bool) -> UserTool:
        name = getattr(function, "__name__", "")
        if name in _TAKEN or not re.fullmatch(r"[A-Za-z_]\w{0,63}", name, re.ASCII):
            raise UsageError(f"A tool cannot be called {name!r}. Give the function another name.")
        try:
            hints = get_type_hints(function, include_extras=True)
            fields: dict[str, Any] = {}
            for at, each in enumerate(inspect.signature(function).parameters.values()):
                if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
                    raise TypeError(f"{each} cannot be passed by name")
                default = ... if each.default is each.empty else each.default
                # By alias, so that a parameter may have a name that pydantic keeps for itself.
                fields[f"p{at}"] = (hints.get(each.name, Any), Field(default, alias=each.name))
            model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
            parameters = model.model_json_schema()
            for each_schema in parameters["properties"].values():
                if not each_schema.keys() & {"type", "$ref", "anyOf", "oneOf", "allOf"}:
                    each_schema |= ANY_JSON
            return cls(function, safe, model, parameters)
        except Exception as error:
            raise UsageError(
                f"{name} cannot be a tool: {one_line(str(error), 200)}. "
                "Give it named parameters whose types have a JSON form."
            ) from None

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or f"Call the user's {self.function.__name__}."

    def call(self, valid: BaseModel) -> Any:
        fields = self.arguments.model_fields
        result = self.function(**{str(f.alias): getattr(valid, key) for key, f in fields.items()})
        return finish(result) if inspect.iscoroutine(result) else result
