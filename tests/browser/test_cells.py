"""The agent reads and changes the open notebook, in JupyterLab and Notebook 7."""

import json
import re
import threading

import pytest
from playwright.sync_api import expect

from cosmos_notebook.testing import Reply
from tests.support.tools import newest_pi
from tests.support.waiting import until
from tests.support.world import calls

LOAD = "%load_ext cosmos_notebook\n%config Auggie.replay = 'off'"
CHART = "import matplotlib.pyplot as plt\nplt.plot([3, 1, 2]);"


@pytest.fixture(scope="module")
def pi():
    return newest_pi()


def pictures_in(request):
    return json.dumps(request.body).count("data:image/png")


@pytest.mark.everywhere
def test_fix_with_auggie_edits_and_runs_a_failed_cell_and_undo_restores_it(jupyter, model, app):
    def fix(request):
        handle = re.search(r"(\w+) #3 In\[\d+\], failed", request.text)[1]
        edit = calls("edit_cell", cell=handle, source="mean = sum(xs) / 2\nmean", run=True)
        return Reply("It divided by zero.") if request.step else edit

    model.script, broken = fix, "mean = sum(xs) / 0\nmean"
    where = "import cosmos_notebook\nprint(cosmos_notebook.__file__)"
    tab = jupyter.open(f"fix-{app}.ipynb", [f"{LOAD}\n{where}", "xs = [1, 6]", broken], app=app)
    tab.run_all()
    tab.see(0, "/site")
    tab.press(2, "Fix with Auggie")
    tab.hear("+mean = sum(xs) / 2")
    tab.choose("Allow")
    tab.hear("It divided by zero.")
    tab.see(2, "3.5")
    assert "ZeroDivisionError" in model.requests[-1].text
    assert tab.sources()[2] == "mean = sum(xs) / 2\nmean"
    tab.choose("Undo this turn")
    tab.hear("Undone: you took")
    assert tab.sources()[2] == broken
    expect(tab.output(2)).not_to_contain_text("3.5")

    tab.insert(3, "%config Auggie.offer_fix = False\n'mean' in dir()")
    tab.finish(3)
    tab.see(3, "False")
    tab.finish(2)
    tab.finish(3)
    expect(tab.page.locator(".jp-Cell .auggie-offers button")).to_have_count(0)
    tab.close()


@pytest.mark.everywhere
def test_a_summary_sees_unsaved_markdown_and_the_chart_and_adds_two_cells(jupyter, model, app):
    def summary(number):
        added = [{"code": f"# Findings {number}", "kind": "markdown"}, {"code": f"k = {number}"}]
        return Reply(tools=[("add_cell", each) for each in added]), "Added."

    sources = [LOAD, "# Old", CHART, "%%auggie\nSummarise this notebook", "later = 'not run'"]
    tab = jupyter.open(f"summary-{app}.ipynb", sources, app=app)
    tab.write(1, "# Outliers\nWe dropped the Tuesday spike. password = 'hunter2222'")
    model.say(*summary(1))
    for index in (0, 2, 3):
        tab.finish(index)
    sent = model.requests[-1]
    for part in (f"summary-{app}.ipynb", "the Tuesday spike", "#5 code, not run: later ="):
        assert part in sent.text
    assert "hunter2222" not in sent.text
    assert pictures_in(sent) == 1
    tab.output(3).locator("summary", has_text="tokens").click()
    tab.see(3, "and a picture")
    expect(tab.cell(4).locator("h1")).to_contain_text("Findings 1")
    assert tab.sources()[4:] == ["# Findings 1", "k = 1", "later = 'not run'"]

    tab.write(5, "k = 'mine'")
    model.say(*summary(2))
    tab.run(3)
    tab.click(3, "Allow")
    tab.see(3, "tokens")
    assert tab.sources()[4:] == ["# Findings 2", "k = 2", "k = 'mine'", "later = 'not run'"]

    tab.insert(8, "%%auggie\nAnd the chart?")
    model.say(calls("read_cells", cells=["id2"]), "It dips.")
    tab.finish(8)
    assert "plt.plot([3, 1, 2])" in model.requests[-1].tool_results[0]
    assert pictures_in(model.requests[-1]) == 2
    assert model.requests[-1].text.count("the Tuesday spike") == 1

    tab.delete(3)
    tab.insert(8, "%config Auggie.context = False")
    tab.insert(9, "%%auggie\nAnd now?")
    tab.finish(8)
    model.say(calls("read_cells"), "I cannot see it.")
    tab.finish(9)
    assert "Summarise this notebook" not in model.requests[-1].text
    assert "It dips." in model.requests[-1].text
    assert "turned off" in model.requests[-1].tool_results[0]
    tab.close()


