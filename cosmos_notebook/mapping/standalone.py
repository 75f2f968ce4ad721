"""Functions that a frozen notebook gets a copy of.

Each may use no name from outside but `Any`, except that polars rows need `polars_column` too.
That is why their imports and helpers are inside them.
"""

from typing import Any


def rows_with_answers(rows: Any, answers: list[Any], names: list[str]) -> Any:
    """Return a copy of the rows with a column for each named field of the answers.

    The rows are a pandas or polars frame, or a list of dicts. Answers go to rows by position.
    """
    if len(rows) != len(answers):
        raise ValueError(f"There are {len(answers):,} answers for {len(rows):,} rows.")

    def fields_of(answer: Any) -> Any:
        if hasattr(answer, "keys") or hasattr(answer, "model_fields_set"):  # A dict or a model.
            return dict(answer)
        return {name: getattr(answer, name, None) for name in names}

    def pandas_dtype(values: Any) -> Any:
        """With gaps, keep yes and no usable as a mask, and whole numbers whole."""
        if not any(value is None for value in values):
            return None
        kinds = {type(value).__name__ for value in values if value is not None}
        if kinds == {"bool"}:
            return "boolean"
        return "Int64" if kinds == {"int"} else None

    records = [fields_of(answer) for answer in answers]
    columns = {name: [record.get(name) for record in records] for name in names}
    if not hasattr(rows, "columns"):  # A list of dicts.
        return [
            {**row, **{name: columns[name][position] for name in names}}
            for position, row in enumerate(rows)
        ]
    is_pandas = hasattr(rows, "iloc")
    result = rows.copy() if is_pandas else rows
    for name, values in columns.items():
        if is_pandas:
            import pandas  # type: ignore[import-untyped]

            result[name] = pandas.Series(values, rows.index, pandas_dtype(values))
        else:
            result = result.with_columns(polars_column(name, values))
    return result


def polars_column(name: str, answers: list[Any]) -> Any:
    """Return the answers as a polars Series, with lists as a List and models as a Struct.

    Answers that no one dtype holds stay Objects.
    """
    import dataclasses
    import enum

    import polars

    def plain(value: Any) -> Any:
        """Convert a value to dicts, lists and scalars, which polars can store."""
        if isinstance(value, enum.Enum):
            return plain(value.value)
        if hasattr(type(value), "model_fields_set"):  # A pydantic model.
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
        """Return the one dtype that holds all these plain values, or raise TypeError."""
        given = [value for value in values if value is not None]
        kinds = {type(value) for value in given}
        if kinds == {list}:
            return polars.List(dtype_of([item for items in given for item in items]))
        if kinds == {dict}:
            keys = dict.fromkeys(key for record in given for key in record)
            fields = {key: dtype_of([record.get(key) for record in given]) for key in keys}
            return polars.Struct(fields)
        if kinds == {int, float}:
            return polars.Float64
        scalars = ("str", "int", "float", "bool", "bytes", "Decimal")
        times = ("date", "datetime", "time", "timedelta")
        if len(kinds) > 1 or any(kind.__name__ not in scalars + times for kind in kinds):
            raise TypeError("No dtype holds these.")
        return polars.Series(given).dtype

    values = [plain(answer) for answer in answers]
    try:
        return polars.Series(name, values, dtype_of(values))
    except (TypeError, ValueError, OverflowError, RuntimeError, polars.exceptions.PolarsError):
        return polars.Series(name, answers, polars.Object)


def as_masks(result: Any, names: list[str]) -> Any:
    """Make these columns of a frame, or for the name "" a Series, hold yes and no."""
    is_pandas = hasattr(result, "iloc")
    dtype = "boolean" if is_pandas else bool
    wanted = dtype if names == [""] else dict.fromkeys(names, dtype)
    return result.astype(wanted) if is_pandas else result.cast(wanted)


def column_called(rows: Any, name: str) -> Any:
    """Return the column of a frame or of dicts whose key reads as `name`, as 7 reads as "7"."""
    if hasattr(rows, "columns"):
        return rows[next(key for key in rows.columns if str(key) == name)]
    return [{str(key): value for key, value in row.items()}.get(name) for row in rows]


def value_in_full(value: Any) -> Any:
    """Return a value as text, or nested lists of text, for a checksum. `str` cuts long arrays."""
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
    if isinstance(value, list | tuple):
        return [value_in_full(each) for each in value]
    return str(value)


def answers_as(kind: Any, answers: list[Any], *, replied: bool = False) -> list[Any]:
    """Return recorded JSON answers as values of the type `kind`. None stays None.

    `replied` says that the model gave them in the text of a reply, and not through a tool.
    """
    import json
    import re

    import pydantic

    is_frame = getattr(kind, "__name__", "") == "DataFrame"
    adapter = pydantic.TypeAdapter(list[dict[str, Any]] if is_frame else kind)

    def is_only_wrapping(inner: Any) -> bool:
        """Tell whether `{"value": inner}` stands for `inner`, and is not itself the answer."""
        schema = adapter.json_schema()
        if replied and "properties" not in schema:  # Such a type is asked for under "value".
            return True
        definitions = schema.get("$defs", {})
        fields: list[str] = []
        for choice in schema.get("anyOf") or schema.get("oneOf") or [schema]:
            referred_name = choice.get("$ref", "").rpartition("/")[2]
            fields += definitions.get(referred_name, choice).get("properties", ())
        return isinstance(inner, dict) and bool(fields) and "value" not in fields

    def json_within(text: str) -> str:
        """Return what is in a code fence, or after a few opening words, or else all the text."""
        fenced = re.search(r"```\w*\s(.*)```", text, re.S)
        # The words end at a colon or before a bracket. Text that opens with a quote has none.
        after_words = r'(?!\s*")[^{\[]*?(?::|(?=[{\[]))(.*?)\.?\s*\Z'
        match = fenced or re.match(after_words, text, re.S)
        return match[1] if match else text

    def read(given: Any) -> Any:
        """Validate an answer, which a model may have put under "value", or into a string."""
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
        return read(json.loads(json_within(given)))

    def value_of(answer: Any) -> Any:
        return kind(read(answer)) if is_frame else read(answer)

    return [None if answer is None else value_of(answer) for answer in answers]


def variable_as(kind: Any, value: Any) -> Any:
    """Return the value converted to its declared type, as from 3 to 3.0."""
    import pydantic

    try:
        adapter = pydantic.TypeAdapter(kind)
    except pydantic.PydanticUserError:  # The type has a class that pydantic does not know.
        adapter = pydantic.TypeAdapter(kind, config={"arbitrary_types_allowed": True})
    return adapter.validate_python(value)
