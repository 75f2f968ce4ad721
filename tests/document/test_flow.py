"""Which variables a cell reads, sets and changes."""

import pytest

from cosmos_notebook.document.cells import Cell
from cosmos_notebook.document.flow import changed_between, names_in, resting_on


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
