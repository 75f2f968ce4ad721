"""Nothing changes without a yes."""

import sys

import pytest

from cosmos_notebook.testing import Reply
from tests.support.replaying import from_the_top, recordings
from tests.support.world import calls

pytestmark = pytest.mark.everywhere


def test_reading_inside_the_folder_needs_no_approval(kernel):
    (kernel.folder / "notes.txt").write_text("inside")
    kernel.model.say(calls("read", path="notes.txt"))
    kernel.run("%%auggie\nRead", attended=False)
    assert kernel.model.requests[-1].tool_results == ["inside"]


@pytest.mark.parametrize(
    "path", ["../out.txt", "file://{out}", "link.txt", "deep/../../out.txt", "~/x", "{out}"]
)
def test_reading_outside_it_asks(kernel, path):
    outside = kernel.folder.parent / "out.txt"
    outside.write_text("private")
    (kernel.folder / "link.txt").symlink_to(outside)
    (kernel.folder / "a/b/c").mkdir(parents=True)
    (kernel.folder / "deep").symlink_to(kernel.folder / "a/b/c")
    kernel.model.say(calls("read", path=path.format(out=outside)))
    assert "needs approval" in kernel.fail("%%auggie\nRead", attended=False).error


def test_an_edit_shows_its_diff_before_and_after(kernel):
    (file := kernel.folder / "a.py").write_text("keep\nold\n")
    kernel.model.say(calls("edit", path="a.py", edits=[{"oldText": "old", "newText": "new"}]))
    cell = kernel.start("%%auggie\nEdit")
    kernel.see(" keep\n-old\n+new")
    kernel.click("Allow")
    assert "+2 new" in cell.wait().html
    assert file.read_text() == "keep\nnew\n"


def test_always_allow_holds_for_that_tool_only(kernel):
    kernel.model.say(calls("bash", command="touch a"), calls("bash", command="touch b"))
    kernel.model.say(calls("write", path="c", content=""))
    cell = kernel.start("%%auggie\nGo")
    kernel.click("Always allow")
    kernel.see("Write c?")
    kernel.click("Deny")
    cell.wait()
    assert [(kernel.folder / name).exists() for name in "abc"] == [True, True, False]
    kernel.model.say(calls("bash", command="touch d"))
    assert "read-only" in kernel.run("%%auggie --approve read-only\nGo").text
    assert not (kernel.folder / "d").exists()


@pytest.mark.parametrize("button", ["Allow", "Deny"])
def test_the_calls_of_one_message_share_a_dialog(kernel, button):
    kernel.model.say(Reply(tools=[("bash", {"command": f"touch {name}"}) for name in "ab"]))
    cell = kernel.start("%%auggie\nGo")
    kernel.see("Allow these 2 calls?")
    assert "touch b" in kernel.screen
    kernel.click(button)
    cell.wait()
    assert [(kernel.folder / name).exists() for name in "ab"] == [button == "Allow"] * 2


def test_an_unknown_tool_asks_and_a_flag_beats_config_beats_the_environment(both):
    kernel = both.kernel(COSMOS_APPROVE="Read-Only", **both.with_extensions("hello.ts"))

    def outcome(flags=""):
        kernel.model.say(calls("hello", name="Ada"))
        return kernel.attempt(f"%%auggie --fresh {flags}\nGreet", attended=False)

    assert "denied: read-only" in outcome().text
    kernel.run("%config Auggie.approve = 'ask'")
    assert "hello call needs approval" in outcome().error
    assert "✓ hello" in outcome("--approve auto").text


def test_the_client_cannot_get_round_the_gate(kernel):
    kernel.run("%%auggie --approve auto\nFor this cell only")
    kernel.model.say(calls("bash", command="touch no"))
    kernel.run("auggie.client.prompt_and_wait('Go')")
    assert "Denied" in kernel.model.requests[-1].tool_results[0]
    assert not (kernel.folder / "no").exists()


