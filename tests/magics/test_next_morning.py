"""Running a notebook again repeats no instruction, and passes over no difference."""

import threading

import pytest

from cosmos_notebook.testing import Reply
from tests.support.browser import write_notebook
from tests.support.replaying import fate, from_the_top, never_the_same, run_all
from tests.support.world import calls

ASK = "%%auggie --approve auto\n"
STALE = "May be out of date"
FRAME = "import pandas as pd\ndf = pd.DataFrame({'total': [100.0, 300.0]})"
DIVIDE = calls("python", code="df['total'] /= 100")


def script(kernel, **steps):
    kernel.model.script = never_the_same(steps)


def sent(kernel):
    return kernel.model.requests[-1].text


def test_an_undone_turn_stays_undone_until_its_cell_is_run_by_hand(kernel):
    script(kernel, Divide=[DIVIDE])
    cells = {"a": FRAME, "b": ASK + "Divide", "undo": "%auggie undo", "c": ASK + "Next"}
    run_all(kernel, {"first": ASK + "First"} | cells)
    for _ in range(2):
        texts = run_all(kernel, {"first": ASK + "First"} | cells)
        assert [*map(fate, texts.values())] == ["replayed", "Undone", "replayed"]
        assert kernel.value("df.total.sum().item()") == 400
    kernel.run(ASK + "More", "d")
    assert "Divide" not in sent(kernel)
    assert fate(kernel.run(cells["b"], "b").text) == "asked"
    assert kernel.value("df.total.sum().item()") == 4


def test_a_turn_that_was_redone_replays(one_kernel):
    script(one_kernel, Divide=[DIVIDE])
    cells = {"a": FRAME, "b": ASK + "Divide"}
    run_all(one_kernel, cells)
    one_kernel.run("%auggie undo")
    one_kernel.run("%auggie redo")
    assert fate(run_all(one_kernel, cells)["b"]) == "replayed"


@pytest.mark.parametrize("prompt", ["Divide", "Divide $`df`"])
@pytest.mark.parametrize("flags", ["--fresh", ""])
def test_a_turn_that_runs_again_first_takes_back_its_last_run(one_kernel, prompt, flags):
    kernel = one_kernel
    script(kernel, **{prompt: [DIVIDE]})
    cells = {"a": FRAME, "b": ASK + prompt}
    run_all(kernel, cells)
    kernel.run("df.head()", "look")
    again = kernel.run(f"%%auggie --approve auto {flags}\n{prompt}", "b").text
    assert kernel.value("df.total.sum().item()") == 4
    assert "not undone" not in again
    morning = run_all(kernel, cells)["b"]
    assert fate(morning) == "replayed"
    assert ("Wording 1." in morning) == bool(flags)


@pytest.mark.parametrize("flags", ["", "--bg"])
def test_a_rerun_that_fails_at_once_leaves_the_last_run_standing(one_kernel, flags):
    kernel = one_kernel
    script(kernel, Divide=[DIVIDE])
    run_all(kernel, {"a": FRAME, "b": ASK + "Divide"})
    hold = threading.Event()

    def refuse(_request):
        hold.wait(40)
        return Reply("No.", status=400)

    kernel.model.script = refuse
    cell = kernel.start(f"%%auggie --approve auto --fresh {flags}\nDivide", "b")
    if flags:
        cell.wait()
    hold.set()
    kernel.wait_for(lambda: "No." in cell.text + cell.error if cell.done else False)
    kernel.wait_for(lambda: kernel.value("df.total.sum().item()") == 4)
    script(kernel, Divide=[DIVIDE])
    kernel.run("%%auggie --approve auto --fresh\nDivide", "b")
    assert kernel.value("df.total.sum().item()") == 4


