"""The model sees what the user sees."""

import json
import platform

import altair
import pandas
import plotly.express
import pytest
from IPython.core.formatters import DisplayFormatter
from IPython.display import JSON

from cosmos_notebook.app.workspaces.former.wording import former_steady_text, former_text_of
from cosmos_notebook.kernel.capture import Capture
from cosmos_notebook.outputs.collecting import PLOTLY, Outputs, text_of
from cosmos_notebook.tools.effects import TurnEffects
from cosmos_notebook.tools.embedded import with_files_named
from cosmos_notebook.tools.restoring import restored
from cosmos_notebook.tools.workspace import Past
from cosmos_notebook.turns.refusal import Refusal
from tests.app.workspaces.test_briefing import ASKED, after_a_turn, brief
from tests.support.notebook import HERE, code, markdown, printed, workspace

SALES = pandas.DataFrame({"city": ["Oslo", "Rome"], "sold": [3, 41]})


def shown(value):
    return {"data": DisplayFormatter().format(value)[0]}


def test_rich_outputs_are_read_as_their_content():
    assert text_of(shown(SALES.style)) == "| city | sold\n0 | Oslo | 3\n1 | Rome | 41"
    assert text_of(shown(JSON({"b": 1.0, "a": 2}))) == '{"a": 2, "b": 1}'
    assert text_of({"data": {"text/plain": "OLS", "text/html": "x", "text/latex": "y"}}) == "OLS"
    assert "Styler" in former_text_of(shown(SALES.style))


def test_a_chart_has_its_values():
    figure = json.loads(plotly.express.bar(SALES, x="city", y="sold").to_json())
    assert text_of({"data": {PLOTLY: figure}}).endswith("x: Oslo, Rome\ntrace 1, y: 3, 41")
    chart = altair.Chart(SALES).mark_bar().encode(x="city", y="sold")
    assert text_of(shown(chart)).endswith("city: Oslo, Rome\nsold: 3, 41")


@pytest.mark.parametrize("form", ["\rstep {}", "step {}\r", "\x1b[2K\x1b[Gstep {}"])
def test_a_redrawn_line_is_read_as_it_ended(form):
    outputs = Outputs(200)
    for step in range(20_000):
        outputs.write("stdout", form.format(step))
    assert [text_of(each) for each in outputs.as_list()] == ["step 19999"]


def test_the_agents_own_line_is_read_as_it_ended(tmp_path):
    capture = Capture(None, lambda _: None)
    outcome = capture.run_agent_code(lambda: "step 1\rstep 2\b3", TurnEffects(tmp_path))
    assert outcome.text == "step 3"
    assert former_steady_text(outcome) == "step 1\rstep 2\b3"


def test_an_embedded_picture_is_named_and_kept():
    source = f"Old ![map](data:image/png;base64,{'QUJD' * 500})"
    named = with_files_named(source)
    assert "QUJD" not in brief([markdown("note", source), HERE]).text
    assert restored(named.replace("Old", "New"), source, source) == source.replace("Old", "New")
    with pytest.raises(Refusal, match="embedded file"):
        restored(named, "", "")


def test_a_failure_far_up_is_in_the_outline():
    failed = code("bad", "load()", {"output_type": "error", "ename": "KeyError", "evalue": "'x'"})
    failed.failed = True
    between = [code(str(n), f"step({n})") for n in range(300)]
    assert "load() → KeyError: 'x'" in brief([failed, *between, HERE]).text


def test_a_cell_that_was_changed_or_ran_in_an_earlier_kernel_is_marked():
    changed = code("changed", "fit()")
    changed.edited = True
    old = code("old", "load()", execution=0)
    old.count = 7
    text = brief([HERE, changed, old]).text
    assert "changed since it ran: fit()" in text
    assert "Not run since the kernel started: #3." in text


def test_versions_are_told_once():
    cells = [code("imports", "import os, pandas as pd\nfrom no_such_library.x import y")]
    versions = f"no_such_library is not installed, pandas {pandas.__version__}."
    assert f"Python {platform.python_version()}, {versions}" in brief([*cells, HERE]).text
    assert "Versions" not in brief([*cells, ASKED, HERE], after_a_turn([*cells, HERE])).text


def test_a_note_that_was_edited_further_up_is_sent():
    past = after_a_turn([markdown("note", "# Units\nMetres"), HERE])
    assert "Feet" in brief([markdown("note", "# Units\nFeet"), ASKED, HERE], past).text


@pytest.mark.parametrize(("remembered", "told"), [({"old"}, False), (set(), True)])
def test_a_turn_that_was_set_aside_is_read_as_such(remembered, told):
    made = workspace([code("old", "%%auggie\nHow many?", printed("12")), HERE])
    made.briefing(Past(cells=remembered), with_tools=True)
    outcome = made._reader.tool().run({"cells": ["old"]})
    assert ("set aside" in outcome.text) == told
