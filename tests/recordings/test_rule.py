"""The replay rule, row by row."""

import pytest

from cosmos_notebook.recordings.rule import (
    AskAgain,
    Circumstances,
    Keep,
    calls_to_repeat,
    changed_result,
    rule,
)
from cosmos_notebook.tools.noise import Likeness
from cosmos_notebook.tools.workspace import Difference
from cosmos_notebook.turns.actions import ChangesCell, Inspects, RunsPython
from cosmos_notebook.turns.turn import Mark, ToolCall
from tests.support.recordings import recording

DATA = Difference("the data changed")
PROSE = Difference("the prose changed", decisive=False)
TIMES = Difference("a date changed", decisive=False, excuse=Mark.ONLY_TIMES)
MENDED = Difference("a cell changed", excuse=Mark.LATER_TURNS)
REFERENCE = Difference("a reference changed", in_question=True)
EDIT = ToolCall("1", "edit_cell", status="done", cell="above", action=ChangesCell("x = 1"))
DONE = {"blocks": [EDIT]}
UNDONE = {"undone": True}
THERE = {"attended": True}
STANDING = THERE | {"deeds_stand": True}
BY_HAND = THERE | {"by_hand_again": True}
FOR_A_RERUN = AskAgain("you ran its cell a second time")
ACTED = {"unrepeatable": "ran a command"}
FOR_DEEDS = AskAgain("last time it ran a command")
FOR_PROSE = AskAgain(PROSE.what)
FOR_CODE = AskAgain("a secret in its code was masked when it was recorded")
FOR_ANSWER = AskAgain("a secret in its answer was masked when it was recorded")

ROWS = {
    "nothing differs": ({}, {}, Keep()),
    "nothing differs, at its strictest": ({}, {"mode": "strict", "binds": True}, Keep()),
    "a decisive difference": (ACTED, {"differences": [PROSE, DATA]}, AskAgain(DATA.what)),
    "deeds that do not stand": (ACTED, {}, FOR_DEEDS),
    "deeds that stand": (ACTED, STANDING, Keep((Mark.NOT_REPEATED,))),
    "deeds behind a value": (ACTED, STANDING | {"binds": True}, FOR_DEEDS),
    "deeds when strict": (ACTED, STANDING | {"mode": "strict"}, FOR_DEEDS),
    "deeds with no model": (ACTED, {"mode": "only", "binds": True}, Keep((Mark.NOT_REPEATED,))),
    "a slight difference": ({}, {"differences": [PROSE]}, Keep((Mark.OUT_OF_DATE,))),
    "a slight one behind a value": ({}, {"differences": [PROSE], "binds": True}, FOR_PROSE),
    "a slight one when strict": ({}, {"differences": [PROSE], "mode": "strict"}, FOR_PROSE),
    "a reference": (DONE, THERE | {"differences": [REFERENCE]}, AskAgain(REFERENCE.what)),
    "undone": (UNDONE | DONE, {"differences": [DATA]}, Keep((Mark.UNDONE,))),
    "undone, behind a value": (UNDONE, {"binds": True}, AskAgain("it was undone")),
    "undone, by hand": (UNDONE, BY_HAND, FOR_A_RERUN),
    "done": (DONE, {"differences": [DATA], "mode": "strict"}, Keep((Mark.ALREADY_DONE,))),
    "done, with deeds": (DONE | ACTED, {}, Keep((Mark.ALREADY_DONE, Mark.NOT_REPEATED))),
    "done, by hand": (DONE, BY_HAND, FOR_A_RERUN),
    "done, behind a value": (DONE, {"differences": [PROSE], "binds": True}, FOR_PROSE),
    "deeds by hand": (ACTED, STANDING | BY_HAND, FOR_DEEDS),
    "someone is there": ({}, THERE | {"differences": [DATA]}, Keep((Mark.OUT_OF_DATE,))),
    "and runs it alone": ({}, BY_HAND | {"differences": [DATA]}, AskAgain(DATA.what)),
    "times": ({}, {"differences": [TIMES]}, Keep((Mark.ONLY_TIMES,))),
    "times behind a value": ({}, {"differences": [TIMES], "binds": True}, AskAgain(TIMES.what)),
    "mends": ({}, {"differences": [MENDED], "mode": "only"}, Keep((Mark.LATER_TURNS,))),
    "mends and more": ({}, THERE | {"differences": [MENDED, DATA]}, Keep((Mark.OUT_OF_DATE,))),
    "masked code": ({"masked": ["calls"]}, {}, FOR_CODE),
    "a masked value": ({"masked": ["answer"]}, {"binds": True}, FOR_ANSWER),
    "masked words": ({"masked": ["answer"]}, {}, Keep()),
    "both marks": (
        ACTED,
        STANDING | {"differences": [PROSE]},
        Keep((Mark.OUT_OF_DATE, Mark.NOT_REPEATED)),
    ),
}


@pytest.mark.parametrize(("then", "now", "verdict"), ROWS.values(), ids=ROWS)
def test_the_first_row_that_fits_decides(then, now, verdict):
    usual = {"mode": "auto", "binds": False}
    assert rule(recording(**then), Circumstances(**usual | now)) == verdict


def python(output="", status="done"):
    return ToolCall("1", "python", status=status, output=output, action=RunsPython("total()"))


@pytest.mark.parametrize(
    ("fields", "now", "places"),
    [
        ({}, {}, [0, 2]),
        ({}, {"with_side_effects": True}, [0, 1, 2]),
        ({"undone": True}, {"with_side_effects": True}, []),
        ({"edits": [EDIT]}, {}, [0]),
        ({"edits": [EDIT]}, {"binds": True}, [0, 2]),
    ],
)
def test_which_calls_run_again(fields, now, places):
    cell_run = ToolCall("2", "run_cell", status="done", code="y = 1")
    then = recording(
        blocks=[python(), python(), cell_run, *fields.get("edits", [])],
        results={0: "a", 1: "b", 2: "c"},
        acted=[1],
        undone=fields.get("undone", False),
    )
    assert (
        list(calls_to_repeat(then, **{"binds": False, "with_side_effects": False} | now)) == places
    )


LISTING = ToolCall("1", "inspect", status="done", output="b", action=Inspects())


@pytest.mark.parametrize(
    ("then", "now", "mode", "decisive", "words"),
    [
        (python("a"), python("b", "failed"), "auto", True, "python call failed"),
        (python("a", "failed"), python("b", "failed"), "auto", False, "a different result"),
        (python("a"), python("b"), "auto", False, "-a\n+b"),
        (python("a"), python("b"), "only", True, "-a\n+b"),
        (python("a"), python("a"), "auto", False, "figure"),
        (LISTING, LISTING, "only", False, "the list of variables changed"),
    ],
)
def test_a_replayed_call_that_gives_something_else(then, now, mode, decisive, words):
    found = changed_result(then, now, Likeness.DIFFERENT, "a~b~c", mode)
    assert found.decisive == decisive
    assert words in f"{found.what}\n{found.detail}"
