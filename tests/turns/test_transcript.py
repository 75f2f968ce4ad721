"""A turn as history for any agent."""

from cosmos_notebook.turns.transcript import Speech, Transcript, entries_of
from cosmos_notebook.turns.turn import Notice, Proposal, Text, ToolCall, Turn

CALL = ToolCall("1", "python", {"code": "größe"}, "failed", "NameError")


def test_entries_hold_what_was_said_and_done_in_order():
    blocks = [Text("Hmm.", "thinking"), CALL, Notice("Retried"), Proposal("x"), Text("No.")]
    assert entries_of([Turn("Is it?", context="x: int", blocks=blocks), Turn("Why?")]) == [
        Speech("user", "x: int\n\nIs it?"),
        CALL,
        Speech("model", "No."),
        Speech("user", "Why?"),
    ]


def test_a_call_is_retold_in_words():
    assert Transcript([Speech("user", "Is it?"), CALL]).retold() == [
        Speech("user", "Is it?"),
        Speech("model", '(I called python with {"code": "größe"}: failed.)\nNameError'),
    ]


def test_a_long_result_is_retold_by_its_ends():
    call = ToolCall("1", "python", output="first" + "\nrow" * 10_000 + "\nlast")
    [retold] = Transcript([call]).retold()
    assert len(retold.text) < 5000
    assert "first" in retold.text
    assert retold.text.endswith("last")
