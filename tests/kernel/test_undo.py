"""Generated changes, in a real shell with no agent."""

import copy
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from IPython.core.interactiveshell import InteractiveShell

from cosmos_notebook.kernel.tools import Kernel, KernelTools
from cosmos_notebook.tools.effects import TurnEffects

SET_UP = """
import collections, pathlib, types, numpy as np, pandas as pd, polars as pl
df = pd.DataFrame({'a': [3, 1, 2], 's': ['x', None, 'z'], 'l': [[1], [2], []]})
series = pd.Series([1.0, None], name='s')
table = pl.DataFrame({'a': [1, 2], 'l': [[1], [2, 3]]})
array = np.array([[1.0, np.nan], [3, 4]])
nested = {'list': [1, [2]], 'set': {1}, 'array': np.arange(3), 'frame': df[['a']].copy()}
queue, box, raw = collections.deque([1]), types.SimpleNamespace(v=[0]), bytearray(b'ab')
"""
NAMES = ["df", "series", "table", "array", "nested", "queue", "box", "raw", "made"]
CHANGES = [
    *("df.loc[0, 'a'] = N", "df.dropna(inplace=True)", "df['new'] = N", "del df['s']"),
    *("df.sort_values('a', inplace=True)", "df.columns = df.columns.str.upper()"),
    *("df.index.name = 'i'", "df['a'] = df['a'].astype(float)", "df.l[0].append(N)"),
    *("df.set_index('a', inplace=True)", "df.attrs['n'] = N", "df = df.head(1)", "del df"),
    *("series.fillna(N, inplace=True)", "series.name = 'N'", "series[9] = N"),
    *("table.extend(table.clone())", "table[0, 'a'] = N", "table.columns = ['b', 'l']"),
    "table.replace_column(1, pl.Series('l', [[1, 2], [3]]))",
    *("array *= N", "array[0] = N", "array.T[1, 1] = N", "array.resize((4,), refcheck=False)"),
    *("nested['list'][1].append(N)", "nested['set'].add(N)", "nested['array'][0] = N"),
    *("nested['frame'].iloc[0, 0] = N", "nested.pop('list')", "nested.clear()"),
    *("made = nested['list']", "made.append(N)", "made = array[0]", "made[0] = N", "made = df"),
    *(
        "queue.appendleft(N)",
        "box.v.append(N)",
        "box.w = N",
        "raw[0] = N",
        "array, raw = raw, array",
    ),
    *("open('old.txt', 'a').write('N')", "pathlib.Path('new.txt').write_text('N')"),
    *("pathlib.Path('old.txt').unlink()", "pathlib.Path('old.txt').rename('new.txt')"),
    "df.to_csv('old.txt')",
]
statements = st.builds(
    lambda change, number: change.replace("N", str(number)),
    st.sampled_from(CHANGES),
    st.integers(5, 9),
)


def equal(one, other):
    if type(one) is not type(other):
        return False
    if isinstance(one, pd.DataFrame | pd.Series):
        labels = [(t.index.names, getattr(t, "name", 0), t.attrs) for t in (one, other)]
        return one.equals(other) and labels[0] == labels[1]
    if isinstance(one, dict):
        return list(one) == list(other) and all(equal(one[key], other[key]) for key in one)
    if isinstance(one, np.ndarray):
        return np.array_equal(one, other, equal_nan=True)
    return one.equals(other) if isinstance(one, pl.DataFrame) else one == other


def state(namespace):
    values = {name: copy.deepcopy(namespace.get(name)) for name in NAMES}
    if isinstance(frame := values["df"], pd.DataFrame):  # pandas shares the objects in its cells.
        values["df"] = frame.map(copy.deepcopy).astype(frame.dtypes)
    files = [Path(name) for name in ("old.txt", "new.txt")]
    return values | {path.name: path.exists() and path.read_text() for path in files}


def differing(one, other):
    return [name for name in one if not equal(one[name], other[name])]


def after_plain_python(sources):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        namespace = {}
        exec(SET_UP, namespace)
        Path("old.txt").write_text("old")
        for source in sources:
            try:
                exec(source, namespace)
            except Exception:
                continue  # Some changes rule out later ones, for the agent too.
        return state(namespace)


def after_undo(shell, sources):
    """The names that differ from before, and what undo said that it had not restored."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shell.user_ns.pop("made", None)
        exec(SET_UP, shell.user_ns)
        Path("old.txt").write_text("old")
        before, tools = state(shell.user_ns), KernelTools(Kernel(shell))
        effects = TurnEffects(Path.cwd())
        for source in sources:
            tools.run(source, effects, lambda _: None)
        assert not differing(after_plain_python(sources), state(shell.user_ns)), "It did not run."
        tools.changes.conclude(effects.changes)
        effects.changes.conclude()
        undone, now = effects.changes.undo(), state(shell.user_ns)
    assert not undone.kept
    return differing(before, now), undone.lasting


@pytest.fixture(scope="module")
def shell():
    return InteractiveShell()


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=200)
@given(
    st.lists(st.lists(statements, min_size=1, max_size=3).map("\n".join), min_size=1, max_size=4)
)
def test_after_undo_each_value_and_file_is_as_it_was(shell, sources):
    assert after_undo(shell, sources) == ([], [])


def test_a_value_over_the_limit_is_named(shell):
    with patch("cosmos_notebook.kernel.changes.MAX_COPIED_BYTES", 16):
        differ, named = after_undo(shell, ["array[0] = 7\nraw[0] = 7"])
    assert differ == ["array", "raw"]
    assert named == ["`array`", "`raw`"]
