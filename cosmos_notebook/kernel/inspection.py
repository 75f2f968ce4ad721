"""The usual looks at a value, with none of the agent's code and no property of the user's run."""

import ast
import inspect
import types
from functools import partial
from typing import Any

from ..masking.names import is_secret_name
from ..text import one_line
from ..turns.refusal import Refusal
from ..turns.turn import Image
from .caution import is_a, module_of, tried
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
    """A variable's name, and the attributes and keys that follow it."""
    node = tried(lambda: ast.parse(path[:500], mode="eval").body, None)
    steps = list[ast.expr]()
    while isinstance(node, ast.Attribute | ast.Subscript):
        steps.insert(0, node)
        node = node.value
    if not isinstance(node, ast.Name):
        raise Refusal(_ONLY_NAMES)
    return node.id, steps


def follow(value: Any, steps: list[ast.expr]) -> Any:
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
    described = describe(value)
    if not _is_table(value) or isinstance(described, Image):
        return described
    is_pandas = module_of(value).startswith("pandas")
    step = -(-len(value) // MAX_SUMMARISED_ROWS) or 1
    frame = value.to_frame() if len(value.shape) == 1 else value
    if is_pandas:
        columns = [c for _, c in frame.iloc[::step, :_MAX_COLUMNS].items()]
    else:
        columns = frame[:, :_MAX_COLUMNS].gather_every(step).get_columns()
    most = 20 if len(columns) == 1 else 5
    lines = [
        f"  {one_line(str(c.name), 60)}: {tried(partial(_summary, c, is_pandas, most), 'unknown')}"
        for c in columns
        if not is_secret_name(str(c.name))
    ]
    return "\n".join(
        [described, "Summary:" if step == 1 else f"Summary of one row in {step}:", *lines]
    )


def _summary(column: Any, is_pandas: bool, most: int) -> str:
    column = column.dropna() if is_pandas else column.drop_nulls()
    if not len(column):
        return "empty"
    is_number = column.dtype.kind in "iuf" if is_pandas else column.dtype.is_numeric()
    is_time = column.dtype.kind in "mM" if is_pandas else column.dtype.is_temporal()
    facts = [f"from {column.min()} to {column.max()}"] if is_time else []
    if is_number:
        quantiles = {"25%": 0.25, "median": 0.5, "75%": 0.75}
        figures = {"mean": column.mean(), "std": column.std(), "min": column.min()}
        figures |= {k: column.quantile(q, interpolation="linear") for k, q in quantiles.items()}
        figures["max"] = column.max()
        facts = [
            ", ".join(f"{k} {tried(partial(format, v, '.6g'), '?')}" for k, v in figures.items())
        ]
    counts = (
        column.value_counts()
        if is_pandas
        else column.rename("v").value_counts().sort(["count", "v"], descending=True)
    )
    top = list(counts.head(most).items() if is_pandas else counts.head(most).iter_rows())
    facts.append(f"{len(counts):,} distinct")
    if top[0][1] > 1 or not (is_number or is_time):
        facts.append("commonest " + ", ".join(f"{one_line(str(v), 40)} ({n:,})" for v, n in top))
    return "; ".join(facts)


def _is_table(value: Any) -> bool:
    return any(is_a(value, module, "DataFrame", "Series") for module in ("pandas", "polars"))


def _item(value: Any, key: Any) -> Any:
    if issubclass(type(value), dict):  # Not through __missing__, which may add the key.
        return dict(dict.items(value))[key]
    if type(value) in (list, tuple) or _is_table(value) or is_a(value, "numpy", "ndarray"):
        return tried(lambda: [value[key]], [])[0]
    raise TypeError


def _attribute(value: Any, name: str) -> Any:
    if name.startswith("__") or issubclass(type(value), types.ModuleType):
        raise TypeError
    if _is_table(value) or is_a(value, "numpy", "ndarray"):
        return getattr(value, name) if name in _TABLE_ATTRIBUTES else _item(value, name)
    found = inspect.getattr_static(value, name)
    if type(found) in (types.MemberDescriptorType, _TUPLE_FIELD):
        return found.__get__(value)
    if hasattr(type(found), "__get__") and not isinstance(found, types.FunctionType):
        raise Refusal(f"{name} is computed when it is read. Use python for it.")
    return found


_TUPLE_FIELD = type(inspect.ArgInfo.args)
