"""A day in which the agent mends and builds cells, and the mornings after it."""

import os
import shutil
import subprocess
import sys

import nbformat
import pytest
from playwright.sync_api import expect

from cosmos_notebook.testing import Reply
from tests.support.replaying import fate, never_the_same
from tests.support.world import calls

ORDERS = "region,total\nnorth,5\nsouth,-1\nnorth,7\neast,3\nsouth,90\nnorth,\n"
LOAD = "%load_ext cosmos_notebook\n%config Auggie.approve = 'auto'\nimport pandas as pd"
READ = "df = pd.read_csv('orders.csv')"
SUMMARY = "by_region = df.groupby('region').total.sum()\nby_region"
LOG = "with open('audit.log', 'a') as log:\n    log.write('x')"
CALLS = {
    "What is in the data?": [calls("inspect", name="df"), calls("python", code="df.total.count()")],
    "Why did that fail?": [calls("python", code="list(df.columns)")],
    "Mend it": [calls("edit_cell", cell="#4", source="mean = df['total'].mean()\nmean", run=True)],
    "Drop rows with no total when loading": [
        calls("edit_cell", cell="#2", source=f"{READ}.dropna()\ndf.shape", run=True),
        calls("python", code="rows_loaded = len(df)"),
    ],
    "Leave out the outliers": [calls("python", code="df = df[df.total < 50]")],
    "Drop the refunds": [calls("python", code="df = df[df.total > 0]")],
    "Add a summary by region": [
        Reply(tools=[("add_cell", {"code": "# By region", "kind": "markdown"})]),
        calls("add_cell", code=SUMMARY),
    ],
    "Plot $`by_region`": [calls("python", code="by_region.plot.bar();")],
    "Scale the totals in the first cell": [calls("edit_cell", cell="#4", source="1 / 0")],
    "Note that in the audit log": [calls("python", code=LOG)],
    "How many rows are left?": [calls("python", code="len(df)"), calls("answer", value=4)],
}
# A prompt's cell is followed by what is to become of it in the morning.
DAY = [
    (LOAD, None),
    (f"{READ}\ndf.shape", None),
    ("%%auggie\nWhat is in the data?", "Asked before later turns changed the cells"),
    ("mean = df['totl'].mean()", None),
    ("%%auggie\nWhy did that fail?", "Asked before later turns changed the cells"),
    ("%%auggie\nMend it", "Already done"),
    ("%%auggie\nDrop rows with no total when loading", "Already done"),
    ("%%auggie\nLeave out the outliers", "Undone"),
    ("%%auggie\nDrop the refunds", "replayed"),
    ("%%auggie\nAdd a summary by region", "Already done"),
    ("%%auggie\nPlot $`by_region`", "replayed"),
    ("%%auggie\nScale the totals in the first cell", "Undone"),
    ("%%auggie\nNote that in the audit log", "Not repeated"),
    ("%%auggie\nAnything surprising?", "replayed"),
    ("%%auggie -o rows --as int\nHow many rows are left?", "replayed"),
    ("print('END', rows, rows_loaded, mean, by_region.to_dict())", None),
]
FATES = {source: fate_ for source, fate_ in DAY if fate_}


def work_through_the_day(tab):
    for number, (source, fate_) in enumerate(DAY):
        last = len(tab.sources()) if number else 0
        (tab.insert if number else tab.write)(last, source)
        tab.finish(last)
        if fate_ == "Undone":
            tab.press(last, "Undo this turn")
            tab.see(last, "Undone")
        if tab.sources()[-1] == SUMMARY:
            tab.finish(last + 2)


def fates_in(notebook):
    turns = (cell for cell in notebook.cells if cell.source in FATES)
    return {cell.source: fate(cell.outputs[0].data["text/plain"]) for cell in turns}


def execute(world, folder, **env):
    command = [f"{sys.prefix}/bin/jupyter-execute", "--inplace", "mended.ipynb"]
    env = os.environ | world.env | {"COSMOS_HOME": str(world.root / "other home")} | env
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True, text=True)
    return nbformat.read(folder / "mended.ipynb", 4)


@pytest.mark.everywhere
def test_run_all_asks_nothing_and_gives_the_evenings_results(jupyter):
    world = jupyter.world
    (world.folder / "orders.csv").write_text(ORDERS)
    world.model.script = never_the_same(CALLS)
    tab = jupyter.open("mended.ipynb", ["pass"])
    work_through_the_day(tab)
    sources = tab.sources()
    evening = tab.save().cells[-1].outputs[0].text
    assert evening.startswith("END 4 5 20.8")
    world.model.requests.clear()

    for restart in (True, True, False):
        if restart:
            tab.restart()
        tab.finish_all()
        saved = tab.save()
        assert fates_in(saved) == FATES
        assert (tab.sources(), saved.cells[-1].outputs[0].text) == (sources, evening)
    assert (world.folder / "audit.log").read_text() == "x"

    changed = shutil.copytree(world.folder, world.root / "changed")
    (changed / "orders.csv").write_text(ORDERS.replace("east", "west"))
    with pytest.raises(subprocess.CalledProcessError) as failure:
        execute(world, changed, COSMOS_REPLAY="only", COSMOS_APPROVE="auto")
    assert "What is in the data?" in failure.value.stderr

    ci = shutil.copytree(world.folder, world.root / "ci")
    executed = execute(world, ci, COSMOS_REPLAY="only", COSMOS_APPROVE="auto")
    assert (fates_in(executed), executed.cells[-1].outputs[0].text) == (FATES, evening)
    assert not world.model.requests

    shutil.rmtree(ci / ".auggie")
    settled = {source: each for source, each in FATES.items() if each in ("Already done", "Undone")}
    assert settled.items() <= fates_in(execute(world, ci)).items()
    tab.close()


def test_buttons_ask_again_and_a_leftover_cell_goes_only_with_a_yes(jupyter, model):
    prompts = [f"%%auggie\n{word}" for word in ("One", "Two", "Add a cell")]
    model.script = never_the_same({})
    model.say("First.", "Second.", calls("add_cell", code="old = 1"), "Added.")
    tab = jupyter.open("buttons.ipynb", ["%load_ext cosmos_notebook", "x = 1", *prompts])
    tab.finish_all()
    tab.write(1, "x = 2")
    tab.finish_all()
    tab.see(4, "Already done")
    model.requests.clear()
    tab.press(2, "Run All and refresh answers")
    tab.see(3, "Wording 1.")
    assert [each.prompt for each in model.requests] == ["One", "Two"]
    expect(tab.output(2)).not_to_contain_text("May be out of date")
    tab.finish(5)

    for label, expected in (("Deny", ["new = 1", "old = 1"]), ("Allow", ["new = 1"])):
        model.say(calls("add_cell", code="new = 1"), "Added another.")
        tab.run(4)
        tab.see(4, "An earlier run of this prompt")
        tab.click(4, label)
        tab.see(4, "tokens")
        assert tab.sources()[5:] == expected
    tab.close()
