"""The agent builds and repairs many cells at once, and the user reviews them by cell."""

import re

import pytest
from playwright.sync_api import expect

from cosmos_notebook.testing import Reply
from tests.support.stock import AUTO
from tests.support.tools import newest_pi
from tests.support.waiting import until
from tests.support.world import calls

LOAD = "%load_ext cosmos_notebook"


@pytest.fixture(scope="module")
def pi():
    return newest_pi()


def marked(tab, mark):
    return tab.page.evaluate(
        "mark => jupyterapp.shell.currentWidget.content.widgets.flatMap("
        "(cell, at) => cell.hasClass(mark) ? [at] : [])",
        mark,
    )


def test_one_of_three_edits_is_left_out_and_what_rests_on_the_others_is_marked(jupyter, model):
    sources = [LOAD, "a = 1\nunused = 0", "b = 10", "c = 100", "ab = a + b", "ab + c", "b"]
    edits = [
        {"cell": "id1", "old": "a = 1", "new": "a = 2"},
        {"cell": "id2", "code": "b = 20"},
        {"cell": "id1", "old_string": "\nunused = 0", "new_string": "", "run": "true"},
        {"cell": "id3", "source": "c = 300", "run": True},
    ]
    model.say(Reply(tools=[("edit_cell", each) for each in edits]), "Done.")
    tab = jupyter.open("review.ipynb", [*sources, "%%auggie\nRaise them"])
    tab.run_all()
    boxes = tab.output(7).get_by_role("checkbox")
    expect(boxes).to_have_count(3)
    expect(tab.output(7).locator(".auggie-dialog pre").first).to_contain_text("-unused = 0\n+a = 2")
    tab.output(7).get_by_label("Cell 3: b = 10").uncheck()
    tab.click(7, "Allow")
    tab.see(7, "This turn may have left cells 5, 6 stale")
    assert tab.sources()[1:4] == ["a = 2", "b = 10", "c = 300"]
    results = model.requests[-1].tool_results
    assert ["left this call out" in each for each in results] == [False, True, False, False]
    assert "#5" in results[0]
    assert (marked(tab, "auggie-stale"), marked(tab, "auggie-changed")) == ([4, 5], [1, 3])
    tab.cell(7).get_by_role("button", name="Run stale cells").click()
    tab.see(5, "312")
    expect(tab.page.locator(".auggie-stale")).to_have_count(0)
    tab.close()


def test_a_range_is_one_line_stops_at_a_failure_and_each_cell_has_its_count(jupyter, model):
    chart = "import matplotlib.pyplot as plt\nplt.plot([1, n]);"
    sources = [LOAD, "n = 2", "# Notes", chart, "print(missing)", "print('last')", "%%auggie\nRun"]
    everything = ("run_cell", {"cell": "id1", "through": "id6"})
    model.say(Reply(tools=[everything, ("run_cell", {"cell": "id5"})]))
    mending = ("add_cell", {"source": "missing = 'found'", "after": "id3"})
    note = ("edit_cell", {"cell": "id5", "kind": "markdown"})
    last = ("edit_cell", {"cell": "id4", "old": "(missing)", "new": "(missing * 2)"})
    model.say(
        Reply(tools=[mending, note, last, ("run_cell", {"cell": "id1", "through": "id4"})]), "Runs."
    )
    tab = jupyter.open("range.ipynb", [*sources, "In[1]"])
    tab.finish(0)
    tab.run(6)
    tab.see(6, "Then 2 runs of cells")
    tab.click(6, "Allow")
    tab.see(7, "Run 4 cells in your kernel")
    assert (
        "Ran 2 cells, and then cell 5 failed. Not run: the 1 after it." in model.requests[-1].text
    )
    assert "Not run, because cell 5 failed first." in model.requests[-1].tool_results[1]
    tab.click(7, "Allow")
    tab.see(7, "Runs.")
    tab.see(5, "found")
    tab.finish(8)
    expect(tab.page.locator(".jp-Notebook .jp-OutputArea img")).to_have_count(1)
    cells = tab.save().cells
    counts = [cell.execution_count for cell in cells if cell.cell_type == "code"]
    assert (counts, cells[6].cell_type) == ([1, 6, 7, 8, 9, 10, 11], "markdown")
    tab.close()


