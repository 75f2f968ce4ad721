"""What a turn is told of its notebook."""

import pytest

from cosmos_notebook.kernel.modules import Modules
from cosmos_notebook.tools.workspace import Past
from tests.support.notebook import HERE, code, markdown, printed, workspace

LOAD = code("load", "load()", printed("12 rows"))
ASKED = code("asked", "%%auggie\nHow many?", execution=2)
PLOT = code("plot", "plot()", execution=3)
BELOW = markdown("below", "# Results")


def brief(cells, past=None, with_tools=True, **options):
    return workspace(cells, **options).briefing(past or Past(), with_tools=with_tools)


def after_a_turn(cells, **options):
    """What the conversation holds once the cell `ASKED` has been told of these cells."""
    first = workspace(cells, **options)
    told = first.briefing(Past(), with_tools=True).told
    seen = {cell.id: cell for cell in first.seen().cells}
    return Past(cells={ASKED.id}, seen=seen, last_execution=1, told=told)


def test_cells_above_come_in_full_and_the_rest_in_outline():
    setup = code("setup", "%load_ext cosmos_notebook")
    text = brief([setup, LOAD, HERE, BELOW], variables={"rate": 2}).text
    outline, above, variables = text.split("\n\n")
    assert outline.startswith("The notebook sales.ipynb has 4 cells. This prompt is #3.")
    assert outline.endswith("#4 markdown: # Results")
    assert above.endswith("#2 code\nload()\nOutput:\n12 rows")
    assert variables == "Variables:\nrate: int"
    assert text.count("load()") == 1
    assert "load_ext" not in text
    assert "Why?" not in text


def test_a_turn_with_no_tools_gets_no_outline():
    text = brief([LOAD, HERE, BELOW], with_tools=False).text
    assert text.startswith("Cells above this prompt:")
    assert "Results" not in text


def test_nothing_is_told_with_context_off():
    assert brief([LOAD, HERE], variables={"rate": 2}, budget=0).text == ""


def test_a_later_turn_is_told_only_what_is_new():
    past = after_a_turn([LOAD, HERE, BELOW], variables={"rate": 2})
    text = brief([LOAD, ASKED, PLOT, HERE, BELOW], past, variables={"rate": 2}).text
    assert "plot()" in text
    assert [old for old in ("load()", "Results", "rate", "How many?") if old in text] == []


@pytest.mark.parametrize(
    ("load", "sent"),
    [
        (code("load", "load()", printed("12 rows"), execution=5), False),
        (code("load", "load()", printed("99 rows"), execution=5), True),
        (code("load", "load(all)", printed("12 rows"), execution=5), True),
        (code("load", "load(all)", printed("12 rows")), False),
    ],
    ids=["run again", "another output", "edited and run", "only edited"],
)
def test_a_cell_further_up_is_sent_again_if_it_ran_and_changed(load, sent):
    text = brief([load, ASKED, HERE], after_a_turn([LOAD, HERE])).text
    assert ("rows" in text) == sent


def test_edited_and_deleted_cells_are_named():
    past = after_a_turn([LOAD, HERE, BELOW])
    text = brief([ASKED, HERE, markdown("below", "# Findings")], past).text
    assert "Other cells that are new or changed:" in text
    assert "# Findings" in text
    assert "Cells that are gone: c" in text


def test_a_second_turn_of_one_cell_is_not_sent_the_cells_again():
    assert "12 rows" not in brief([LOAD, HERE], Past(occurrence=1, last_execution=1)).text


@pytest.mark.parametrize("budget", [2000, 8000])
def test_the_nearest_cells_get_the_budget(budget):
    cells = [code(str(n), f"step({n})", printed("row\n" * 200)) for n in range(100)]
    variables = {f"column_{n}": n for n in range(500)}
    text = brief([*cells, HERE], variables=variables, budget=budget).text
    assert len(text) <= budget
    assert "step(99)\nOutput:" in text
    assert "step(0)\nOutput:" not in text


def test_secrets_are_masked_above_and_below():
    secret = "correct-horse-battery"
    cells = [code("a", f"f('{secret}')", printed(secret)), HERE, code("b", f"g('{secret}')")]
    text = brief(cells, secrets=[secret]).text
    assert secret not in text
    assert text.count("***") == 3


def test_a_secret_is_masked_in_the_list_of_variables():
    secret = "correct_horse_battery"
    assert brief([HERE], variables={secret: 1}, secrets=[secret]).text.endswith("***: int")


def test_a_stale_module_is_mentioned_once(monkeypatch):
    monkeypatch.setattr(Modules, "stale", lambda _: ["cleaning"])
    first = brief([HERE])
    assert "the old cleaning" in first.text
    assert "cleaning" not in brief([HERE], Past(told=first.told)).text
