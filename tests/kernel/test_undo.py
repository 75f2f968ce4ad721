"""Undo and redo in a real shell, with no agent."""

import os
import random
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

from cosmos_notebook.changes import file_watch, listing, stack
from cosmos_notebook.changes.change import Fate
from cosmos_notebook.changes.versions import Copies
from cosmos_notebook.errors import UsageError
from cosmos_notebook.kernel.watching import watch
from tests.support.permissions import bound_by_file_modes
from tests.support.random_turns import SET_UP, check_a_day, values_in
from tests.support.tools import ROOT, pandas_2

pytestmark = pytest.mark.filterwarnings("ignore")


class Checked:
    def __init__(self, desk):
        self.turn = desk.turn
        self.contents = desk.contents
        self._desk = desk

    def cell(self, source):
        with suppress(Exception):
            os.system(f"{source[2:]} 2>/dev/null") if source[0] == "$" else self._desk.cell(source)

    def state(self):
        return values_in(self._desk.names) | self._desk.files()

    def undo(self):
        return self._not_moved(self._desk.undo())

    def redo(self):
        return self._not_moved(self._desk.redo())

    def _not_moved(self, moved):
        assert not moved.those(Fate.FAILED)
        return str([*moved.those(Fate.KEPT), *moved.those(Fate.LOST), *moved.doubts])


@pytest.mark.parametrize("seed", range(40))
def test_at_any_depth_each_thing_is_as_it_was_or_is_named(desk, seed):
    desk.cell(SET_UP)
    assert check_a_day(Checked(desk), random.Random(seed), 40) > 0


