"""Which results count as changed."""

import pytest

from cosmos_notebook.checking.results import Earlier, changes_in
from cosmos_notebook.document.cells import Cell


@pytest.mark.parametrize(
    ("old", "new", "differs"),
    [
        ("0.95999999999999996", "np.float64(0.96)", False),
        ("array([ 1.  ,  0.5 ])", "array([1. , 0.5])", False),
        ("0.95999999999999996", "np.float64(0.9601)", True),
        ("1.10", "1.1", True),
    ],
)
def test_a_number_goes_by_its_value(old, new, differs):
    def shown(text):
        return [{"output_type": "execute_result", "data": {"text/plain": text}}]

    changes = changes_in({Cell("a", "code", "x"): shown(new)}, [Earlier("then", {"a": shown(old)})])
    assert bool(list(changes)) == differs
