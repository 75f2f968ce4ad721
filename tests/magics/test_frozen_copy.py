"""A frozen copy, run without this package, gives the values and figures of its notebook."""

import json
import os
import shutil
import subprocess
import sys

import nbformat
import pytest

from cosmos_notebook.document.saved import read_notebook
from cosmos_notebook.handover.code import agent_calls, without_set_up
from cosmos_notebook.handover.freezer import freeze
from cosmos_notebook.handover.syntax import only_looks
from cosmos_notebook.handover.values import NotFrozen
from cosmos_notebook.testing import Reply
from tests.support.browser import write_notebook
from tests.support.world import calls
from tests.test_notebooks import headless, shown

TYPES = """\
import dataclasses, datetime, decimal, enum
import matplotlib.pyplot as plt
import pandas as pd
from cosmos_notebook import auggie
from pydantic import BaseModel, Field, field_validator
from typing_extensions import TypedDict
Colour = enum.Enum("Colour", {"RED": "red"})
class Span(TypedDict):
    ends: tuple[int, int]
@dataclasses.dataclass
class Price:
    amount: decimal.Decimal
class Order(BaseModel, strict=True):
    day: datetime.date = Field(validation_alias="Day")
    cents: int = Field(0, serialization_alias="Cents")
    @field_validator("cents")
    def scaled(cls, value):
        return value * 100
@auggie.tool
def note(day: datetime.date):
    global noted
    noted = day
"""
ORDER = {"Day": "2020-01-02", "cents": 3}
ANSWERS = [
    ("float", 3),
    ("tuple[int,str]", [1, "a"]),
    ("set[int]", [*range(700)]),
    ("dict[int,float]", {"1": 2}),
    ("dict[str,decimal.Decimal]", {"value": "1.10"}),
    ("datetime.date", "2020-01-02"),
    ("Colour", "red"),
    ("Span", json.dumps({"ends": [1, 2]})),
    ("Price", {"value": {"amount": "1.10"}}),
    ("Order", ORDER),
    ("pd.DataFrame", [{"a": 1}]),
]
STEPS = {
    "Draw": [
        calls("python", code="plt.plot([1, 2]);"),
        calls("python", code="plt.plot([2, 1]);"),
        calls("python", code="table = pd.DataFrame({'seen': [1]})\ntable"),
        calls("python", code="table.head()"),
        calls("python", code="parts = ['''a\nb''']\nparts.append(1)\n1 / 0\nparts.clear()"),
        calls("python", code="three = len(parts) + 1"),
        calls("note", day="2020-01-02"),
        calls("answer", variable="three"),
    ],
    "Again": [
        calls("python", code="plt.plot([start, 3]);"),
        calls("python", code="plt.plot([3, start]);"),
        calls("answer", value=1),
    ],
}


def scripted(request):
    if request.prompt in STEPS:
        return STEPS[request.prompt][request.step]
    how, number = request.prompt.split()[:2]
    answer = ANSWERS[int(number)][1]
    return Reply(json.dumps(answer)) if how == "Map" else calls("answer", value=answer)


def figures(cells):
    return sum("image/png" in each.get("data", {}) for cell in cells for each in cell.outputs)


def code_of(path):
    return [cell.source for cell in read_notebook(path).cells if cell.cell_type == "code"]


