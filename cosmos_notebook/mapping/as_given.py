"""An answer as the JSON that the model gave. A frozen notebook validates that again."""

import json
import re
from contextlib import suppress
from typing import Any

from ..tools.answer_fields import is_wrapped
from ..tools.answers import AnswerType

_FENCED = re.compile(r"\A\s*```\w*\n(.*)```\s*\Z", re.DOTALL)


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


def json_in(reply: str) -> Any:
    """A reply that is no JSON is a bare word."""
    try:
        return json.loads(_FENCED.sub(r"\1", reply))
    except ValueError:
        return reply.strip()


def has_a_wrapped_part(value: Any) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(
        (is_wrapped(each) and isinstance(each["value"], dict)) or has_a_wrapped_part(each)
        for each in parts
    )
