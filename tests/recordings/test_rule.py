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
from cosmos_notebook.tools.workspace import Difference
from cosmos_notebook.turns.actions import Inspects, RunsPython
from cosmos_notebook.turns.turn import Mark, ToolCall
from tests.support.recordings import recording

DATA = Difference("the data changed")
PROSE = Difference("the prose changed", decisive=False)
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
    "deeds that stand": (ACTED, {"deeds_stand": True}, Keep((Mark.NOT_REPEATED,))),
    "deeds behind a value": (ACTED, {"deeds_stand": True, "binds": True}, FOR_DEEDS),
    "deeds when strict": (ACTED, {"deeds_stand": True, "mode": "strict"}, FOR_DEEDS),
    "deeds with no model": (ACTED, {"mode": "only", "binds": True}, Keep((Mark.NOT_REPEATED,))),
    "a slight difference": ({}, {"differences": [PROSE]}, Keep((Mark.OUT_OF_DATE,))),
    "a slight one behind a value": ({}, {"differences": [PROSE], "binds": True}, FOR_PROSE),
    "a slight one when strict": ({}, {"differences": [PROSE], "mode": "strict"}, FOR_PROSE),
    "masked code": ({"masked": ["calls"]}, {}, FOR_CODE),
    "a masked value": ({"masked": ["answer"]}, {"binds": True}, FOR_ANSWER),
    "masked words": ({"masked": ["answer"]}, {}, Keep()),
    "both marks": (
        ACTED,
        {"differences": [PROSE], "deeds_stand": True},
        Keep((Mark.OUT_OF_DATE, Mark.NOT_REPEATED)),
    ),
}


@pytest.mark.parametrize(("then", "now", "verdict"), ROWS.values(), ids=ROWS)
def test_the_first_row_that_fits_decides(then, now, verdict):
    usual = {"mode": "auto", "binds": False}
    assert rule(recording(**then), Circumstances(**usual | now)) == verdict


def python(output="", status="done"):
    return ToolCall("1", "python", status=status, output=output, action=RunsPython("total()"))


@pytest.mark.parametrize(("mode", "places"), [("auto", [0, 1]), ("only", [0])])
def test_a_call_that_acted_is_skipped_only_where_there_is_no_model(mode, places):
    then = recording(blocks=[python(), python()], results={0: "a", 1: "b"}, acted=[1])
    assert list(calls_to_repeat(then, mode)) == places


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
    found = changed_result(then, now, mode)
    assert found.decisive == decisive
    assert words in f"{found.what}\n{found.detail}"
