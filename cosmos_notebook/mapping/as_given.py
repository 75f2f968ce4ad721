"""An answer as the JSON that the model gave. A frozen notebook validates that again."""

from contextlib import suppress
from typing import Any

from ..replies import json_in
from ..tools.answer_fields import is_wrapped
from ..tools.answers import AnswerType


def as_given(said: dict[str, Any], wanted: AnswerType) -> Any:
    """A dump of the value would not do: validators, aliases and excluded fields do not undo."""
    if "value" in said:
        return said["value"]
    given = json_in(said["text"])
    if is_wrapped(given) and "properties" not in wanted.schema:
        with suppress(ValueError):
            wanted.from_json(given["value"])
            return given["value"]
    return given


def has_a_wrapped_part(value: Any) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(
        (is_wrapped(each) and isinstance(each["value"], dict)) or has_a_wrapped_part(each)
        for each in parts
    )
