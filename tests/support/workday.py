"""A notebook of 14 turns, and the untidy order in which a person wrote it."""

from cosmos_notebook.testing import Reply

from .replaying import never_the_same
from .world import calls

SALES = "region,total\nnorth,5\nsouth,-1\nnorth,7\neast,3\n"
_LOAD = "%load_ext cosmos_notebook\n%config Auggie.approve = 'auto'\nimport pandas as pd"
_ADDED = [{"code": "# Findings", "kind": "markdown"}, {"code": "clean.total.sum()"}]
_CALLS = {
    "What is in this folder?": [calls("ls"), calls("read", path="sales.csv")],
    "Describe the data": [calls("inspect"), calls("inspect", name="df")],
    "Drop the negative totals": [calls("python", code="clean = df[df.total > 0]")],
    "Plot it": [calls("python", code="clean.plot.bar();")],
    "Which Python is this?": [calls("bash", command="echo x >> shell.log; date")],
    "Write a helper": [calls("write", path="helper.py", content="def double(x): return 2 * x")],
    "Use the helper": [calls("python", code="import helper\ntwice = helper.double(clean.total)")],
    "Add a summary": [Reply(tools=[("add_cell", each) for each in _ADDED])],
    "Which regions?": [calls("python", code="print(set(clean.region))")],
    "How many rows?": [calls("answer", value=3)],
}
# What the person does, in order: keep a cell, run a scratch cell and delete it, or run the last
# cell again, as it is or reworded.
STEPS = [
    ("keep", _LOAD),
    ("keep", "%%auggie\nWhat is in this folder?"),
    ("keep", "df = pd.read_csv('sales.csv')\ndf"),
    ("scratch", "peek = df.head(2)\npeek"),
    ("keep", "%%auggie\nDescribe the data"),
    ("keep", "%%auggie\nDrop the odd totals"),
    ("again", "%%auggie\nDrop the negative totals"),
    ("keep", "%%time\nby_region = clean.groupby('region').total.sum()"),
    ("keep", "%%auggie\nIs that fast enough?"),
    ("keep", "%%auggie\nPlot it"),
    ("again", "%%auggie\nPlot it"),
    ("keep", "clean['totl'].mean()"),
    ("again", "clean['total'].mean()"),
    ("keep", "%%auggie\nIs that mean plausible?"),
    ("scratch", "1 / 0"),
    ("keep", "%%auggie\nWhich Python is this?"),
    ("keep", "%%auggie\nWrite a helper"),
    ("keep", "%%auggie\nUse the helper"),
    ("keep", "%%auggie\nAdd a summary"),
    ("scratch", "dir()[:3]"),
    ("keep", "%%auggie\nWhich regions?"),
    ("keep", "%%auggie\nWhat about $`by_region`?"),
    ("keep", "%%auggie\nAnything else?"),
    ("keep", "%%auggie -o rows --as int\nHow many rows?"),
    ("keep", "print('END', rows, twice.sum())"),
]


def prepare(world):
    (world.folder / "sales.csv").write_text(SALES)
    world.model.script = never_the_same(_CALLS)


def written(world):
    return [(world.folder / name).stat().st_mtime_ns for name in ("helper.py", "shell.log")]


def turns_asked(world):
    return [request.prompt for request in world.model.requests if not request.step]
