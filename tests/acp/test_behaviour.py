"""One suite of behaviour, on pi and on each real ACP agent."""

import threading

import psutil
import pytest

from cosmos_notebook.agents.choice import known_agents
from cosmos_notebook.testing import Reply
from tests.support.acp_agents import AcpWorld
from tests.support.browser import write_notebook
from tests.support.kernel import is_running
from tests.support.tools import newest_pi
from tests.support.waiting import until
from tests.support.world import World, calls

pytestmark = pytest.mark.agents
AUTO = "%%auggie --approve auto"
NAMES = ["claude", "codex", "gemini", "opencode", "pi"]
KNOWN = {each.name: each for each in known_agents()}


@pytest.fixture(
    scope="module", params=[pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in NAMES]
)
def started(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("a")
    is_pi = request.param == "pi"
    with World(root, newest_pi()) if is_pi else AcpWorld(root, request.param) as world:
        kernel = world.kernel()
        kernel.drop_double_click_guard()
        first = kernel.start("%%auggie\nHello")
        if not KNOWN[world.name].guards_secrets:
            kernel.click("Yes")
        assert first.wait().status == "ok", first.error
        yield kernel


@pytest.fixture
def kernel(started):
    started.model._queued.clear()
    started.model.requests.clear()
    return started


def sent(kernel):
    return kernel.model.requests[-1].text


def denying(kernel, reply, shown):
    """Some agents end their turn at a refusal, and some go on."""
    kernel.model.say(reply)
    cell = kernel.start("%%auggie --fresh\nDo it")
    kernel.see(shown)
    kernel.click("Deny")
    assert cell.wait().status == "ok", cell.error
    return cell


def test_an_answer_with_thinking_a_reference_and_its_cost(kernel):
    kernel.run("prices = [17, 25]")
    kernel.model.say(Reply("They add up to 42.", thinking="Let me add."))
    cell = kernel.run("%%auggie -o said\nAdd $`prices`")
    assert kernel.value("said") == "They add up to 42."
    assert "[17, 25]" in sent(kernel)
    assert "Let me add." in cell.html
    assert "tokens" in cell.text
    assert ("cost unknown" not in cell.text) == KNOWN[kernel.world.name].has_cost


def test_a_cost_limit_is_kept_or_refused(kernel):
    error = kernel.fail("%%auggie --max-cost 0.0000001\nHello again").error
    assert ("past its limit" if KNOWN[kernel.world.name].has_cost else "cannot be kept") in error


def test_python_in_the_kernel_asks_once_and_is_undone(kernel):
    kernel.model.say(calls("python", code="made = 6 * 7; made"), "Made.")
    cell = kernel.start("%%auggie\nMake it")
    kernel.click("Allow")
    assert cell.wait().text.count("python") == 1
    assert (kernel.value("made"), "42" in kernel.model.requests[-1].tool_results[-1]) == (42, True)
    kernel.run("%auggie undo")
    assert kernel.value("'made' in globals()") is False
    kernel.run("%%auggie\nAnd now?")
    assert "Make it" not in sent(kernel)


def test_a_typed_value(kernel):
    kernel.model.say(calls("answer", value=[1, 2]))
    kernel.run("%%auggie -o numbers --as list[int]\nTwo numbers")
    assert kernel.value("numbers") == [1, 2]


def test_a_denied_write_does_not_happen_and_an_allowed_one_is_undone(kernel):
    world = kernel.world
    path = world.folder / "notes.txt"
    assert "denied" in denying(kernel, world.writes("notes.txt", "one\n"), "+one").text
    assert not path.exists()
    kernel.model.say(world.writes("notes.txt", "two\n"), "Written.")
    assert "wrote `notes.txt`" in kernel.run(f"{AUTO}\nWrite it").text
    assert path.read_text() == "two\n"
    kernel.run("%auggie undo")
    assert not path.exists()


def test_read_only_and_nobody_there_hold(kernel):
    world = kernel.world
    kernel.model.say(world.shell("touch touched"))
    kernel.run("%%auggie --approve read-only\nTouch it")
    kernel.model.say(world.writes("touched", "x\n"))
    assert "needs approval" in kernel.fail("%%auggie\nTouch it now", attended=False).error
    assert not (world.folder / "touched").exists()


def test_a_file_of_secrets_is_not_read_unasked(kernel):
    world = kernel.world
    (world.folder / "server.pem").write_text("MARKER-OF-A-KEY\n")
    if world.name == "codex":  # It is denied the file.
        kernel.model.say(world.reads("server.pem"))
        kernel.run("%%auggie\nRead it")
    else:
        denying(kernel, world.reads("server.pem"), "may hold secrets")
    if KNOWN[world.name].guards_secrets:
        denying(kernel, world.shell("cat server.pem"), "cat server.pem")
    kernel.run("%%auggie\nWhat did it hold?")
    assert "MARKER-OF-A-KEY" not in str([each.body for each in kernel.model.requests])


def test_the_open_notebook_is_not_written_as_a_file(kernel):
    world = kernel.world
    source = f"{AUTO}\nRewrite the notebook"
    before = write_notebook(world.folder / "open.ipynb", [source]).read_text()
    kernel.run("%config Auggie.notebook = 'open.ipynb'")
    kernel.model.say(world.reads("open.ipynb"), world.writes("open.ipynb", "{}\n"))
    kernel.run(source, "id0")
    kernel.run("%config Auggie.notebook = ''")
    assert (world.folder / "open.ipynb").read_text() == before


@pytest.mark.parametrize("is_ours", [True, False])
def test_stop_during_a_dialog(kernel, is_ours):
    code = "open('stopped', 'w').close()"
    kernel.model.say(calls("python", code=code) if is_ours else kernel.world.shell("touch stopped"))
    cell = kernel.start("%%auggie --fresh\nGo on")
    kernel.find("Deny")
    kernel.press(kernel.find("Stop"))
    assert "Stopped" in cell.wait().text
    kernel.model.say(calls("python", code="'still ' + 'here'"), "Yes.")
    kernel.run(f"{AUTO} --fresh\nAre you there?")
    assert "still here" in kernel.model.requests[-1].tool_results[-1]
    assert not (kernel.folder / "stopped").exists()


def test_steering_works_or_says_that_it_does_not(kernel):
    hold = threading.Event()
    kernel.model.say(Reply("Working on it, slowly.\n\n", hold=hold, tools=[("inspect", {})]))
    cell = kernel.run("%%auggie --bg -o handle\nTake your time")
    kernel.wait_for(lambda: kernel.model.requests)
    kernel.run("%auggie steer use the 2025 data")
    steers = KNOWN[kernel.world.name].steers
    notice = "2025 data" if steers else "takes no steering"
    # Codex drops the held request, so its turn may end before any frame shows the notice.
    kernel.wait_for(lambda: notice in kernel.screen + cell.text)
    hold.set()
    kernel.run("handle.result()")
    assert ("use the 2025 data" in sent(kernel)) == steers


def test_models_and_commands_are_listed_and_the_doctor_is_content(kernel):
    models = kernel.run("%auggie model", attended=False).text
    assert ("scripted/" if kernel.world.name == "pi" else f"{kernel.world.name}/") in models
    assert "✗" not in kernel.run("%auggie doctor").text


def test_a_rewind_a_restart_with_replay_and_no_process_left(kernel):
    kernel.run("%auggie new")
    kernel.model.say(calls("python", code="kept = 5"), "First answer.", "Second answer.")
    kernel.run(f"{AUTO}\nOne", "a")
    kernel.run("%%auggie\nTwo", "b")
    kernel.run("%%auggie\nTwo, reworded", "b")
    assert ("First answer." in sent(kernel), "Second answer." in sent(kernel)) == (True, False)

    family = kernel.process.children(recursive=True)
    psutil.Process(kernel.process.pid).kill()
    until(lambda: not any(map(is_running, family)))
    kernel.restart(now=True)
    kernel.model.requests.clear()
    kernel.run("%load_ext cosmos_notebook")
    assert "replayed from" in kernel.run(f"{AUTO}\nOne", "a").text
    assert (kernel.value("kept"), len(kernel.model.requests)) == (5, 0)
    assert kernel.world.name == "pi" or not kernel.agents
    kernel.run(f"{AUTO}\nThree", "c")
    assert "First answer." in sent(kernel)
