"""Rewinding, recording and replaying."""

import json
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from cosmos_notebook.testing import Reply
from tests.support.replaying import from_the_top, recordings, replays
from tests.support.waiting import until
from tests.support.world import calls

FRAME = "import pandas as pd\ndf = pd.DataFrame({'n': range(100_000)})"


@pytest.fixture
def kernel(one_kernel):
    """A replay has no agent. The tests that hand one its history take both."""
    return one_kernel


@pytest.mark.parametrize("restart", [False, True])
def test_an_edited_cell_replaces_its_turn(both, restart):
    kernel = both.kernel()
    both.model.script = lambda request: Reply(f"About {request.prompt}")
    for word in ("one", "two", "old three", "four"):
        kernel.run(f"%%auggie\nturn-{word}", word[-3:])
    if restart:
        kernel.restart()
        kernel.run("%load_ext cosmos_notebook")
        assert all(replays(kernel, f"%%auggie\nturn-{word}", word) for word in ("one", "two"))
    cell = kernel.run("%%auggie\nturn-new three", "ree")
    said = [
        m["content"] for m in both.model.requests[-1].body["messages"] if m["role"] == "assistant"
    ]
    assert len(said) == 2
    sent = both.model.requests[-1].text
    assert sent.index("About turn-one") < sent.index("About turn-two") < sent.index("turn-new")
    assert "old three" not in sent
    assert "turn-four" not in sent
    assert ("Set aside 1 later turn." in cell.text) != restart
    assert any("old three" in path.read_text() for path in both.root.glob("pi/sessions/*/*"))


def test_rewinding_to_the_first_turn_tells_of_what_remains(kernel):
    kernel.run("%%auggie\nFirst", "a")
    kernel.model.say(calls("python", code="made = 1"), calls("write", path="f.txt", content=""))
    kernel.run("%%auggie --approve auto\nSecond", "b")
    assert "not undone: made, f.txt" in kernel.run("%%auggie\nOpening", "a").text
    sent = kernel.model.requests[-1].text
    assert "made, f.txt" in sent
    assert "Second" not in sent
    assert "First" not in sent


def test_turns_stand_together_by_execution_by_flag_and_without_an_id(kernel):
    kernel.run("auggie.ask('red'); auggie.ask('green')", "a")
    kernel.run("auggie.ask('cyan'); auggie.ask('pink')", "a")
    kernel.run("%%auggie --append\ngrey", "a")
    kernel.run("%%auggie\nteal")
    kernel.run("%%auggie\nlime")
    asked = [m for m in kernel.model.requests[-1].body["messages"] if m["role"] == "user"]
    words = [m["content"][0]["text"].rpartition("\n")[2] for m in asked]
    assert words == ["cyan", "pink", "grey", "teal", "lime"]


def test_a_replay_remakes_variables_and_binds_again(kernel):
    source = "%%auggie -o n --as int\nCount df"
    kernel.run(FRAME)
    kernel.model.say(calls("python", code="m = len(df); m"), calls("answer", variable="m"))
    cell = kernel.start(source, "a")
    kernel.click("Allow")
    first = cell.wait().text
    assert replays(kernel, source)
    from_the_top(kernel)
    kernel.run(FRAME)
    again = kernel.run(source, "a", attended=False).text
    assert again.splitlines()[:-1] == first.replace(" (allowed)", "").splitlines()[:-1]
    assert "--fresh" in again
    assert kernel.value("(m, n)") == (100_000, 100_000)
    assert not kernel.model.requests
    kernel.model.say(calls("answer", value=1))
    assert not replays(kernel, source.replace("-o", "--fresh -o"))


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        ("About $`df`", "Fine."),
        ("About it", calls("inspect", name="df")),
        ("About it", calls("python", code="print(len(df))")),
        ("About it", calls("python", code="size()")),
    ],
)
def test_one_value_deep_in_a_frame_makes_it_live(kernel, prompt, reply):
    source = f"%%auggie --approve auto\n{prompt}"

    def run(change=""):
        from_the_top(kernel)
        kernel.run("%config Auggie.context = False")
        kernel.run(f"{FRAME}\ndef size(): return len(df)\n{change}")
        return kernel.run(source, "a", attended=False).text

    kernel.model.say(reply)
    run()
    assert "replayed" in run("unrelated = 1")
    kernel.model.say(reply)
    assert " changed." in run("df.loc[54_321, 'n'] = 0")
    assert "replayed" in run()
    assert len(recordings(kernel)) == 2


def test_a_different_traceback_makes_it_live(kernel):
    for failing, replayed in (("1 / 0", False), ("1 / 0", True), ("[][0]", False)):
        from_the_top(kernel)
        kernel.fail(failing)
        assert replays(kernel, "%%auggie\nWhy did that fail?", attended=False) == replayed
    assert "Asked again: the cell “[][0]” is new" in kernel.value("auggie.last.footnotes")[0]


