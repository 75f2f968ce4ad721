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
from .execution import run_to_completion

# The built-in tools' names. Most cell tools are left out: a user's function may take their names.
_RESERVED_NAMES = {"python", "inspect", "add_cell", "answer"} | {
    *("read", "bash", "edit", "write", "grep", "find", "ls")
}


@dataclass(frozen=True)
class UserTool:
    """A function of the user's that the agent can call."""

    function: Callable[..., Any]
    safe: bool  # True if it may run without approval.
    arguments: type[BaseModel]  # Validates the arguments of a call.
    parameters: dict[str, Any]  # Their JSON schema, for the model.

    @classmethod
    def of(cls, function: Callable[..., Any], *, safe: bool) -> UserTool:
        """Make a tool of a function. Raises UsageError if its name or its signature will not do."""
        name = getattr(function, "__name__", "")
        if name in _RESERVED_NAMES or not re.fullmatch(r"[A-Za-z_]\w{0,63}", name, re.ASCII):
            raise UsageError(f"A tool cannot be called {name!r}. Give the function another name.")
        try:
            model = _model_of_arguments(function, name)
            return cls(function, safe=safe, arguments=model, parameters=_schema_of(model))
        except Exception as error:
            raise UsageError(
                f"{name} cannot be a tool: {one_line(str(error), 200)}. "
                "Give it named parameters whose types have a JSON form."
            ) from None

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or f"Call the user's {self.function.__name__}."

    def call(self, valid: BaseModel) -> Any:
        """Call the function with validated arguments, and await its result if it is async."""
        fields = self.arguments.model_fields
        by_name = {str(field.alias): getattr(valid, key) for key, field in fields.items()}
        result = self.function(**by_name)
        return run_to_completion(result) if inspect.iscoroutine(result) else result


def _model_of_arguments(function: Callable[..., Any], name: str) -> type[BaseModel]:
    """Build a pydantic model that has one field for each parameter of the function."""
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"{parameter} cannot be passed by name")
        is_required = parameter.default is parameter.empty
        default = ... if is_required else parameter.default
        # By alias, so that a parameter may have a name that pydantic keeps for itself.
        field = Field(default, alias=parameter.name)
        fields[f"p{position}"] = (hints.get(parameter.name, Any), field)
    return create_model(name, __config__=ConfigDict(extra="forbid"), **fields)


def _schema_of(model: type[BaseModel]) -> dict[str, Any]:
    """Return the model's JSON schema, in which an untyped parameter is said to take any JSON."""
    schema = model.model_json_schema()
    for parameter in schema["properties"].values():
        has_a_type = parameter.keys() & {"type", "$ref", "anyOf", "oneOf", "allOf"}
        if not has_a_type:
            parameter |= ANY_JSON
    return schema
