import re

import pandas as pd
import pytest

from cosmos_notebook import Image, Turn
from cosmos_notebook.display.blocks import saved_forms
from cosmos_notebook.display.math import in_jupyters_markdown
from cosmos_notebook.masking.known import Masker
from cosmos_notebook.turns.masked import masked_turn
from cosmos_notebook.turns.turn import Aside, Mark, Notice, Text, ToolCall, WhatChanged
from cosmos_notebook.turns.values import shown_value


def call(name="python", status="done", **more):
    return ToolCall("id", name, status=status, **more)


def in_sight(turn):
    """The HTML that shows while every fold is closed."""
    page = saved_forms(masked_turn(turn, Masker()))["text/html"]
    depth = 0
    shown = ""
    for piece in re.split("(</summary>|</details>)", page):
        if piece == "</summary>":
            depth += 1
        elif piece == "</details>":
            depth -= 1
        elif not depth:
            shown += piece
    return shown


def test_warnings_come_first_then_the_answer_the_steps_the_changes_and_the_footer():
    blocks = [
        Notice("Already done", mark=Mark.ALREADY_DONE),
        Text("Let me look."),
        call(images=[Image("AAAA")]),
        call(status="failed"),
        call("bash", "denied"),
        call("edit_cell", cell="c1"),
        Text("Twelve."),
        Notice("Careful", "warning"),
    ]
    notes = [Aside("It is in x."), WhatChanged("This turn set x."), "Asked again: why."]
    turn = Turn(blocks=blocks, footnotes=notes, model="a/model", context="cells")
    shown = in_sight(turn)
    parts = ["Already done", "Careful", "Twelve.", "AAAA", "✗", "4 steps", "python \u00d72"]
    parts += ["1 failed", "1 denied", "#cell-id=c1", "set x.", "a/model · Asked again: why."]
    assert sorted(parts, key=shown.index) == parts
    for folded in ("Let me look.", "It is in x."):
        assert folded not in shown
        assert all(folded in form for form in saved_forms(turn).values())


@pytest.mark.parametrize(
    "blocks",
    [
        [call(), Text("Findings"), call(), Text(" ")],
        [Text("Findings\n\n- one"), call(), call(), Text("Done.")],
    ],
)
def test_an_answer_that_a_call_follows_is_not_folded(blocks):
    assert "Findings" in in_sight(Turn(blocks=blocks))


def test_a_single_call_is_its_own_line():
    shown = in_sight(Turn(blocks=[call(), Text("Done.")]))
    assert "<b>python</b>" in shown
    assert "step" not in shown


def shown(value, *secrets):
    return saved_forms(Turn(shown_value=shown_value(value, Masker(secrets))))


def test_a_frame_is_a_table_and_other_values_are_bounded():
    page = shown(pd.DataFrame({"a": ["<script>"]}))["text/html"]
    assert "<td>&lt;script&gt;</td>" in page
    assert "<style" not in page
    assert len(shown(["x" * 1000] * 1000)["text/plain"]) < 4000


def test_a_value_shows_no_secret():
    secret = "q8Zr4-Kd92xLw7"
    assert secret not in str(shown(pd.DataFrame({"a": [secret]}), secret))
    assert secret not in str(shown(pd.DataFrame({"user": ["al"], "password": [secret]})))
    assert secret not in str(shown({"password": secret}))
    assert secret not in str(shown(f"{secret} x7 " * 20, f"{secret} x7"))


def test_a_value_that_cannot_be_drawn_says_so():
    class Broken:
        def __repr__(self):
            raise ValueError

    assert shown(Broken())["text/plain"] == "<Broken, whose repr raised ValueError>"


def test_prices_stay_text_in_a_markdown_cell():
    assert in_jupyters_markdown("$5/month or US$ 50").count(r"<span>\$</span>") == 2
