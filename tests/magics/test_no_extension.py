"""With no front-end extension, the notebook is its saved file, or else the cells that ran."""

import base64
import re

import nbformat
import pytest

from cosmos_notebook.testing import Reply
from tests.support.browser import write_notebook
from tests.support.world import calls

SOURCES = ["# Outliers\nWe dropped Tuesday.", "a = 1", "%%auggie\nGo", "later = 'not run'"]


@pytest.fixture
def kernel(one_kernel):
    write_notebook(one_kernel.folder / "work.ipynb", SOURCES)
    return one_kernel


@pytest.mark.parametrize(
    "naming",
    [
        "%config Auggie.notebook = 'work.ipynb'",
        "__vsc_ipynb_file__ = os.path.abspath('work.ipynb')",
        "os.environ['JPY_SESSION_NAME'] = 'from/the/root/work.ipynb'",
    ],
)
def test_the_saved_file_is_read_with_what_has_run_since(kernel, naming):
    assert "only the cells that the kernel ran" in kernel.run("%auggie doctor").text
    kernel.run(f"import os\n{naming}")
    kernel.run("a = 2\nprint('now', a)", "id1")
    kernel.run(SOURCES[2], "id2")
    doctor = kernel.run("%auggie doctor\nos.environ.pop('JPY_SESSION_NAME', 0);").text
    sent = kernel.model.requests[-2].text
    assert re.search(r"work.ipynb has \d+ cells.*its file as of 20", sent)
    assert sent.index("We dropped Tuesday.") < sent.index("now 2")
    assert "code, not run: later =" in sent
    assert "a = 1" not in sent
    assert "the saved file work.ipynb, read only" in doctor
    assert "JupyterLab 4 or Notebook 7" in doctor


def test_changes_become_proposals_and_the_file_is_never_written(kernel):
    kernel.run("%config Auggie.notebook = 'work.ipynb'")
    saved = (kernel.folder / "work.ipynb").read_bytes()
    changes = [
        ("add_cell", {"code": "# Findings", "kind": "markdown"}),
        ("edit_cell", {"cell": "id1", "source": "a = 2"}),
        ("delete_cell", {"cell": "id3"}),
        ("write", {"path": "work.ipynb", "content": "{}"}),
    ]
    kernel.model.say(Reply(tools=changes))
    cell = kernel.run(SOURCES[2], "id2")
    assert re.fullmatch(r"# Proposed to replace cell \d\na = 2", cell.next_input)
    assert "Proposed Markdown cell:\n# Findings" in cell.text
    *_, deletion, writing = kernel.model.requests[-1].tool_results
    assert "Ask the user" in deletion
    assert "Use edit_cell" in writing
    assert (kernel.folder / "work.ipynb").read_bytes() == saved


def test_a_damaged_file_leaves_the_cells_that_ran(kernel):
    (kernel.folder / "work.ipynb").write_text('{"cells": [')
    kernel.run("%config Auggie.notebook = 'work.ipynb'")
    kernel.run("print(6 * 7)")
    kernel.run("%%auggie\nGo")
    assert "Output:\n42" in kernel.model.requests[-1].text


def test_another_notebook_is_read_as_cells(both):
    plot = {"image/png": base64.b64encode(bytes(200_000)).decode(), "text/plain": "<Figure>"}
    cells = [nbformat.v4.new_code_cell(source) for source in ("plot()", "print(total)")]
    cells[0].outputs = [nbformat.v4.new_output("display_data", plot)]
    cells[1].outputs = [nbformat.v4.new_output("stream", text="1704\n")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), both.folder / "Other.IPYNB")
    both.model.say(calls("read", path="Other.IPYNB"))
    both.kernel().run("%%auggie\nRead it")
    [result] = both.model.requests[-1].tool_results
    assert "(A picture.)" in result
    assert result.endswith("print(total)\nOutput:\n1704")
