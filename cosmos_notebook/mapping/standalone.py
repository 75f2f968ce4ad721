"""Functions that a frozen notebook gets a copy of.

Each may use no name from outside but `Any`, except that polars rows need `polars_column` too.
"""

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
        if is_pandas:
            import pandas  # type: ignore[import-untyped]

            kinds = {type(each).__name__ for each in values if each is not None}
            # With gaps, yes and no must still work as a mask, and whole numbers stay whole.
            nullable = "boolean" if kinds == {"bool"} else "Int64" if kinds == {"int"} else None
            has_gaps = any(each is None for each in values)
            result[name] = pandas.Series(values, rows.index, nullable if has_gaps else None)
        else:
            result = result.with_columns(polars_column(name, values))
    return result


def polars_column(name: str, answers: list[Any]) -> Any:
    """Lists as a List and models as a Struct. Answers that no one dtype holds stay Objects."""
    import dataclasses
    import enum

    import polars

    def plain(value: Any) -> Any:
        if isinstance(value, enum.Enum):
            return plain(value.value)
        if hasattr(type(value), "model_fields_set"):
            is_root = type(value).__pydantic_root_model__
            return plain(value.root if is_root else dict(value))
        if dataclasses.is_dataclass(value):
            return {f.name: plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            return plain(value._asdict())
        if isinstance(value, dict):
            return {str(plain(key)): plain(each) for key, each in value.items()}
        if isinstance(value, set | frozenset):
            return sorted(map(plain, value), key=str)
        if isinstance(value, list | tuple):
            return [plain(each) for each in value]
        package = type(value).__module__.partition(".")[0]
        return str(value) if package in ("uuid", "pathlib", "ipaddress", "pydantic") else value

    def dtype_of(values: list[Any]) -> Any:
        given = [each for each in values if each is not None]
        kinds = {type(each) for each in given}
        if kinds == {list}:
            return polars.List(dtype_of([item for each in given for item in each]))
        if kinds == {dict}:
            keys = {key: None for each in given for key in each}
            return polars.Struct({key: dtype_of([each.get(key) for each in given]) for key in keys})
        if kinds == {int, float}:
            return polars.Float64
        scalars = ("str", "int", "float", "bool", "bytes", "Decimal")
        times = ("date", "datetime", "time", "timedelta")
        if len(kinds) > 1 or any(kind.__name__ not in scalars + times for kind in kinds):
            raise TypeError("No dtype holds these.")
        return polars.Series(given).dtype

    values = [plain(each) for each in answers]
    try:
        return polars.Series(name, values, dtype_of(values))
    except (TypeError, ValueError, OverflowError, RuntimeError, polars.exceptions.PolarsError):
        return polars.Series(name, answers, polars.Object)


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