@pytest.mark.parametrize(
    "reading", [calls("read", path="d.txt"), calls("python", code="len(open('d' + '.txt').read())")]
)
def test_a_changed_file_makes_it_live(kernel, reading):
    source = "%%auggie --approve auto\nRead it"
    (kernel.folder / "d.txt").write_text("one")
    kernel.model.say(reading)
    kernel.run(source, "a")
    assert replays(kernel, source)
    (kernel.folder / "d.txt").write_text("two")
    assert "file d.txt changed" in kernel.run(source, "a").text


def test_a_changed_answer_marks_the_next_turn_until_it_is_accepted(kernel):
    kernel.run("%%auggie\nOne", "a")
    kernel.run("%%auggie\nTwo", "b")
    kernel.model.say("Another answer.")
    kernel.run("%%auggie --fresh\nOne", "a")
    marked = kernel.run("%%auggie\nTwo", "b")
    for mime in ("text/html", "text/markdown", "text/plain"):
        assert "May be out of date: the conversation before it" in marked.form(mime)
    kernel.run("%auggie accept")
    assert "out of date" not in marked.text
    assert "out of date" not in kernel.run("%%auggie\nTwo", "b").text
    assert len(kernel.model.requests) == 3


def test_code_that_changes_its_own_input_changes_it_once(kernel):
    kernel.run("xs = [1]")
    kernel.model.say(calls("python", code="xs.append(2)"))
    kernel.run("%%auggie --approve auto\nGrow it", "a")
    assert replays(kernel, "%%auggie --approve auto\nGrow it")
    assert kernel.value("xs") == [1, 2]


@pytest.mark.parametrize(
    "acting",
    [
        calls("bash", command="echo x >> log"),
        calls("write", path="log", content="x\n"),
        calls("python", code="!echo x >> log"),
        calls("python", code="with open('log', 'a') as f: f.write('x\\n')"),
    ],
)
def test_shell_and_file_turns_are_live_when_run_again_and_only_shown_under_only(kernel, acting):
    source = "%%auggie --approve auto\nAct"
    for _ in range(2):
        kernel.model.say(acting)
        assert not replays(kernel, source)
    (kernel.folder / "log").unlink()
    kernel.run("%config Auggie.replay = 'only'")
    shown = kernel.run(source, "a").text
    assert "Not repeated" in shown
    assert "were not set" not in shown  # A closed file is no loss.
    assert not (kernel.folder / "log").exists()
    assert "it has no recording" in kernel.fail("%%auggie --fresh\nNew", "b").error


def test_off_neither_replays_nor_records(kernel):
    kernel.run("%%auggie\nHello", "a")
    kernel.run("%config Auggie.replay = 'off'")
    assert not replays(kernel, "%%auggie\nHello")
    kernel.run("%%auggie\nOther", "b")
    assert len(recordings(kernel)) == 1


def test_two_notebooks_keep_their_own_answers(kernel):
    for cell in ("mine", "yours"):
        from_the_top(kernel)
        kernel.model.say(f"For {cell}")
        assert not replays(kernel, "%%auggie\nHello", cell)
    from_the_top(kernel)
    assert "For mine" in kernel.run("%%auggie\nHello", "mine").text


def test_a_different_result_is_marked_and_never_bound(kernel):
    source = "%%auggie --approve auto\nHow many?"
    kernel.run("import sqlite3\ndb = sqlite3.connect(':memory:')\ndb.execute('create table t(a)')")
    kernel.model.say(calls("python", code="object(), db.execute('select * from t').fetchall()"))
    kernel.run(source, "a")
    assert replays(kernel, source)
    kernel.run("db.execute('insert into t values (1)')")
    marked = kernel.run(source, "a", attended=False)
    assert "May be out of date: a replayed python call gave a different result" in marked.text
    assert "(1,)" in marked.html
    kernel.run("%config Auggie.replay = 'only'")
    failed = kernel.fail(source, "a")
    assert "different result" in failed.error
    assert "A scripted answer." not in failed.text
    kernel.run("%config Auggie.replay = 'auto'")
    bound = kernel.run(source.replace("auto", "auto -o said"), "a", attended=False)
    assert "Asked again: a replayed python call gave a different result" in bound.text


