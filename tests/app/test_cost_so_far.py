import pytest

from cosmos_notebook.app.panel import cost_so_far
from cosmos_notebook.turns.usage import Usage

PRICED = Usage(input=10, cost=0.5)
UNPRICED = Usage(input=10)


@pytest.mark.parametrize(
    ("spent", "said"),
    [
        ([], "$0.00 so far"),
        ([PRICED, PRICED], "$1.00 so far"),
        ([PRICED, UNPRICED], "at least $0.50 so far"),
        ([UNPRICED], "cost unknown"),
    ],
)
def test_a_sum_that_lacks_a_price_says_so(spent, said):
    assert cost_so_far(spent) == said