def test_the_agent_is_told_of_a_variable_that_no_cell_makes_and_undo_unmarks(jupyter, model):
    model.say(
        calls("python", code="rate = 2; limit = 5"), calls("add_cell", code="limit + 1"), "Ok."
    )
    tab = jupyter.open("told.ipynb", [LOAD, "rate = 1", "rate * 10", "%%auggie --approve auto\nGo"])
    tab.finish_all()
    python, addition = model.requests[-1].tool_results
    assert "may be stale" in python
    assert "It reads limit, which only python made" in addition
    assert marked(tab, "auggie-stale") == [2]
    tab.press(3, "Undo this turn")
    expect(tab.page.locator(".auggie-stale")).to_have_count(0)
    tab.close()


def test_marks_pass_through_a_prompt_and_reach_a_cell_that_runs_later(jupyter, model):
    auto = "%%auggie --approve auto\n"
    model.say(calls("python", code="double = base * 2"), "Doubled.")
    model.say(calls("edit_cell", cell="id1", source="n = 5", run=True), "Raised.")
    sources = [LOAD, "n = 1", "base = n + 1", auto + "Double", "double", auto + "Raise n", "base"]
    tab = jupyter.open("through.ipynb", sources)
    for at in range(6):
        tab.finish(at)
    assert marked(tab, "auggie-stale") == [2, 3, 4]
    tab.finish(6)
    until(lambda: marked(tab, "auggie-stale") == [2, 3, 4, 6])

    asked = len(model.requests)
    tab.cell(2).get_by_role("button", name="Run stale cells").click()
    tab.see(3, "replayed from")
    tab.see(4, "12")
    tab.see(6, "6")
    until(lambda: not marked(tab, "auggie-stale"))
    assert len(model.requests) == asked
    tab.close()


def test_an_undo_marks_the_cells_that_ran_on_what_it_takes_back(jupyter, model):
    model.say(calls("edit_cell", cell="id1", source="n = 5", run=True), "Raised.")
    tab = jupyter.open("back.ipynb", [LOAD, "n = 1", "n + 10", "n + 20", AUTO])
    tab.finish_all()
    tab.finish(2)
    tab.see(2, "15")
    until(lambda: marked(tab, "auggie-stale") == [3])
    tab.press(4, "Undo this turn")
    until(lambda: marked(tab, "auggie-stale") == [2])
    tab.press(4, "Redo this turn")
    until(lambda: marked(tab, "auggie-stale") == [3])
    tab.close()


def test_a_cell_that_changes_its_kind_keeps_its_tags(jupyter, model):
    model.say(calls("edit_cell", cell="id1", kind="markdown"), "A note now.")
    tab = jupyter.open("kind.ipynb", [LOAD, "note = 1", AUTO])
    cell = "jupyterapp.shell.currentWidget.model.cells.get(1)"
    tab.page.evaluate(f"{cell}.setMetadata('tags', ['keep'])")
    tab.finish_all()
    changed = tab.save().cells[1]
    assert (changed.cell_type, changed.metadata.tags) == ("markdown", ["keep"])
    tab.close()


def test_running_the_stale_cells_gives_what_run_all_would(jupyter, model):
    sources = [LOAD, "xs = [700, 100]", "unit = 10", "xs = [x / unit for x in xs]", "sum(xs)"]
    tab = jupyter.open("twice.ipynb", [*sources, AUTO])
    for at in range(5):
        tab.finish(at)
    edit = ("edit_cell", {"cell": "id2", "source": "unit = 100", "run": True})
    summary = ("add_cell", {"code": "max(xs) + 0.5", "after": "id4", "run": True})
    unrun = ("add_cell", {"code": "xs = xs[:1]", "after": "id3"})
    model.say(Reply(tools=[edit, summary, unrun]), "Done.")
    tab.run(5)
    until(lambda: marked(tab, "auggie-stale") == [1, 3, 4, 5, 6])
    tab.wait_until_idle()
    tab.cell(1).get_by_role("button", name="Run stale cells").click()
    until(lambda: not marked(tab, "auggie-stale"))
    expect(tab.output(5)).to_have_text(re.compile(r"\b7\.0"))
    expect(tab.output(6)).to_have_text(re.compile(r"\b7\.5"))
    tab.close()
