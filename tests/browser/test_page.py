"""A turn lives in the page: through reloads, in two tabs, and out of sight."""

import threading

import pytest
from playwright.sync_api import expect

from cosmos_notebook.testing import Reply
from tests.support.page_stress import FAULTS, stress_page
from tests.support.tools import newest_pi
from tests.support.waiting import until
from tests.support.world import calls

LOAD = "%load_ext cosmos_notebook\n%config Auggie.replay = 'off'"


@pytest.fixture(scope="module")
def pi():
    return newest_pi()


@pytest.mark.parametrize(
    ("app", "flags", "saved"), [("lab", "--bg", False), ("notebook", "", True)]
)
def test_a_turn_its_dialog_and_its_answer_come_back(jupyter, model, app, flags, saved):
    name, hold = f"reload-{app}{flags}.ipynb", threading.Event()
    model.say(calls("add_cell", code="first"), calls("python", code="x = 6 * 7"))
    model.say(calls("edit_cell", cell="id0", source="'edited'"), Reply("All done.", hold=hold))
    tab = jupyter.open(name, [LOAD], app=app)
    tab.insert(1, f"%%auggie {flags}\nGo")
    tab.run_all()
    tab.see(1, "Run this Python")
    if saved:
        tab.save()
    tab.reload()
    tab.click(1, "Allow for this turn")
    tab.see(1, "All done.")
    assert tab.sources()[0] == "'edited'"
    tab.page.close()
    hold.set()
    tab = jupyter.open(name, app=app)
    tab.see(1, "480 tokens")
    expect(tab.output(1).get_by_role("button")).to_have_count(0)
    assert "All done." in tab.save().cells[1].outputs[0].data["text/plain"]
    tab.close()


def test_a_hidden_dialog_is_announced_and_stop_ends_the_agents_python(jupyter, model, app):
    model.say(calls("python", code="print('spinning', 6 * 7)\nwhile True: pass"))
    sources = [LOAD, "%%auggie\nimport this, if you can", "import os", *["1\n" * 12] * 12]
    tab = jupyter.open(f"hidden-{app}.ipynb", sources, app=app)
    expect(tab.cell(2).locator(".cm-line span").first).to_be_visible()
    expect(tab.cell(1).locator(".cm-line span")).to_have_count(0)
    tab.finish(0)
    tab.run(1)
    tab.see(1, "Run this Python")
    tab.cell(14).scroll_into_view_if_needed()
    tab.page.get_by_role("button", name="Auggie is waiting for you").click()
    expect(tab.output(1).get_by_role("button", name="Deny")).to_be_in_viewport()
    expect(tab.page.locator(".auggie-waiting")).to_have_count(0)
    tab.click(1, "Allow")
    tab.output(1).locator(".auggie-interrupts").click()
    tab.see(1, "Stopped")
    tab.close()


@pytest.mark.slow
def test_two_tabs_edit_once_and_a_renamed_notebook_keeps_working(jupyter, model, app):
    name = f"twice-{app}.ipynb"
    one = jupyter.open(name, [LOAD, "%%auggie\nAdd", "%auggie doctor"], app=app)
    one.finish(0)
    other = jupyter.open(name, app=app)
    model.say(calls("add_cell", code="added = 1"), "Added.")
    one.page.evaluate(f"jupyterapp.shell.currentWidget.context.rename('new-{name}')")
    one.finish(1)
    assert f"new-{name}" in model.requests[-1].text
    assert [tab.sources().count("added = 1") for tab in (one, other)] == [1, 0]
    one.finish(3)
    one.see(3, "open notebook")
    one.close()
    other.close()


@pytest.mark.slow
def test_two_notebooks_on_one_kernel_each_get_their_own(jupyter, model, app):
    one = jupyter.open(f"one-{app}.ipynb", [LOAD, "# About cats", "%%auggie\nPurr"], app=app)
    two = jupyter.open(f"two-{app}.ipynb", ["1", "# About dogs", "%%auggie\nBark"], app=app)
    session = "jupyterapp.shell.currentWidget.sessionContext"
    one.finish_all()
    kernel = one.page.evaluate(f"{session}.session.kernel.id")
    two.page.evaluate(f"async id => void await {session}.changeKernel({{id}})", kernel)
    two.wait_until_idle()
    model.say(calls("add_cell", code="woof = 1"), "Added.")
    two.run(2)
    until(lambda: "woof = 1" in two.sources())
    two.see(2, "Added.")
    assert "About dogs" in (sent := model.requests[-1].text)
    assert not any(word in sent for word in ("About cats", "Purr"))
    assert "woof = 1" not in one.sources()
    one.close()
    two.close()


@pytest.mark.slow
def test_each_fault_in_the_page(jupyter, model):
    stress_page(jupyter, len(FAULTS), seed=0)
