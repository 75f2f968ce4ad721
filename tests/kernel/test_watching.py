"""For each kind of value: a change is never passed over, and a reading is never called one."""

import pickle

import pandas as pd
import pytest

from cosmos_notebook.changes.change import Fate

pytestmark = pytest.mark.filterwarnings("ignore")
IMPORTS = """
import collections, dataclasses, datetime, functools, io, random, sqlite3
import duckdb, numpy as np, pandas as pd, polars as pl, pyarrow as pa, pydantic
import scipy.sparse as sparse, statsmodels.api as sm
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
X, y = np.array([[0.0], [1], [2], [4]]), np.array([1.0, 2, 2, 5])
def frame(): return pd.DataFrame({'a': [1, 2], 'b': [1.5, None], 's': ['p', 'q']})
"""
SLOTTED = "@dataclasses.dataclass(slots=True)\nclass P:\n    n: int\nx = P(1)"
CACHING = "class C:\n    @functools.cached_property\n    def n(self): return 1\nx = C()"
COUNTER = (
    "def make():\n    n = 0\n    def x(by):\n        nonlocal n\n        n += by\n        return n"
)
# How it is made, read and changed, and an expression that shows the change.
RESTORED = {
    "frame": ("x = frame()", "x.describe(); x.values; x.T", "x.dropna(inplace=True)", "x.shape"),
    "frame's cell": ("x = frame()", "x.iloc[0]", "x.iloc[0, 0] = 9", "x.a.tolist()"),
    "frame's text": ("x = frame()", "x.s.str.upper()", "x.loc[0, 's'] = 'z'", "x.s.tolist()"),
    "past copy-on-write": ("x = frame()", "x.a.array", "x.a.array[0] = 9", "x.a.tolist()"),
    "index's type": ("x = frame()", "x.loc[1]", "x.index = x.index.astype(float)", "x.index.dtype"),
    "columns' type": (
        "x = pd.DataFrame([[1, 2]])",
        "x[0]",
        "x.columns = x.columns.astype(object)",
        "x.columns.dtype",
    ),
    "categories' order": (
        "x = frame().astype({'s': 'category'})",
        "x.s.cat.categories",
        "x['s'] = x.s.cat.reorder_categories(['q', 'p'])",
        "x.s.cat.categories.tolist()",
    ),
    "a category": (
        "x = pd.Series(['p', 'q'], dtype='category')",
        "x.value_counts()",
        "x.array[0] = 'q'",
        "x.tolist()",
    ),
    "attrs": (
        "x = frame(); x.attrs['w'] = np.ones(3)",
        "x.head(1); x.copy()",
        "x.attrs['w'][0] = 5",
        "x.attrs['w'].tolist()",
    ),
    "many blocks": (
        "x = frame(); x['c'] = 3; x['d'] = 4",
        "x._consolidate_inplace(); x.sum(numeric_only=True)",
        "x.loc[0, 'd'] = 0",
        "x.d.tolist()",
    ),
    "nullable": ("x = pd.Series([1, None], dtype='Int64')", "x.sum()", "x[1] = 2", "x.sum()"),
    "zoned times": (
        "x = pd.Series(pd.date_range('2026', periods=2, tz='UTC'))",
        "x.dt.day",
        "x[0] = x[1]",
        "x.tolist()",
    ),
    "Arrow column": ("x = pd.Series([1], dtype='int64[pyarrow]')", "x.sum()", "x[0] = 2", "x[0]"),
    "index": ("x = pd.Index([1, 2])", "x.get_loc(2)", "x.name = 'n'", "x.name"),
    "groupby": ("x = frame().groupby('s')", "x.a.sum(); x.groups", "x.obj['a'] = 0", "x.obj.a[0]"),
    "array": ("x = np.arange(4.0)", "x.mean()", "x[1:][0] = 9", "x.tolist()"),
    "masked array": (
        "x = np.ma.array([1, 2], mask=[0, 0])",
        "x.sum()",
        "x[0] = np.ma.masked",
        "x.sum()",
    ),
    "generator": ("x = np.random.default_rng(0)", "repr(x)", "x.random()", "x.bit_generator.state"),
    "polars": ("x = pl.DataFrame({'a': [1, 2]})", "x.describe()", "x[0, 'a'] = 9", "x.rows()"),
    "polars series": ("x = pl.Series([1, 2])", "x.sum()", "x.append(x.clone())", "x.to_list()"),
    "polars objects": (
        "x = pl.DataFrame({'o': pl.Series([{'n': 1}], dtype=pl.Object)})",
        "x.height",
        "x['o'][0]['n'] = 2",
        "x['o'][0]",
    ),
    "Arrow table": (
        "x = [pa.table({'a': [1]})]",
        "x[0].to_pandas()",
        "x[0] = x[0][:0]",
        "len(x[0])",
    ),
    "estimator": ("x = LinearRegression().fit(X, y)", "x.predict(X)", "x.fit(X, -y)", "x.coef_[0]"),
    "pipeline": (
        "x = make_pipeline(StandardScaler(), LinearRegression()).fit(X, y)",
        "x.score(X, y); repr(x)",
        "x.fit(2 * X, y)",
        "x.predict(X).tolist()",
    ),
    "sparse": ("x = sparse.csr_matrix(np.eye(2))", "x.sum(); x.T @ x", "x[0, 1] = 5", "x.sum()"),
    "records": ("x = [{'n': n} for n in range(200)]", "x[5]['n']", "x[5]['n'] = 0", "x[5]"),
    "default dict": ("x = collections.defaultdict(list)", "x.get(1)", "x[1].append(2)", "dict(x)"),
    "ordered dict": (
        "x = collections.OrderedDict(a=1, b=2)",
        "x['a']",
        "x.move_to_end('a')",
        "[*x]",
    ),
    "counter": ("x = collections.Counter('ab')", "x.most_common()", "x.update('a')", "dict(x)"),
    "set": ("x = {1, 2}", "3 in x", "x.add(3)", "sorted(x)"),
    "named tuple": ("x = collections.namedtuple('T', 'v')([1])", "x.v", "x.v.clear()", "x.v"),
    "class attribute": ("class x: rate = 1", "x().rate", "x.rate = 2", "x.rate"),
    "slotted dataclass": (SLOTTED, "repr(x)", "x.n = 2", "x.n"),
    "cached property": (CACHING, "x.n", "x.other = 2", "hasattr(x, 'other')"),
    "pydantic": (
        "class M(pydantic.BaseModel):\n    n: int\nx = M(n=1)",
        "x.model_dump()",
        "x.n = 2",
        "x.n",
    ),
    "closure": (COUNTER + "\n    return x\nx = make()", "x.__name__", "x(1)", "x(0)"),
    "text buffer": ("x = io.StringIO('a')", "x.getvalue()", "x.write('b')", "x.getvalue()"),
    "random": ("x = random.Random(0)", "x.getstate()", "x.random()", "x.getstate()"),
}
OPAQUE = {
    "statsmodels": ("x = sm.OLS(y, X).fit()", "x.summary()", "x.remove_data()"),
    "DuckDB": (
        "x = duckdb.connect()",
        "x.sql('select 1').fetchall()",
        "x.sql('create table t (a int)')",
    ),
    "SQLite": (
        "x = sqlite3.connect(':memory:')",
        "x.total_changes",
        "x.execute('create table t (a)')",
    ),
    "iterator": ("x = iter([1, 2])", "repr(x)", "next(x)"),
    "mapped file": ("x = np.memmap('m', mode='w+', shape=4)", "x.sum()", "x[0] = 1"),
    "unordered sparse": (
        "x = sparse.csr_matrix(([1, 2], [1, 0], [0, 2]), shape=(1, 2))",
        "x.sort_indices()",
        "x.data[0] = 9",
    ),
}


