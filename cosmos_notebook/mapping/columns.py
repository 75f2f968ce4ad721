"""Which columns a map's typed answers add to its rows."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel

from ..errors import UsageError

YES_OR_NO = (bool, bool | None)


class AnswerColumns:
    """The names of the columns to add: one for each field of the answers' type, `returns`.

    `inputs` are the columns that the map reads, which no answer may replace.
    """

    def __init__(self, returns: Any, inputs: Sequence[str]) -> None:
        self._inputs = inputs
        self._declared = self._checked(_fields_of(returns))

    def names(self, answers: list[Any]) -> list[str]:
        """Return the type's fields, and then any others that these answers have.

        A dict, or a model that allows extra fields, has fields that its type does not declare.
        """
        names = dict.fromkeys(self._declared)  # An ordered set.
        for answer in answers:
            undeclared = answer.model_extra if isinstance(answer, BaseModel) else answer
            if isinstance(undeclared, Mapping):
                names.update(dict.fromkeys(undeclared))
        return self._checked(list(names))

    def _checked(self, names: list[str]) -> list[str]:
        """Return the names, or raise UsageError if one cannot be a new column's."""
        for name in names:
            if not isinstance(name, str):
                raise UsageError(f"A column cannot be called {name!r}. Ask for keys that are text.")
            if name in self._inputs:
                raise UsageError(
                    f"The answers' field {name!r} would replace the column that the map reads. "
                    "Rename the field or the column."
                )
        return names


def yes_or_no_fields(returns: Any) -> list[str]:
    """Return the fields that a class declares as `bool`."""
    with suppress(NameError, TypeError):  # Its annotations may name what cannot be found from here.
        hints = get_type_hints(returns)
        return [name for name in _fields_of(returns) if hints.get(name) in YES_OR_NO]
    return []


def _fields_of(returns: Any) -> list[str]:
    """Return the fields that a type declares, or for a union those of all its choices.

    Raises UsageError for a type that cannot have fields, such as `int`.
    """
    kind = get_origin(returns) or returns
    if kind is Annotated:
        return _fields_of(get_args(returns)[0])
    if kind in (Union, UnionType):
        choices = [choice for choice in get_args(returns) if choice is not NoneType]
        return [name for choice in choices for name in _fields_of(choice)]
    if isinstance(kind, type):
        if issubclass(kind, BaseModel):
            return list(kind.model_fields)
        if dataclasses.is_dataclass(kind):
            return [field.name for field in dataclasses.fields(kind)]
        is_a_named_tuple = hasattr(kind, "_fields")
        if issubclass(kind, Mapping) or is_a_named_tuple:
            return list(getattr(kind, "__annotations__", ()))  # A plain dict declares none.
    raise UsageError(
        "columns=True needs `returns` to have fields, as a pydantic model, a dataclass or a dict "
        'has. For one value, leave it out and write rows["name"] = auggie.map(…).'
    )
