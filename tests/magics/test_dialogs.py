"""The agent's own dialogs, as widgets and through input()."""

import pytest

from tests.support.tools import DIALOGS
from tests.support.waiting import until
from tests.support.world import calls

pytestmark = pytest.mark.everywhere


def test_each_kind_is_answered_while_the_cell_blocks(kernel):
    cell = kernel.start("%%auggie\n/confirm")
    kernel.see("It is safe.")
    kernel.click("Yes")
    assert "Proceed? → Yes\ngot true" in cell.wait().text

    cell = kernel.start("%%auggie\n/select")
    kernel.set("Choose", index=1)
    kernel.click("OK")
    assert 'Colour? → green\ngot "green"' in cell.wait().text

    cell = kernel.start("%%auggie\n/input")
    kernel.submit("Answer", "Ada")
    assert 'got "Ada"' in cell.wait().text

    cell = kernel.start("%%auggie\n/editor")
    assert kernel.widgets[kernel.find("Text")]["value"] == "draft"
    kernel.set("Text", value="a\nb")
    kernel.click("OK")
    assert r'got "a\nb"' in cell.wait().text

    cell = kernel.start("%%auggie\n/input")
    kernel.click("Cancel")
    assert "Name? → cancelled\ngot undefined" in cell.wait().text
    assert not kernel.widgets


def test_typed_text_is_not_saved(kernel):
    cell = kernel.start("%%auggie\n/secret")
    kernel.submit("Answer", "hunter2")
    assert "got 7" in cell.wait().text
    assert "hunter2" not in str(cell.outputs)


def test_several_are_shown_in_turn_and_only_the_first_click_counts(kernel):
    cell = kernel.start("%%auggie\n/two")
    kernel.see("First?")
    yes, no = kernel.find("Yes"), kernel.find("No")
    kernel.press(no)
    kernel.press(yes)
    kernel.see("Second?")
    kernel.submit("Answer", "b")
    assert 'got [false,"b"]' in cell.wait().text
    kernel.press(yes)
    assert kernel.value("1") == 1


def test_a_timeout_shows_and_expires(kernel):
    cell = kernel.start("%%auggie\n/timed 900")
    kernel.see("Expires in 1 s")
    assert "Quick? → expired" in cell.wait().text
    assert not kernel.widgets


def test_one_way_requests_show(kernel):
    cell = kernel.run("%%auggie\n/show")
    for text in ("⚠ a warning", "a status", "a widget", "a title", "x = 1"):
        assert text in cell.text
    assert cell.next_input == "x = 1"


def test_requests_between_cells_reach_the_next_one(kernel):
    kernel.run("%%auggie\n/later")
    (kernel.folder / "now").touch()
    until((kernel.folder / "asked").exists)
    cell = kernel.start("%%auggie\nHello")
    kernel.click("Yes")
    assert "between cells" in cell.wait().text
    assert "late true" in cell.text + kernel.run("%%auggie\nAgain").text


def test_commands_take_arguments_on_the_next_line_and_can_fail_or_start_a_run(kernel):
    kernel.run("print('still news')")
    assert 'got "two words"' in kernel.run("%%auggie\n/echo\ntwo words").text
    assert "broken on purpose" in kernel.fail("%%auggie\n/throw").error
    assert not kernel.model.requests
    for _ in range(10):
        assert "A scripted answer." in kernel.run("%%auggie\n/start hello").text
    assert "still news" in kernel.model.requests[-1].text


def test_the_setting_that_forces_input(kernel):
    kernel.run("%config Auggie.dialogs = 'input'")
    kernel.model.say(calls("bash", command="touch yes.txt"), "Touched.")
    cell = kernel.start("%%auggie\nGo")
    assert "Allow?" in kernel.type_in("Y")["prompt"]
    assert "touch yes.txt" in cell.wait().printed
    assert "Touched." in cell.printed
    assert (kernel.folder / "yes.txt").exists()
    cell = kernel.start("%%auggie\n/secret")
    assert kernel.type_in("hunter2")["password"]
    assert "got 7" in cell.wait().printed
    cell = kernel.start("%%auggie\n/confirm")
    kernel.wait_for(lambda: kernel.prompts).clear()
    kernel.interrupt()
    assert cell.wait().error.startswith("KeyboardInterrupt")


def test_a_kernel_without_the_pumps_parts_falls_back_to_input(world):
    kernel = world.kernel(load=False, **world.with_extensions(DIALOGS))
    kernel.run("import cosmos_notebook.jobs.pump as p; p._KERNEL_PARTS += ('a_new_name',)")
    kernel.run("%load_ext cosmos_notebook")
    cell = kernel.start("%%auggie\n/select")
    kernel.type_in("2")
    assert 'got "green"' in cell.wait().printed


def test_a_cell_that_awaits_still_gets_clicks(kernel):
    cell = kernel.start("import asyncio\nawait asyncio.sleep(0)\nauggie.ask('/confirm')")
    after = kernel.start("reached = True")
    kernel.click("Yes")
    assert "got true" in cell.wait().text
    assert after.wait().status == "ok"