def through_another_name(code):
    """The turn's own code then never names the variable."""
    return "def act(x):\n" + f"    {code}\nhidden = [lambda: act(globals()['x'])]"


def run(desk, *calls):
    changes = desk.turn(*calls)
    assert not [each.text for each in desk.outcomes if each.failed]
    return changes


@pytest.mark.parametrize("kind", RESTORED | OPAQUE)
def test_reading_is_no_change(desk, kind, capfd):
    make, read, *_ = (RESTORED | OPAQUE)[kind]
    desk.cell(IMPORTS + make)
    assert not run(desk, read).in_words
    assert desk.undo().doubts == (["`x`"] if kind in OPAQUE else [])
    assert "panic" not in capfd.readouterr().err + desk.outcomes[0].text


@pytest.mark.parametrize("directly", [True, False])
@pytest.mark.parametrize("kind", RESTORED)
def test_a_change_is_restored_and_redone(desk, kind, directly):
    def seen():
        return pickle.dumps(repr(eval(shown, desk.names)))

    make, _, change, shown = RESTORED[kind]
    desk.cell(f"{IMPORTS}{make}\n{through_another_name(change)}")
    before = seen()
    assert "changed `x` in place" in str(run(desk, change if directly else "hidden[0]()").in_words)
    after = seen()
    assert after != before
    assert "`x`" in desk.undo().those(Fate.MOVED)
    assert seen() == before
    desk.redo()
    assert seen() == after


