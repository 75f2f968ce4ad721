"""Bounded descriptions of values, for a model to read."""

import ast
import inspect
import linecache
import reprlib
import types
from collections.abc import Callable, Iterator
from functools import singledispatch
from itertools import islice
from typing import Any

from ..masking.names import is_secret, is_secret_name
from ..masking.patterns import mask_secrets
from ..outputs.charts import describe_chart
from ..text import cut_middle, one_line
from ..turns.images import picture, picture_of
from ..turns.turn import Image
from .caution import is_a, module_of, tried
from .databases import describe_database

MAX_DESCRIPTION = 8000
_MAX_COLUMNS = 60
_MAX_COUNTED_CELLS = 20_000_000
_ROWS = 5
_MAX_WORD = 16


@singledispatch
def describe(value: Any) -> str | Image:
    """What the agent is told about a value. Add your own types with `@describe.register`."""
    for module, name, describer in _LIBRARY_TYPES:
        if is_a(value, module, name):
            return describer(value)
    if tables := describe_database(value):
        return tables
    if isinstance(value, Iterator):
        return f"{type_name(value)}, an iterator that has not been consumed"
    if hasattr(type(value), "__dask_graph__") or type(value).__module__.startswith(_LAZY):
        return f"{type_name(value)}, lazy and not computed"
    if chart := describe_chart(value):
        return chart
    if hasattr(type(value), "_repr_png_") and (png := value._repr_png_()):
        return picture(png[0] if isinstance(png, tuple) else png)
    size = f" of {len(value):,} items" if isinstance(value, list | tuple | dict | set) else ""
    return f"{type_name(value)}{size}: {_BRIEF.repr(value)}"


@describe.register
def _text(value: str) -> str:
    return value


@describe.register
def _image(value: Image) -> Image:
    return value


@describe.register(type)
@describe.register(types.MethodType)
@describe.register(types.FunctionType)
def _source(value: Any) -> str:
    try:
        return inspect.getsource(value)
    except (OSError, TypeError):
        return _class_in_a_cell(value) or signature_of(value)


def signature_of(value: Any) -> str:
    return f"{value.__qualname__}{inspect.signature(value)}\n{inspect.getdoc(value) or ''}"


def _class_in_a_cell(kind: Any) -> str | None:
    """Python keeps no file for a class of `__main__`, so take the latest cell that defines it."""
    if not isinstance(kind, type) or kind.__module__ != "__main__":
        return None
    for entry in reversed(list(linecache.cache.values())):
        is_cell = len(entry) == 4 and entry[1] is None
        lines: list[str] = entry[2] if is_cell and len(entry) == 4 else []
        if any(f"class {kind.__name__}" in line for line in lines):
            for node in reversed(list(ast.walk(ast.parse("".join(lines))))):
                if isinstance(node, ast.ClassDef) and node.name == kind.__name__:
                    first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
                    return "".join(lines[first - 1 : node.end_lineno])
    return None


def safely_describe(
    value: Any,
    name: str = "",
    limit: int = MAX_DESCRIPTION,
    describer: Callable[[Any], str | Image] = describe,
) -> str | Image:
    """`describe`, bounded and masked. It raises only an interrupt."""
    if type(value) in (str, bytes, int) and is_secret(name.rstrip("'\"])"), value):
        return "*** (masked, because it looks like a secret)"
    try:
        described = describer(value)
        if isinstance(described, Image):
            return picture(described.data)
        text = str(described)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        text = f"{type_name(value)}, which could not be described: {type(error).__name__}"
    if len(text) > 100 * limit:
        half = limit // 2
        cut = f"\n… cut from {len(text):,} characters …\n"
        return (
            mask_secrets(text[: 2 * limit])[:half] + cut + mask_secrets(text[-2 * limit :])[-half:]
        )
    return cut_middle(mask_secrets(text), limit)