def test_all_of_this_holds_on_pandas_2():
    if pd.__version__ < "3":
        return  # This is that run.
    files = [ROOT / f"tests/kernel/test_{name}.py" for name in ("undo", "watching")]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [pandas_2(), ROOT]))}
    check = [sys.executable, "-c", "import pandas; assert pandas.__version__ < '3'"]
    subprocess.run(check, env=env, check=True)
    pytest_ = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *files]
    ran = subprocess.run(pytest_, env=env, cwd=ROOT, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout


def test_twenty_turns_go_back_and_forth_exactly(desk):
    desk.cell("import pandas as pd\ndf = pd.DataFrame({'n': [0]})")
    for number in range(1, 21):
        desk.turn(f"df.loc[0, 'n'] = {number}", f"$ echo {number} > n.txt")
    for number in range(19, -1, -1):
        assert desk.undo().is_exact
        assert desk.names["df"].n[0] == number
        assert desk.files().get("n.txt", (0, b"0\n"))[1] == b"%d\n" % number
    for number in range(1, 21):
        assert desk.redo().is_exact
        assert (desk.names["df"].n[0], Path("n.txt").read_text()) == (number, f"{number}\n")


def test_the_oldest_copies_go_first_and_undo_says_so(desk, monkeypatch):
    monkeypatch.setattr(stack, "MAX_MEMORY", 2500)
    desk.cell("import numpy as np\narray = np.zeros(125)")
    for _ in range(4):
        desk.turn("array += 1")
    desk.undo()
    desk.undo()
    with pytest.raises(UsageError, match="copies for earlier ones were let go"):
        desk.undo()
    assert desk.names["array"][0] == 2


def test_a_value_over_the_limit_is_named(desk, monkeypatch):
    monkeypatch.setattr(watch, "MAX_COPIED_BYTES", 1)
    desk.cell(SET_UP)
    desk.turn("array[0] = 7; raw[0] = 7")
    assert sorted(desk.undo().those(Fate.LOST)) == [
        "`array` (it is too large to copy)",
        "`raw` (it is too large to copy)",
    ]


def test_a_value_that_there_was_no_time_for_is_not_vouched_for(desk, monkeypatch):
    monkeypatch.setattr(watch, "SNAPSHOT_SECONDS", 0)
    desk.cell("items = [1]")
    desk.turn("items.append(2)")
    assert desk.undo().doubts == ["`items`"]


def test_cd_is_undone(desk):
    Path("sub").mkdir()
    desk.turn("%cd sub")
    assert desk.undo().those(Fate.MOVED) == ["the current directory"]
    assert Path.cwd() == desk.folder


@pytest.mark.parametrize(
    "calls",
    [
        ["open('a.txt', 'w').write('new'); import os; os.rename('a.txt', 'c.txt')"],
        ["open('soft', 'w').write('new')", "open('a.txt', 'a').write('er')"],
        ["open('hard', 'w').write('new')"],
        ["f = open('a.txt', 'w'); f.write('new')"],
        ["f = open('c.txt', 'w'); f.write('new')"],
        ["import duckdb; duckdb.sql(\"copy (select 1) to 'a.txt'\")"],
        ["import pyarrow as pa, pyarrow.csv as csv; csv.write_csv(pa.table({'a': [1]}), 'a.txt')"],
        ["import subprocess; subprocess.run(['rm', 'a' + '.txt', 'run.sh'])"],
        ["!sed -i s/old/new/ a.txt"],
        ["$ rm -r data run.sh soft"],
        ["$ for d in d*; do mv $d moved; done"],
        ["$ chmod 644 run.sh; chmod 700 data; ln -sf run.sh soft"],
        ["$ mv a.txt t; mv run.sh a.txt; mv t run.sh"],
        ["$ rm a.txt; mkdir a.txt; echo in > a.txt/b"],
    ],
)
def test_files_come_back_as_they_were_and_go_forward_again(desk, calls):
    os.system("echo old > a.txt; ln a.txt hard; ln -s a.txt soft; echo run > run.sh")
    os.system("chmod 755 run.sh; mkdir -p data/empty; echo in > data/in.txt")
    before = desk.files()
    desk.turn(*calls)
    after = desk.files()
    assert after != before
    for _ in range(2):
        assert {each.fate for each in desk.undo().moves.values()} == {Fate.MOVED}
        assert desk.files() == before
        desk.redo()
        assert desk.files() == after


def test_the_only_copy_of_some_data_goes_to_the_trash(desk):
    Path("raw.csv").write_text("precious")
    desk.turn("open('clean.csv', 'w').write('precious, cleaned')", "$ rm $(printf r)aw.csv")
    moved = desk.undo()
    assert moved.those(Fate.LOST) == ["`raw.csv` (there is no copy)"]
    assert (desk.folder / moved.trash / "clean.csv").read_text() == "precious, cleaned"


@pytest.mark.parametrize(
    ("code", "lost"),
    [
        ("os.rename('big', 'new')", []),
        ("os.replace('big', 'small')", []),
        ("os.remove('big')", []),
        ("shutil.copy('big', 'new'); open('big', 'w').close()", ["`big` (there is no copy)"]),
    ],
)
def test_a_file_too_large_to_copy_is_never_destroyed(desk, monkeypatch, code, lost):
    monkeypatch.setattr(file_watch, "MAX_COPIED_BYTES", 10)
    monkeypatch.setattr(file_watch, "MAX_GUESSED_BYTES", 10)
    Path("big").write_text("x" * 11)
    Path("small").write_text("y")
    before = desk.files()
    desk.turn(f"import os, shutil\n{code}")
    assert desk.undo().those(Fate.LOST) == lost
    assert b"x" * 11 in desk.contents()
    assert lost or desk.files() == before


def test_a_retry_whose_copies_have_gone_does_not_claim_success(desk):
    Path("log.txt").write_text("mine")
    changes = desk.turn("open('log.txt', 'w').write('its')")
    with Path("log.txt").open("a"):
        assert desk.undo().those(Fate.FAILED)
    desk._keeper.let_go(changes)  # As when another conversation needs the room.
    with pytest.raises(UsageError, match="let go"):
        desk.undo()


def test_a_step_that_fails_can_be_tried_again(desk):
    Path("log.txt").write_text("mine")
    desk.turn("first = 1")
    desk.turn("open('log.txt', 'w').write('its'); second = 2")
    with Path("log.txt").open("a"):
        [failure] = desk.undo().those(Fate.FAILED)
    assert "still open" in failure
    assert desk.undo().those(Fate.MOVED) == ["`log.txt`"]
    assert (Path("log.txt").read_text(), "first" in desk.names) == ("mine", True)


def test_a_folder_too_large_to_list_is_not_vouched_for(desk, monkeypatch):
    monkeypatch.setattr(listing, "MAX_SECONDS", 0)
    Path("a.txt").write_text("old")
    desk.turn("$ echo new > a.txt")
    assert "too large to list" in desk.undo().doubts[0]
    assert Path("a.txt").read_text() == "old"


def test_the_trash_is_emptied_after_its_life_and_git_ignores_it(desk):
    desk.turn("$ touch a")
    old = desk.folder / desk.undo().trash
    os.utime(old, (0, time.time() - 31 * 86_400))
    desk.turn("$ touch b")
    assert (desk.folder / desk.undo().trash / "b").exists()
    assert not old.exists()
    assert (old.parent / ".gitignore").read_text() == "*\n"


def test_views_of_one_array_are_redone(desk):
    desk.cell("import numpy as np\nwhole = np.zeros(2)\npart = whole[:1]")
    desk.turn("whole[0] = 8")
    desk.undo()
    desk.redo()
    assert desk.names["whole"][0] == 8


@pytest.mark.parametrize(
    "connect",
    [
        "import duckdb; con = duckdb.connect('w.db')",
        "import sqlite3; con = sqlite3.connect('w.db'); con.execute('pragma journal_mode=wal')",
        "import sqlite3; con = sqlite3.connect('w.db')",
    ],
)
@pytest.mark.parametrize("closed", [False, True])
def test_a_database_in_use_is_named_and_blocks_nothing(desk, connect, closed):
    desk.cell(connect)
    desk.turn("first = 1")
    assert desk.turn("con.execute('create table c (a int)');").in_words == ["wrote `w.db`"]
    if closed:
        desk.cell("con.close()")
    [move] = desk.undo().moves.values()
    assert (move.what, move.fate) == ("`w.db`", Fate.LOST)
    assert desk.undo().lines()[0] == "Removed: `first`."
    desk.cell(f"con.close(); {connect}; con.execute('select * from c'); con.close()")


@pytest.mark.parametrize(
    "model",
    [
        "ensemble.RandomForestClassifier(3)",
        "neighbors.KNeighborsClassifier(1)",
        "pipeline.make_pipeline(preprocessing.Normalizer(), ensemble.RandomForestClassifier(3))",
    ],
)
def test_a_model_that_was_fitted_again_is_restored(desk, model):
    desk.cell("from sklearn import ensemble, neighbors, pipeline, preprocessing")
    desk.cell(f"model = {model}.fit([[0], [1], [2], [3]], [7, 7, 7, 7])")
    desk.turn("model.fit([[0], [1], [2], [3]], [8, 8, 8, 8]);")
    assert desk.undo().lines() == ["Restored: `model`."]
    assert desk.names["model"].predict([[0]]) == [7]


def test_each_name_has_one_verdict_and_remote_doubts_are_counted(desk):
    desk.cell("a, b, used = iter([1]), iter([1]), iter([1])\nmixed = [iter([1])]")
    desk.turn("mixed.append(1)", "next(used);")
    assert desk.undo().lines() == [
        "Cannot vouch for: `mixed` (put back as far as we can see into it), `used`, "
        "2 other variables that its code did not name."
    ]


@pytest.mark.parametrize(
    ("call", "words", "lines"),
    [
        ("$ rm -r e", "deleted `e/` (25 files)", ["Restored: `e/` (25 files)."]),
        (
            "import os; os.rename('e', 'e2')",
            "moved `e` to `e2`",
            ["Restored: `e/` (25 files).", "Removed: `e2/` (25 files)."],
        ),
        ("$ mv e/0 f", "moved `e/0` to `f`", ["Restored: `e/0`.", "Removed: `f`."]),
    ],
)
def test_a_folder_stands_for_its_files(desk, call, words, lines):
    desk.cell("import os")
    Path("e").mkdir()
    for number in range(25):
        Path(f"e/{number}").write_text(str(number))
    assert desk.turn(call).in_words == [words]
    assert desk.undo().lines()[: len(lines)] == lines


def test_the_summary_puts_cells_and_files_first_and_tells_an_object_once(desk):
    desk.cell("alias = items = []")
    changes = desk.turn("items.append(1); i = p = r = 1", "$ touch a b")
    changes.note_cell("edited", "cell 2")
    assert changes.in_words == [
        "edited cell 2",
        "wrote `a` and `b`",
        "changed `items` in place: 0 → 1 items",
        "made `i`, `p` and `r`",
    ]


def test_a_detached_file_does_not_spoil_the_turn(desk):
    desk.turn("import io; wrapper = io.TextIOWrapper(io.BytesIO()); wrapper.detach(); n = 1")
    desk.undo()
    assert not {"wrapper", "n"} & desk.names.keys()


def test_rows_are_not_compared_with_items(desk):
    desk.cell("import pandas as pd; df = pd.DataFrame({'a': range(9)})")
    assert desk.turn("df = list(df.columns)").in_words == ["replaced `df`"]


def test_a_read_only_folder_comes_back_with_its_files(desk):
    Path("sealed").mkdir()
    Path("sealed/a.txt").write_text("kept")
    Path("sealed").chmod(0o555)
    desk.turn("$ chmod u+w sealed; rm -r sealed")
    with bound_by_file_modes():
        assert not desk.undo().those(Fate.FAILED)
    assert Path("sealed/a.txt").read_text() == "kept"
    assert Path("sealed").stat().st_mode & 0o777 == 0o555


def test_a_step_in_a_folder_that_may_not_be_written_can_be_tried_again(desk):
    Path("d").mkdir()
    Path("d/a.txt").write_text("old")
    desk.turn("$ rm d/a.txt")
    Path("d").chmod(0o555)
    with bound_by_file_modes():
        assert desk.undo().those(Fate.FAILED)
        Path("d").chmod(0o755)
        assert not desk.undo().those(Fate.FAILED)
    assert Path("d/a.txt").read_text() == "old"


@pytest.mark.parametrize("data", ["../data", "linked"])
@pytest.mark.parametrize(
    "target",
    [
        "D / 'old.csv'",
        "D / 'new.csv'",
        "f'{D}/new.csv'",
        "'DATA/new.csv'",
        "ROOT / 'data' / 'new.csv'",
    ],
)
def test_a_compiled_write_beside_the_working_folder_is_undone(desk, data, target):
    beside = Path.cwd().parent / "data"
    beside.mkdir()
    (beside / "old.csv").write_text("mine")
    Path("linked").symlink_to(beside)
    desk.cell(
        f"import pathlib, polars\nD = pathlib.Path({data!r})\nROOT = pathlib.Path.cwd().parent"
    )
    desk.turn(f"polars.DataFrame({{'n': [1]}}).write_csv({target.replace('DATA', data)})")
    assert "n\n1\n" in [each.read_text() for each in beside.iterdir()]
    desk.undo()
    assert {each.name: each.read_text() for each in beside.iterdir()} == {"old.csv": "mine"}


def test_a_folder_that_stays_and_a_file_that_was_gone_are_not_called_removed(desk):
    desk.turn("__import__('os').system('mkdir out; touch out/a out/b n')")
    Path("out/mine").touch()
    Path("n").rename("final")
    assert "Removed: 2 files in `out/`." in desk.undo().lines()


def test_undo_says_when_it_cannot_see_what_the_user_did_to_a_new_variable(desk):
    desk.cell("import sqlite3")
    desk.turn("con = sqlite3.connect(':memory:')\nn = 1")
    desk.cell("con.execute('create table mine (a)');")
    removed = "Removed: `con` (redo brings back anything that you did to it), `n`."
    assert removed in desk.undo().lines()
    desk.redo()
    assert desk.names["con"].execute("select * from mine").fetchall() == []


def test_a_folder_that_a_command_makes_outside_is_removed_whole(desk):
    desk.turn("__import__('os').system('mkdir ../made; cd ../made; seq 2 | split -l 1')")
    assert {each.fate for each in desk.undo().moves.values()} == {Fate.MOVED}
    assert not Path("../made").exists()


def test_an_unnamed_change_beside_the_working_folder_is_reported_and_left(desk):
    (beside := Path.cwd().parent / "data").mkdir()
    (beside / "old.csv").write_text("mine")
    desk.turn("import polars\npolars.DataFrame({'n': [1]}).write_csv('../data/' + 'vsc.dlo'[::-1])")
    assert desk.undo().doubts == [f"`{beside / 'old.csv'}` (changed while it ran)"]
    assert (beside / "old.csv").read_text() == "n\n1\n"


def test_what_the_user_makes_outside_after_a_call_named_it_is_not_the_turns(tmp_path):
    (folder := tmp_path / "work").mkdir()
    watching = file_watch.FileWatch(folder, Copies(tmp_path / "copies"))
    watching.may_write(["ls ../survey"], folder)
    watching.end()
    (tmp_path / "survey").mkdir()
    assert watching.conclude().names == []
