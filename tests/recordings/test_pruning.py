"""Which recordings are deleted, and above all which are not."""

import json
import os
import time

import pytest

from cosmos_notebook.recordings import pruning
from cosmos_notebook.recordings.ownership import Owner
from cosmos_notebook.recordings.pruning import KEPT_FOR_A_CELL, ORPHAN_DAYS, prune
from cosmos_notebook.recordings.store import RecordingStore, remove
from tests.support.recordings import recording

OWNER = Owner("sales.ipynb", "cell-1", 0)


def save(store, days_ago, **fields):
    made = recording(question=f"{days_ago:012}", **fields)
    path = store.save(made.prompt, made, pytest.fail, signed=False)
    used = time.time() - days_ago * 86_400
    os.utime(path, (used, used))
    return path


def test_a_cell_keeps_its_latest_whatever_their_wording(tmp_path):
    store = RecordingStore(tmp_path)
    own = [save(store, age, prompt=f"Wording {age}") for age in range(KEPT_FOR_A_CELL + 1)]
    others = [
        save(store, 99, cell="cell-2"),
        save(store, 99, occurrence=1),
        save(store, 99, notebook="copy.ipynb"),
    ]
    prune(store.listing(), own[0], OWNER, "Wording 0")
    assert store.files() == sorted(own[:-1] + others)


@pytest.mark.parametrize("replaced", [0, 1, 2])
def test_the_latest_counts_and_those_that_it_replaced_do_not(tmp_path, replaced):
    store = RecordingStore(tmp_path)
    own = [save(store, 1 + age) for age in range(KEPT_FOR_A_CELL + 1)]
    before = store.listing()
    latest = save(store, 0)
    remove(own[:replaced])
    prune(before, latest, OWNER, "How many?")
    assert store.files() == sorted([latest, *own[replaced:]][:KEPT_FOR_A_CELL])


def test_a_job_has_a_limit_of_its_own_for_each_prompt(tmp_path, monkeypatch):
    monkeypatch.setattr(pruning, "KEPT_FOR_A_JOB", 2)
    store = RecordingStore(tmp_path)
    own = [save(store, age, cell=None) for age in range(3)]
    other = save(store, 99, cell=None, prompt="Another job")
    prune(store.listing(), own[0], Owner("sales.ipynb", None, 0), "How many?")
    assert store.files() == sorted([*own[:2], other])


OLD = ORPHAN_DAYS + 1
# A recording's age and fields, what some notebook in the folder holds, and whether it is kept.
ORPHANS = {
    "an orphan": (OLD, {}, "{}", False),
    "used lately": (ORPHAN_DAYS - 1, {}, "{}", True),
    "its cell is there": (OLD, {}, '{"id": "cell-1"}', True),
    "its prompt is there": (OLD, {}, '["How many?"]', True),
    "its first line is there": (OLD, {"prompt": "Sum\nit"}, r'["Sum\n", "it"]', True),
    "its prompt is escaped": (OLD, {"prompt": 'Größe "a"'}, json.dumps('Größe "a"'), True),
    "its prompt is not escaped": (OLD, {"prompt": "Größe"}, '["Größe"]', True),
    "its prompt was masked": (OLD, {"prompt": "Use *** here"}, '["Use hunter2 here"]', True),
    "its notebook is elsewhere": (OLD, {"notebook": "away.ipynb"}, "{}", True),
    "it has no notebook": (OLD, {"notebook": ""}, "{}", True),
    "it has no cell": (OLD, {"cell": None}, "{}", True),
    "a newer release wrote it": (OLD, {"format": 99}, "{}", True),
}


@pytest.mark.parametrize(("age", "fields", "notebook", "kept"), ORPHANS.values(), ids=ORPHANS)
def test_orphans(tmp_path, age, fields, notebook, kept):
    (tmp_path / "sales.ipynb").write_text("{}")
    (tmp_path / "other.ipynb").write_text(notebook, encoding="utf-8")
    store = RecordingStore(tmp_path)
    path = save(store, age, **fields)
    prune(store.listing(), save(store, 0, cell="cell-9"), OWNER, "Something else")
    assert path.exists() == kept