def test_what_was_taken_back_can_be_had_again_and_the_users_own_values_stay(one_kernel):
    kernel = one_kernel
    script(kernel, Make=[calls("python", code="made = 1; limit = 2")])
    run_all(kernel, {"a": "limit = 1", "b": ASK + "Make"})
    kernel.fail(ASK + "About $`missing`", "b")
    assert kernel.value("(made, limit)") == (1, 2)
    kernel.run("limit = 2", "mine")
    assert "First took back what its last run did to `made`." in kernel.run(ASK + "No", "b").text
    assert kernel.value("('made' in globals(), limit)") == (False, 2)
    kernel.run("%auggie undo")
    assert kernel.value("made") == 1


@pytest.mark.parametrize(
    "deed",
    [
        "with open('log', 'a') as f: f.write('x')",
        "import pathlib; log = pathlib.Path('log'); log.write_text(log.read_text() + 'x')",
        "import os; os.system('printf x >> log')",
    ],
)
def test_python_that_must_not_run_twice_is_left_out_and_offered(one_kernel, deed):
    kernel = one_kernel
    log = kernel.folder / "log"
    log.write_text("")
    steps = ["before = 1", f"count = 3\n{deed}", "after = count + 1"]
    script(kernel, Log=[calls("python", code=each) for each in steps])
    run_all(kernel, {"a": ASK + "Log"})
    text = run_all(kernel, {"a": ASK + "Log"})["a"]
    assert (fate(text), log.read_text(), kernel.value("before")) == ("Not repeated", "x", 1)
    assert "were not set: `after`, `count`" in text
    kernel.run("%%auggie --approve auto --rerun\nLog", "a")
    assert (log.read_text(), kernel.value("after"), len(kernel.model.requests)) == ("xx", 4, 0)


def test_python_that_wrote_a_whole_file_runs_and_what_it_replaced_is_kept(one_kernel):
    kernel = one_kernel
    script(kernel, Save=[calls("python", code="n = len(df); df.to_csv('out.csv')")])
    cells = {"a": FRAME, "b": ASK + "Save"}
    run_all(kernel, cells)
    assert "trash" not in run_all(kernel, cells)["b"]
    (kernel.folder / "out.csv").write_text("mine")
    text = run_all(kernel, cells)["b"]
    assert "wrote these again: `out.csv`" in text
    assert "total" in (kernel.folder / "out.csv").read_text()
    assert [p.read_text() for p in kernel.folder.glob(".auggie/trash/*/out.csv")] == ["mine"]


def test_a_value_rests_on_earlier_results_and_is_sent_todays(kernel):
    setup = "import sqlite3\ndb = sqlite3.connect('s.db')"
    query = "print('count is', db.execute('select n from t').fetchone()[0])"
    script(kernel, Count=[calls("python", code=query)])
    cells = {"a": setup, "b": ASK + "Count", "c": "%%auggie -o headline\nA headline"}

    def morning(number):
        filling = f"drop table if exists t; create table t(n); insert into t values ({number})"
        kernel.run(f"{setup}\ndb.executescript({filling!r})")
        return [*map(fate, run_all(kernel, cells).values())]

    morning(3)
    assert morning(8) == [STALE, "asked"]
    said = [m["content"] for m in kernel.model.requests[-1].body["messages"] if m["role"] == "tool"]
    assert [each.strip() for each in said] == ["count is 8"]
    assert morning(8) == [STALE, "replayed"]
    kernel.run("%auggie accept")
    assert morning(8) == ["replayed", "replayed"]
    assert morning(3) == [STALE, "asked"]


def test_a_marked_answer_can_be_accepted_after_the_one_above_is_asked_again(one_kernel):
    kernel = one_kernel
    script(kernel)
    cells = {"a": "x = 1", "b": ASK + "One", "c": ASK + "Two"}
    run_all(kernel, cells)
    cells["a"] = "x = 2"
    assert [*map(fate, run_all(kernel, cells).values())] == [STALE, STALE]
    assert fate(kernel.run(cells["b"], "b").text) == "asked"
    assert "Accepted 1" in kernel.run("%auggie accept").text
    assert [*map(fate, run_all(kernel, cells).values())] == ["replayed", "replayed"]