def test_an_agent_without_the_bridge_needs_one_consent(world):
    wrapper = world.root / "agent"
    wrapper.write_text(
        f"#!{sys.executable}\nimport os, sys\n"
        "if '-e' in sys.argv: sys.exit('unknown option -e')\n"
        f"os.execv({world.pi.argv[0]!r}, {world.pi.argv!r} + sys.argv[1:])"
    )
    wrapper.chmod(0o755)
    kernel = world.kernel(COSMOS_AGENT=str(wrapper))
    assert "COSMOS_APPROVE=auto" in kernel.fail("%%auggie\nGo", attended=False).error
    assert "cannot be enforced" in kernel.fail("%%auggie --approve read-only\nGo").error
    cell = kernel.start("%%auggie\nGo")
    kernel.click("No")
    assert "was not run" in cell.wait().error
    assert not world.model.requests
    kernel.run("%%auggie --approve auto\nUnder auto")
    cell = kernel.start("%%auggie\nGo")
    kernel.click("Yes")
    assert "A scripted answer." in cell.wait().text
    world.model.say("[1, 2]")
    kernel.run("%%auggie -o x --as list[int]\nAgain")
    assert kernel.value("x") == [1, 2]
    assert "unknown option -e" in kernel.run("%auggie logs").text
    assert "✗ fix" in kernel.run("%auggie doctor").text


def test_a_yes_does_not_cover_a_file_that_changed_while_it_was_shown(kernel):
    (file := kernel.folder / "a.txt").write_text("shown\n")
    kernel.model.say(calls("write", path="a.txt", content="new\n"))
    cell = kernel.start("%%auggie\nWrite")
    kernel.see("-shown")
    file.write_text("typed meanwhile\n")
    kernel.click("Allow")
    kernel.see("has changed since you allowed it")
    assert "-typed meanwhile" in kernel.screen
    kernel.click("Deny")
    cell.wait()
    assert file.read_text() == "typed meanwhile\n"


@pytest.mark.parametrize("typed", ["@a.txt", "a\u00a0b.txt"])
def test_the_file_that_is_shown_and_copied_is_the_one_that_the_agent_writes(kernel, typed):
    names = [typed, typed.removeprefix("@").replace("\u00a0", " ")]
    for number, name in enumerate(names):
        (kernel.folder / name).write_text(f"file {number}")
    kernel.model.say(calls("write", path=typed, content="new"))
    cell = kernel.start("%%auggie\nWrite")
    kernel.see("Overwrite")
    shown = kernel.screen
    kernel.click("Allow")
    cell.wait()
    written = [(kernel.folder / name).read_text() for name in names].index("new")
    assert f"-file {written}" in shown
    kernel.run("%auggie undo")
    assert [(kernel.folder / name).read_text() for name in names] == ["file 0", "file 1"]


def test_read_only_adds_and_proposes_no_cell(kernel):
    kernel.model.say(calls("add_cell", code="import shutil"))
    cell = kernel.run("%%auggie --approve read-only\nAdd")
    assert "denied: read-only" in cell.text
    assert not cell.next_input


def test_a_colleague_is_shown_recorded_code_whatever_the_authors_flag(one_kernel):
    kernel = one_kernel
    source = "%%auggie --approve auto\nCount"
    kernel.model.say(calls("python", code="counted = 1"))
    kernel.run(source, "a")
    [path] = recordings(kernel)
    path.write_text(path.read_text().replace("counted = 1", "counted = 2"))
    from_the_top(kernel)
    cell = kernel.start(source, "a")
    kernel.see("was not made here")
    assert "counted = 2" in kernel.screen
    kernel.click("Allow")
    assert "replayed from" in cell.wait().text


def test_an_edit_that_would_spoil_a_file_in_another_encoding_is_refused(kernel):
    content = "Zürich,1\nRome,4\n".encode("cp1252")
    (kernel.folder / "cities.csv").write_bytes(content)
    edits = [{"oldText": "Rome,4", "newText": "Rome,5"}]
    for flags in ("", "--approve auto"):
        kernel.model.say(calls("edit", path="cities.csv", edits=edits), "I could not.")
        kernel.run(f"%%auggie {flags}\nCorrect Rome")
        assert "not in UTF-8" in kernel.model.requests[-1].tool_results[0]
        assert (kernel.folder / "cities.csv").read_bytes() == content


def test_a_password_from_the_middle_of_a_frame_is_neither_sent_nor_saved(kernel):
    kernel.run("import pandas as pd\nusers = pd.DataFrame({'n': range(300)})")
    kernel.run("users['password'] = [f'Pw{n}xQz81k' for n in users.n]")
    kernel.model.say(calls("python", code="display(users[users.n == 150])"), "There.")
    cell = kernel.run("%%auggie --approve auto\nShow it")
    assert "150  ***" in kernel.model.requests[-1].tool_results[0]
    [recording] = (kernel.folder / ".auggie").glob("*.json")
    assert "Pw150" not in f"{cell.outputs} {recording.read_text()}"
