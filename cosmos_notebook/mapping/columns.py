"""Which columns a map's typed answers add to its rows."""

import dataclasses
from collections.abc import Mapping, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel

from ..errors import UsageError


class AnswerColumns:
    """One for each field of `returns`. None may take the place of `inputs`, which the map reads."""

    def __init__(self, returns: Any, inputs: Sequence[str]) -> None:
        self._inputs = inputs
        self._declared = self._checked(_fields_of(returns))

    def names(self, answers: list[Any]) -> list[str]:
        """A dict, or a model that allows extra fields, has some that only its answers tell."""
        names = dict.fromkeys(self._declared)
        for answer in answers:
            given = answer.model_extra if isinstance(answer, BaseModel) else answer
            if isinstance(given, Mapping):
                names.update(dict.fromkeys(given))
        return self._checked(list(names))

    def _checked(self, names: list[str]) -> list[str]:
        for name in names:
            if not isinstance(name, str):
                raise UsageError(f"A column cannot be called {name!r}. Ask for keys that are text.")
            if name in self._inputs:
                raise UsageError(
                    f"The answers' field {name!r} would replace the column that the map reads. "
                    "Rename the field or the column."
                )
        return names


def _fields_of(returns: Any) -> list[str]:
    kind = get_origin(returns) or returns
    if kind is Annotated:
        return _fields_of(get_args(returns)[0])
    if kind in (Union, UnionType):
        choices = [each for each in get_args(returns) if each is not NoneType]
        return [name for each in choices for name in _fields_of(each)]
    if isinstance(kind, type):
        if issubclass(kind, BaseModel):
            return list(kind.model_fields)
        if dataclasses.is_dataclass(kind):
            return [each.name for each in dataclasses.fields(kind)]
        if issubclass(kind, Mapping) or hasattr(kind, "_fields"):
            return list(getattr(kind, "__annotations__", ()))
    raise UsageError(
        "columns=True needs `returns` to have fields, as a pydantic model, a dataclass or a dict "
        'has. For one value, leave it out and write rows["name"] = auggie.map(…).'
    )
