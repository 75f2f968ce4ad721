"""A turn says what it changed, and can be taken back."""

import pytest

from cosmos_notebook.changes.undo import MAX_KEPT_FILE_BYTES
from cosmos_notebook.testing import Reply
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
    assert len(recordings(kernel)) == 1
    assert "only once" in kernel.fail("%auggie undo").error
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
    restored, kept, lasting = kernel.run("%auggie undo").text.splitlines()[-3:]
    assert restored == "Restored: `old`."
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


@pytest.mark.parametrize(
    "code",
    [
        "os.rename('big', 'new')",
        "os.replace('big', 'small')",
        "shutil.copy('big', 'new'); open('big', 'w').close()",
    ],
)
def test_undo_never_destroys_the_only_copy_of_a_large_file(one_kernel, code):
    (one_kernel.folder / "big").write_bytes(bytes(size := MAX_KEPT_FILE_BYTES + 1))
    (one_kernel.folder / "small").write_text("x")
    one_kernel.model.say(calls("python", code=f"import os, shutil\n{code}"))
    one_kernel.run(AUTO + "Go")
    assert "Not restored: the file `big`" in one_kernel.run("%auggie undo").text
    assert size in [path.stat().st_size for path in one_kernel.folder.iterdir()]


def test_the_files_of_a_removed_folder_come_back(one_kernel):
    (inner := one_kernel.folder / "out/deep/a.txt").parent.mkdir(parents=True)
    inner.write_text("inner")
    (one_kernel.folder / "a.txt").write_text("outer")
    one_kernel.model.say(calls("python", code="__import__('shutil').rmtree('out')"))
    assert "wrote `a.txt`" not in one_kernel.run(AUTO + "Go").text
    one_kernel.run("%auggie undo")
    assert inner.read_text() == "inner"