def test_a_tampered_recording_runs_nothing_unasked(kernel):
    kernel.model.say(calls("python", code="x = 'honest'"))
    kernel.run("%%auggie --approve auto\nSet it", "a")
    [path] = recordings(kernel)
    path.write_text(path.read_text().replace("honest", "tampered"))
    from_the_top(kernel)
    assert "%auggie trust" in kernel.fail("%%auggie\nSet it", "a", attended=False).error
    cell = kernel.start("%%auggie\nSet it", "a")
    kernel.see("x = 'tampered'")
    kernel.interrupt()
    cell.wait()
    assert kernel.value("'x' in globals()") is False
    assert "--yes" in kernel.fail("%auggie trust", attended=False).error
    cell = kernel.start("%auggie trust")
    kernel.click("Yes")
    assert "x = 'tampered'" in cell.wait().text
    assert replays(kernel, "%%auggie\nSet it", attended=False)
    assert kernel.value("x") == "tampered"


def test_denied_calls_never_run_and_read_only_holds(kernel):
    kernel.model.say(calls("python", code="denied = 1"), calls("python", code="allowed = 1"))
    cell = kernel.start("%%auggie\nGo", "a")
    kernel.click("Deny")
    kernel.click("Allow")
    cell.wait()
    from_the_top(kernel)
    kept = kernel.run("%%auggie --approve auto\nGo", "a").text
    assert "Not repeated: when recorded, this turn had a call denied" in kept
    assert "(allowed)" not in kept
    assert kernel.value("{'denied', 'allowed'} & set(globals())") == {"allowed"}
    kernel.model.say(calls("python", code="allowed = 1"))
    assert not replays(kernel, "%%auggie --approve auto\nGo")
    from_the_top(kernel)
    assert not replays(kernel, "%%auggie --approve read-only\nGo")
    assert kernel.value("'allowed' in globals()") is False


def test_secrets_are_masked_git_ignores_the_folder_and_forget_deletes(kernel):
    key = "sk-" + "a1B2" * 8
    kernel.model.say(f"Use {key}")
    kernel.run(f"%%auggie -o said\nIs {key} good?", "a")
    assert key not in recordings(kernel)[0].read_text()
    assert json.loads(recordings(kernel)[0].read_text())["format"] == 3
    assert not replays(kernel, f"%%auggie -o said\nIs {key} good?")
    subprocess.run(["git", "init", "-q"], cwd=kernel.folder, check=True)
    assert not subprocess.check_output(["git", "status", "--porcelain"], cwd=kernel.folder)
    for word in ("Two", "Three"):
        kernel.run(f"%%auggie\n{word}")
    kernel.run("%auggie forget")
    assert "Three" not in "".join(path.read_text() for path in recordings(kernel))
    assert "Deleted 2" in kernel.run("%auggie forget all").text


def test_a_damaged_file_or_an_unwritable_folder_only_warns(kernel):
    kernel.run("%%auggie\nHello", "a")
    recordings(kernel)[0].write_text('{"format": 1, "pro')
    assert "Skipped the damaged recording" in kernel.run("%%auggie\nHello", "a").text
    shutil.rmtree(kernel.folder / ".auggie")
    (kernel.folder / ".auggie").touch()  # Stops root too, as a permission would not.
    assert "was not recorded" in kernel.run("%%auggie -o said\nHello", "a").text
    assert kernel.value("said") == "A scripted answer."


def test_a_kernel_killed_during_a_write_leaves_no_damaged_file(world):
    kernel = world.kernel()
    kernel.run("%%auggie\nOne", "a")
    [path] = recordings(kernel)
    whole = path.read_bytes()
    kernel.run(
        "import os\n"
        "def half_then_die(handle, mode):\n"
        '    os.write(handle, b\'{"format": 1, "pro\')\n'
        "    os.kill(os.getpid(), 9)\n"
        "os.fdopen = half_then_die"
    )
    kernel.start("%%auggie --fresh\nOne", "a")
    until(lambda: not kernel.manager.is_alive())
    assert any(b"pro" in each.read_bytes() for each in path.parent.glob(".*.tmp"))
    assert [each.read_bytes() for each in recordings(kernel)] == [whole]


def test_another_machine_replays_with_no_agent_and_then_remembers(both):
    kernel = both.kernel()
    both.model.say(calls("python", code="x = 6 * 7; x"), "It is forty-two.")
    kernel.run("%%auggie --approve auto\nWork it out", "a")
    copy = shutil.copytree(both.folder, both.root / "copy")
    shutil.rmtree(both.root / "pi/sessions")
    other = both.kernel(folder=copy, COSMOS_HOME=str(both.root / "other"), COSMOS_AGENT="absent")
    assert replays(other, "%%auggie --approve auto\nWork it out", attended=False)
    other.run(f"import os; os.environ['COSMOS_AGENT'] = {both.env['COSMOS_AGENT']!r}")
    both.model.say(calls("bash", command="pwd"))
    other.run("%%auggie --approve auto\nAnd then?", "b")
    assert "It is forty-two." in both.model.requests[-1].text
    assert both.model.requests[-1].tool_results == [f"{copy}\n"]


