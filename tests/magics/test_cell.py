"""A turn in a cell, on each agent and each ipykernel."""

import threading

import psutil
import pytest

from cosmos_notebook.testing import Reply
from tests.support.kernel import is_running, visible
from tests.support.waiting import until
from tests.support.world import calls

pytestmark = pytest.mark.everywhere


def test_text_streams_and_then_gives_way_to_static_output(kernel):
    hold = threading.Event()
    kernel.model.say(Reply("The **answer** so far", thinking="Let me see", hold=hold))
    cell = kernel.start("%%auggie -o said\nHello")
    kernel.see("The answer so far")
    assert not cell.done
    hold.set()
    [output] = cell.wait().outputs
    assert set(output) == {"text/html", "text/markdown", "text/plain"}
    assert "<strong>answer</strong>" in cell.html
    assert "Let me see" in cell.html
    assert "Let me see" not in cell.text
    assert "scripted/small" in cell.text
    assert "120 tokens · $0.0020" in cell.text
    assert not kernel.widgets
    assert kernel.value("said") == "The **answer** so far"


def test_queued_cells_keep_their_order_through_allow_and_deny(kernel):
    kernel.model.say(calls("write", path="yes.txt", content="one\n"), "Wrote it.")
    kernel.model.say(calls("bash", command="touch no.txt"), "Fine.")
    sources = ["order = [1]", "%%auggie\nWrite", "order += [2]", "%%auggie\nTouch", "order += [3]"]
    cells = [kernel.start(source) for source in sources]
    kernel.see("+one")
    assert not (kernel.folder / "yes.txt").exists()
    kernel.click("Allow")
    kernel.see("Run this shell command?")
    kernel.set("Reason", value="not today")
    kernel.click("Deny")
    assert [cell.wait().status for cell in cells] == ["ok"] * 5
    assert kernel.value("order") == [1, 2, 3]
    assert (kernel.folder / "yes.txt").read_text() == "one\n"
    assert not (kernel.folder / "no.txt").exists()
    assert "not today" in kernel.model.requests[-1].tool_results[0]
    assert "denied: not today" in cells[3].text
    assert "Wrote it." in kernel.model.requests[-1].text


def test_a_failed_turn_keeps_its_output_and_stops_the_queue(kernel):
    kernel.model.say(Reply("Looking.", tools=[("inspect", {})]), Reply("bad key", status=401))
    cell, after = kernel.start("%%auggie -o said\nGo"), kernel.start("reached = True")
    assert cell.wait().error.startswith("TurnFailed: ")
    assert "bad key" in cell.error
    assert "\n" not in cell.error
    assert "Looking." in cell.text
    assert after.wait().status == "aborted"
    assert kernel.value("'said' in globals()") is False
    assert not (kernel.folder / ".auggie").exists()


@pytest.mark.parametrize("moment", ["text", "dialog", "shell", "python"])
def test_interrupt_aborts_the_turn_and_the_conversation_goes_on(kernel, moment):
    started = kernel.folder / "started"
    kernel.model.say(
        {
            "text": Reply("Half an answer", hold=threading.Event()),
            "dialog": calls("bash", command="touch started"),
            "shell": calls("bash", command="touch started; sleep 600"),
            "python": calls("python", code="open('started', 'w').close()\nwhile True: pass"),
        }[moment]
    )
    approve = "ask" if moment == "dialog" else "auto"
    cell = kernel.start(f"%%auggie --approve {approve}\nFirst question")
    after = kernel.start("reached = True")
    kernel.wait_for(
        lambda: started.exists() or kernel.labelled("Allow") or "Half an" in kernel.screen
    )
    commands = [each for agent in kernel.agents for each in agent.children(recursive=True)]
    if moment == "shell":
        assert commands
    kernel.interrupt()
    assert cell.wait().error.startswith("KeyboardInterrupt: Stopped")
    assert "Stopped" in cell.text
    assert after.wait().status == "aborted"
    assert not kernel.widgets
    assert "A scripted answer." in kernel.run("%%auggie\nSecond question").text
    assert "First question" in kernel.model.requests[-1].text
    assert started.exists() == (moment in ("shell", "python"))
    until(lambda: not any(map(is_running, commands)))


def test_with_nobody_there_an_approval_fails_the_cell(kernel):
    kernel.model.say(calls("bash", command="touch no.txt"))
    cell = kernel.fail("%%auggie\nGo", attended=False)
    assert "COSMOS_APPROVE=auto" in cell.error
    assert "denied" in cell.text
    assert not (kernel.folder / "no.txt").exists()
    cell = kernel.run("%%auggie\n/confirm", attended=False)
    assert "nobody is here" in cell.text
    assert "got false" in cell.text


def test_the_stop_button(kernel):
    kernel.model.say(Reply("Half", hold=threading.Event()))
    cell = kernel.start("%%auggie\nGo")
    kernel.see("Half")
    kernel.click("Stop")
    assert cell.wait().error.startswith("KeyboardInterrupt")
    assert "Half" in cell.text


def steer_a_held_turn(kernel, message):
    kernel.model.say(Reply("Going north", hold=(hold := threading.Event())))
    cell = kernel.start("%%auggie -o said\nGo")
    kernel.see("Going north")
    kernel.submit("Steer", message)
    return cell, hold


def test_steering_reaches_the_model(kernel):
    cell, hold = steer_a_held_turn(kernel, "turn round")
    kernel.model.say("Going south")
    kernel.see("Queued: turn round")
    hold.set()
    assert "Sent: turn round" in cell.wait().text
    assert kernel.model.requests[-1].prompt == "turn round"
    assert kernel.value("said") == "Going south"


