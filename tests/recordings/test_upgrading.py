"""What earlier releases stored, in today's shape."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from cosmos_notebook.digests import ABSENT
from cosmos_notebook.recordings.judgement import EarlierTurn, Present, judge
from cosmos_notebook.recordings.recording import FORMAT
from cosmos_notebook.recordings.upgrading import (
    former_map_folder,
    in_todays_shape,
    shows_out_of_date,
    translated,
)
from cosmos_notebook.tools.inputs import Input, InputKind
from cosmos_notebook.tools.noise import Likeness, likeness
from cosmos_notebook.tools.tool import Outcome
from cosmos_notebook.turns import actions
from tests.support.recordings import recording

PROMISES = Path(__file__).parents[1] / "promises"


def stored(release, start):
    [path] = PROMISES.glob(f"release-{release}/recordings/{start}*.json")
    return in_todays_shape(json.loads(path.read_text(encoding="utf-8")))


def test_todays_format_is_read_as_it_is():
    today = recording(agent="another")
    assert in_todays_shape(today.model_dump()) == today


@pytest.mark.parametrize(
    ("release", "start", "expected"),
    [
        (1, "2df0", [actions.Other(), actions.Answers()]),
        (1, "e334", [actions.Inspects("orders"), actions.ChangesCell("orders.total")]),
        (2, "820e", [actions.Searches("."), actions.ReadsCells()]),
        (2, "fab4", [actions.RunsPython("n = int(stock['left'].sum())"), actions.Answers("n")]),
    ],
)
def test_calls_get_their_actions(release, start, expected):
    old = stored(release, start)
    assert (old.format, old.agent) == (release, "pi")
    assert [block.action for block in old.blocks if block.kind == "tool"] == expected


def test_a_replay_does_not_add_a_cell_again():
    assert [call.name for call in stored(1, "e334").calls.values()] == ["inspect"]


def test_digests_are_those_by_which_later_turns_know_them():
    earlier = [stored(2, start) for start in ("d94c", "26ce", "820e", "f647", "fab4")]
    assert [each.digest[:8] for each in earlier] == stored(2, "36aa").history.split()


def test_a_format_1_digest_never_changes():
    """The next turn's recording is found by it."""
    assert stored(1, "26ce").digest.startswith("eca50c999e57")


def translate(old, changed=None, file=None, **circumstances):
    """In a kernel that is as it was then, but for the input that has `changed`."""

    def as_formerly(read):
        return "other" if str(read) == changed else old.inputs.get(read, ABSENT)

    def as_today(read):
        if read.kind == InputKind.FILE:
            return file or old.inputs[read]
        if read.kind == InputKind.FORMER or old.inputs[read] == ABSENT:
            return ABSENT
        return "today's"

    former = SimpleNamespace(
        of_input=as_formerly,
        of_cells=lambda seen: seen,
        likeness_of=lambda then, _said, outcome: likeness(then, outcome.text),
    )
    now = Present(set(), as_today, pytest.fail, [EarlierTurn("a" * 64, "Hi")], **circumstances)
    result = translated(old, "today's question", now, former)
    return result, now


@pytest.mark.parametrize(("changed", "expected"), [(None, "today's"), ("variable stock", "then")])
def test_format_2_takes_todays_fingerprint_of_a_value_that_is_the_same(changed, expected):
    stock = Input(InputKind.VARIABLE, "stock")
    old = stored(2, "fab4").model_copy(update={"inputs": {stock: "then"}})
    result, _ = translate(old, changed)
    assert (result.recording.format, result.recording.inputs) == (FORMAT, {stock: expected})


@pytest.mark.parametrize(
    ("now_so", "expected"),
    [
        ({}, []),
        ({"changed": "variable orders"}, ["variable orders changed"]),
        ({"changed": "the traceback"}, ["the traceback changed"]),
        ({"changed": "the list of variables"}, []),
        ({"file": "edited"}, ["file notes.txt changed"]),
    ],
)
def test_format_1_differs_only_in_what_has_changed(now_so, expected):
    result, now = translate(stored(1, "26ce"), **now_so)
    assert (result.recording.format, result.recording.question) == (FORMAT, "today's question")
    assert [each.what for each in judge(result.recording, now).differences] == expected


@pytest.mark.parametrize("never_live", [False, True])
def test_with_no_model_the_files_of_a_turn_that_acted_do_not_count(never_live):
    old = stored(1, "26ce").model_copy(update={"unrepeatable": "ran a command"})
    result, now = translate(old, file="edited", never_live=never_live)
    assert bool(judge(result.recording, now).differences) != never_live


@pytest.mark.parametrize(("changed", "same"), [(None, True), ("the list of variables", False)])
def test_a_listing_is_judged_by_the_variables_and_not_by_its_words(changed, same):
    result, _ = translate(stored(1, "26ce"), changed)
    listing, python = result.recording.calls
    assert (result.likeness_at(listing, Outcome("Reworded")) == Likeness.SAME) == same
    assert result.likeness_at(python, Outcome(result.recording.results[python])) == Likeness.SAME


def test_only_the_first_release_has_a_folder_of_map_recordings():
    first = PROMISES / "release-1/recordings"
    assert former_map_folder(first) == first / "map"
    assert former_map_folder(PROMISES / "release-2/recordings") is None


def test_saved_output_is_out_of_date_by_its_words():
    assert shows_out_of_date({"data": {"text/plain": "Three.\nMay be out of date: a cell"}})
    assert not shows_out_of_date({"data": {"text/plain": "Three."}})
    assert not shows_out_of_date({"output_type": "stream"})