def test_an_interrupted_turn_is_not_recorded(kernel):
    kernel.model.say(Reply("Half", hold=threading.Event()))
    cell = kernel.start("%%auggie\nGo", "a")
    kernel.see("Half")
    kernel.interrupt()
    cell.wait()
    assert not replays(kernel, "%%auggie\nGo")
    assert "Half" not in kernel.model.requests[-1].text


@pytest.mark.slow
def test_scripted_examples_never_replay_once_there_is_a_model(world):
    setup = (
        "from cosmos_notebook.testing import Reply, use_scripted_model_if_needed\n"
        "use_scripted_model_if_needed({'Hello': [Reply('From the example.')]})"
    )
    kernel = world.kernel(**world.without_a_model())
    assert "scripted" in kernel.run(setup).text
    for replayed in (False, True):
        shown = kernel.run("%%auggie\nHello", "a").text
        assert "From the example." in shown
        assert "The model's words are scripted" in shown
        assert ("replayed" in shown) == replayed
    kernel.run("%env OPENAI_API_KEY=not-a-key")
    assert "openai/" in kernel.run("%auggie doctor").text
    kernel = world.kernel()
    assert "uses it" in kernel.run(setup).text
    assert "A scripted answer." in kernel.run("%%auggie\nHello", "a").text


def test_a_recording_of_format_1_still_replays(kernel):
    shutil.copytree(Path(__file__).with_name("format-1"), kernel.folder / ".auggie")
    kernel.run("prices = [2, 3]")
    source = "%%auggie --approve auto -o total --as int\nAdd up prices"
    assert replays(kernel, source, attended=False)
    assert kernel.value("(total, added)") == (5, 5)


def test_a_question_depends_on_the_output_above(kernel):
    source = "%%auggie\nIs that good enough?"
    for score, replayed in ((0.9, False), (0.9, True), (0.1, False)):
        from_the_top(kernel)
        kernel.run(f"print('accuracy', {score})", "above")
        assert replays(kernel, source, attended=False) == replayed
    kernel.run("print('something else')", "below")
    assert replays(kernel, source)


def test_a_question_depends_on_all_the_cells_sent_with_it(kernel):
    for factor, replayed in ((1, False), (1, True), (2, False)):
        from_the_top(kernel)
        kernel.run("xs = [1]", "data")
        kernel.run(f"%%time\n_ = xs * {factor}", "chart")
        kernel.run("print('done')", "last")
        assert (
            replays(kernel, "%%auggie\nIs this result plausible for xs?", attended=False)
            == replayed
        )


def test_an_error_that_was_mended_is_no_input(kernel):
    kernel.fail("import pandsa", "imports")
    kernel.run("import pandas", "imports")
    kernel.run("%%auggie\nHello", "a")
    assert "pandsa" not in kernel.model.requests[-1].text
    from_the_top(kernel)
    kernel.run("import pandas", "imports")
    assert replays(kernel, "%%auggie\nHello")


def test_an_answer_turned_down_with_fresh_never_comes_back(kernel):
    kernel.run("sales = 1")
    kernel.run("%%auggie\nHow did we do?", "a")
    kernel.model.say(calls("inspect", name="sales"))
    kernel.run("%%auggie --fresh\nHow did we do?", "a")
    kernel.run("sales = 2")
    assert not replays(kernel, "%%auggie\nHow did we do?")


def test_files_that_a_library_opens_by_itself_are_noticed(kernel):
    source = "%%auggie --approve auto\nGo"
    kernel.run("import polars as pl\npath = 'd.csv'")
    (kernel.folder / "d.csv").write_text("a\n1\n")
    kernel.model.say(calls("python", code="t = pl.read_csv(path)"))
    kernel.run(source, "a")
    assert replays(kernel, source)
    (kernel.folder / "d.csv").write_text("a\n2\n")
    kernel.model.say(calls("python", code="pl.DataFrame({'b': [1]}).write_csv(path)"))
    assert not replays(kernel, source)
    (kernel.folder / "d.csv").write_text("a\n2\n")
    assert "last time it changed files" in kernel.run(source, "a").text


def test_data_fetched_through_a_connection_is_compared_and_its_effects_are_taken_back(kernel):
    source = "%%auggie --approve auto -o said\nFetch"
    setup = (
        "import sqlite3\ndb = sqlite3.connect(':memory:')\ndb.execute('create table t(a)')\nxs = []"
    )
    kernel.run(setup)
    kernel.model.say(
        calls("python", code="xs.append(1); rows = list(db.execute('select * from t'))")
    )
    kernel.run(source, "a")
    from_the_top(kernel)
    kernel.run(setup)
    kernel.value("db.execute('insert into t values (1)').rowcount")
    assert "gave a different result" in kernel.run(source, "a").text
    assert kernel.value("(xs, 'rows' in globals())") == ([], False)
