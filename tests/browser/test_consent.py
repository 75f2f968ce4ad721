"""In the open notebook, a yes covers exactly what was shown."""

import pytest

from cosmos_notebook.testing import Reply
from tests.support.tools import newest_pi
from tests.support.world import calls

LOAD = "%load_ext cosmos_notebook\n%config Auggie.replay = 'off'"
_LOCK = "([i, key]) => jupyterapp.shell.currentWidget.model.cells.get(i).setMetadata(key, false)"


@pytest.fixture(scope="module")
def pi():
    return newest_pi()


@pytest.mark.parametrize("flags", ["", " --approve auto"])
def test_positions_in_one_message_mean_the_cells_that_had_them(jupyter, model, flags):
    sources = [LOAD, f"%%auggie{flags}\nTidy", "c = 3", "d = 4", "e = 5", "f = 6"]
    tab = jupyter.open(f"positions{len(flags)}.ipynb", sources)
    model.say(Reply(tools=[("delete_cell", {"cell": each}) for each in ("#4", "#5")]), "Tidied.")
    tab.finish(0)
    tab.run(1)
    if not flags:
        tab.see(1, "-e = 5")
        tab.click(1, "Allow")
    tab.see(1, "Tidied.")
    assert tab.sources()[2:] == ["c = 3", "f = 6"]
    tab.close()


def test_a_locked_cell_and_a_cut_one_are_left_as_they_are(jupyter, model):
    long = "\n".join(f"x{number} = {number}" for number in range(2000))
    sources = [LOAD, "a = 1", "b = 2", long, "%%auggie --approve auto\nChange them"]
    tab = jupyter.open("locked.ipynb", sources)
    tab.page.evaluate(_LOCK, [1, "editable"])
    tab.page.evaluate(_LOCK, [2, "deletable"])

    def script(request):
        as_sent = request.text[request.text.index("x0 = 0\n") : request.text.index("x1999")]
        changes = [
            ("edit_cell", {"cell": "#2", "source": "a = 9"}),
            ("delete_cell", {"cell": "#2"}),
            ("delete_cell", {"cell": "#3"}),
            ("edit_cell", {"cell": "#4", "source": as_sent}),
        ]
        return Reply("I could not.") if request.step else Reply(tools=changes)

    model.script = script
    tab.finish(0)
    tab.finish(4)
    *locked, cut = model.requests[-1].tool_results
    assert ["locked" in each for each in locked] == [True] * 3
    assert "its middle would be lost" in cut
    assert tab.sources() == sources
    tab.close()


def test_the_notebook_cannot_be_written_under_the_name_that_it_got_during_the_turn(jupyter, model):
    tab = jupyter.open("before.ipynb", [LOAD, "%%auggie\nGo"])
    model.say(
        calls("bash", command="true"), calls("write", path="after.ipynb", content="{}"), "No."
    )
    tab.finish(0)
    tab.run(1)
    tab.see(1, "Run this shell command?")
    tab.page.evaluate("jupyterapp.shell.currentWidget.context.rename('after.ipynb')")
    tab.click(1, "Allow for this turn")
    tab.see(1, "No.")
    assert "That is the open notebook" in model.requests[-1].tool_results[1]
    assert "%%auggie" in tab.path.with_name("after.ipynb").read_text()
    tab.close()


@pytest.mark.parametrize("command", ["twice", "together"])
def test_a_double_click_answers_one_question(jupyter, model, command):
    tab = jupyter.open(f"{command}.ipynb", [LOAD, f"%%auggie\n/{command}"])
    tab.finish(0)
    tab.run(1)
    yes = tab.output(1).get_by_role("button", name="Yes", exact=True)
    yes.hover()
    for _ in range(2):  # As slow as a double click gets.
        tab.page.mouse.down()
        tab.page.mouse.up()
        tab.page.wait_for_timeout(250)
    tab.see(1, "Second?")
    tab.click(1, "No")
    tab.see(1, "got [true,false]")
    tab.close()