def test_values_and_figures_are_those_of_the_live_notebook(world):
    sources = ["%load_ext cosmos_notebook", TYPES, "%%auggie -o drawn --as float\nDraw"]
    sources.append("start = 2; again = start + auggie.ask('Again', returns=int)")
    names = ["drawn", "parts", "noted", "again"]
    for at, (kind, _) in enumerate(ANSWERS):
        sources.append(f"%%auggie -o turn{at} --as {kind}\nTurn {at}")
        sources.append(f"ask{at} = auggie.ask('Ask {at}', returns={kind})")
        sources.append(f"map{at} = auggie.map(['Map {at}', None], returns={kind})")
        names += [f"turn{at}", f"ask{at}", f"map{at}"]
    sources.append(f"for each in [{', '.join(names)}]: print(type(each), repr(each))")
    world.model.script = scripted
    path = write_notebook(world.folder / "in.ipynb", sources)
    live = headless(world, path, "jupyter-execute", "--output=out", COSMOS_APPROVE="auto")
    assert shown(live[-1]).startswith("<class 'float'> 3.0\n")
    path.with_name("out.ipynb").replace(path)
    command = [sys.executable, "-m", "cosmos_notebook", "freeze", path]
    for name, flags in (("plain.ipynb", []), ("clean.ipynb", ["--clean"])):
        copy = [path.with_name(name), *flags]
        said = subprocess.check_output([*command, *copy], env=os.environ | world.env, text=True)
        assert "Not frozen" not in said
    shutil.rmtree(world.folder / ".auggie")
    (world.folder / "cosmos_notebook.py").write_text("raise ImportError('It is not installed.')")
    for name, tables in (("plain.ipynb", 2), ("clean.ipynb", 1)):
        ran = headless(world, path.with_name(name), "jupyter-execute", "--output=out")
        assert shown(ran[-1]) == shown(live[-1])
        assert figures(ran) == 4
        assert sum("seen" in shown(cell) for cell in ran) == tables
    cells = read_notebook(path.with_name("clean.ipynb")).cells
    [needs] = [cell.source for cell in cells if cell.cell_type == "markdown"]
    listed = [line.strip("- `").partition("==")[0] for line in needs.split("\n")[2:]]
    assert listed == ["matplotlib", "pandas", "pydantic", "typing_extensions"]


@pytest.fixture(
    params=["%%auggie -o n --as int\nCount $`x`", "n = auggie.ask('Count $`x`', returns=int)"]
)
def answered_twice(request, one_kernel):
    """Freezes the cell with the given outputs. Its recordings answer 1 and 12."""
    forms = []
    for answer in (1, 12):
        one_kernel.run(f"%auggie new\nx = {answer}")
        one_kernel.model.say(calls("answer", value=answer))
        forms.append(one_kernel.run(request.param, "id0", attended=False).outputs[-1])
    path = write_notebook(one_kernel.folder / "saved.ipynb", [request.param])

    def freeze_showing(data, about):
        notebook = read_notebook(path)
        notebook.cells[0].metadata["auggie_turns"] = ["slim"]
        output = nbformat.v4.new_output("display_data", data, metadata={"auggie": about})
        notebook.cells[0].outputs = [output] if data else []
        copy = path.with_name("copy.ipynb")
        said = freeze(notebook, path, copy, force=True)
        assert "auggie_turns" not in copy.read_text()
        return "\n".join(said), code_of(copy)

    files = (one_kernel.folder / ".auggie").glob("*.json")
    stamps = sorted(json.loads(each.read_text())["recorded"] for each in files)
    return freeze_showing, forms, stamps


def test_the_answer_that_is_shown_is_frozen_or_none_is(answered_twice):
    freeze_showing, forms, stamps = answered_twice
    for form, stamp, code in zip(forms, stamps, ["n = 1", "n = 12"], strict=True):
        assert freeze_showing({"text/plain": "…"}, {"marks": [], "recorded": stamp})[1] == [code]
        assert freeze_showing(form, {"marks": []})[1] == [code]
    for data, about, why in [
        ({}, {}, "several answers"),
        (forms[0], {"marks": [], "recorded": "2001-01-01"}, "Run it, save"),
        (forms[0], {"marks": ["UNDONE"], "recorded": stamps[0]}, "undone"),
    ]:
        said, code = freeze_showing(data, about)
        assert why in said
        assert not {"n = 1", "n = 12"} & set(code)


def test_a_clean_copy_drops_only_code_that_plainly_changes_nothing():
    assert only_looks("print(df.shape)\ndf.describe()")
    for source in ("x = 1", "df.dropna(inplace=True)", "print(rng.random())", "next(rows)", "!ls"):
        assert not only_looks(source)


