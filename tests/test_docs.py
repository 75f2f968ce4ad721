import re

import pytest

from cosmos_notebook.testing import Reply
from tests.support.browser import write_notebook
from tests.support.reference import PAGE, render
from tests.support.tools import ROOT
from tests.support.world import calls

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
ORDERS = "import pandas as pd\norders = pd.DataFrame({'total': [120, 210, -40, 75]})"

# The call that the model makes when a prompt holds these words.
CALLS = {
    "Drop the refunds": calls("python", code="orders.query('total > 0', inplace=True)"),
    "Fix the cell above": calls("edit_cell", cell="id2", source="orders.total.sum()"),
    "How many refunds": calls("answer", value=1),
    "Add a cell": calls("add_cell", code="orders.total.mean()"),
}

# What each page's first example shows, and any expression that it makes true.
FIRST_EXAMPLES = {
    "cells": ("A scripted answer.", "summary == 'A scripted answer.'"),
    "kernel": ("refunds", "refunds == 1"),
    "notebook": ("add_cell", "auggie.last.status == 'completed'"),
    "undo": ("Restored: `orders`", "len(orders) == 4"),
    "replay": ("A scripted answer.", "auggie.last.status == 'completed'"),
    "check": ("uns from a clean start", None),
    "handover": ("plain.ipynb", "'DataFrame' in open('plain.ipynb').read()"),
    "client": ("completed A scripted answer.", "turn.text == 'A scripted answer.'"),
    "parallel": ("2/2", "tickets.topic.tolist() == ['bug', 'bug']"),
    "agents": ("claude", None),
}


def script(request):
    if "angry" in request.prompt:
        return Reply('{"value": true}' if "Refund" in request.prompt else '{"value": false}')
    if "Label this ticket" in request.prompt:
        return Reply('{"topic": "bug", "urgent": false}')
    for words, call in CALLS.items():
        if words in request.prompt and not request.step:
            return call
    return Reply("A scripted answer.")


def python_blocks(text):
    return re.findall(r"^```python\n(.*?)\n```$", text, re.MULTILINE | re.DOTALL)


def read_page(name):
    return (ROOT / f"docs/{name}.md").read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_the_reference_is_current():
    assert PAGE.read_text() == render(), "Run `make docs`."


def test_every_local_link_leads_somewhere():
    links = [
        (page, target, anchor)
        for page in PAGES
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    assert links
    for page, target, anchor in links:
        path = page.parent / target if target else page
        assert path.exists(), f"{page.name} links to {target}"
        assert not anchor or anchor in anchors(path), f"{page.name} links to {target}#{anchor}"


@pytest.mark.parametrize("name", FIRST_EXAMPLES)
def test_a_pages_first_example_runs(one_kernel, name):
    kernel = one_kernel
    kernel.model.script = script
    example = next(filter(None, map(python_blocks, read_page(name).split("\n##"))))
    path = write_notebook(kernel.folder / "analysis.ipynb", [ORDERS, *example])
    kernel.run(f"%config Auggie.approve = 'auto'\n%config Auggie.notebook = {path.name!r}")
    kernel.run(ORDERS, "id0")
    cells = [kernel.run(source, f"id{at}") for at, source in enumerate(example, 1)]
    shown, expression = FIRST_EXAMPLES[name]
    assert shown in cells[-1].text
    if expression:
        assert kernel.value(f"bool({expression})")


def test_the_first_steps_work_in_order(world):
    world.model.script = script
    kernel = world.kernel(load=False, COSMOS_APPROVE="auto")
    sources = python_blocks(read_page("first-steps"))
    cells = [kernel.attempt(source, f"id{at}") for at, source in enumerate(sources)]
    failed = [source for source, cell in zip(sources, cells, strict=True) if cell.status != "ok"]
    assert failed == ["orders.amount.sum()"]
    assert "Restored: `orders`" in cells[sources.index("%auggie undo")].text
    assert kernel.value("orders.angry.tolist()") == [False, False, True, False]
