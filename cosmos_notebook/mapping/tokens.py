"""How many output tokens a row asks for. Some providers count them all against a minute's limit."""

from typing import Any

from ..conversation.question import Question

GROWTH = 4  # After an answer that was cut off.
_FOR_TEXT = 1024
_FOR_A_SMALL_VALUE = 256
_PER_FIELD = 32


def first_token_limit(template: Question) -> int:
    if template.max_tokens:
        return template.max_tokens
    wanted = template.answer_type
    if not wanted or _has_any_length(wanted.format):
        return _FOR_TEXT
    return max(_FOR_A_SMALL_VALUE, _PER_FIELD * len(wanted.format["properties"]))


def _has_any_length(node: dict[str, Any]) -> bool:
    """A `$ref` is judged by its definition, among the root's."""
    if node.keys() & {"enum", "const", "$ref"}:
        return False
    parts = [*node.get("properties", {}).values(), *node.get("anyOf", ())]
    if parts:
        return any(map(_has_any_length, [*parts, *node.get("$defs", {}).values()]))
    return node.get("type") not in ("boolean", "integer", "number", "null")