def test_only_our_set_up_and_the_gap_that_it_leaves_are_removed():
    text = 'text = """a\n\n\n\n\nb"""'
    assert without_set_up(text) == text
    source = f"import os\n\n\n%load_ext cosmos_notebook\n\n\n{text}"
    assert without_set_up(source) == f"import os\n\n\n{text}"
    assert without_set_up("@auggie.tool\ndef f(): ...") == "def f(): ..."
    quoted = 'help = """\n%auggie undo\n"""'
    assert without_set_up(f"%auggie status\n{quoted}") == quoted
    assert without_set_up("%%capture\n%load_ext cosmos_notebook\nx = 1") == "%%capture\nx = 1"


TABLES = """\
import csv, io
import numpy as np, pandas as pd, polars as pl
from cosmos_notebook import auggie
from pydantic import BaseModel
class Echo(BaseModel):
    echo: str
    urgent: bool
df = pd.DataFrame({"t": [f"row{n}" for n in range(6)]})
by_year = pd.DataFrame({2023: ["a", "b"]})
gaps = pd.DataFrame({"t": [None, None]})
nothing = pl.DataFrame({"t": []}, {"t": str})
reader = csv.DictReader(io.StringIO("t\\nx\\ny"))
np.random.seed(0)
"""
MAPS = [
    "auggie.map('Echo {t}', rows=df.sample(3), returns=Echo, columns=True)",
    "auggie.map('Echo {t}', rows=reader, returns=Echo, columns=True)",
    "auggie.map('{t}', rows=df[df.t.apply(lambda t: t > 'row3')]).map(lambda said: said[::-1])",
    "[said[::-1] for said in auggie.map([f'Say {t}' for t in df.t])]",
    "auggie.map('{2023}', rows=by_year)",
    "auggie.map('{0}', rows=[{0: 'p'}])",
    "gaps[auggie.map('{t}', rows=gaps, returns=bool)]",
    "df[:0][auggie.map('{t}', rows=df[:0], returns=bool)]",
    "auggie.map('{t}', rows=gaps, returns=Echo, columns=True).urgent",
    "nothing.filter(auggie.map('{t}', rows=nothing, returns=bool))",
    "auggie.map('{t}', rows=nothing, returns=Echo, columns=True).filter('urgent')",
]


def test_maps_over_samples_iterators_numbered_columns_and_no_rows(world):
    def echo(request):
        has_fields = request.prompt.startswith("Echo")
        said = request.prompt.split("\n")[0]
        return Reply(json.dumps({"echo": said, "urgent": True}) if has_fields else said)

    world.model.script = echo
    sources = ["%load_ext cosmos_notebook", TABLES, "got = []"]
    sources += [f"got.append({each})" for each in MAPS]
    sources.append("print(*got, sep='\\n')")
    path = write_notebook(world.folder / "in.ipynb", sources)
    live = shown(headless(world, path, "jupyter-execute", "--output=out")[-1])
    assert "5  row5  Echo row5" in live
    assert live.count("Columns: [t]") == 2
    assert "dtype: boolean" in live
    path.with_name("out.ipynb").replace(path)
    copy = path.with_name("copy.ipynb")
    command = [sys.executable, "-m", "cosmos_notebook", "freeze", path, copy]
    said = subprocess.check_output(command, env=os.environ | world.env, text=True)
    assert "Not frozen" not in said
    (world.folder / "cosmos_notebook.py").write_text("raise ImportError('It is not installed.')")
    assert shown(headless(world, copy, "jupyter-execute", "--output=out")[-1]) == live


@pytest.mark.parametrize(
    "source",
    [
        "[auggie.ask(q) for q in qs]",
        "f = lambda: auggie.ask('Q')",
        "cached or auggie.ask('Q')",
        "auggie.ask('Q') if wanted else None",
        "auggie.ask(auggie.ask('Q'))",
    ],
)
def test_a_question_that_may_not_be_asked_exactly_once_is_not_frozen(source):
    with pytest.raises(NotFrozen, match="asks inside"):
        agent_calls(source)