def type_name(value: Any) -> str:
    name = tried(lambda: type(value).__name__, "object")
    package = module_of(value).partition(".")[0]
    return name if package in ("builtins", "__main__") else f"{package}.{name}"


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 3
        self.maxlist = self.maxtuple = self.maxset = self.maxdict = self.maxdeque = 20
        self.maxstring = 400
        self.maxother = 4000
        self.maxlong = 400

    def repr_dict(self, x: dict[Any, Any], level: int) -> str:
        # reprlib sorts all the keys first.
        return super().repr_dict(dict(islice(x.items(), self.maxdict + 1)), level)

    def repr_set(self, x: set[Any], level: int) -> str:
        return super().repr_set(x if len(x) < 1000 else set(islice(x, self.maxset + 1)), level)

    def repr_bytes(self, x: bytes, level: int) -> str:
        return repr(x[: self.maxstring]) + "…" * (len(x) > self.maxstring)


def _table(title: str, columns: list[tuple[Any, Any, int]], width: int, rows: str) -> str:
    lines = [
        f"  {one_line(str(name), 60)} ({kind}): {nulls:,} null" for name, kind, nulls in columns
    ]
    more = [f"  … and {width - len(columns):,} more columns"] if width > len(columns) else []
    return "\n".join([title, *lines, *more, "First rows:", rows])


def _rows_to_show(height: int) -> int:
    return height if height <= 2 * _ROWS else _ROWS


def _pandas_frame(frame: Any, kind: str = "DataFrame") -> str:
    height, width = frame.shape
    shown = [frame.iloc[:, at] for at in range(min(width, _MAX_COLUMNS))]
    # Text columns take about ten times as long to check as numbers.
    weight = sum(1 if column.dtype.kind in "biufcmM" else 10 for column in shown)
    counted = min(height, _MAX_COUNTED_CELLS // max(1, weight))
    columns = [(c.name, c.dtype, int(c.iloc[:counted].isna().to_numpy().sum())) for c in shown]
    title = f"pandas.{kind}, {height:,} rows, {width:,} columns"
    title += f" (nulls counted in the first {counted:,} rows)" if counted < height else ""
    head = frame.iloc[: _rows_to_show(height), :_MAX_COLUMNS].copy()
    for at, column in enumerate(shown):
        name = str(column.name)
        longest = max(map(len, map(str, head.iloc[:, at])), default=0)
        are_words = name.lower() == "token" and longest < _MAX_WORD
        if is_secret_name(name) and not are_words:
            head.isetitem(at, "***")
    return _table(title, columns, width, head.to_string(max_colwidth=60))


def _polars_frame(frame: Any) -> str:
    shown = frame[:, :_MAX_COLUMNS]
    columns = [(each.name, each.dtype, each.null_count()) for each in shown.iter_columns()]
    rows = [
        _BRIEF.repr(row) for row in shown.head(_rows_to_show(frame.height)).iter_rows(named=True)
    ]
    title = f"polars.DataFrame, {frame.height:,} rows, {frame.width:,} columns"
    return _table(title, columns, frame.width, "\n".join(rows))


def _array(array: Any) -> str:
    return f"numpy.ndarray, shape {array.shape}, dtype {array.dtype}: {array.flat[:20]}"


_BRIEF = _Brief()
_LAZY = ("pyspark", "ibis", "duckdb", "_duckdb", "polars.lazyframe", "django.db.models.query")
_LIBRARY_TYPES: list[tuple[str, str, Callable[[Any], str | Image]]] = [
    ("pandas", "DataFrame", _pandas_frame),
    ("pandas", "Series", lambda series: _pandas_frame(series.to_frame(), "Series")),
    ("polars", "DataFrame", _polars_frame),
    ("polars", "Series", lambda series: _polars_frame(series.to_frame())),
    ("numpy", "ndarray", _array),
    ("matplotlib.figure", "Figure", picture_of),
    ("matplotlib.axes", "Axes", lambda axes: picture_of(axes.figure)),
    ("PIL.Image", "Image", picture_of),
    ("IPython.display", "Image", lambda image: picture(image.data)),
]