def test_a_steer_that_was_not_read_stays_out_of_the_next_turn(kernel):
    cell, _ = steer_a_held_turn(kernel, "turn round")
    kernel.see("Queued: turn round")
    kernel.interrupt()
    cell.wait()
    kernel.run("%%auggie\nNext")
    assert kernel.model.requests[-1].prompt == "Next"
    assert kernel.value("auggie.last.usage.tokens") == 120


def test_a_steer_still_on_the_pipe_when_the_turn_ends_is_handed_back(kernel):
    agent = psutil.Process(kernel.value("auggie.client.process.pid"))
    cell = kernel.start("%%auggie\n/unawaited")
    kernel.see("Still there?")
    kernel.submit("Steer", "first")
    kernel.see("Queued: first")
    agent.suspend()
    try:
        kernel.submit("Steer", "turn round")
        kernel.see("Sending: turn round")
        kernel.click("Yes")
        cell.wait()
    finally:
        agent.resume()
    assert "before the agent read: first" in cell.text
    assert "before the agent read: turn round" in cell.text
    assert "Queued" not in cell.text and "Sending" not in cell.text
    kernel.run("%%auggie\nNext")
    assert [each.prompt for each in kernel.model.requests] == ["Next"]


def test_a_steer_that_the_agent_refuses_says_why(kernel):
    cell, hold = steer_a_held_turn(kernel, "/echo hello")
    kernel.see("cannot be queued")
    hold.set()
    assert "Not sent: /echo hello" in cell.wait().text


def test_a_retry_is_shown_and_its_answer_is_the_answer(kernel):
    kernel.model.say(Reply("overloaded", status=529), "Recovered.")
    assert "Retry 1 of" in kernel.run("%%auggie -o said\nGo").text
    assert kernel.value("said") == "Recovered."


@pytest.mark.slow
def test_a_long_silence_is_shown_and_then_fails_the_turn(world):
    kernel = world.kernel()
    kernel.run("%config Auggie.silence_limit = 11")
    kernel.model.say(Reply(hold=threading.Event()))
    cell = kernel.start("%%auggie\nGo")
    kernel.see("silent for 1")
    assert "silence_limit" in cell.wait().error


@pytest.mark.parametrize(
    "prompt",
    [
        ">>> f({'a': 1})\n>>> $HOME costs $5 {x} {{y}}\n... what?",
        "    indented\n    twice??",
        "In [1]: %time x\n!ls @file",
        "/data/x.csv is what?",
    ],
)
def test_a_prompt_arrives_as_typed(kernel, prompt):
    kernel.run("x = 1")
    kernel.run(f"%%auggie\n{prompt}")
    assert kernel.model.requests[-1].prompt == prompt


def test_shell_output_streams_without_colour_codes_and_is_cut(kernel):
    wait = "while [ ! -e go ]; do sleep 0.02; done"
    command = rf"printf '\033[31m%s\033[0m\n' $((6*7))early; {wait}; seq 100000 101900"
    kernel.model.say(calls("bash", command=command))
    cell = kernel.start("%%auggie --approve auto\nGo")
    kernel.see("42early")
    (kernel.folder / "go").touch()
    shown = visible(cell.wait().html)
    assert "\x1b" not in shown
    assert "characters cut" in shown
    assert "101900" in shown


def test_max_cost(kernel):
    kernel.model.say(calls("inspect"), calls("inspect"))
    assert "past its limit of $0.0030" in kernel.fail("%%auggie --max-cost 0.003\nGo").error
    kernel.run("%config Auggie.max_cost = 0.001")
    assert "past its limit" in kernel.fail("%%auggie\nGo on").error


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("%%auggie --frseh\nGo", "Did you mean --fresh?"),
        ("%%auggie -o 1x\nGo", "variable's name"),
        ("%%auggie --as Nope\nGo", "NameError"),
        ("%%auggie --as 3\nGo", "not a type"),
        ("%%auggie --max-cost lots\nGo", "--max-cost"),
        ("%%auggie hello there\nGo", "The prompt goes on the lines below"),
        ("%%auggie what is this?", "The prompt goes on the lines below"),
        ("%auggie what is df?", "two % signs"),
        ("auggie.map(['See $`v`'])", "Workers cannot see variables"),
        ("%%auggie\n \n", "empty"),
        ("%%auggie\nWhat is $`1/0`?", "ZeroDivisionError"),
        ("%%auggie --image nope.png\nGo", "no file"),
        ("%auggie stauts", "Did you mean status?"),
        ("%auggie logs --session nope", "no conversation"),
    ],
)
def test_mistakes_are_named_before_anything_is_sent(kernel, source, message):
    assert message in kernel.fail(source).error
    assert not kernel.model.requests


def test_a_double_interrupt_in_a_cell_that_awaits_is_one_and_later_ones_still_work(kernel):
    kernel.model.say(Reply("Half", hold=threading.Event()))
    kernel.double_the_next_interrupt()
    cell = kernel.start("import asyncio\nawait asyncio.sleep(0)\nauggie.ask('Go')")
    kernel.see("Half")
    kernel.interrupt()
    assert cell.wait().error.startswith("KeyboardInterrupt: Stopped")
    assert not kernel.widgets
    cell = kernel.start("print('looping', flush=True)\nwhile True: pass")
    kernel.wait_for(lambda: cell.printed)
    kernel.interrupt()
    assert "KeyboardInterrupt" in cell.wait().error
