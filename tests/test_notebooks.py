"""Whole notebooks, run headless, or in a browser if their cells get edited."""

import json
import os
import shutil
import subprocess
import sys

import nbformat
import pytest

from cosmos_notebook.testing import Reply
from tests.support.browser import Jupyter, write_notebook
from tests.support.tools import ROOT

RESULTS = {
    "tour": "'SOUTH'",
    "explore": "Problem(column='total'",
    "label": "Export gives a blank page.      bug",
    "costs": "DB_PASSWORD=***', '', '[redacted]'",
}

# These come from the cells that use this package's session reader.
AGENT_ONLY = {"sessions", "spend", "by_day"}
VARIABLES = """\
import json as _json
_data = lambda v: v.result() if hasattr(v, 'done') else v.to_csv() if hasattr(v, 'to_csv') else v
_values = {n: _data(v) for n, v in [*globals().items()] if n[0].islower() and not callable(v)}
print(_json.dumps({n: repr(v) for n, v in _values.items() if type(v) in (str, int, float, list)}))
"""


def headless(world, path, program, *flags, **env):
    argv = [f"{sys.prefix}/bin/{program}", path.name, *flags]
    env = os.environ | world.env | env
    done = subprocess.run(argv, cwd=path.parent, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return [
        cell for cell in nbformat.read(path.with_name("out.ipynb"), 4).cells if "outputs" in cell
    ]


def shown(cell):
    return "".join(
        each.get("text") or each.get("data", {}).get("text/plain", "") for each in cell.outputs
    )


@pytest.mark.parametrize(
    "name", ["tour", *(pytest.param(n, marks=pytest.mark.slow) for n in [*RESULTS][1:])]
)
def test_an_example_runs_on_the_scripted_model_and_replays_and_freezes(world, name):
    unwanted = shutil.ignore_patterns(".*")
    path = (
        shutil.copytree(ROOT / "notebooks", world.folder / "n", ignore=unwanted) / f"{name}.ipynb"
    )
    notebook = nbformat.read(path, 4)
    notebook.cells.append(nbformat.v4.new_code_cell(VARIABLES))
    nbformat.write(notebook, path)
    for replay in ("auto", "only"):
        settings = {"COSMOS_APPROVE": "auto", "COSMOS_REPLAY": replay, **world.without_a_model()}
        cells = headless(world, path, "jupyter-execute", "--output=out", **settings)
        assert RESULTS[name] in "".join(map(shown, cells))
        for cell in cells:
            assert "✗" not in shown(cell)
            if cell.source.startswith("%%auggie"):
                assert "The model's words are scripted" in shown(cell)
                assert ("replayed from" in shown(cell)) == (replay == "only")

    freeze = [f"{sys.prefix}/bin/cosmos-notebook", "freeze", path, path.with_name("frozen.ipynb")]
    subprocess.run(freeze, env=os.environ | world.env, check=True)
    shutil.rmtree(path.parent / ".auggie")
    (path.parent / "cosmos_notebook.py").write_text("raise ImportError('It is not installed.')")
    frozen = headless(world, freeze[-1], "jupyter-execute", "--output=out")
    before, after = (json.loads(shown(each[-1])) for each in (cells, frozen))
    assert after == {name: value for name, value in before.items() if name not in AGENT_ONLY}
    assert after or name == "costs"


@pytest.mark.slow
def test_two_values_of_a_parameter_give_two_answers(both):
    sources = ["region = 'none'", "%load_ext cosmos_notebook", "%%auggie\nReport on region"]
    notebook = nbformat.read(path := write_notebook(both.folder / "in.ipynb", sources), 4)
    notebook.cells[0].metadata.tags = ["parameters"]
    nbformat.write(notebook, path)
    both.model.script = lambda _: Reply(f"Answer {len(both.model.requests)}")
    runs = [
        headless(both, path, "papermill", "out.ipynb", "-p", "region", each)
        for each in ("north", "south", "north")
    ]
    assert [shown(cells[-1]).splitlines()[0] for cells in runs] == [
        "Answer 1",
        "Answer 2",
        "Answer 1",
    ]


@pytest.mark.slow
def test_the_broken_example_fails_its_check_until_it_is_mended(world, from_a_wheel):
    for name in ("mend.ipynb", "scripted.py"):
        shutil.copy(ROOT / "notebooks" / name, world.folder)
    settings = {"COSMOS_APPROVE": "auto", **world.without_a_model(), **from_a_wheel}
    tab = world.keep(Jupyter(world, **settings)).open("mend.ipynb")
    tab.page.set_viewport_size({"width": 1100, "height": 2400})
    cells = nbformat.read(tab.path, 4).cells
    for index, cell in enumerate(cells):
        if cell.cell_type == "code":
            tab.finish(index)
        if cell.id == "check":
            tab.see(index, "fails at cell 5")

    prompt = next(at for at, source in enumerate(tab.sources()) if source.startswith("%%auggie"))
    tab.see(prompt, "Checked: runs from a clean start")
    tab.see(prompt, "The model's words are scripted")
    assert "rate = 0.9" not in tab.sources()
