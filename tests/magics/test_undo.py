"""A turn says what it changed, and can be taken back."""

import itertools
import json
import pickle
import random
import re
import threading

import pytest

from cosmos_notebook.testing import Reply
from tests.support import random_turns
from tests.support.desk import files_in
from tests.support.random_turns import NAMES, check_a_day
from tests.support.replaying import recordings
from tests.support.world import calls

AUTO = "%%auggie --approve auto\n"
SET_UP = """\
import pandas as pd
df = pd.DataFrame({'x': [1, None, 3] * 600})
alias, rate, old = df, 0.1, 'kept'
"""


def test_undo_takes_back_variables_files_words_and_the_recording(kernel):
    (kernel.folder / "a.txt").write_text("one\n")
    kernel.run(SET_UP)
    kernel.run("%%auggie\nAn earlier turn", "first")
    kernel.model.say(
        calls("python", code="df.dropna(inplace=True)\nrate = 0.2\nnew = 1\ndel old"),
        calls("edit", path="a.txt", edits=[{"oldText": "one", "newText": "two"}]),
        calls("write", path="b.txt", content="made"),
        "Cleaned.",
    )
    footer = kernel.run("%%auggie --approve auto -o said\nClean up", "second").text
    for words in ("changed `df` in place: 1,800 → 1,200 rows", "deleted `old`", "wrote `a.txt`"):
        assert words in footer
    assert "Not restored" not in kernel.run("%auggie undo").text
    assert kernel.value("(len(df), alias is df, rate, old)") == (1800, True, 0.1, "kept")
    assert kernel.value("{'new', 'said'} & set(globals())") == set()
    assert (kernel.folder / "a.txt").read_text() == "one\n"
    assert not (kernel.folder / "b.txt").exists()
    assert sorted(json.loads(p.read_text())["undone"] for p in recordings(kernel)) == [False, True]
    kernel.run("%%auggie\nNext", "third")
    assert "An earlier turn" in (sent := kernel.model.requests[-1].text)
    assert "Clean up" not in sent


def test_undo_keeps_what_the_user_changed_and_names_what_lasts(one_kernel):
    kernel = one_kernel
    kernel.run(SET_UP + "import sqlite3\ncon = sqlite3.connect(':memory:')")
    code = "df['y'] = 1\nrate = 0.2\nold = 'new'\ncon.execute('create table t (a)');"
    kernel.model.say(
        calls("python", code=code),
        calls("write", path="b.txt", content="made"),
        calls("bash", command="touch c"),
    )
    kernel.run(AUTO + "Go")
    kernel.run("df.loc[0, 'y'] = 5\nrate = 0.3")
    (kernel.folder / "b.txt").write_text("mine")
    _, restored, removed, kept, lasting, _ = kernel.run("%auggie undo").text.strip().splitlines()
    assert restored == "Restored: `old`."
    assert removed == "Removed: `c`."
    assert all(name in kept for name in ("`df`", "`rate`", "`b.txt`"))
    assert all(words in lasting for words in ("`con`", "shell commands"))
    assert kernel.value("(int(df.y[0]), rate, old)") == (5, 0.3, "kept")
    assert (kernel.folder / "b.txt").read_text() == "mine"


def test_a_turn_that_failed_can_be_undone(one_kernel):
    one_kernel.run("items = [1]")
    one_kernel.model.say(calls("python", code="items.append(2)"), Reply("no", status=400))
    one_kernel.fail(AUTO + "Go")
    one_kernel.run("%auggie undo")
    assert one_kernel.value("items") == [1]


@pytest.mark.parametrize("ending", ["", "\nraise ValueError"])
def test_a_change_made_through_the_users_function_is_undone(one_kernel, ending):
    one_kernel.run("log = []\ndef note(x): log.append(x)")
    one_kernel.model.say(calls("python", code="note(1)" + ending))
    assert "changed `log` in place: 0 → 1 items" in one_kernel.run(AUTO + "Go").text
    one_kernel.run("%auggie undo")
    assert one_kernel.value("log") == []


def test_the_files_of_a_removed_folder_come_back(one_kernel):
    (inner := one_kernel.folder / "out/deep/a.txt").parent.mkdir(parents=True)
    inner.write_text("inner")
    (one_kernel.folder / "a.txt").write_text("outer")
    one_kernel.model.say(calls("python", code="__import__('shutil').rmtree('out')"))
    assert "wrote `a.txt`" not in one_kernel.run(AUTO + "Go").text
    one_kernel.run("%auggie undo")
    assert inner.read_text() == "inner"


@pytest.mark.everywhere
def test_undo_passes_a_follow_up_and_redo_brings_back_words_and_recording(kernel):
    kernel.run("items = [1]", "made")
    kernel.model.say(calls("python", code="items.clear()"), "Cleared.", "It is empty.")
    kernel.run(AUTO + "Clear it", "first")
    kernel.run("%%auggie\nIs it empty?", "second")
    kernel.run("%auggie undo")
    assert "Restored: `items`" in kernel.run("%auggie undo").text
    assert "no turn to undo" in kernel.fail("%auggie undo").error
    assert "Changed again: `items`" in kernel.run("%auggie redo").text
    assert kernel.value("items") == []
    kernel.run("%%auggie\nNext", "third")
    sent = kernel.model.requests[-1].text
    assert ("Cleared." in sent, "It is empty." in sent) == (True, False)
    assert "nothing to redo" in kernel.fail("%auggie redo").error


def test_what_the_user_does_during_a_background_turn_is_not_its_work(one_kernel):
    kernel = one_kernel
    held = threading.Event()
    kernel.run("its, mine = [], []")
    kernel.model.say(calls("python", code="its.append(1)"), Reply("Done.", hold=held))
    kernel.run("%%auggie --bg --approve auto -o job\nGo", "turn")
    kernel.wait_for(lambda: len(kernel.model.requests) == 2)
    kernel.run("mine.append(1)")
    held.set()
    kernel.run("job.result()")
    kernel.run("%auggie undo")
    assert kernel.value("(its, mine)") == ([], [1])


class RealDesk:
    """For `check_a_day`, with a real agent and kernel."""

    def __init__(self, kernel):
        self._kernel = kernel
        self._numbers = itertools.count()

    def cell(self, source):
        self._kernel.attempt(source.replace("$ ", "!"))

    def turn(self, *steps):
        self._kernel.model.say(*map(self._call, steps))
        self._kernel.run(f"{AUTO}Turn {next(self._numbers)}")

    def _call(self, step):
        return calls("bash", command=step[2:]) if step[0] == "$" else calls("python", code=step)

    def state(self):
        dump = f"__import__('pickle').dumps({{n: globals().get(n) for n in {NAMES}}})"
        return pickle.loads(self._kernel.value(dump)) | files_in(self._kernel.folder)

    def contents(self):
        recorded = set(recordings(self._kernel))
        files = (path for path in self._kernel.folder.rglob("*") if path not in recorded)
        return {path.read_bytes() for path in files if path.is_file()}

    def undo(self):
        return re.sub("(Restored|Removed): .*", "", self._kernel.run("%auggie undo").text)

    def redo(self):
        return re.sub("Changed again: .*", "", self._kernel.run("%auggie redo").text)


@pytest.mark.everywhere
def test_on_a_real_agent_each_thing_is_as_it_was_or_is_named(kernel):
    kernel.run(random_turns.SET_UP)
    assert check_a_day(RealDesk(kernel), random.Random(0), 60) > 10
