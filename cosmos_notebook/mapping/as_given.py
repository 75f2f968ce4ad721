"""An answer as the JSON that the model gave, which a frozen notebook validates again.

A value is *wrapped* if the model gave it as `{"value": ...}`.
"""

from contextlib import suppress
from typing import Any

from ..replies import json_in
from ..tools.answer_fields import is_wrapped
from ..tools.answers import AnswerType


def as_given(said: dict[str, Any], wanted: AnswerType) -> Any:
    """Return the JSON in a stored answer, without a wrapping that is no part of the type.

    `said` is `ItemAnswer.said`. A dump of the validated value would not do, because validators,
    aliases and excluded fields cannot be reversed.
    """
    if "value" in said:
        return said["value"]
    given = json_in(said["text"])
    type_has_fields = "properties" in wanted.schema
    if is_wrapped(given) and not type_has_fields:
        with suppress(ValueError):
            wanted.from_json(given["value"])  # Only to check that the inner value is valid.
            return given["value"]
    return given


def has_a_wrapped_part(value: Any) -> bool:
    """Tell whether JSON has a wrapped object at any depth below its top level."""
    if isinstance(value, dict):
        parts = list(value.values())
    elif isinstance(value, list):
        parts = value
    else:
        return False
    return any(_is_a_wrapped_object(part) or has_a_wrapped_part(part) for part in parts)


def _is_a_wrapped_object(value: Any) -> bool:
    return is_wrapped(value) and isinstance(value["value"], dict)
