"""The side panel, in JupyterLab and Notebook 7."""

import threading

import pytest
from playwright.sync_api import expect

from cosmos_notebook.testing import Reply
from tests.support.tools import newest_pi
from tests.support.waiting import until
from tests.support.world import calls

BROKEN = "mean = sum(xs) / 0\nmean"
MENDED = "mean = sum(xs) / 2\nmean"
# The kernel's last messages then reach the page after it has begun the restart.
CHATTER = """
import threading, time
channel = get_ipython().kernel.comm_manager.comms["cosmos-notebook"]
def chatter():
    while True:
        channel.tell(*channel._pages.values(), "stale", cells=[])
        time.sleep(0.01)
threading.Thread(target=chatter, daemon=True).start()
"""
# It outlasts an interrupt, so a restart kills it and no reply is sent.
DEAF = """
import pathlib, signal, threading
signal.signal(signal.SIGINT, signal.SIG_IGN)
pathlib.Path("deaf").touch()
threading.Event().wait()
"""


@pytest.fixture(scope="module")
def pi():
    return newest_pi()


@pytest.mark.everywhere
def test_a_cell_is_mended_from_the_panel_and_only_the_edit_is_left(jupyter, model, app):
    tab = jupyter.open(f"panel-{app}.ipynb", ["xs = [1, 6]", BROKEN], app=app)
    tab.finish_all()
    before = tab.save()
    model.say(calls("edit_cell", cell="id1", source=MENDED, run=True), "It divided by <b>zero</b>.")
    tab.select(1)
    tab.page.keyboard.press("Alt+Shift+A")
    expect(tab.panel).to_contain_text("pi · scripted/small · approval: ask")
    tab.page.keyboard.type("Mend this")
    tab.page.keyboard.press("Shift+Enter")
    tab.page.keyboard.type("please")
    tab.page.keyboard.press("Enter")
    tab.hear("+mean = sum(xs) / 2")
    tab.choose("Allow")
    tab.hear("It divided by <b>zero</b>.")
    assert model.requests[-1].prompt == "Mend this\nplease"
    assert "ZeroDivisionError" in model.requests[-1].text
    assert "#2 In[2], failed." in model.requests[-1].text
    expect(tab.panel.get_by_placeholder("Ask Auggie")).to_be_focused()
    expect(tab.panel).to_contain_text("$0.0040 so far")

    tab.choose("Undo this turn")
    until(lambda: tab.sources()[1] == BROKEN)
    tab.choose("Redo this turn")
    tab.hear("then redone")
    tab.save()
    tab.restart()
    tab.reload()
    tab.wait_until_idle()
    tab.say("And why?")
    tab.hear("A scripted answer.")
    expect(tab.panel.locator(".auggie-said")).to_have_text(["Mend this\nplease", "And why?"])
    assert "It divided by <b>zero</b>." in model.requests[-1].text

    model.requests.clear()
    tab.finish_all()
    after = tab.save()
    assert after.cells[1].outputs[0].data["text/plain"] == "3.5"
    before.cells[1].source = MENDED
    assert [(c.id, c.source, c.metadata) for c in after.cells] == [
        (c.id, c.source, c.metadata) for c in before.cells
    ]
    assert (after.metadata, len(model.requests)) == (before.metadata, 0)
    tab.close()


