"""A model names a cell by whatever part of its label it likes."""

from cosmos_notebook.document.cells import Cell, Snapshot
from cosmos_notebook.document.excerpts import label


def test_a_cell_is_found_by_its_label_unless_that_is_ambiguous():
    cells = [Cell(name, "code", "x", count) for name, count in (("a", 2), ("b", 7), ("c", 2))]
    snapshot = Snapshot("page", "n.ipynb", cells)
    for name in ("b", "#2", "In[7]", snapshot.handle(cells[1]), label(snapshot, cells[1])):
        assert snapshot.find(name) is cells[1]
    assert [snapshot.find(name) for name in ("2", "In[2]", "#4")] == [None] * 3


def test_the_cells_above_a_prompt_are_known_by_their_ids():
    cells = [Cell(name, "code", "x") for name in "abc"]
    asked_in_a_cell = Snapshot("page", "n.ipynb", cells, here=cells[1])
    assert [name for name in "abcz" if asked_in_a_cell.is_above(name)] == ["a"]
    asked_in_the_panel = Snapshot("page", "n.ipynb", cells)
    assert [name for name in "abcz" if asked_in_the_panel.is_above(name)] == ["a", "b", "c"]
