"""One notebook: live in JupyterLab, after a restart, and headless on another machine."""

import os
import shutil
import subprocess
import sys

import nbformat
import pytest
from playwright.sync_api import expect

from tests.support import workday
from tests.support.world import calls

SOURCES = [
    "%load_ext cosmos_notebook\nimport pandas as pd\norders = pd.DataFrame({'total': [5, -1, 7]})",
    "%%auggie -o summary\nDescribe $`orders`",
    "%%auggie\nPut the positive rows in `clean`",
    "%%auggie -o rows --as int\nHow many rows has clean?",
    "%%auggie\nPlot it",
    "%%auggie -o table --as pd.DataFrame\nGive me the largest",
    "print('END', summary, clean.to_dict(), rows, table.to_dict())",
]


@pytest.mark.slow
def test_five_cells_run_three_times_for_the_price_of_one(jupyter):
    world, model = jupyter.world, jupyter.world.model
    model.say("Three orders.", calls("python", code="clean = orders[orders.total > 0]"), "Done.")
    model.say(calls("inspect", name="clean"), calls("answer", value=2))
    model.say(calls("python", code="clean.plot()"), "Plotted.")
    model.say(
        calls("python", code="top = clean.nlargest(1, 'total')"), calls("answer", variable="top")
    )
    tab = jupyter.open("five.ipynb", SOURCES)
    tab.run_all()
    tab.click(2, "Always allow")
    tab.see(6, "END Three orders.")
    live = tab.save().cells[6].outputs[0].text
    model.requests.clear()

    tab.restart()
    tab.command("notebook:clear-all-cell-outputs")
    tab.run_all()
    tab.see(5, "replayed from")
    tab.see(6, "END")
    assert tab.save().cells[6].outputs[0].text == live

    copy = shutil.copytree(world.folder, world.root / "elsewhere")
    recipe = {"COSMOS_REPLAY": "only", "COSMOS_APPROVE": "auto"}
    bare = {"COSMOS_HOME": str(world.root / "other home"), "COSMOS_AGENT": "absent"}
    (copy / "five.ipynb").rename(copy / "renamed.ipynb")
    execute = [f"{sys.prefix}/bin/jupyter-execute", "--inplace", "renamed.ipynb"]
    subprocess.run(execute, cwd=copy, env=os.environ | world.env | recipe | bare, check=True)
    cells = nbformat.read(copy / "renamed.ipynb", 4).cells
    assert "not made here" in cells[5].outputs[0].data["text/plain"]
    assert cells[6].outputs[0].text == live
    assert not model.requests


def test_a_days_work_runs_again_and_a_mark_offers_two_clicks(jupyter):
    workday.prepare(world := jupyter.world)
    tab = jupyter.open("day.ipynb", ["# Sales"])
    for action, source in workday.STEPS:
        last = len(tab.sources()) - (action == "again")
        (tab.write if action == "again" else tab.insert)(last, source)
        tab.finish(last)
        if action == "scratch":
            tab.delete(last)
    sources, files = tab.sources(), workday.written(world)
    assert "clean.total.sum()" in sources
    world.model.requests.clear()
    tab.save()
    tab.restart()
    tab.finish_all()
    tab.see(len(sources) - 1, "END 3 30")
    assert len(workday.turns_asked(world)) <= 1
    assert (tab.sources(), workday.written(world)) == (sources, files)

    world.model.requests.clear()
    tab.cell(2).scroll_into_view_if_needed()
    tab.see(2, "May be out of date")  # Later turns have put files into the folder that it listed.
    tab.press(2, "Accept as current")
    expect(tab.output(2)).not_to_contain_text("May be out of date")
    tab.write(0, "# Sales, second edition")
    tab.finish(2)
    tab.output(2).get_by_text("May be out of date").click()
    tab.see(2, "+# Sales, second edition")
    tab.press(2, "Accept as current")
    expect(tab.output(2)).not_to_contain_text("May be out of date")
    tab.write(0, "# Sales, third edition")
    tab.finish(2)
    assert not world.model.requests
    tab.select(3)
    tab.press(2, "Ask again")
    tab.see(2, "tokens")
    expect(tab.cell(3)).to_be_focused()
    assert workday.turns_asked(world) == ["What is in this folder?"]
    tab.close()