@pytest.mark.parametrize("kind", OPAQUE)
def test_a_change_that_cannot_be_seen_is_not_passed_over(desk, kind):
    make, _, change = OPAQUE[kind]
    desk.cell(f"{IMPORTS}{make}\n{through_another_name(change)}")
    run(desk, "hidden[0]()")
    assert "`x`" in desk.undo().doubts


@pytest.mark.parametrize(
    "calls",
    [
        ["part = orders", "part.dropna(inplace=True)"],
        ["for step in steps: step()"],
        ["cleaner.run()"],
        ["%run -i tidy.py"],
        ["%%time\n" + "# A long cell.\n" * 200 + "orders.dropna(inplace=True)"],
    ],
)
def test_the_users_rows_come_back_however_they_were_dropped(desk, calls):
    desk.cell(IMPORTS + "orders = frame()\nsteps = [lambda: orders.dropna(inplace=True)]")
    desk.cell("class Cleaner:\n    def run(self): self.table.dropna(inplace=True)")
    desk.cell("cleaner = Cleaner(); cleaner.table = orders")
    (desk.folder / "tidy.py").write_text("orders.dropna(inplace=True)")
    assert "changed `orders` in place: 2 → 1 rows" in run(desk, *calls).in_words
    assert "`orders`" in desk.undo().those(Fate.MOVED)
    assert len(desk.names["orders"]) == 2


def test_a_write_through_a_view_leaves_the_parent_frame(desk):
    desk.cell(IMPORTS + "orders = frame()\nview = orders['a']")
    run(desk, "view.iloc[0] = 9")
    assert desk.names["orders"].a[0] == (9 if pd.__version__ < "3" else 1)
    desk.undo()
    assert (desk.names["orders"].a[0], desk.names["view"][0]) == (1, 1)


def test_looking_runs_none_of_the_users_code(desk):
    desk.cell("""
looks = []
class Model(dict):
    def __getstate__(self): return self.__dict__.pop('weights')
    def __iter__(self): looks.append('iter'); return super().__iter__()
    def __eq__(self, other): looks.append('eq')
    def __len__(self): looks.append('len'); return 0
    def __getattr__(self, name): looks.append(name); raise AttributeError(name)
model = Model(a=1)
model.weights = [1]
""")
    run(desk, "model.weights.append(2)")
    desk.undo()
    assert (desk.names["model"].weights, desk.names["looks"]) == ([1], [])
