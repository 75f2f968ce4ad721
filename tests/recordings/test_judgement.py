"""How the present differs from a recording."""

import pytest

from cosmos_notebook.digests import ABSENT
from cosmos_notebook.recordings.judgement import EarlierTurn, Present, judge
from cosmos_notebook.tools.inputs import Input, InputKind
from cosmos_notebook.tools.workspace import Comparison, Difference, Seen
from tests.support.recordings import recording

DF = Input(InputKind.VARIABLE, "df")
FILE = Input(InputKind.FILE, "df")
DF_CHANGED = [Difference("variable df changed")]
FILE_CHANGED = [Difference("file df changed")]
MADE_DF = {"inputs": {DF: ABSENT}, "bound": ["df"]}
ACTED = {"inputs": {FILE: "old"}, "unrepeatable": "ran a command"}
LEFT = {"left_behind": {"df"}}
NO_MODEL = {"never_live": True}


def present(fingerprint="old", given=frozenset(), cells=None, **rest):
    return Present(given, lambda _: fingerprint, lambda _: cells, **rest)


INPUTS = {
    "the same": ({"inputs": {DF: "old"}}, present(), []),
    "changed": ({"inputs": {DF: "old"}}, present("new"), DF_CHANGED),
    "newly given": ({}, present(given={DF}), DF_CHANGED),
    "given and still absent": ({}, present(ABSENT, given={DF}), []),
    "left by its last run": (MADE_DF, present(**LEFT), []),
    "made by the user": (MADE_DF, present(), DF_CHANGED),
    "left by another turn": ({"inputs": {DF: ABSENT}}, present(**LEFT), DF_CHANGED),
    "read, then bound": (MADE_DF | {"inputs": {DF: "old"}}, present("new", **LEFT), DF_CHANGED),
    "a file of that name": (MADE_DF | {"inputs": {FILE: ABSENT}}, present(**LEFT), FILE_CHANGED),
    "a file that it may have made": (ACTED, present(ABSENT, **NO_MODEL), []),
    "a file that it may have changed": (
        ACTED,
        present("new", **NO_MODEL),
        [Difference("file df changed", decisive=False)],
    ),
    "that file, with a model": (ACTED, present(ABSENT), FILE_CHANGED),
    "a file that it only read": ({"inputs": {FILE: "a"}}, present(**NO_MODEL), FILE_CHANGED),
    "a variable beside deeds": (ACTED | {"inputs": {DF: "a"}}, present(**NO_MODEL), DF_CHANGED),
}


@pytest.mark.parametrize(("then", "now", "expected"), INPUTS.values(), ids=INPUTS)
def test_inputs(then, now, expected):
    found = judge(recording(**then), now).differences
    assert [Difference(each.what, each.decisive) for each in found] == expected


LOAD = EarlierTurn("a" * 64, "Load it")
PLOT = EarlierTurn("b" * 64, "Plot it")
SUM = EarlierTurn("c" * 64, "Sum it")


@pytest.mark.parametrize(
    ("history", "details", "familiar"),
    [
        ([LOAD, PLOT], [], True),
        ([LOAD, SUM], ["New, or answered anew: Sum it"], True),
        ([PLOT, LOAD], ["The earlier turns are in another order."], True),
        ([LOAD], ["No longer there: 1 earlier turn"], True),
        ([], ["No longer there: 2 earlier turns"], False),
    ],
)
def test_another_history_is_never_decisive(history, details, familiar):
    found = judge(recording(history="aaaaaaaa bbbbbbbb"), present(history=history))
    assert [each.detail for each in found.differences] == details
    assert not any(each.decisive for each in found.differences)
    assert found.familiar == familiar


def test_the_workspace_judges_the_cells():
    cells = Comparison([Difference("a cell changed")], Seen([], True, True, {}), familiar=True)
    assert judge(recording(seen=Seen([], False, False, {})), present(cells=cells)) == cells
