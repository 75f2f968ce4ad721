"""Named conversations and background turns."""

import threading

import pytest

from cosmos_notebook.testing import Reply
from tests.support.waiting import until
from tests.support.world import calls


def held(kernel, text="Working on it", **reply):
    kernel.model.say(Reply(text, hold=(hold := threading.Event()), **reply))
    return hold


def test_named_conversations_are_separate_and_idle_ones_close_and_reopen(world):
    kernel = world.kernel()
    kernel.run("%config Auggie.max_idle_agents = 2")
    kernel.run("%%auggie\nIn main")
    kernel.run("%auggie model large --session b")
    kernel.run("%%auggie --session b\nIn b")
    assert world.model.requests[-1].body["model"] == "large"
    assert "In main" not in world.model.requests[-1].text
    assert len(kernel.agents) == 2
    kernel.run("%%auggie --session c\nIn c")
    until(lambda: len(kernel.agents) == 2)
    rows = kernel.run("%auggie status").text.splitlines()[1:4]
    assert [("not running" in row, row.split()[0]) for row in rows] == [
        (True, "main"),
        (False, "b"),
        (False, "c"),
    ]
    kernel.run("%%auggie\nBack")
    assert "In main" in world.model.requests[-1].text
    assert "1 request" in kernel.run("%auggie cost --session c").text


def test_a_background_turn_asks_and_works_between_cells(kernel):
    hold = held(kernel, tools=[("python", {"code": "print('quiet'); made = 1"})])
    first = kernel.run("%%auggie --bg -o job\nGo")
    kernel.see("Working on it")
    assert kernel.run("print(job.done())").printed == "False\n"
    hold.set()
    kernel.click("Allow")
    kernel.wait_for(lambda: "A scripted answer." in first.text and not kernel.widgets)
    assert kernel.value("(made, job.done(), job.result())") == (1, True, "A scripted answer.")


@pytest.mark.parametrize("waiting", ["got = job.result()", "got = await job"])
def test_waiting_serves_dialogs_and_kernel_calls(kernel, waiting):
    hold = held(kernel, tools=[("python", {"code": "n = 7"})])
    kernel.model.say(calls("answer", variable="n"))
    kernel.run("%%auggie --bg -o job --as int\nGo")
    cell, after = kernel.start(f"print('waiting')\n{waiting}"), kernel.start("got += 1")
    kernel.wait_for(lambda: cell.printed)
    hold.set()
    kernel.click("Allow")
    assert after.wait().status == "ok"
    assert kernel.value("got") == 8


@pytest.mark.parametrize("pause", ["time.sleep(0.01)", "await asyncio.sleep(0.01)"])
def test_kernel_calls_never_run_during_a_users_cell(kernel, pause):
    hold = held(kernel, tools=[("python", {"code": "log.append('agent')"})])
    kernel.run("import asyncio, time\nlog = []")
    kernel.run("%%auggie --bg -o job --approve auto\nGo")
    cell = kernel.start(
        f"print('begun')\nwhile not job.turn.tool_calls: {pause}\n"
        f"for _ in range(20): {pause}\nlog.append('user')"
    )
    kernel.wait_for(lambda: cell.printed)
    hold.set()
    cell.wait()
    kernel.run("job.result()")
    assert kernel.value("log") == ["user", "agent"]


def test_a_second_prompt_waits_visibly_and_an_interrupt_spares_the_first(kernel):
    hold = held(kernel)
    kernel.run("%%auggie --bg -o job\nFirst", "a")
    second = kernel.start("%%auggie\nSecond", "b")
    kernel.see("Waiting for an earlier turn")
    kernel.interrupt()
    assert second.wait().status == "error"
    kernel.run("%%auggie --bg -o next_job\nThird", "c")
    assert "1 waiting" in kernel.run("%auggie").text
    hold.set()
    assert kernel.value("(job.result(), next_job.result())")[0] == "Working on it"
    assert [request.prompt for request in kernel.model.requests] == ["First", "Third"]


@pytest.mark.parametrize("how", ["button", "job.cancel()", "%auggie abort"])
def test_stopping(kernel, how):
    held(kernel)
    first = kernel.run("%%auggie --bg -o job\nGo")
    kernel.see("Working on it")
    kernel.click("Stop") if how == "button" else kernel.run(how)
    assert "was stopped" in kernel.fail("job.result()").error
    kernel.wait_for(lambda: "Stopped" in first.text)


def test_steering_and_failure_show_in_the_turns_own_cell(kernel):
    hold = held(kernel)
    kernel.model.say(Reply("bad key", status=401))
    first = kernel.run("%%auggie --bg -o job\nGo")
    kernel.see("Working on it")
    assert "still running" in kernel.fail("job.result(0.01)").error
    kernel.run("%auggie steer don't go")
    kernel.see("Queued: don't go")
    hold.set()
    kernel.wait_for(lambda: "bad key" in first.text)
    assert kernel.model.requests[-1].prompt == "don't go"


def test_unattended_or_replayed_it_finishes_in_the_foreground(kernel):
    for attended in (False, True):
        cell = kernel.run("%%auggie --bg -o job\nGo", "a", attended=attended)
        assert "A scripted answer." in cell.text
        assert kernel.value("(job.done(), job.result())") == (True, "A scripted answer.")
    assert len(kernel.model.requests) == 1


def test_running_a_background_cell_again_replaces_its_turn(kernel):
    held(kernel)
    kernel.run("%%auggie --bg -o old\nFirst wording", "a")
    kernel.see("Working on it")
    kernel.run("%%auggie --bg -o job\nSecond wording", "a")
    assert kernel.value("(job.result(20), old.turn.status)") == ("A scripted answer.", "aborted")
    assert "First wording" not in kernel.model.requests[-1].text


def test_unloading_marks_a_background_turn_as_stopped(world):
    kernel = world.kernel()
    held(kernel)
    first = kernel.run("%%auggie --bg -o job\nGo")
    kernel.see("Working on it")
    kernel.run("%unload_ext cosmos_notebook")
    kernel.wait_for(lambda: "Working on it" in first.text and not kernel.widgets)
    assert "Stopped" in first.text
