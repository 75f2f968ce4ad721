"""Functions that a frozen notebook gets a copy of. Each may use no name from outside but `Any`."""

from typing import Any


def rows_with_answers(rows: Any, answers: list[Any], names: list[str]) -> Any:
    """A copy of the rows with a column for each named field of the answers, by position."""
    if len(rows) != len(answers):
        raise ValueError(f"There are {len(answers):,} answers for {len(rows):,} rows.")
    records = [
        dict(each)
        if hasattr(each, "keys") or hasattr(each, "model_fields_set")
        else {name: getattr(each, name, None) for name in names}
        for each in answers
    ]
    columns = {name: [record.get(name) for record in records] for name in names}
    if not hasattr(rows, "columns"):
        return [{**row, **{n: columns[n][at] for n in names}} for at, row in enumerate(rows)]
    is_pandas = hasattr(rows, "iloc")
    result = rows.copy() if is_pandas else rows
    for name, values in columns.items():
        kinds = {type(each).__name__ for each in values if each is not None}
        if is_pandas:
            import pandas  # type: ignore[import-untyped]

            # With gaps, yes and no must still work as a mask, and whole numbers stay whole.
            nullable = "boolean" if kinds == {"bool"} else "Int64" if kinds == {"int"} else None
            has_gaps = any(each is None for each in values)
            result[name] = pandas.Series(values, rows.index, nullable if has_gaps else None)
        else:
            import polars

            if kinds == {"list"}:
                kinds = {type(item).__name__ for each in values for item in each or ()}
            elif "list" in kinds:
                kinds = {"object"}
            has_a_dtype = kinds <= {"int", "float"} or (
                len(kinds) == 1 and kinds <= {"str", "bool", "date", "datetime", "time"}
            )
            dtype = None if has_a_dtype else polars.Object
            result = result.with_columns(polars.Series(name, values, dtype, strict=False))
    return result


def value_in_full(value: Any) -> Any:
    """Lists of text that leave out nothing, as `str` does of a long array."""
    if hasattr(value, "columns"):
        return [[str(name), value_in_full(value[name])] for name in value.columns]
    if hasattr(value, "items"):
        return [[str(key), value_in_full(each)] for key, each in value.items()]
    if hasattr(value, "tolist"):
        return value_in_full(value.tolist())
    if hasattr(value, "to_list"):
        return value_in_full(value.to_list())
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    return [*map(value_in_full, value)] if isinstance(value, list | tuple) else str(value)


def answers_as(kind: Any, answers: list[Any], *, replied: bool = False) -> list[Any]:
    """Recorded JSON answers as values of their type. `replied` is for those given as text."""
    import json
    import re

    import pydantic

    is_frame = getattr(kind, "__name__", "") == "DataFrame"
    adapter = pydantic.TypeAdapter(list[dict[str, Any]] if is_frame else kind)

    def is_only_wrapping(inner: Any) -> bool:
        schema = adapter.json_schema()
        if replied and "properties" not in schema:
            return True
        choices = schema.get("anyOf") or schema.get("oneOf") or [schema]
        named = schema.get("$defs", {})
        choices = [named.get(each.get("$ref", "").rpartition("/")[2], each) for each in choices]
        fields = {name for each in choices for name in each.get("properties", ())}
        return isinstance(inner, dict) and bool(fields) and "value" not in fields

    def read(given: Any) -> Any:
        # A model may put its answer under "value", or the whole of its JSON into a string.
        is_wrapped = isinstance(given, dict) and given.keys() == {"value"}
        if is_wrapped and is_only_wrapping(given["value"]):
            try:
                return read(given["value"])
            except ValueError:
                return adapter.validate_json(json.dumps(given))
        try:
            return adapter.validate_json(json.dumps(given))
        except ValueError:
            if is_wrapped:
                return read(given["value"])
            if not isinstance(given, str):
                raise
        # Its JSON may also be in a fence, or after a few words.
        inner = re.search(r"```\w*\s(.*)```", given, re.S) or re.match(
            r'(?!\s*")[^{\[]*?(?::|(?=[{\[]))(.*?)\.?\s*\Z', given, re.S
        )
        return read(json.loads(inner[1] if inner else given))

    finished = kind if is_frame else lambda value: value
    return [None if each is None else finished(read(each)) for each in answers]


def variable_as(kind: Any, value: Any) -> Any:
    """The value converted to its declared type, as from 3 to 3.0."""
    import pydantic

    try:
        adapter = pydantic.TypeAdapter(kind)
    except pydantic.PydanticUserError:
        adapter = pydantic.TypeAdapter(kind, config={"arbitrary_types_allowed": True})
    return adapter.validate_python(value)
