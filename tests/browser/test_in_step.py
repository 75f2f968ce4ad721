"""The page and the kernel never disagree, and the user can always go on."""

import threading

import nbformat
import pytest
from playwright.sync_api import expect

from cosmos_notebook.testing import Reply
from tests.support.stock import AUTO, EDIT, LOAD, PYTHON
from tests.support.tools import newest_pi
from tests.support.waiting import until
from tests.support.world import calls


@pytest.fixture(scope="module")
def pi():
    return newest_pi()


def test_a_rewritten_prompt_stays_through_a_reload_and_a_failure_keeps_its_advice(jupyter, model):
    hold = threading.Event()
    model.say(Reply("Working on it", [("python", {"code": "x = 1"})], hold=hold), Reply(status=401))
    tab = jupyter.open("rewritten.ipynb", [LOAD, AUTO])
    tab.run_all()
    tab.see(1, "Working on it")
    tab.write(1, "%%auggie\nMy new words")
    tab.save()
    tab.reload()
    tab.see(1, "Working on it")
    hold.set()
    tab.see(1, "%auggie login")
    assert tab.sources()[1] == "%%auggie\nMy new words"
    tab.close()


def test_two_unsaved_prompts_with_the_same_words_keep_their_own_answers(jupyter, model):
    model.say("The first.", "The second.")
    tab = jupyter.open("twins.ipynb", [LOAD, "a = 1", "b = 2"])
    tab.finish(0)
    for at in (2, 4):
        tab.insert(at, "%%auggie\nFix it")
        tab.finish(at)
    tab.reload()
    tab.see(2, "The first.")
    tab.see(4, "The second.")
    tab.close()


@pytest.mark.parametrize("deed", ["run", "clear", "move", "delete"])
def test_a_dialog_comes_back_or_its_turn_stops(jupyter, model, deed):
    model.say(PYTHON, "Went on.")
    tab = jupyter.open(f"{deed}.ipynb", [LOAD, "%%auggie\nGo", "'free'"])
    tab.finish(0)
    tab.run(1)
    tab.see(1, "Run this Python")
    commands = {"run": "run-cell", "clear": "clear-cell-output", "move": "move-cell-down"}
    tab.command("notebook:" + commands.get(deed, "delete-cell"))
    at = 2 if deed == "move" else 1
    if deed == "delete":
        model._queued.clear()
        tab.wait_until_idle()
        tab.finish(1)
        tab.see(1, "free")
    else:
        if deed != "run":
            tab.click(at, "Allow")
        tab.see(at, "Went on.")
    tab.close()


def test_shift_enter_goes_on_after_a_dialog_and_buttons_follow_a_moved_cell(jupyter, model, app):
    model.say(PYTHON, "Done.")
    tab = jupyter.open(f"keys-{app}.ipynb", [LOAD, "%%auggie\nGo", "'next'", "'last'"], app=app)
    tab.finish(0)
    tab.cell(1).locator(".cm-content").press("Shift+Enter")
    tab.click(1, "Allow")
    tab.see(1, "Done.")
    expect(tab.cell(2)).to_be_focused()
    tab.page.keyboard.press("Shift+Enter")
    tab.see(2, "next")
    tab.select(1)
    tab.command("notebook:move-cell-down")
    tab.press(2, "Undo this turn")
    tab.close()


def test_a_cell_that_is_chosen_just_after_a_button_has_gone_stays_chosen(jupyter, model):
    choose_once_they_go = """bar => {
        window.chosen = new Promise((resolve) => new MutationObserver((_, observer) => {
            if (bar.isConnected) return;
            observer.disconnect();
            setTimeout(() => resolve(jupyterapp.shell.currentWidget.content.activeCellIndex = 0));
        }).observe(document.body, {childList: true, subtree: true}));
    }"""
    model.say(PYTHON, "Done.")
    tab = jupyter.open("chosen.ipynb", [LOAD, AUTO, "'last'"])
    tab.finish_all()
    tab.cell(1).locator(".auggie-offers").evaluate(choose_once_they_go)
    tab.press(1, "Undo this turn")
    tab.page.evaluate("chosen")
    expect(tab.cell(1).get_by_role("button", name="Redo")).to_be_visible()
    assert tab.page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex") == 0
    tab.close()


