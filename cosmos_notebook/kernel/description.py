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

from ..masking.names import is_secret, is_secret_in_column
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
_MAX_WORD = 16  # A "token" column whose values are shorter than this holds words, not secrets.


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
    if _is_lazy(value):
        return f"{type_name(value)}, lazy and not computed"
    if chart := describe_chart(value):
        return chart
    png = value._repr_png_() if hasattr(type(value), "_repr_png_") else None
    if png:
        return picture(png[0] if isinstance(png, tuple) else png)  # A tuple has metadata too.
    size = f" of {len(value):,} items" if isinstance(value, list | tuple | dict | set) else ""
    return f"{type_name(value)}{size}: {_BRIEF.repr(value)}"


def _is_lazy(value: Any) -> bool:
    """Whether the value is a query or a task graph, which showing it might compute."""
    kind = type(value)
    return hasattr(kind, "__dask_graph__") or kind.__module__.startswith(_LAZY_MODULES)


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
    """Return the source of a function or a class, or else its signature and docstring."""
    try:
        return inspect.getsource(value)
    except (OSError, TypeError):
        return _class_in_a_cell(value) or signature_of(value)


def signature_of(value: Any) -> str:
    return f"{value.__qualname__}{inspect.signature(value)}\n{inspect.getdoc(value) or ''}"


def _class_in_a_cell(kind: Any) -> str | None:
    """Return a class's source from the latest cell that defines it, or None if none does.

    `inspect` cannot find it, because Python keeps no file for a class of `__main__`.
    """
    if not isinstance(kind, type) or kind.__module__ != "__main__":
        return None
    for lines in _cells_newest_first():
        if not any(f"class {kind.__name__}" in line for line in lines):
            continue
        for node in reversed(list(ast.walk(ast.parse("".join(lines))))):
            if isinstance(node, ast.ClassDef) and node.name == kind.__name__:
                decorator_lines = [decorator.lineno for decorator in node.decorator_list]
                first_line = min([node.lineno, *decorator_lines])
                return "".join(lines[first_line - 1 : node.end_lineno])
    return None


def _cells_newest_first() -> Iterator[list[str]]:
    """Yield the lines of each cell that has run. In `linecache`, a cell has no modified time."""
    for entry in reversed(list(linecache.cache.values())):
        if len(entry) == 4:  # A shorter entry has not been loaded yet.
            _size, modified, lines, _path = entry
            if modified is None:
                yield lines


def safely_describe(
    value: Any,
    name: str = "",
    limit: int = MAX_DESCRIPTION,
    describer: Callable[[Any], str | Image] = describe,
) -> str | Image:
    """Describe a value in about `limit` characters at most, with its secrets masked.

    `name` is the expression that gave the value, and may show it to be a secret. If the describer
    raises anything but an interrupt, the description says so.
    """
    bare_name = name.rstrip("'\"])")  # So that `config["password"]` ends in its key.
    if type(value) in (str, bytes, int) and is_secret(bare_name, value):
        return "*** (masked, because it looks like a secret)"
    try:
        described = describer(value)
        if isinstance(described, Image):
            return picture(described.data)  # Checks it, and scales it down if need be.
        text = str(described)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        text = f"{type_name(value)}, which could not be described: {type(error).__name__}"
    return _masked_and_cut(text, limit)


def _masked_and_cut(text: str, limit: int) -> str:
    """Mask a text and then cut out its middle. In that order, no cut leaves half a secret."""
    is_huge = len(text) > 100 * limit
    if not is_huge:
        return cut_middle(mask_secrets(text), limit)
    # Masking all of a huge text is slow, so only its ends are masked, with a wide margin.
    half = limit // 2
    with_margin = 2 * limit
    start = mask_secrets(text[:with_margin])[:half]
    end = mask_secrets(text[-with_margin:])[-half:]
    return f"{start}\n… cut from {len(text):,} characters …\n{end}"


def type_name(value: Any) -> str:
    """Return the name of a value's type with its package, as in "pandas.DataFrame" or "int"."""
    name = tried(lambda: type(value).__name__, "object")
    package = module_of(value).partition(".")[0]
    return name if package in ("builtins", "__main__") else f"{package}.{name}"


