"""What a page that reloads is sent of the outputs that its saved file lacks."""

import pytest

from cosmos_notebook.document.unsaved import UnsavedChanges


def placing(count, **more):
    return {"cell": "a", "count": count, "outputs": [f"of run {count}"], **more}


RUN, UNDO, REDO = placing(5), placing(1, over=5), placing(5, over=1)


@pytest.mark.parametrize(
    ("since_the_save", "count"),
    [
        ([RUN], 5),
        ([RUN, UNDO], None),
        ([RUN, UNDO, REDO], 5),
        ([UNDO], 1),
        ([UNDO, REDO], None),
        ([RUN, placing(6), placing(5, over=6)], 5),
        ([placing(5, over=6), UNDO], 1),
    ],
)
def test_runs_undos_and_redos_are_summed_up(since_the_save, count):
    changes = UnsavedChanges()
    for fields in since_the_save:
        changes.note("place", fields)
    assert changes.since(0) == ([{"op": "place", **placing(count)}] if count else [])
