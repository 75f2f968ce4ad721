"""What differs from a recording decides what becomes of its turn."""

import shutil

import pytest

from tests.support import workday
from tests.support.browser import write_notebook
from tests.support.mongod import free_port
from tests.support.replaying import fate, from_the_top, never_the_same, recordings, run_all
from tests.support.world import calls

ASK = "%%auggie --approve auto\n"
PANDAS = "import pandas as pd\n"
PLOT = "import matplotlib.pyplot as plt\nplt.plot([1, {}]);"
STALE = "May be out of date"


@pytest.fixture
def kernel(one_kernel):
    one_kernel.model.script = never_the_same({})
    return one_kernel


def turn_after(kernel, cells, prompt="Why?", **options):
    """The cells' ids are their places, unless they are given."""
    cells = cells if isinstance(cells, dict) else dict(zip("abcdef", cells, strict=False))
    return run_all(kernel, cells | {"turn": ASK + prompt}, **options)["turn"]


@pytest.mark.parametrize(
    ("prompt", "before", "after"),
    [
        ("Is that a good accuracy?", ["n = 1", "a = 1; print('accuracy', n)"], {0: "n = 2"}),
        ("Why is the total so high?", ["t = 9", "print(t)", PLOT.format(2)], {0: "t = 99"}),
        ("Review this function", ["def f(x):\n    return x"], {0: "def f(x):\n    return -x"}),
        (
            "dfを要約して",
            [PANDAS + "df = pd.DataFrame([1])"],
            {0: PANDAS + "df = pd.DataFrame([2])"},
        ),
        ("And this?", ["x = 1"], {1: "x += 1"}),
    ],
)
def test_a_changed_cell_above_is_marked_or_with_nobody_there_asked_again(
    kernel, prompt, before, after
):
    turn_after(kernel, before, prompt)
    assert fate(turn_after(kernel, before, prompt)) == "replayed"
    changed = (dict(enumerate(before)) | after).values()
    assert fate(turn_after(kernel, changed, prompt)) == STALE
    assert "Asked again: the " in turn_after(kernel, changed, prompt, attended=False)


def test_a_moved_cell_counts_and_markdown_only_marks(kernel):
    def turn(*sources):
        write_notebook(kernel.folder / "n.ipynb", [*sources, ASK + "Why?"])
        kernel.run("%config Auggie.notebook = 'n.ipynb'")
        from_the_top(kernel)
        ran = [kernel.run(s, attended=False) for s in [*sources, ASK + "Why?"] if s[0] != "#"]
        return ran[-1].text

    turn("# Plan", "x = 1", "x = 2")
    assert fate(turn("# Plan", "x = 1", "x = 2")) == "replayed"
    assert fate(turn("# Another plan", "x = 1", "x = 2")) == STALE
    assert "another order" in (moved := turn("# Plan", "x = 2", "x = 1"))
    assert fate(moved) == "asked"


@pytest.mark.parametrize("cell", ["df = pd.read_csv('d.csv')", "pd.read_csv('d.csv').plot();"])
def test_a_csv_that_gains_rows_is_noticed(kernel, cell):
    for rows, expected in (("1\n3", "asked"), ("1\n3", "replayed"), ("1\n3\n2", STALE)):
        (kernel.folder / "d.csv").write_text(f"n\n{rows}\n")
        assert fate(turn_after(kernel, [PANDAS + cell])) == expected


def test_a_new_chart_from_a_changed_database_is_marked_and_strict_asks(kernel):
    def turn(value, *, replay="auto"):
        setup = f"import sqlite3\n{PANDAS}con = sqlite3.connect('s.db')\nq = 'select n from t'"
        kernel.run(f"{setup}\ncon.executescript('drop table if exists t; create table t(n)')")
        kernel.run(f"con.execute('insert into t values ({value})'); con.commit()")
        kernel.run(f"%config Auggie.replay = {replay!r}")
        return fate(turn_after(kernel, [setup]))

    kernel.model.say(calls("python", code="pd.read_sql(q, con).plot.bar();"))
    assert [turn(1), turn(1), turn(2)] == ["asked", "replayed", STALE]
    assert turn(2, replay="strict") == "asked"


def test_an_edited_local_module_is_noticed(kernel):
    kernel.model.say(calls("python", code="import rates\nfee = rates.FEE"))
    for fee, expected in ((1, "asked"), (1, "replayed"), (22, STALE)):
        (kernel.folder / "rates.py").write_text(f"FEE = {fee}")
        kernel.run("import sys; sys.modules.pop('rates', None)")
        assert fate(turn_after(kernel, [])) == expected