def test_the_first_of_two_views_can_be_closed_and_a_crlf_cell_is_edited(jupyter, model):
    model.say(calls("edit_cell", cell="id1", source="a = 2\nb = 3\na + b", run=True), "Edited.")
    tab = jupyter.open("views.ipynb", [LOAD, "a = 1\r\nb = 1\r\na + b", AUTO])
    tab.finish(0)
    tab.page.evaluate("void (window.first = jupyterapp.shell.currentWidget)")
    tab.command("docmanager:clone")
    tab.page.wait_for_function("jupyterapp.shell.currentWidget !== first")
    tab.page.evaluate("first.dispose()")
    tab.finish(2)
    tab.see(1, "5")
    expect(tab.cell(1).locator(".cm-line")).to_have_text(["a = 2", "b = 3", "a + b"])
    tab.press(2, "Undo this turn")
    expect(tab.cell(1).locator(".cm-line")).to_have_text(["a = 1", "b = 1", "a + b"])
    tab.close()


@pytest.mark.parametrize(("patience", "source"), [(60, "a = 2"), (1, "a = 1")])
def test_an_edit_to_a_stalled_page_lands_or_is_reported(jupyter, model, patience, source):
    hold = threading.Event()
    model.say(Reply("Editing", EDIT.tools, hold=hold), "Over.")
    limit = f"import cosmos_notebook.document.channel as c; c.PATIENCE = {patience}"
    tab = jupyter.open(f"stalled-{patience}.ipynb", [f"{LOAD}\n{limit}", "a = 1", AUTO])
    tab.run_all()
    tab.see(2, "Editing")
    threading.Timer(0.3, hold.set).start()
    tab.stall(4)
    tab.see(2, "tokens")
    assert tab.sources()[1] == source
    assert ("was not made" in model.requests[-1].tool_results[0]) == (source == "a = 1")
    assert ("did not answer" in tab.output(2).inner_text()) == (source == "a = 1")
    tab.close()


def test_a_click_shows_at_once_and_a_restart_stops_the_dialog(jupyter, model):
    model.say(PYTHON)
    tab = jupyter.open(
        "clicked.ipynb", [LOAD, "%%auggie --bg\nGo", "print('on')\nwhile True: pass"]
    )
    tab.finish(0)
    tab.finish(1)
    tab.see(1, "Run this Python")
    tab.run(2)
    tab.see(2, "on")
    tab.click(1, "Allow")
    expect(tab.output(1).locator(".auggie-taken button:not([inert])")).to_have_count(0)
    expect(tab.output(1).locator(".auggie-chosen")).to_have_text("Allow")
    tab.restart()
    tab.see(1, "Stopped, because the kernel restarted.")
    tab.close()


def test_changes_are_saved_after_their_turn(jupyter, model):
    model.say(EDIT, "Edited.")
    tab = jupyter.open("saved.ipynb", [LOAD, "a = 1", AUTO])
    tab.finish_all()
    until(lambda: tab.page.evaluate("1") and "a = 2" in tab.path.read_text())
    assert "Edited." in tab.path.read_text()
    tab.close()


def test_an_edit_that_lands_during_a_save_survives_a_reload(jupyter, model):
    may_edit, may_end = threading.Event(), threading.Event()
    edit = [("edit_cell", {"cell": "id1", "source": "a = 2"})]
    model.say(Reply("First.", edit, hold=may_edit), Reply("Edited.", hold=may_end))
    tab = jupyter.open("slow-save.ipynb", [LOAD, "a = 1", "%%auggie --approve auto\nGo"])
    tab.finish(0)
    tab.run(2)
    tab.see(2, "First.")
    held = []

    def hold_saves(route):
        held.append(route) if route.request.method == "PUT" else route.continue_()

    tab.page.route("**/api/contents/**", hold_saves)
    tab.page.evaluate("void (window.saving = jupyterapp.shell.currentWidget.context.save())")
    until(lambda: tab.page.evaluate("1") and held)
    may_edit.set()
    tab.see(2, "Edited.")
    held[0].continue_()
    tab.page.evaluate("saving")
    tab.page.unroute("**/api/contents/**")
    assert "a = 2" not in [cell.source for cell in nbformat.read(tab.path, 4).cells]
    tab.reload()
    until(lambda: tab.page.evaluate("window.jupyterapp?.shell.currentWidget?.context?.isReady"))
    until(lambda: tab.sources()[1] == "a = 2")
    may_end.set()
    tab.see(2, "tokens")
    tab.close()
