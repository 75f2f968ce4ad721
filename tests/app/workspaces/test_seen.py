"""The cells that a turn has seen, against the notebook as it is now."""

from dataclasses import replace

import numpy as np
import pytest

from cosmos_notebook.app.workspaces.seen import output_digest
from cosmos_notebook.tools.noise import Likeness, likeness_of_outputs
from cosmos_notebook.tools.workspace import Past
from tests.support.notebook import HERE, code, markdown, printed, workspace

NOTE = markdown("note", "In euros")
LOAD = code("load", "df = load()", printed("12 rows"))
PLOT = code("plot", "plot()")


def briefed(cells, past=None, **options):
    made = workspace(cells, **options)
    made.briefing(past or Past(), with_tools=True)
    return made


def differences(then, now):
    return [(each.what, each.decisive) for each in now.compare(then.seen()).differences]


def load_with(*outputs):
    return replace(LOAD, outputs=list(outputs))


GONE = ("a cell that the model saw has been deleted", False)
# What has become of [NOTE, LOAD, HERE], each difference, and whether that is decisive.
CHANGES = {
    "nothing": ([NOTE, LOAD, HERE], []),
    "new ids": ([replace(NOTE, id="a"), replace(LOAD, id="b"), HERE], []),
    "an id reused": ([NOTE, replace(LOAD, id="b"), HERE, replace(PLOT, id="load")], []),
    "a new cell below": ([NOTE, LOAD, HERE, PLOT], []),
    "a cell that a turn added": ([NOTE, LOAD, replace(PLOT, origin={"turn": "0"}), HERE], []),
    "code": (
        [NOTE, replace(LOAD, source="df = 1"), HERE],
        [("the cell “df = 1” changed", True)],
    ),
    "prose": (
        [replace(NOTE, source="In yen"), LOAD, HERE],
        [("the Markdown “In yen” changed", False)],
    ),
    "output": (
        [NOTE, load_with(printed("99 rows")), HERE],
        [("the output of “df = load()” changed", True)],
    ),
    "stderr": (
        [NOTE, load_with(printed("12 rows"), printed("Downloading", "stderr")), HERE],
        [("the output of “df = load()” changed", False)],
    ),
    "not run": (
        [NOTE, code("load", LOAD.source, execution=0), HERE],
        [("the cell “df = load()” has not run", False)],
    ),
    "deleted": ([NOTE, HERE], [GONE]),
    "moved below": ([NOTE, HERE, LOAD], [GONE]),
    "reordered": ([LOAD, NOTE, HERE], [("the cells above are in another order", True)]),
    "new code": ([NOTE, LOAD, PLOT, HERE], [("the cell “plot()” is new or changed", True)]),
    "new prose": (
        [NOTE, LOAD, markdown("new", "Net"), HERE],
        [("the cell “Net” is new or changed", False)],
    ),
}


@pytest.mark.parametrize(("cells", "expected"), CHANGES.values(), ids=CHANGES)
def test_changes(cells, expected):
    assert differences(briefed([NOTE, LOAD, HERE]), briefed(cells)) == expected


def test_what_a_runner_cannot_show_is_no_difference():
    page = briefed([NOTE, LOAD, HERE])
    runner = briefed([LOAD, HERE], source="kernel")
    assert differences(page, runner) == []
    assert differences(runner, page) == []
    assert differences(page, briefed([HERE], source="kernel")) == [GONE]


def test_a_proposed_cell_that_the_user_took_is_no_difference():
    now = briefed([LOAD, PLOT, HERE], Past(proposed={PLOT.source}))
    assert differences(briefed([LOAD, HERE]), now) == []


def test_a_turn_that_read_the_whole_notebook_minds_new_cells_below():
    seen = replace(briefed([LOAD, HERE]).seen(), read_all=True)
    [found] = briefed([LOAD, HERE, code("empty", ""), PLOT]).compare(seen).differences
    assert (found.what, found.decisive) == ("the notebook has new cells", False)


def test_prose_that_a_turn_chose_to_read_is_decisive_even_below():
    seen = briefed([NOTE, HERE]).seen()
    seen.cells[0].read = True
    assert briefed([HERE, NOTE]).compare(seen).differences == []
    [found] = briefed([HERE, replace(NOTE, source="In yen")]).compare(seen).differences
    assert found.decisive


def test_a_table_of_another_shape_is_decisive():
    then = briefed([LOAD, HERE], variables={"df": np.zeros(2)})
    now = briefed([LOAD, HERE], variables={"df": np.zeros(3)})
    assert differences(then, now) == [("the shape of df changed", True)]


def test_what_is_kept_of_a_cell_has_no_secret():
    secret = "correct-horse-battery"
    cells = [code("a", f"f('{secret}')", printed(secret)), HERE]
    [kept] = briefed(cells, secrets=[secret]).seen().cells
    assert kept.text == "f('***')\n***"


def error(message):
    return {"output_type": "error", "ename": "KeyError", "evalue": message, "traceback": []}


def shown(mime_type, data):
    return {"output_type": "display_data", "data": {mime_type: data}}


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ([printed("<A at 0x7f3a2c001230>")], [printed("<A at 0x7f99ab004560>")], True),
        ([], [printed("a.py:1: FutureWarning: soon\n  load()\n", "stderr")], True),
        ([shown("image/png", "AAAA\nBBBB")], [shown("image/png", "AAAABBBB")], True),
        ([shown("image/png", "AAAA")], [shown("image/png", "BBBB")], False),
        ([shown("text/plain", "1")], [shown("text/plain", "2")], False),
        ([error("a")], [error("b")], False),
        ([printed("row\n" * 9000 + "1")], [printed("row\n" * 9000 + "2")], False),
    ],
    ids=["address", "warning", "wrapped picture", "picture", "value", "error", "long text"],
)
def test_outputs_are_compared_without_their_noise(one, other, same):
    found = likeness_of_outputs(output_digest(load_with(*one)), output_digest(load_with(*other)))
    assert (set(found) == {Likeness.SAME}) == same
