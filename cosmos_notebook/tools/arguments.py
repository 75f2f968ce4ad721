"""Repairs a call's arguments, which models send under other names or as JSON inside strings.

pi checks them before we see them, so the bridge's `arguments.js` does the same, by our aliases.
"""

import json
from contextlib import suppress
from typing import Any

_ALIASES = {
    "code": ["source", "content", "text", "script", "python"],
    "source": ["code", "content", "new_source", "text"],
    "cell": ["cell_id", "cellId", "handle", "id", "from", "start"],
    "cells": ["cell", "cell_ids", "handles", "ids"],
    "through": ["to", "end", "until"],
    "kind": ["cell_type", "type"],
    "old": ["old_text", "oldText", "old_string", "old_str"],
    "new": ["new_text", "newText", "new_string", "new_str"],
    "name": ["variable", "expression"],
}
_PYTHON_TYPES = {"array": list, "object": dict, "boolean": bool}


def aliases_in(schema: dict[str, Any]) -> dict[str, str]:
    """Map each alias to the property that it stands for. A property's own name is no alias."""
    properties = schema.get("properties", {})
    aliases = {alias: name for name in properties for alias in _ALIASES.get(name, ())}
    return {alias: name for alias, name in aliases.items() if alias not in properties}


def as_meant(given: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments with the names and types that the tool's schema gives them."""
    aliases = aliases_in(schema)
    properties = schema.get("properties", {})
    meant = {}
    for key, value in given.items():
        # An alias is not renamed if the property was also given by its own name.
        name = aliases[key] if key in aliases and aliases[key] not in given else key
        meant[name] = _as_wanted_type(value, properties.get(name, {}))
    return meant


def _as_wanted_type(value: Any, wanted: dict[str, Any]) -> Any:
    """Parse a string where the schema `wanted` asks for an array, an object or a boolean.

    Any other string given for an array becomes its only item.
    """
    # A "$ref" points to a type that is defined elsewhere, which we take to be an object.
    kind = "object" if "$ref" in wanted else wanted.get("type")
    if not (isinstance(value, str) and isinstance(kind, str) and kind in _PYTHON_TYPES):
        return value
    with suppress(ValueError):
        parsed = json.loads(value)
        if isinstance(parsed, _PYTHON_TYPES[kind]):
            return parsed
    return [value] if kind == "array" else value
