"""A frozen notebook runs with no agent, and says what it could not keep."""

import nbformat
import pandas as pd
import pytest

from cosmos_notebook.document.saved import cells_in, notebook_of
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
    assert any(each.endswith("labels = [1]") for each in frozen(kernel)[2])


def test_a_frozen_map_refuses_other_rows(kernel):
    kernel.model.script = lambda request: Reply(str("bad" in request.prompt).lower())
    kernel.run("import pandas as pd\ndf = pd.DataFrame({'c': ['bad', None, 'good']})")
    kernel.run("df['angry'] = auggie.map('Angry? {c}', rows=df, returns=bool)", "a")
    assert kernel.value("df[df.angry].c.tolist()") == ["bad"]
    _, words, code = frozen(kernel)
    [mapped] = [each for each in code if "df['angry'] =" in each]
    assert "> Angry? {c}" in words
    exec(mapped, {"df": (df := pd.DataFrame({"c": ["bad", None, "good"]}))})
    assert df[df.angry].c.tolist() == ["bad"]
    with pytest.raises(AssertionError, match="not the rows"):
        exec(mapped, {"df": df[::-1]})


def test_prices_stay_text_and_a_figure_stays_with_its_code(kernel):
    plot = "import matplotlib.pyplot as plt\nplt.plot([7, 1]);"
    kernel.model.say(calls("python", code=plot), r"From $5 to $7, \(x_1\) and `$HOME`.")
    kernel.run("%%auggie --approve auto\nPlot", "a")
    dollar = r"<span>\$</span>"
    assert f"From {dollar}5 to {dollar}7, $x_1$ and `$HOME`." in frozen(kernel)[1]
    [cell] = [c for c in nbformat.read(kernel.folder / "frozen.ipynb", 4).cells if c.source == plot]
    assert "image/png" in cell.outputs[0].data


def test_no_saved_output_stands_under_code_that_has_changed(tmp_path):
    saved = nbformat.read(path := write_notebook(tmp_path / "n.ipynb", ["1", "x = 1", "x"]), 4)
    for count, cell in enumerate(saved.cells, 1):
        cell.execution_count, cell.outputs = count, [nbformat.v4.new_output("stream", text="1")]
    nbformat.write(saved, path)
    cells = cells_in(saved)
    cells[1].source = "x = 2"
    assert [len(cell.outputs) for cell in notebook_of(cells, path).cells] == [1, 0, 0]
