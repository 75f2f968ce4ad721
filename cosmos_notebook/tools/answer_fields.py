"""Finds the objects in an answer that pydantic would read nothing from.

Pydantic ignores keys that it does not know, so a type whose fields all have defaults accepts any
object. This walks the answer beside the type's core schema, which knows every alias.

Throughout, `given` is a part of the answer, `node` is the part of the schema for it, and `at` is
its dotted path, for errors. A reading is `given` without its needless {"value": …} wrappers.
`config` is the pydantic configuration that applies to the node.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

Node = Mapping[str, Any]
_WITH_FIELDS = ("model-fields", "typed-dict", "dataclass-args")
_SEQUENCES = ("list", "set", "frozenset", "generator", "deque", "tuple")
_TAKING_ANYTHING = ("any", "function-plain", "function-wrap")
_INNER_SCHEMA_KEYS = ("schema", "json_schema", "lax_schema")


class NoKnownField(ValueError):
    """An object has keys, and none of them is one of its type's fields."""


def is_wrapped(given: Any) -> bool:
    return isinstance(given, dict) and given.keys() == {"value"}


class FieldCheck:
    """Checks answers against the core schema of one type."""

    def __init__(self, schema: Node) -> None:
        self._schema = schema
        self._definitions = {each["ref"]: each for each in schema.get("definitions", ())}

    def unwrapped(self, given: Any) -> Any:
        """Return `given` with objects taken out of a needless {"value": …}. Raises NoKnownField."""
        return self._read_or_keep(given, self._schema, at="value")

    def _read_or_keep(self, given: Any, node: Node | None, at: str) -> Any:
        """Return the reading of `given`, or `given` itself if it is a scalar or does not fit."""
        if node is None or type(given) not in (dict, list):
            return given
        reading = self._read(given, node, at)
        return given if reading is None else reading

    def _read(self, given: Any, node: Node, at: str, config: Node | None = None) -> Any:
        """Return the reading of `given`, or None if the node is for a value of another shape."""
        kind = node["type"]
        config = node.get("config") or config or {}
        if kind in _TAKING_ANYTHING:
            return given
        if kind == "definition-ref":
            return self._read(given, self._definitions[node["schema_ref"]], at)
        if kind in ("union", "tagged-union"):
            return self._read_union(given, node, at)
        if kind == "function-before":
            return self._read_with_validator(given, node, at, config)
        if kind in _WITH_FIELDS:
            return self._read_object(given, node, at, config) if isinstance(given, dict) else None
        if kind in _SEQUENCES:
            return self._read_sequence(given, node, at) if isinstance(given, list) else None
        if kind == "dict" and isinstance(given, dict):
            inner = node.get("values_schema")
            return {key: self._read_or_keep(each, inner, f"{at}.*") for key, each in given.items()}
        # Any other node, such as a default or a nullable, at most wraps one that has the shape.
        inner = next((node[key] for key in _INNER_SCHEMA_KEYS if key in node), None)
        return self._read(given, inner, at, config) if inner else None

    def _read_object(self, given: dict[Any, Any], node: Node, at: str, config: Node) -> Any:
        """Read a dict as a model, a TypedDict or a dataclass.

        Returns None if pydantic will refuse it anyway, and raises NoKnownField if pydantic would
        ignore all its keys and fill in defaults.
        """
        fields = node["fields"]
        if isinstance(fields, list):  # A dataclass's.
            fields = {field["name"]: field for field in fields}
        schema_by_key = {
            key: inner
            for name, field in fields.items()
            for key, inner in _keys_of(name, field, config)
        }
        has_a_known_key = bool(schema_by_key.keys() & given.keys())
        has_nothing_to_match = not given or not schema_by_key  # No keys, or no fields.
        if has_a_known_key or has_nothing_to_match:
            return {
                key: self._read_or_keep(value, schema_by_key.get(key), f"{at}.{key}")
                for key, value in given.items()
            }
        if is_wrapped(given) and isinstance(given["value"], dict):
            return self._read_object(given["value"], node, at, config)
        if node.get("extra_behavior", config.get("extra_fields_behavior")) == "allow":
            return given
        if any(map(_is_required, fields.values())):
            return None  # Pydantic refuses it, and names what is missing.
        raise NoKnownField(f"{at}: It has none of the fields {', '.join(schema_by_key)}")

    def _read_sequence(self, given: list[Any], node: Node, at: str) -> list[Any]:
        """Return a list of the readings of its items."""
        items = node.get("items_schema")
        # A tuple has a schema for each place, and the last one serves for any further items.
        schemas = items if isinstance(items, list) and items else [items or None]
        last = len(schemas) - 1
        return [
            self._read_or_keep(item, schemas[min(place, last)], f"{at}.{place}")
            for place, item in enumerate(given)
        ]

    def _read_union(self, given: Any, node: Node, at: str) -> Any:
        """Read `given` as each choice, and prefer a reading that leaves it unchanged.

        A plain dict is the last resort. Returns None if no choice has the shape of `given`.
        """
        readings = []
        refusals = []
        as_a_dict = None
        for choice in _choices_of(node):
            try:
                reading = self._read(given, choice, at)
            except NoKnownField as refusal:
                refusals.append(refusal)
                continue
            if choice["type"] == "dict":
                as_a_dict = reading
            elif reading is not None:
                readings.append(reading)
        # Refuse even if a plain dict fits, since pydantic would choose the object of defaults.
        if refusals and not readings:
            raise refusals[0]
        if given in readings:
            return given
        return readings[0] if readings else as_a_dict

    def _read_with_validator(self, given: Any, node: Node, at: str, config: Node) -> Any:
        """Read a value that passes through a "before" validator of the user's.

        A value that needs no unwrapping or refusal is kept as it is. For any other, the validator
        is first run on a copy, since it may make fields out of other keys.
        """
        with suppress(NoKnownField):
            if self._read(given, node["schema"], at, config) == given:
                return given
        try:
            validator = node["function"]["function"]
            converted = validator(deepcopy(given))
        except Exception:  # The validator needs more arguments, or pydantic will report this.
            return given
        if converted == given:  # The validator made no fields, so the usual reading holds.
            return self._read(given, node["schema"], at, config)
        if type(converted) in (dict, list):
            self._read(converted, node["schema"], at, config)  # Only to raise NoKnownField.
        return given


def _choices_of(union: Node) -> list[Node]:
    """Return the schemas in a union, without the tags or labels that they may have."""
    choices = union["choices"]
    if isinstance(choices, dict):
        choices = choices.values()
    return [choice[0] if isinstance(choice, tuple) else choice for choice in choices]


def _is_required(field: Node) -> bool:
    return field["schema"]["type"] != "default" and field.get("required") is not False


def _keys_of(name: str, field: Node, config: Node) -> Iterator[tuple[str, Node | None]]:
    """Yield each key that can fill a field, with the schema of the value under that key.

    The schema is None where an alias path takes the field from deeper inside that value.
    """
    alias = field.get("validation_alias")
    if not alias or config.get("validate_by_name") or config.get("populate_by_name"):
        yield name, field["schema"]
    if isinstance(alias, str):
        yield alias, field["schema"]
    elif alias:
        paths = alias if isinstance(alias[0], list) else [alias]  # AliasChoices, or an AliasPath.
        for key, *deeper_keys in paths:
            yield key, None if deeper_keys else field["schema"]