def test_accept_and_undo_do_nothing_under_run_all_and_again_asks_every_mark(one_kernel):
    kernel = one_kernel
    script(kernel)
    run_all(kernel, {"a": "x = 1", "b": ASK + "One", "c": ASK + "Two"})
    from_the_top(kernel)
    cells = {"a": "x = 2", "b": ASK + "One", "c": ASK + "Two"}
    left = {"d": "%auggie accept --all", "e": "%auggie undo", "f": "%auggie again"}
    queued = [kernel.start(source, cell) for cell, source in (cells | left).items()]
    assert {each.wait().status for each in queued} == {"ok"}
    assert [*map(fate, run_all(kernel, cells).values())] == [STALE, STALE]
    assert "2 cells" in kernel.run("%auggie again").text
    assert [fate(kernel.run(cells[each], each).text) for each in "bc"] == ["asked", "asked"]


def test_a_second_run_all_in_one_kernel_repeats_no_command(one_kernel):
    kernel = one_kernel
    script(kernel, Log=[calls("bash", command="printf x >> log")])
    cells = {"a": "x = 1", "b": ASK + "Log"}
    run_all(kernel, cells)
    assert fate([kernel.run(source, cell) for cell, source in cells.items()][-1].text) != "asked"
    assert (kernel.folder / "log").read_text() == "x"


def test_the_conversation_follows_the_page(kernel):
    script(kernel)
    sources = [ASK + word for word in ("Alpha", "Beta", "Gamma", "Delta")]
    write_notebook(kernel.folder / "n.ipynb", sources)
    kernel.run("%config Auggie.notebook = 'n.ipynb'")

    def remembered(at, source=None):
        kernel.run(source or sources[at], f"id{at}")
        messages = kernel.model.requests[-1].body["messages"]
        return [m["content"][0]["text"].split()[-1] for m in messages if m["role"] == "user"]

    remembered(0)
    remembered(2)
    assert remembered(1) == ["Alpha", "Beta"]
    assert remembered(3) == ["Alpha", "Beta", "Gamma", "Delta"]
    assert remembered(2, "%%auggie --fresh\nGamma") == ["Alpha", "Beta", "Gamma"]


def test_a_compaction_is_replayed_too(both):
    kernel = both.kernel()
    numbers = iter(range(100))

    def reply(request):
        is_a_turn = request.prompt.startswith("Part")
        return Reply(f"early{next(numbers)} " + "word " * 9000 if is_a_turn else "The summary.")

    both.model.script = reply
    cells = {f"t{n}": f"%%auggie\nPart {n}" for n in range(4)} | {"c": "%auggie compact"}
    run_all(kernel, cells)
    kernel.run("%%auggie\nGo on", "live")
    evening = [each["role"] for each in both.model.requests[-1].body["messages"]]
    run_all(kernel, cells)
    assert not both.model.requests
    kernel.run("%%auggie\nGo further", "live")
    assert "The summary." in sent(kernel)
    assert "early0" not in sent(kernel)
    assert [each["role"] for each in both.model.requests[-1].body["messages"]] == evening


def test_a_resumed_conversation_has_forgotten_what_was_undone(both):
    kernel = both.kernel()
    run_all(kernel, {"n": "%auggie name churn", "a": ASK + "Kept", "b": ASK + "Regretted"})
    kernel.run("%auggie undo")
    kernel.restart()
    kernel.run("%load_ext cosmos_notebook\n%auggie resume churn")
    kernel.run(ASK + "Go on", "c")
    assert "Kept" in sent(kernel)
    assert "Regretted" not in sent(kernel)


def test_a_named_conversation_stays_one(both):
    kernel = both.kernel()
    cells = {"n": "%auggie name churn", "a": ASK + "Hello"}
    for morning in range(3):
        run_all(kernel, cells)
        assert kernel.run("%auggie sessions").text.count("churn") == 1
        kernel.run(f"{ASK}Question {morning}", "b")
        assert sent(kernel).count("Hello") == 1
