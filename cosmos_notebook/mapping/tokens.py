"""How many output tokens a row asks for. Some providers count them all against a minute's limit."""

from typing import Any

from ..conversation.question import Question

GROWTH = 4  # The limit is multiplied by this after an answer that was cut off.
_FOR_TEXT = 1024
_FOR_A_SMALL_VALUE = 256
_PER_FIELD = 32


def first_token_limit(template: Question) -> int:
    """Return the limit for an item's first try: the user's, or one that suits the answer's type."""
    if template.max_tokens:
        return template.max_tokens
    wanted = template.answer_type
    if not wanted or _may_be_long(wanted.format):
        return _FOR_TEXT
    return max(_FOR_A_SMALL_VALUE, _PER_FIELD * len(wanted.format["properties"]))


def _may_be_long(schema: dict[str, Any]) -> bool:
    """Tell whether a JSON Schema allows a value of any length, such as free text or a list.

    A `$ref` counts as short, because its definition is judged among the root's `$defs`.
    """
    if schema.keys() & {"enum", "const", "$ref"}:
        return False
    parts = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    if parts:
        return any(map(_may_be_long, [*parts, *schema.get("$defs", {}).values()]))
    return schema.get("type") not in ("boolean", "integer", "number", "null")