def test_cells_and_panel_remember_each_other_and_run_all_repeats_nothing(jupyter, model):
    sources = ["xs = [1, 6]", "print('TOTAL', total)"]
    tab = jupyter.open("both.ipynb", sources)
    tab.finish(0)
    tab.select(0)
    model.say(calls("python", code="total = sum(xs)"), "Seven.", "Two items.")
    tab.say("--approve auto Add up $`xs`")
    tab.hear("cell 2 needs total")
    tab.choose("Make its Python a cell")
    until(lambda: tab.sources() == [sources[0], "total = sum(xs)", sources[1]])

    tab.say("-o said How long is it?")
    tab.hear("Two items.")
    tab.choose("Keep as a cell")
    tab.see(4, "Two items.")
    assert tab.sources()[3] == "%load_ext cosmos_notebook"
    assert tab.sources()[4] == "%%auggie -o said\nHow long is it?"
    tab.insert(5, "%%auggie -o last\nFrom a cell")
    tab.finish(5)
    assert (
        model.requests[-1].text.count("Two items.") == model.requests[-1].text.count("Seven.") == 1
    )
    tab.say("And now?")
    tab.hear("tokens")
    assert "From a cell" in model.requests[-1].text

    model.requests.clear()
    tab.restart()
    tab.finish_all()
    tab.see(2, "TOTAL 7")
    tab.see(5, "replayed from")
    expect(tab.page.locator(".jp-Notebook")).not_to_contain_text("out of date")
    assert not model.requests
    tab.panel.get_by_role("button", name="New conversation").click()
    tab.hear("starts a new conversation")
    tab.restart()
    tab.say("Hello")
    tab.hear("tokens")
    assert "Seven." not in model.requests[-1].text
    tab.close()


def test_a_message_waits_for_a_busy_kernel_and_can_be_stopped(jupyter, model):
    waiting = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.05)\n1 / 0"
    tab = jupyter.open("busy.ipynb", [waiting, "first, second = 1, 2"])
    tab.run(0)
    tab.select(1)
    tab.page.evaluate(
        "jupyterapp.shell.currentWidget.content.activeCell.editor.setSelection("
        "{start: {line: 0, column: 7}, end: {line: 0, column: 13}})"
    )
    model.say(Reply("Thinking it over", hold=threading.Event()))
    tab.say("What is this?")
    tab.hear("Waiting for the kernel")
    expect(tab.panel).to_contain_text("The kernel is busy")
    (jupyter.world.folder / "go").touch()
    tab.hear("Thinking it over")
    assert "this text:\nsecond" in model.requests[-1].text
    tab.panel.locator(".auggie-header").get_by_role("button", name="Stop").click()
    tab.hear("Stopped")
    tab.close()


def test_the_panel_follows_the_notebook_in_front_and_through_a_rename(jupyter, model):
    tab = jupyter.open("cats.ipynb", ["'cats'"])
    tab.say("Purr")
    tab.hear("tokens")
    tab.page.evaluate("jupyterapp.shell.currentWidget.context.rename('felines.ipynb')")
    tab.command("notebook:create-new", kernelName="python3")
    expect(tab.panel).to_contain_text("Untitled")
    expect(tab.panel.locator(".auggie-entry")).to_have_count(0)
    tab.wait_until_idle()
    tab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    tab.page.evaluate("jupyterapp.shell.currentWidget.dispose()")
    tab.hear("Purr")
    tab.close()
    tab = jupyter.open("felines.ipynb")
    tab.command("auggie:open")
    tab.hear("Purr")
    tab.close()


@pytest.mark.parametrize("restarted", ["while it talks to the page", "from another tab"])
def test_a_message_reaches_a_kernel_that_was_restarted(jupyter, model, restarted):
    tab = jupyter.open(f"{restarted}.ipynb", [CHATTER])
    model.say("Before.", "After.")
    tab.say("One")
    tab.hear("tokens")
    if restarted == "from another tab":
        jupyter.restart_kernel(tab.kernel_id)
    else:
        tab.finish(0)
        tab.restart()
    tab.say("Two")
    tab.hear("After.")
    assert "Before." in model.requests[-1].text
    tab.close()


@pytest.mark.parametrize("running", ["a cell", "a turn"])
def test_the_panel_does_not_wait_for_what_another_tabs_restart_has_killed(jupyter, model, running):
    tab = jupyter.open(f"{running}.ipynb", [DEAF])
    if running == "a cell":
        tab.run(0)
    else:
        model.say(calls("python", code=DEAF))
        tab.say("%%auggie --approve auto\nOne")
    until((jupyter.world.folder / "deaf").exists)
    (jupyter.world.folder / "deaf").unlink()
    jupyter.restart_kernel(tab.kernel_id)
    tab.say("Two")
    tab.hear("A scripted answer.")
    if running == "a turn":
        stopped = tab.panel.locator(".auggie-entry").first.inner_text()
        assert "running\n" in stopped
        assert "Stopped, because the kernel restarted." in stopped
    tab.close()
