"""Each of these needs a Jupyter that is set up in another way."""

import os

import pytest
from playwright.sync_api import expect

from tests.support.browser import Jupyter
from tests.support.stock import AUTO, EDIT, LOAD, PYTHON
from tests.support.tools import collaboration, newest_pi
from tests.support.world import World, calls


@pytest.fixture(scope="module")
def pi():
    return newest_pi()


@pytest.mark.slow
def test_without_autosave_they_are_offered_again(tmp_path, from_a_wheel, pi):
    with World(tmp_path, pi) as world:
        world.model.say(EDIT, calls("add_cell", code="b = 3"), "Edited.")
        served = world.keep(Jupyter(world, autosave=False, **from_a_wheel))
        tab = served.open("unsaved.ipynb", [LOAD, "a = 1", AUTO])
        tab.finish_all()
        tab.reload()
        tab.page.get_by_role("button", name="Make them again").click()
        assert tab.sources() == [LOAD, "a = 2", AUTO, "b = 3"]


@pytest.mark.slow
def test_with_real_time_collaboration_all_appears_once(tmp_path, from_a_wheel, pi):
    extra = collaboration()
    env = {
        "PYTHONPATH": f"{from_a_wheel['PYTHONPATH']}{os.pathsep}{extra}",
        "JUPYTER_PATH": f"{from_a_wheel['JUPYTER_PATH']}{os.pathsep}{extra}/share/jupyter",
        "JUPYTER_CONFIG_PATH": f"{extra}/etc/jupyter",
    }
    with World(tmp_path, pi) as world:
        world.model.say(calls("add_cell", code="b = 3"), PYTHON, "The answer.")
        served = world.keep(Jupyter(world, **env))
        one = served.open("shared.ipynb", [LOAD, "%%auggie\nGo"])
        one.finish(0)
        other = served.open("shared.ipynb")
        assert other.page.evaluate("jupyterapp.shell.currentWidget.model.collaborative")
        one.run(1)
        one.see(1, "Run this Python")
        other.see(1, "working")
        for tab in (one, other):
            expect(tab.output(1).locator(".jp-OutputArea-child")).to_have_count(1)
        one.click(1, "Allow")
        for tab in (one, other):
            tab.see(1, "tokens")
            assert tab.output(1).inner_text().count("The answer.") == 1
            assert tab.sources() == [LOAD, "%%auggie\nGo", "b = 3"]


@pytest.mark.slow
def test_it_leads_the_way_to_the_package_and_to_a_model(tmp_path, from_a_wheel, pi):
    with World(tmp_path, pi) as world:
        served = world.keep(Jupyter(world, **world.without_a_model(), **from_a_wheel))
        hiding = "import sys; sys.modules['cosmos_notebook'] = None"
        tab = served.open("bare.ipynb", [hiding])
        tab.finish(0)
        tab.say("Hello")
        expect(tab.panel).to_contain_text("This kernel does not have cosmos-notebook")
        box = tab.panel.get_by_placeholder("Ask Auggie")
        expect(box).to_have_value("Hello")
        tab.restart()
        box.press("Enter")
        tab.panel.get_by_role("button", name="Use a server").click()
        expect(box).to_have_value("%auggie connect http://localhost:11434")
        tab.say(f"%auggie connect {world.model.url}")
        expect(tab.panel.locator(".auggie-set-up")).to_be_empty()
        tab.restart()
        tab.say("Hello")
        tab.hear("tokens")
