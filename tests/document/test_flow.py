"""Which variables a cell reads, sets and changes."""

import pytest

from cosmos_notebook.document.cells import Cell
from cosmos_notebook.document.flow import changed_between, names_in, resting_on
from cosmos_notebook.document.restarting import compounded_in, restarts_for


@pytest.mark.parametrize(
    ("source", "reads", "sets", "changes"),
    [
        ("a = 1\nb = a + c", "c", "a b", ""),
        ("df = df.dropna()", "df", "df", ""),
        ("n += 1", "n", "n", ""),
        ("df['x'] = y", "df y", "", "df"),
        ("model.fit(X)\ndf.drop(0, inplace=True)\nok.head()", "X df model ok", "", "df model"),
        ("def f(a):\n    b = a\n    return b + rate", "rate", "f", ""),
        ("for row in rows:\n    total = total + row", "rows total", "row total", ""),
        ("[i for i in xs]", "xs", "", ""),
        ("%%time\nimport pandas as pd\nt = pd.x", "", "pd t", ""),
        ("!ls\n%time z = w", "get_ipython w", "z", ""),
        ("this is not Python", "Python this", "", ""),
        ("def (", "", "", ""),
        ("[xs.append(i) for i in r]", "r xs", "", "xs"),
        ("df.query('a > @limit and b == \"x@y\"')", "df limit", "", ""),
        ("duckdb.sql('select * from df join lookup using (k)')", "df duckdb lookup", "", ""),
        ("top = np.sort(a)\nxs.sort()", "a np xs", "top", "xs"),
        ("for x in xs:\n    total += x", "total xs", "total x", ""),
        ("def f():\n    n = 0\n    n += 1", "", "f", ""),
    ],
)
def test_names(source, reads, sets, changes):
    found = names_in(source)
    assert [" ".join(sorted(each)) for each in vars(found).values()] == [reads, sets, changes]


@pytest.mark.parametrize(
    ("before", "after", "stale"),
    [
        ("import re\nn = 1", "import re\nn = 2", ["m = n + 1", "df['m'] = m", "df.sum()"]),
        ("import re\nn = 1", "import re, os\nn = 1", ["re.escape('a')"]),
        ("import re\nn = 1", "import re\n# The number.\nn = 1\nn", []),
    ],
)
def test_the_cells_that_rest_on_an_edit(before, after, stale):
    sources = ["m = n + 1", "re.escape('a')", "df['m'] = m", "df.sum()", "m = 0", "m"]
    cells = [Cell(each, "code", each, count=1) for each in sources]
    assert [each.source for each in resting_on(cells, changed_between(before, after))] == stale


@pytest.mark.parametrize(
    ("source", "compounds"),
    [
        ("df = df[df.a > 0]", True),
        ("df['a'] = df.a / unit", True),
        ("df[cols] = scale(df[cols])", True),
        ("df.loc[0, 'a'] *= 2", True),
        ("df.dropna(inplace=True)", True),
        ("del df['a']", True),
        ("df.append(1)", True),
        ("df['b'] = df.a / unit", False),
        ("df.fit(X)", False),
        ("df = load()\ndf = df.dropna()", False),
        ("def f():\n    df.append(1)", False),
    ],
)
def test_code_that_would_apply_its_change_twice(source, compounds):
    assert ("df" in compounded_in(source)) == compounds


def test_a_compounded_variable_is_rebuilt_with_all_that_its_maker_resets():
    sources = ["df = old()", "df, log = load()", "df.head()", "log.append(1)", "df['b'] = 1"]
    cells = [Cell(each, "code", each, count=1) for each in [*sources, "df = df[1:]", "df.sum()"]]
    restarts = restarts_for(cells, [cells[5]])
    assert sorted(map(cells.index, restarts)) == [1, 3, 4, 5]
    assert restarts_for(cells[5:], [cells[5]]) == []
    cells[5].failed = True
    assert restarts_for(cells, [cells[5]]) == []


def test_a_call_on_a_module_restarts_nothing():
    cells = [Cell(each, "code", each, count=1) for each in ("import os", "os.remove(name)")]
    assert restarts_for(cells, [cells[1]]) == []
