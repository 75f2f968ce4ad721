"""What real servers refuse."""

import base64
import io
import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from .wires import signature_of

_MAX_SIDE = 8000
_HALF_A_PAIR = re.compile(r"[\ud800-\udfff]")
_NOT_FOR_CLAUDE = {"minimum", "maximum", "uniqueItems", "maxItems"}
_TYPED = {"type", "$ref", "anyOf", "oneOf", "allOf", "enum", "const"}


def refusals(body: dict[str, Any]) -> Iterator[str]:
    roles = [each["role"] for each in body["messages"] if each["role"] != "system"]
    for pair in pairwise(roles):
        if pair in (("user", "user"), ("tool", "user")):
            yield f"Roles must alternate, and here user follows {pair[0]}."
    for node in _objects_in(body["messages"]):
        if node.get("type") == "thinking" and "signature" in node:
            if node["signature"] != signature_of(node["thinking"]):
                yield "Invalid signature in a thinking block."
        elif (data := _image_in(node)) and _longest_side(data) > _MAX_SIDE:
            yield f"An image has a side over {_MAX_SIDE} pixels."
    if _HALF_A_PAIR.search(json.dumps(body, ensure_ascii=False)):
        yield "The request body is not valid JSON: no low surrogate in string."
    for node in _objects_in(body.get("output_config", {}).get("format")):
        is_open = node.get("type") == "object" and node.get("additionalProperties") is not False
        if "type" in node and (is_open or node.keys() & _NOT_FOR_CLAUDE):
            yield "The output's schema has an open object or a constraint that is not supported."
    for tool in body.get("tools", ()):
        schema = tool.get("input_schema") or tool["function"]["parameters"]
        for name, parameter in schema.get("properties", {}).items():
            if not _TYPED & parameter.keys():
                yield f"The tool parameter {name} has no type."
        for target in (node["$ref"] for node in _objects_in(schema) if "$ref" in node):
            if target.rpartition("/")[2] not in schema.get("$defs", {}):
                yield f"A tool's schema refers to {target}, which it does not define."


def _objects_in(value: Any) -> Iterator[dict[str, Any]]:
    waiting = [value]
    while waiting:
        if isinstance(node := waiting.pop(), dict):
            yield node
            waiting += node.values()
        elif isinstance(node, list):
            waiting += node


def _image_in(node: dict[str, Any]) -> str:
    if node.get("type") == "base64":
        return str(node["data"])
    return str(node.get("url", "")).partition(";base64,")[2]


def _longest_side(data: str) -> int:
    from PIL import Image

    with Image.open(io.BytesIO(base64.b64decode(data))) as image:
        return max(image.size)
