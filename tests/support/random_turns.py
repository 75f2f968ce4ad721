"""Random turns and edits by the user, with a check of every undo and redo against plain copies."""

import copy
from pathlib import PurePath

import numpy as np
import pandas as pd
import polars as pl

SET_UP = """
import collections, os, pathlib, shutil, types, numpy as np, pandas as pd, polars as pl
df = pd.DataFrame({'a': [3, 1, 2], 's': ['x', None, 'z'], 'l': [[1], [2], []]})
alias = df
series = pd.Series([1.0, None], name='s')
table = pl.DataFrame({'a': [1, 2], 'l': [[1], [2, 3]]})
array = np.array([[1.0, np.nan], [3, 4]])
nested = {'list': [1, [2]], 'set': {1}, 'array': np.arange(3), 'frame': df[['a']].copy()}
queue, box, raw = collections.deque([1]), types.SimpleNamespace(v=[0]), bytearray(b'ab')
hooks = [lambda n: box.v.append(n)]
pathlib.Path('old.txt').write_text('old')
os.makedirs('data/deep', exist_ok=True)
pathlib.Path('data/deep/a.txt').write_text('deep')
"""
NAMES = ["df", "alias", "series", "table", "array", "nested", "queue", "box", "raw", "made"]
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
    *("alias.iloc[0, 0] = N", "hooks[0](N)", "os.chmod('old.txt', 0o600)", "shutil.rmtree('data')"),
    *(
        "os.rename('data', 'moved')",
        "os.symlink('old.txt', 'link')",
        "open('link', 'w').write('N')",
    ),
    *("$ echo N >> old.txt", "$ rm old.txt", "$ mv old.txt new.txt", "$ cp old.txt new.txt"),
    *("$ mv data moved", "$ mv moved data", "$ rm -r data", "$ echo N > data/b.txt", "$ rm *.txt"),
]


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


def values_in(namespace):
    values = {name: copy.deepcopy(namespace.get(name)) for name in NAMES}
    for name, value in values.items():
        if isinstance(value, pd.DataFrame):  # pandas shares the objects in its cells.
            values[name] = value.map(copy.deepcopy).astype(value.dtypes)
            values[name].attrs = value.attrs
    return values


def differing(one, other):
    return {name for name in one | other if not equal(one.get(name), other.get(name))}


def a_change(random):
    return random.choice(CHANGES).replace("N", str(random.randint(5, 9)))


def check_a_day(desk, random, steps):
    """Returns how many things its undos and redos really moved.

    `desk` has `cell`, `turn`, `state` and `contents`, and `undo` and `redo`, which return the words
    on all that they did not move.
    """
    done = []  # Of each turn: the state before and after, and what others have changed since.
    undone = []
    moved = 0
    for _ in range(steps):
        step = random.choice(["turn", "turn", "turn", "edit", "undo", "undo", "undo", "redo"])
        was = desk.state()
        if step == "turn":
            desk.turn(*(a_change(random) for _ in range(random.randint(1, 3))))
            done.append((was, desk.state(), set()))
            undone.clear()
            continue
        source = done if step == "undo" else undone
        if step == "edit":
            desk.cell(a_change(random))
            strayed = differing(was, desk.state())
        elif source:
            before, after, others = turn = source.pop()
            (undone if step == "undo" else done).append(turn)
            contents = desk.contents()
            named = getattr(desk, step)()
            now = desk.state()
            assert contents <= desk.contents(), "A file's content was lost."
            strayed = differing(before if step == "undo" else after, now)
            assert not {name for name in strayed - others if not _is_named(name, named)}, named
            moved += len(differing(was, now))
        else:
            continue
        for _, _, others in [*done, *undone]:
            others |= strayed
    return moved


def _is_named(name, words):
    """A folder goes without saying where something in it is named, and may stand for its files."""
    by_folder = any(f"`{folder}/`" in words for folder in PurePath(name).parents)
    return f"`{name}`" in words or f"`{name}/" in words or by_folder