class _BriefRepr(reprlib.Repr):
    """A `repr` that stays short and quick, however large the value is."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 3
        self.maxlist = self.maxtuple = self.maxset = self.maxdict = self.maxdeque = 20
        self.maxstring = 400
        self.maxother = 4000
        self.maxlong = 400

    def repr_dict(self, x: dict[Any, Any], level: int) -> str:
        # Cut it first, or reprlib would sort all the keys. One extra entry makes it add "...".
        return super().repr_dict(dict(islice(x.items(), self.maxdict + 1)), level)

    def repr_set(self, x: set[Any], level: int) -> str:
        return super().repr_set(x if len(x) < 1000 else set(islice(x, self.maxset + 1)), level)

    def repr_bytes(self, x: bytes, level: int) -> str:
        start = repr(x[: self.maxstring])
        return f"{start}…" if len(x) > self.maxstring else start


def _table_in_words(title: str, columns: list[tuple[Any, Any, int]], width: int, rows: str) -> str:
    """Lay out the description of a table.

    `columns` has the name, dtype and number of nulls of each column that is shown. `width` counts
    all the columns, and `rows` is the first rows as text.
    """
    lines = [
        f"  {one_line(str(name), 60)} ({kind}): {nulls:,} null" for name, kind, nulls in columns
    ]
    more = [f"  … and {width - len(columns):,} more columns"] if width > len(columns) else []
    return "\n".join([title, *lines, *more, "First rows:", rows])


def _rows_to_show(height: int) -> int:
    """Return how many rows to show: all of a short table, and the first few of a longer one."""
    return height if height <= 2 * _ROWS else _ROWS


def _pandas_frame(frame: Any, kind: str = "DataFrame") -> str:
    """Describe a frame's size, columns and first rows. `kind` is what the title calls it."""
    height, width = frame.shape
    shown = [frame.iloc[:, position] for position in range(min(width, _MAX_COLUMNS))]
    rows_counted = min(height, _most_rows_to_check_for_nulls(shown))
    columns = []
    for column in shown:
        nulls = int(column.iloc[:rows_counted].isna().to_numpy().sum())
        columns.append((column.name, column.dtype, nulls))
    title = f"pandas.{kind}, {height:,} rows, {width:,} columns"
    if rows_counted < height:
        title += f" (nulls counted in the first {rows_counted:,} rows)"
    return _table_in_words(title, columns, width, _first_pandas_rows(frame))


def _most_rows_to_check_for_nulls(columns: list[Any]) -> int:
    """Return how many rows of these pandas columns can be checked for nulls in a short time."""
    # Text takes about ten times as long to check as booleans, numbers and times.
    cost_of_a_row = sum(1 if column.dtype.kind in "biufcmM" else 10 for column in columns)
    return _MAX_COUNTED_CELLS // max(1, cost_of_a_row)


def _first_pandas_rows(frame: Any) -> str:
    """Return the first rows as text, with the values of secret columns masked."""
    head = frame.iloc[: _rows_to_show(len(frame)), :_MAX_COLUMNS].copy()
    for position in range(head.shape[1]):
        column = head.iloc[:, position]
        name = str(column.name)
        longest = max((len(str(cell)) for cell in column), default=0)
        holds_words = name.lower() == "token" and longest < _MAX_WORD
        if not holds_words and any(is_secret_in_column(name, cell) for cell in column):
            head.isetitem(position, "***")
    return str(head.to_string(max_colwidth=60))


def _polars_frame(frame: Any) -> str:
    """Describe a polars frame's size, columns and first rows."""
    shown = frame[:, :_MAX_COLUMNS]
    columns = [(each.name, each.dtype, each.null_count()) for each in shown.iter_columns()]
    rows = [
        _BRIEF.repr(row) for row in shown.head(_rows_to_show(frame.height)).iter_rows(named=True)
    ]
    title = f"polars.DataFrame, {frame.height:,} rows, {frame.width:,} columns"
    return _table_in_words(title, columns, frame.width, "\n".join(rows))


def _array(array: Any) -> str:
    return f"numpy.ndarray, shape {array.shape}, dtype {array.dtype}: {array.flat[:20]}"


_BRIEF = _BriefRepr()
_LAZY_MODULES = (
    "pyspark",
    "ibis",
    "duckdb",
    "_duckdb",
    "polars.lazyframe",
    "django.db.models.query",
)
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
