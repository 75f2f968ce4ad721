"""Each pair differs in one place that a careless fingerprint would miss."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest

from cosmos_notebook.digests import OPAQUE
from cosmos_notebook.kernel.fingerprints import fingerprint

PAIRS = [
    ("1", "1.0"),
    ("1", "True"),
    ("[1, 2]", "(1, 2)"),
    ("{'a', 'b', 'c'}", "{'a', 'b', 'd'}"),
    ("np.arange(10**5)", "np.where(np.arange(10**5) == 777, 0, np.arange(10**5))"),
    ("np.zeros((2, 3))", "np.zeros((3, 2))"),
    ("pd.DataFrame({'a': [1]})", "pd.DataFrame({'b': [1]})"),
    ("pd.DataFrame({'a': [1]})", "pd.DataFrame({'a': [1]}, index=[5])"),
    ("pd.DataFrame({'a': [[1], 'x']})", "pd.DataFrame({'a': [[2], 'x']})"),
    ("pd.Series(['a', None])", "pd.Series(['a', 'None'])"),
    ("pd.Series([*'ab'], dtype='category')", "pd.Series([*'ba'], dtype='category')"),
    ("pd.to_datetime(pd.Series([0]))", "pd.to_datetime(pd.Series([0]), utc=True)"),
    ("pd.Series(['a', None], dtype=object)", "pd.Series(['a', 'None'], dtype=object)"),
    ("pd.Series([[1], [2, 3]])", "pd.Series([[1, 2], [3]])"),
    ("pd.Series([{'a', 'b', 'c'}])", "pd.Series([{'a', 'b', 'd'}])"),
    ("pd.Series([date(2020, 1, 1), None])", "pd.Series([None, date(2020, 1, 1)])"),
    ("pd.Series([Decimal('1.0'), None])", "pd.Series([Decimal('1.00'), None])"),
    ("arrow([[1], [2, 3], None])", "arrow([[1, 2], [3], None])"),
    ("arrow([{'a': 'x', 'b': True}])", "arrow([{'a': 'x', 'b': False}])"),
    ("arrow([date(2020, 1, 1), None])", "arrow([date(2020, 1, 2), None])"),
    ("arrow([Decimal(1), Decimal(2)])[1:]", "arrow([Decimal(1), Decimal(3)])[1:]"),
    ("arrow([b'a', b''])", "arrow([b'', b'a'])"),
    ("pl.DataFrame({'a': [1, 2]})", "pl.DataFrame({'a': [2, 1]})"),
    ("(lambda n: lambda: n)(1)", "(lambda n: lambda: n)(2)"),
    ("lambda: 1", "lambda: 2"),
    ("Point(1)", "Point(2)"),
    ("Model(x=1)", "Model(x=2)"),
    ("cycle(1)", "cycle(2)"),
    ("[1, threading.Lock()]", "[2, threading.Lock()]"),
    ("{'n': 1, 'db': sqlite3.connect(':memory:')}", "{'n': 2, 'db': sqlite3.connect(':memory:')}"),
    ("Point([1, threading.Lock()])", "Point([2, threading.Lock()])"),
    ("Holder(1)", "Holder(2)"),
    ("functools.cache(lambda: 1)", "functools.cache(lambda: 2)"),
    ("pydantic.create_model('M', x=(int, 1))", "pydantic.create_model('M', x=(int, 2))"),
    ("enum.Enum('E', {'a': 1})", "enum.Enum('E', {'a': 2})"),
    ("type('C', (), {'s': {1}})", "type('C', (), {'s': {2}})"),
    ("drawn(1)", "drawn(2)"),
    ("[1, iter([])]", "[2, iter([])]"),
]
SCRIPT = """
import dataclasses, enum, functools, json, sqlite3, sys, threading
from datetime import date
from decimal import Decimal
import numpy as np, pandas as pd, polars as pl, pyarrow, pydantic
from cosmos_notebook.kernel.fingerprints import fingerprint
Point = dataclasses.make_dataclass('Point', ['x'])
Point.__module__ = '__main__'
class Model(pydantic.BaseModel):
    x: int
class Holder:
    def __init__(self, n):
        self.n, self.db = n, sqlite3.connect(':memory:')
def drawn(n):
    from matplotlib.figure import Figure
    return Figure().subplots().plot([0, n])[0].figure
def arrow(items):
    return pd.Series(pd.arrays.ArrowExtensionArray(pyarrow.array(items)))
def cycle(n):
    items = [n]
    items.append(items)
    return items
print(json.dumps({each: fingerprint(eval(each)) for each in sys.argv[1:]}))
"""


@pytest.fixture(scope="module")
def two_processes():
    argv = [sys.executable, "-c", SCRIPT, *(each for pair in PAIRS for each in pair)]
    runs = [subprocess.check_output(argv, env=os.environ | {"PYTHONHASHSEED": s}) for s in "12"]
    return [*map(json.loads, runs)]


@pytest.mark.parametrize(("one", "other"), PAIRS)
def test_equal_across_processes_and_different_for_a_change(two_processes, one, other):
    first, second = two_processes
    assert first[one] == second[one]
    assert first[one] != first[other]


@pytest.mark.parametrize("items", [["a", None, "é"], ["a", "", "b"], []])
def test_text_has_one_fingerprint_with_or_without_pyarrow(items):
    stored = [pd.Series(items, dtype=pd.StringDtype(each)) for each in ("python", "pyarrow")]
    assert fingerprint(stored[0]) == fingerprint(stored[1])
    assert not fingerprint(stored[0]).startswith(OPAQUE)


def test_a_polars_fingerprint_comes_from_the_values_alone(monkeypatch):
    import polars

    def frame(last=3):
        rows = {"n": [1, None, last], "s": ["a", "b", None], "l": [[1], [], [2, last]]}
        return polars.DataFrame(rows | {"r": [{"x": 1.5}, None, {"x": 2.5}]})

    usual = fingerprint(frame())
    monkeypatch.delattr(polars.DataFrame, "hash_rows")
    assert fingerprint(polars.concat([frame()[:1], frame()[1:]], rechunk=False)) == usual
    assert fingerprint(frame(4)) != usual
    monkeypatch.delitem(sys.modules, "numpy")
    assert fingerprint(frame()) == usual
