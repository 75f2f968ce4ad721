"""The `inspect` tool's work: it follows a path such as `df["total"]`, and summarises tables.

The tool needs no approval, so nothing here may run the agent's code or a property of the user's.
"""

import ast
import inspect
import math
import types
from functools import partial
from typing import Any

from ..masking.names import is_secret_name
from ..text import one_line
from ..turns.refusal import Refusal
from ..turns.turn import Image
from .caution import is_a, tried
from .description import describe

MAX_SUMMARISED_ROWS = 500_000
_MAX_COLUMNS = 40
_TABLE_ATTRIBUTES = {
    "shape",
    "columns",
    "dtypes",
    "dtype",
    "index",
    "schema",
    "size",
    "ndim",
    "name",
}
_ONLY_NAMES = "inspect takes a plain name, with columns, keys or attributes. For more, use python."


def steps_in(path: str) -> tuple[str, list[ast.expr]]:
    """Split a path such as `model.scores["a"]` into its variable's name and the steps after it."""
    node = tried(lambda: ast.parse(path[:500], mode="eval").body, None)
    steps = list[ast.expr]()
    while isinstance(node, ast.Attribute | ast.Subscript):
        steps.insert(0, node)
        node = node.value
    if not isinstance(node, ast.Name):
        raise Refusal(_ONLY_NAMES)
    return node.id, steps


def follow(value: Any, steps: list[ast.expr]) -> Any:
    """Return what the attribute and key steps lead to.

    Raises Refusal if one is absent or unsafe.
    """
    for step in steps:
        try:
            if isinstance(step, ast.Subscript):
                value = _item(value, ast.literal_eval(step.slice))
            elif isinstance(step, ast.Attribute):
                value = _attribute(value, step.attr)
        except (LookupError, AttributeError):
            raise Refusal(f"There is no {ast.unparse(step)}.") from None
        except (ValueError, TypeError):
            raise Refusal(_ONLY_NAMES) from None
    return value


def with_summary(value: Any) -> str | Image:
    """Describe a value. For a table, add statistics of its first columns, bar secret ones."""
    described = describe(value)
    if not _is_table(value) or isinstance(described, Image):
        return described
    is_pandas = is_a(value, "pandas", "DataFrame", "Series")
    stride = max(1, math.ceil(len(value) / MAX_SUMMARISED_ROWS))  # A long table is sampled.
    columns = _sampled_columns(value, stride, is_pandas=is_pandas)
    max_commonest = 20 if len(columns) == 1 else 5
    lines = [described, "Summary:" if stride == 1 else f"Summary of one row in {stride}:"]
    for column in columns:
        name = str(column.name)
        if not is_secret_name(name):
            summary = tried(partial(_summary, column, is_pandas, max_commonest), "unknown")
            lines.append(f"  {one_line(name, 60)}: {summary}")
    return "\n".join(lines)


def _sampled_columns(table: Any, stride: int, *, is_pandas: bool) -> Any:
    """Return the first columns of a frame or a Series, with one row in every `stride`."""
    is_a_series = len(table.shape) == 1
    frame = table.to_frame() if is_a_series else table
    if is_pandas:
        return [column for _, column in frame.iloc[::stride, :_MAX_COLUMNS].items()]
    return frame[:, :_MAX_COLUMNS].gather_every(stride).get_columns()


def _summary(column: Any, is_pandas: bool, max_commonest: int) -> str:
    """Sum up a pandas or polars column in a line: its spread, distinct values and commonest."""
    column = column.dropna() if is_pandas else column.drop_nulls()
    if not len(column):
        return "empty"
    spread = _spread_of(column, is_pandas)
    distinct, commonest = _count_values(column, is_pandas, max_commonest)
    facts = [spread] if spread else []
    facts.append(f"{distinct:,} distinct")
    _, highest_count = commonest[0]
    if highest_count > 1 or not spread:  # Numbers or times that never repeat are not worth listing.
        listed = (f"{one_line(str(value), 40)} ({count:,})" for value, count in commonest)
        facts.append("commonest " + ", ".join(listed))
    return "; ".join(facts)


def _spread_of(column: Any, is_pandas: bool) -> str:
    """Return the statistics of numbers, the range of times, or "" for any other column."""
    is_number = column.dtype.kind in "iuf" if is_pandas else column.dtype.is_numeric()
    is_time = column.dtype.kind in "mM" if is_pandas else column.dtype.is_temporal()
    if is_number:
        return _statistics(column)
    return f"from {column.min()} to {column.max()}" if is_time else ""


def _count_values(
    column: Any, is_pandas: bool, max_commonest: int
) -> tuple[int, list[tuple[Any, int]]]:
    """Return the number of distinct values, and the commonest ones, each with its count."""
    if is_pandas:
        counts = column.value_counts()
        return len(counts), list(counts.head(max_commonest).items())
    # Renamed, in case the column is itself called "count".
    counts = column.rename("v").value_counts().sort(["count", "v"], descending=True)
    return len(counts), list(counts.head(max_commonest).iter_rows())


def _statistics(column: Any) -> str:
    """Return a numeric column's mean, deviation and quartiles, with "?" for one that it lacks."""
    figures = {"mean": column.mean(), "std": column.std(), "min": column.min()}
    for label, fraction in {"25%": 0.25, "median": 0.5, "75%": 0.75}.items():
        figures[label] = column.quantile(fraction, interpolation="linear")
    figures["max"] = column.max()
    words = []
    for label, figure in figures.items():
        number = tried(partial(format, figure, ".6g"), "?")
        words.append(f"{label} {number}")
    return ", ".join(words)


def _is_table(value: Any) -> bool:
    return any(is_a(value, module, "DataFrame", "Series") for module in ("pandas", "polars"))


def _item(value: Any, key: Any) -> Any:
    """Return `value[key]`. Raises TypeError for a type whose lookup could run the user's code."""
    if issubclass(type(value), dict):  # Not through __missing__, which may add the key.
        return dict(dict.items(value))[key]
    if type(value) in (list, tuple) or _is_table(value) or is_a(value, "numpy", "ndarray"):
        # Any failure leaves the list empty, and so becomes an IndexError: there is no such item.
        item_if_any: list[Any] = tried(lambda: [value[key]], [])
        return item_if_any[0]
    raise TypeError


def _attribute(value: Any, name: str) -> Any:
    """Return a stored attribute, or a table's column, without running a property.

    Raises TypeError for a dunder name or a module, and Refusal for an attribute that is computed.
    """
    if name.startswith("__") or issubclass(type(value), types.ModuleType):
        raise TypeError
    if _is_table(value) or is_a(value, "numpy", "ndarray"):
        return getattr(value, name) if name in _TABLE_ATTRIBUTES else _item(value, name)
    member = inspect.getattr_static(value, name)
    if type(member) in (types.MemberDescriptorType, _TUPLE_FIELD):
        return member.__get__(value)  # A slot or a named tuple's field: no code runs.
    is_a_descriptor = hasattr(type(member), "__get__")
    if is_a_descriptor and not isinstance(member, types.FunctionType):
        raise Refusal(f"{name} is computed when it is read. Use python for it.")
    return member


_TUPLE_FIELD = type(inspect.ArgInfo.args)  # The descriptor type of any named tuple's field.
