"""The notebook whose recordings and maps are in release-2."""

DATA = """\
import pandas as pd
import polars as pl
from pydantic import BaseModel
from cosmos_notebook import auggie

class Problem(BaseModel):
    column: str

@auggie.tool(safe=True)
def rate(currency: str) -> float:
    return 0.5

orders = pd.DataFrame({'total': [5, -1, 7], 'region': ['north', None, 'east']})
stock = pl.DataFrame({'sku': ['a', 'b'], 'left': [3, 0]})
open('notes.txt', 'w').write('Totals are in cents.');"""
CELLS = [
    DATA,
    "%%auggie -o summary\nDescribe $`orders` and $`stock`",
    "%%auggie\nPut the positive rows in `clean`",
    "print('accuracy', 0.9)",
    "%%auggie\nIs that good?",
    "%%auggie -o problems --as list[Problem]\nWhat is wrong with the result above?",
    "%%auggie --session other --model large --thinking low -o euros --as float\nIn euros?",
    "%%auggie -o left --as int\nHow many are left?",
    "regions = auggie.map('Is {region} cold?', rows=orders, returns=bool)",
    "found = auggie.map('Check {sku}', rows=stock, returns=Problem)",
    "doubled = auggie.map(['double 2', 'double 4'], returns=int, workers=1, tools='all')",
    "%%auggie\nWrite a report",
]
RESULT = (
    "(summary, clean.total.tolist(), problems[0].column, euros, left,"
    " regions.dropna().tolist(), found.struct.field('column').to_list(), doubled)"
)
EXPECTED = ("Three orders.", [5, 7], "total", 6.0, 3, [True, False], ["a", "b"], [4, 8])


def run(kernel, **options):
    return [kernel.attempt(source, f"cell-{at}", **options) for at, source in enumerate(CELLS)]