def test_an_answer_about_a_saved_chart_replays_once_the_chart_has_run(jupyter, model):
    sources = ["%load_ext cosmos_notebook", CHART, CHART.replace("3", "4"), "%%auggie\nCompare"]
    tab = jupyter.open("charts.ipynb", sources)
    for index in (1, 2):
        tab.finish(index)
    tab.restart()
    for index in (0, 3):
        tab.finish(index)
    assert pictures_in(model.requests[-1]) == 1
    tab.finish_all()
    tab.see(3, "replayed from")
    tab.close()


def test_edits_under_run_all_are_checked_linked_and_undoable(jupyter, model, app):
    name, hold = f"edits-{app}.ipynb", threading.Event()
    sources = [LOAD, "a = 1", "junk = 0", "%%auggie --approve auto\nTidy", "print('old')", "# Note"]
    refused = [
        ("edit_cell", {"cell": "id1", "source": "a = 'agent'"}),
        ("edit_cell", {"cell": "id3", "source": "nothing"}),
        ("run_cell", {"cell": "id6"}),
        ("write", {"path": name, "content": "{}"}),
    ]
    done = [
        ("delete_cell", {"cell": "id2"}),
        ("edit_cell", {"cell": "id4", "source": "print('new')"}),
    ]
    model.say(Reply("Tidying", refused, hold=hold), Reply(tools=done), "Tidied.", "Other.")
    tab = jupyter.open(name, [*sources, "%%auggie\nOther"], app=app)
    tab.run_all()
    tab.see(3, "Tidying")
    tab.write(1, "a = 'user'")
    hold.set()
    tab.see(5, "Other.")
    expect(tab.output(3)).to_have_text("new")
    results = model.requests[-2].tool_results
    reasons = ["user has changed", "is running", "no agent cell", "Use edit_cell"]
    assert len(results) == len(refused) + len(done), results
    for why, result in zip(reasons, results[: len(refused)], strict=True):
        assert why in result
    assert tab.sources()[1:4] == ["a = 'user'", sources[3], "print('new')"]

    tab.output(2).get_by_role("link", name="go to cell").click()
    tab.page.wait_for_function("document.getAnimations().some(a => a.id == 'auggie-changed')")
    tab.select(3)
    tab.command("notebook:enter-edit-mode")
    tab.cell(3).locator(".cm-content").press("Control+z")
    until(lambda: tab.sources()[3] == "print('old')")
    assert "junk = 0" not in tab.sources()
    tab.command("notebook:undo-cell-action")
    until(lambda: "junk = 0" in tab.sources())
    tab.close()


def test_cell_changes_ask_with_a_diff_and_a_cell_runs_in_place(jupyter, model, app):
    markup = "<img src=x onerror='window.pwned=1'>"
    model.say(calls("run_cell", cell="id2"), calls("delete_cell", cell="id3"), "Done.")
    tab = jupyter.open(f"run-{app}.ipynb", [LOAD, "%%auggie\nGo", CHART, f'"{markup}"'], app=app)
    tab.finish(0)
    tab.run(1)
    tab.see(1, "Run cell 3 in your kernel?")
    tab.click(1, "Allow")
    expect(tab.output(2).locator("img")).to_be_visible()
    tab.see(1, f'-"{markup}"')
    tab.click(1, "Deny")
    tab.see(1, "Done.")
    assert len(tab.sources()) == 4
    assert tab.page.evaluate("window.pwned") is None
    assert "image/png" in tab.save().cells[2].outputs[0].data
    tab.close()


def test_run_all_runs_a_mended_cell_once(jupyter, model):
    mended = "log.append(1)\nlen(log)"
    model.say(calls("edit_cell", cell="id2", source=mended, run=True))
    model.say(calls("inspect", name="log"), "Mended.")
    cells = ["%load_ext cosmos_notebook", "log = []", "log.add(1)", "%%auggie --approve auto\nFix"]
    tab = jupyter.open("mended.ipynb", [*cells, "print('END', log)"])
    for index in range(4):
        tab.finish(index)
    tab.see(3, "Mended.")
    tab.restart()
    tab.run_all()
    tab.see(4, "END [1]")
    tab.see(3, "replayed from")
    expect(tab.output(3)).not_to_contain_text("out of date")
    tab.close()
