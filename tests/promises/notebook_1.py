"""The notebook whose recordings are in release-1. It changes only as CHANGELOG.md says."""

DATA = """\
import pandas as pd
from pydantic import BaseModel
from cosmos_notebook import auggie
class Problem(BaseModel):
    column: str
@auggie.tool(safe=True)
def rate(currency: str) -> float:
    return 0.5
when = pd.to_datetime([0, 86_400, None], unit='s', utc=True)
orders = pd.DataFrame({'total': [5, -1, 7], 'region': ['north', None, 'east'], 'when': when})
open('notes.txt', 'w').write('Totals are in cents.');"""

CELLS = [
    DATA,
    "%%auggie -o summary\nDescribe $`orders`, auggie",
    "%%auggie\nPut the positive rows in `clean`",
    "print('accuracy', 0.9)",
    "%%auggie\nIs that good?",
    "len(clean)",
    "%%auggie -o problems --as list[Problem]\nWhat is wrong with the result above?",
    "orders.total.sum() / count",
    "%%auggie\nWhy did that fail?",
    "%%auggie --session other --model large --thinking low -o euros --as float\nIn euros?",
    "doubled = auggie.map(['double 2', 'double 4'], returns=int, workers=1, tools='all')",
]
RESULT = "(summary, clean.total.tolist(), problems[0].column, euros, doubled)"
EXPECTED = ("Three orders.", [5, 7], "total", 6.0, [4, 8])


def run(kernel, **options):
    return [kernel.attempt(source, f"cell-{at}", **options) for at, source in enumerate(CELLS)]
