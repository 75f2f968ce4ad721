"""What the second release stored. The files in release-2 were written by it."""

import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from cosmos_notebook.agents.keys import save_login, saved_logins
from tests.promises import notebook_2 as notebook
from tests.support.browser import write_notebook

RELEASE = Path(__file__).with_name("release-2")


def as_released(world):
    shutil.copytree(RELEASE / "recordings", world.folder / ".auggie")
    shutil.copytree(RELEASE / "home", world.root / "home", ignore=shutil.ignore_patterns("keys.*"))


@pytest.mark.everywhere
def test_its_recordings_and_maps_replay_still_signed_and_the_conversation_goes_on(both):
    as_released(both)
    kernel = both.kernel(COSMOS_REPLAY="only")
    cells = notebook.run(kernel, attended=False)
    for source, cell in zip(notebook.CELLS, cells, strict=True):
        assert ("replayed from" in cell.text) == source.startswith("%%auggie"), cell.error
        assert "not made here" not in cell.text
        assert "out of date" not in cell.text
    assert "Not repeated" in cells[-1].text
    assert kernel.value(notebook.RESULT) == notebook.EXPECTED
    assert not both.model.requests
    kernel.run("import os; del os.environ['COSMOS_REPLAY']")
    kernel.run("%%auggie\nAnd now?")
    assert "It is called accuracy." in both.model.requests[-1].text


def test_its_recordings_and_the_results_of_its_maps_freeze(world):
    as_released(world)
    source = write_notebook(world.folder / "released.ipynb", notebook.CELLS)
    kernel = world.kernel(load=False)
    freeze = [sys.executable, "-m", "cosmos_notebook", "freeze", source, "plain.ipynb"]
    subprocess.run(freeze, cwd=world.folder, check=True)
    for cell in nbformat.read(world.folder / "plain.ipynb", 4).cells:
        if cell.cell_type == "code":
            assert "auggie" not in cell.source
            kernel.run(cell.source)
    assert kernel.value(notebook.RESULT) == notebook.EXPECTED


def test_its_keys_open_and_survive_a_new_login(tmp_path):
    shutil.copytree(RELEASE / "home", tmp_path / "home")
    released = {"anthropic": "made-up-for-anthropic", "zai": "made-up-for-zai"}
    assert saved_logins().by_provider == released
    assert saved_logins().chosen == "zai"
    save_login("mistral", "new")
    assert saved_logins().keys == released | {"ACME_API_KEY": "made-up-for-acme", "mistral": "new"}
