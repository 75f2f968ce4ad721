"""A frozen notebook runs with no agent, and says what it could not keep."""

import nbformat
import pytest

from cosmos_notebook.testing import Reply
from tests.support.browser import write_notebook
from tests.support.replaying import run_all
from tests.support.world import calls


@pytest.fixture
def kernel(one_kernel):
    return one_kernel


def frozen(kernel):
    """What the command said, the copy's Markdown, and its code."""
    said = kernel.run("%auggie freeze frozen.ipynb").text
    nbformat.validate(copy := nbformat.read(kernel.folder / "frozen.ipynb", 4))
    words = "\n".join(cell.source for cell in copy.cells if cell.cell_type == "markdown")
    return said, words, [cell.source for cell in copy.cells if cell.cell_type == "code"]


def test_turns_become_words_and_the_python_that_succeeded(kernel, monkeypatch):
    kernel.run("%auggie new", "new")
    kernel.model.say(calls("python", code="1 / 0"), calls("python", code="x = 6"))
    kernel.model.say(calls("bash", command="touch made"), "Set <script>x</script>.")
    kernel.run("%%auggie --approve auto\nSet x", "a")
    kernel.model.say(calls("answer", value=list(range(999))), calls("answer", value=7))
    kernel.run("%%auggie -o many --as list[int]\nMany", "b")
    kernel.run("y = x * auggie.ask('Seven?', returns=int)", "c")
    kernel.model.script = lambda request: Reply(request.prompt)
    kernel.run("labels = auggie.map('{n}', rows=[{'n': 1}, {'n': None}], returns=int)", "d")
    kernel.run("def later(): return auggie.ask('Later')", "e")
    said, words, code = frozen(kernel)
    for listed in ("bash call is not repeated: touch made", "it asks inside a function"):
        assert listed in said
        assert listed in words
    assert "> Set x" in words
    assert "<script" not in words
    monkeypatch.chdir(kernel.folder)
    exec("\n".join(code[code.index("x = 6") :]), variables := {})
    assert [variables[name] for name in ("y", "many", "labels")] == [42, [*range(999)], [1, None]]
    assert [path.name for path in (kernel.folder / "frozen-data").iterdir()] == ["1.json"]


def test_it_overwrites_nothing_unasked(kernel):
    (path := kernel.folder / "frozen.ipynb").write_text("mine")
    assert "--force" in kernel.fail("%auggie freeze frozen.ipynb").error
    assert ".ipynb" in kernel.fail("%auggie freeze").error
    assert path.read_text() == "mine"
    kernel.run("%auggie freeze frozen.ipynb --force")
    assert nbformat.read(path, 4).nbformat == 4


def test_an_answer_keeps_its_mark(kernel):
    run_all(kernel, {"a": "%%auggie\nOne", "b": "%%auggie\nTwo"})
    run_all(kernel, {"a": "%%auggie\nOne, reworded", "b": "%%auggie\nTwo"})
    words = frozen(kernel)[1]
    assert words.count("May be out of date") == 1
    assert "**May be out of date**\n\n> Two" in words


def test_a_map_is_frozen_with_its_own_notebooks_result(kernel):
    source = "labels = auggie.map('{n}', rows=rows, returns=int)"
    kernel.model.script = lambda request: Reply(request.prompt)
    for number in (1, 2):
        write_notebook(kernel.folder / f"{number}.ipynb", [source])
        kernel.run(f"%config Auggie.notebook = '{number}.ipynb'\nrows = [{{'n': {number}}}]")
        kernel.run(source, "id0")
    kernel.run("%config Auggie.notebook = '1.ipynb'")
    assert "labels = [1]" in frozen(kernel)[2]
