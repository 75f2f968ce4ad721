"""Whose a recording is."""

import pytest

from cosmos_notebook.recordings.ownership import Kinship, Owner, place_of
from tests.support.recordings import recording

# The notebook and cell that asked then, and those that ask now.
CASES = {
    "the same cell": (("a.ipynb", "1"), ("a.ipynb", "1"), Kinship.OWN),
    "a renamed notebook": (("gone.ipynb", "1"), ("b.ipynb", "1"), Kinship.OWN),
    "a runner that gives no name": (("a.ipynb", "1"), ("", "1"), Kinship.OWN),
    "a script": (("", None), ("", None), Kinship.OWN),
    "cut and pasted": (("a.ipynb", "1"), ("a.ipynb", "2"), Kinship.MOVED),
    "no id now": (("a.ipynb", "1"), ("a.ipynb", None), Kinship.MOVED),
    "no id then": (("", None), ("a.ipynb", "1"), Kinship.MOVED),
    "a copied notebook": (("a.ipynb", "1"), ("b.ipynb", "1"), Kinship.COPIED),
    "another notebook, no ids": (("a.ipynb", None), ("b.ipynb", None), Kinship.UNSURE),
    "another notebook, one id": (("a.ipynb", None), ("b.ipynb", "1"), Kinship.UNSURE),
    "another id and no name": (("", "1"), ("a.ipynb", "2"), Kinship.UNSURE),
    "another notebook's cell": (("a.ipynb", "1"), ("b.ipynb", "2"), None),
    "a cell here that asks the same": (("a.ipynb", "rival"), ("a.ipynb", "2"), None),
}


@pytest.mark.parametrize(("then", "now", "kinship"), CASES.values(), ids=CASES)
def test_kinship(tmp_path, then, now, kinship):
    (tmp_path / "a.ipynb").touch()
    notebook, cell = then
    recorded = recording(notebook=notebook, cell=cell)
    assert Owner(*now, occurrence=0).kinship(recorded, tmp_path, {"rival"}) is kinship


def test_a_place_is_a_folder_on_a_machine(tmp_path, monkeypatch):
    here = place_of(tmp_path)
    assert place_of(tmp_path) == here
    assert place_of(tmp_path / "copy") != here
    monkeypatch.setattr("platform.node", lambda: "another machine")
    assert place_of(tmp_path) != here
