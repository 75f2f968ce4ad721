"""Undo and redo in the open notebook."""

import random

import pytest
from playwright.sync_api import expect

from cosmos_notebook.testing import Reply
from tests.support.world import calls

pytestmark = pytest.mark.everywhere
LOAD = "%load_ext cosmos_notebook\n%config Auggie.approve = 'auto'\nimport pandas as pd"
DATA = "df = pd.DataFrame({'total': [5, None, 7]})\ndf.to_csv('orders.csv')"


def test_a_frame_a_file_and_a_cell_go_back_and_forth_and_the_model_agrees(jupyter, model):
    sources = [LOAD, DATA, "len(df)", "%%auggie\nClean up", "%%auggie\nHow is it now?"]
    tab = jupyter.open("undo.ipynb", sources)
    file = tab.path.with_name("orders.csv")
    work = [
        ("python", {"code": "df.dropna(inplace=True)\ndf.to_csv('orders.csv')"}),
        ("edit_cell", {"cell": "#3", "source": "f'{len(df)} rows'", "run": True}),
    ]
    model.say(Reply(tools=work), "Cleaned.")
    for index in range(4):
        tab.finish(index)
    tab.press(3, "Undo this turn")
    tab.see(3, "Restored: df, orders.csv, cell 3.")
    expect(tab.output(2).locator(".jp-OutputArea-output")).to_have_text("3")
    assert (tab.sources()[2], file.read_text().count("\n")) == ("len(df)", 4)

    tab.press(3, "Redo this turn")
    tab.see(3, "undone, and then redone")
    tab.see(2, "2 rows")
    assert file.read_text().count("\n") == 3
    tab.finish(4)
    assert "Cleaned." in model.requests[-1].text
    assert "df: pandas.DataFrame (2, 1)" in model.requests[-1].text

    tab.insert(5, "%auggie undo\n%auggie undo")
    tab.finish(5)
    tab.write(4, "%%auggie\nAnd now?")
    tab.finish(4)
    assert "Cleaned." not in model.requests[-1].text
    assert "df: pandas.DataFrame (3, 1)" in model.requests[-1].text
    tab.close()


def test_a_cell_that_the_user_has_brought_back_is_not_made_again(jupyter, model):
    tab = jupyter.open("back.ipynb", [LOAD, "kept = 1", "%%auggie\nTidy"])
    model.say(calls("delete_cell", cell="#2"), "Deleted.")
    tab.finish(0)
    tab.finish(2)
    tab.command("notebook:undo-cell-action")
    expect(tab.cell(1)).to_contain_text("kept = 1")
    tab.press(2, "Undo this turn")
    tab.see(2, "Undone: you took")
    assert tab.sources().count("kept = 1") == 1
    tab.close()


def test_cells_are_named_as_they_now_stand(jupyter, model):
    tab = jupyter.open("named.ipynb", [LOAD, "a = 1", "b = 1", "%%auggie\nGo"])
    work = [
        ("edit_cell", {"cell": "#2", "source": "a = 2"}),
        ("edit_cell", {"cell": "#3", "source": "b = 2"}),
        ("add_cell", {"code": "c = 3\nc"}),
    ]
    model.say(Reply(tools=work), "Done.")
    tab.finish(0)
    tab.finish(3)
    tab.insert(1, "mine = 1")
    tab.press(4, "Undo this turn")
    tab.see(4, "Restored: cell 3, cell 4.")
    tab.see(4, "Removed: the cell c = 3.")
    tab.close()


def test_random_changes_to_cells_are_undone_and_redone_or_named(jupyter, model):
    """The first cell is the user's desk: it takes each turn, and each undo."""

    def run(source):
        tab.write(0, source)
        tab.finish(0)
        return tab.output(0).inner_text()

    def cells():
        return tab.sources()[1:]

    def a_change(number):
        place = f"#{chance.randint(2, len(cells()) + 1)}"
        changes = [
            calls("add_cell", code=f"added = {number}", after=place),
            calls("edit_cell", cell=place, source=f"edited = {number}"),
            calls("delete_cell", cell=place),
        ]
        return chance.choice(changes if len(cells()) > 2 else changes[:2])

    chance = random.Random(0)
    tab = jupyter.open("random.ipynb", [LOAD, *(f"x = {number}" for number in range(4))])
    tab.finish(0)
    states = [cells()]
    for number in range(8):
        model.say(a_change(number))
        run(f"%%auggie --append\nTurn {number}")
        states.append(cells())
    depth = 8
    for step in ["undo"] * 5 + ["redo"] * 3 + ["undo"] * 6 + ["redo"] * 8:
        run(f"%auggie {step}")
        depth += 1 if step == "redo" else -1
        assert cells() == states[depth]
    for index in range(1, len(cells()) + 1):
        tab.write(index, f"mine = {index}")
    mine = cells()
    assert "because you have changed them since: cell" in run("%auggie undo\n" * 8)
    assert [each for each in cells() if each in mine] == mine
    tab.close()
