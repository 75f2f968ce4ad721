"""A model names a cell by whatever part of its label it likes."""

from cosmos_notebook.document.cells import Cell, Snapshot
from cosmos_notebook.document.excerpts import label


def test_a_cell_is_found_by_its_label_unless_that_is_ambiguous():
    cells = [Cell(name, "code", "x", count) for name, count in (("a", 2), ("b", 7), ("c", 2))]
    snapshot = Snapshot("page", "n.ipynb", cells)
    for name in ("b", "#2", "In[7]", snapshot.handle(cells[1]), label(snapshot, cells[1])):
        assert snapshot.find(name) is cells[1]
    assert [snapshot.find(name) for name in ("2", "In[2]", "#4")] == [None] * 3