def test_an_answer_that_names_an_unseeded_sample_is_asked_again(kernel):
    sample = calls("python", code="import random\npicked = random.sample(range(10**6), 3)")
    kernel.model.script = never_the_same({"Pick": [sample, calls("answer", variable="picked")]})
    cells = {"a": "%%auggie --approve auto -o got --as list[int]\nPick"}
    run_all(kernel, cells)
    assert "Asked again: a replayed answer call" in run_all(kernel, cells)["a"]


def test_an_answer_that_was_replaced_stays_gone_after_a_restart(kernel):
    turn_after(kernel, ["x = 1"])
    kernel.run("scratch = 2", "scratch")
    assert "Wording 1." in kernel.run("%%auggie --fresh\nWhy?", "turn").text
    assert "Wording 0." not in turn_after(kernel, ["x = 1"])


@pytest.mark.parametrize(
    "code",
    [
        "print(set(map(str, range(20))), object(), __import__('os').getcwd())",
        "import datetime, time\nprint(datetime.datetime.now(), f'took {time.process_time()} s')",
        "import numpy, statsmodels.api as sm\ny = numpy.arange(30) ** 2 % 7\n"
        "print(sm.OLS(y, sm.add_constant(range(30))).fit().summary())",
        "import sklearn.linear_model\nfit = sklearn.linear_model.Ridge().fit([[1], [2]], [1, 2])",
    ],
    ids=["set", "clock", "statsmodels", "scikit-learn"],
)
@pytest.mark.slow
def test_noise_replays_in_a_new_kernel_in_another_folder(world, code):
    (world.folder / "broken.py").write_text("def f():\n    return 1 / 0")
    world.model.say(calls("inspect"), calls("python", code=code))
    cells = [code, "import broken\nbroken.f()"]
    assert fate(turn_after(world.kernel(), cells)) == "asked"
    copy = shutil.copytree(world.folder, world.root / "ci")
    replayed = turn_after(world.kernel(folder=copy, COSMOS_REPLAY="only"), cells)
    assert fate(replayed) in ("replayed", "Differs only in times")


def test_a_listing_of_variables_that_changed_is_marked(kernel):
    kernel.model.say(calls("inspect"))
    kernel.run("%config Auggie.context = False")
    turn_after(kernel, ["x = 1"])
    assert "the list of variables changed" in (text := turn_after(kernel, ["x = y = 1"]))
    assert fate(text) == STALE


def test_a_replay_stops_at_a_call_that_now_fails(kernel):
    backup = calls("python", code="assert 'OFFLINE' not in __import__('os').environ")
    kernel.model.say(backup, calls("python", code="dropped = True"))
    turn_after(kernel, [])
    kernel.run("%env OFFLINE=1")
    text = turn_after(kernel, [])
    kernel.run("del __import__('os').environ['OFFLINE']")
    assert f"{STALE}: a replayed python call failed" in text
    assert "were not set: `dropped`" in text
    assert not kernel.value("'dropped' in globals()")


def test_with_context_off_no_answer_that_carried_cells_comes_back(kernel):
    turn_after(kernel, ["private = 1"])
    kernel.run("%config Auggie.context = False")
    assert "private" not in (text := turn_after(kernel, ["private = 1"]))
    assert fate(text) == "asked"
    assert fate(turn_after(kernel, ["private = 1"])) == "replayed"


def test_a_notebook_that_connects_replays_with_its_server_gone(kernel):
    turn_after(kernel, [])
    connect = f"%auggie connect http://127.0.0.1:{free_port()}"
    assert "Nothing answers" in kernel.fail(connect).error
    kernel.run("%config Auggie.replay = 'only'")
    assert "Skipped" in kernel.run(connect).text
    assert fate(turn_after(kernel, [])) == "replayed"


def test_forget_takes_the_latest_turn_of_any_conversation(kernel):
    kernel.run("%%auggie\nOne", "a")
    kept = recordings(kernel)
    kernel.run("%%auggie --session review\nTwo", "b")
    kernel.run("%auggie forget")
    assert recordings(kernel) == kept


def test_new_cell_ids_are_no_difference_and_a_miss_has_its_reason(kernel):
    run_all(kernel, {"a": "x = 1", "b": ASK + "One", "c": ASK + "Two"})
    again = run_all(kernel, {"d": "x = 1", "e": ASK + "One", "f": ASK + "Two"})
    assert [*map(fate, again.values())] == ["replayed"] * 2
    assert "Asked again: the prompt changed" in run_all(kernel, {"a": "x = 1", "b": ASK + "1"})["b"]


def test_a_copied_notebook_leaves_its_originals_answers(kernel):
    def turn(name, flags=""):
        path = write_notebook(kernel.folder / name, [source := f"%%auggie {flags}\nWhy?"])
        kernel.run(f"%config Auggie.notebook = {path.name!r}")
        return run_all(kernel, {"id0": source})["id0"]

    assert "Wording 0." in turn("first.ipynb")
    assert fate(turn("copy.ipynb")) == "replayed"
    assert "Wording 1." in turn("copy.ipynb", "--fresh")
    assert "Wording 0." in turn("first.ipynb")
    assert "Wording 1." in turn("copy.ipynb")


def test_an_earlier_question_is_not_shown_a_later_error_or_a_set_aside_ask(kernel):
    kernel.fail("1 / 0", "a")
    kernel.run("%%auggie\nWhat went wrong?", "b")
    kernel.run("auggie.ask('A side question')", "c")
    kernel.fail("{}['later']", "d")
    kernel.run("%%auggie --fresh\nWhat went wrong?", "b")
    sent = kernel.model.requests[-1].text
    assert "ZeroDivisionError" in sent
    assert "KeyError" not in sent
    assert [each["role"] for each in kernel.model.requests[-1].body["messages"][1:]] == ["user"]


def test_a_turn_that_wrote_is_kept_for_someone_who_is_there(kernel):
    acting = [calls("write", path="out.txt", content="x"), calls("python", code="made = 1")]
    kernel.model.script = never_the_same({"Why?": acting})
    turn_after(kernel, [])
    (kernel.folder / "out.txt").write_text("mine")
    assert fate(turn_after(kernel, [])) == "Not repeated"
    assert (kernel.value("made"), (kernel.folder / "out.txt").read_text()) == (1, "mine")
    assert fate(kernel.run(ASK + "Why?", "turn").text) == "asked"
    assert fate(turn_after(kernel, [], attended=False)) == "asked"
    (kernel.folder / "out.txt").unlink()
    assert fate(turn_after(kernel, [])) == "asked"
    bound = {"turn": "%%auggie --approve auto -o said\nWhy?"}
    assert fate(run_all(kernel, bound)["turn"]) == "asked"


def test_a_colleague_with_no_agent_reads_the_answer_and_what_changed(world):
    world.model.say("It is one.")
    turn_after(world.kernel(), ["x = 1"])
    colleague = world.kernel(COSMOS_AGENT="absent", COSMOS_HOME=str(world.root / "other"))
    colleague.run("x = 2", "a")
    failed = colleague.fail(ASK + "Why?", "turn", attended=False)
    assert "cannot replay: the cell “x = 2” changed" in failed.error
    assert "It is one." in failed.text
    assert STALE in failed.text


def test_a_cell_keeps_only_its_latest_answers(kernel):
    kernel.run("%%auggie\nAnother cell's", "other")
    for number in range(23):
        kernel.run(f"%%auggie\nWording {number}", "a")
    assert len(recordings(kernel)) == 21
    assert fate(run_all(kernel, {"other": "%%auggie\nAnother cell's"})["other"]) == "replayed"


@pytest.mark.everywhere
def test_a_days_work_runs_again_after_a_restart(both):
    workday.prepare(both)
    kernel, cells = both.kernel(load=False), {}
    for number, (action, source) in enumerate(workday.STEPS):
        cell = list(cells)[-1] if action == "again" else f"c{number}"
        kernel.attempt(source, cell)
        cells |= {} if action == "scratch" else {cell: source}
    files = workday.written(both)
    both.model.requests.clear()
    kernel.restart()
    ran = [kernel.run(source, cell) for cell, source in cells.items()]
    assert len(workday.turns_asked(both)) <= 1
    assert workday.written(both) == files
    assert not any(each.next_input for each in ran)
    assert ran[-1].text == "END 3 30\n"


@pytest.mark.parametrize("order", ["ba", "a"])
def test_a_value_is_asked_again_when_code_that_an_earlier_turn_saw_moves_or_goes(kernel, order):
    code = {"a": "limit = 12", "b": "limit = 14"}
    turns = {"words": ASK + "Why?", "more": ASK + "And?", "value": "%%auggie -o said\nThe limit?"}
    run_all(kernel, code | turns)
    again = run_all(kernel, {each: code[each] for each in order} | turns)
    assert [fate(again["words"]), fate(again["more"])] == [STALE, "replayed"]
    assert "Asked again: what an earlier turn saw" in again["value"]


def test_a_file_that_a_command_named_is_an_input(kernel):
    (data := kernel.folder / "data.csv").write_text("1")
    kernel.model.say(calls("bash", command="wc -l data.csv"), "One line.")
    turn_after(kernel, [])
    assert STALE not in turn_after(kernel, [])
    data.write_text("1\n2")
    assert "file data.csv changed" in turn_after(kernel, [])


def test_a_library_that_looks_for_its_plugins_reads_nothing(kernel):
    code = "import importlib.metadata\nfound = len(importlib.metadata.entry_points(group='none'))"
    kernel.model.say(calls("python", code=code), "None.")
    turn_after(kernel, [])
    (kernel.folder / "notes.txt").touch()
    assert fate(turn_after(kernel, [])) == "replayed"
