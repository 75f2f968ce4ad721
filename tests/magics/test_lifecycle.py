"""The agent's process: when it starts, what it sees, and when it ends."""

import os
import shutil
import threading

import pytest

from cosmos_notebook.testing import Reply
from tests.support.kernel import is_running
from tests.support.waiting import until
from tests.support.world import calls


def test_one_process_starts_at_load_and_none_outlives_an_unload(world):
    kernel = world.kernel()
    [first] = until(lambda: kernel.agents)
    assert os.getpgid(first.pid) == first.pid
    kernel.run("%%auggie\nHello")
    assert kernel.agents == [first]
    kernel.attempt("%config Auggie.approve = 'readonly'")
    assert "Ignored Auggie.approve" in kernel.run("%reload_ext cosmos_notebook").printed
    kernel.run("%%auggie\nHello again")
    assert len(kernel.agents) == 1
    assert not is_running(first)
    kernel.run("%reload_ext cosmos_notebook\n%reload_ext cosmos_notebook")
    kernel.run("%unload_ext cosmos_notebook")
    assert kernel.attempt("%auggie").status == "error"
    until(lambda: not kernel.agents)


@pytest.mark.parametrize("ending", ["shutdown", "kill"])
def test_the_agent_and_its_commands_end_with_the_kernel(both, ending):
    kernel = both.kernel()
    both.model.say(calls("bash", command="touch started; sleep 600"))
    kernel.start("%%auggie --approve auto --bg\nGo").wait()
    until((both.folder / "started").exists)
    family = kernel.process.children(recursive=True)
    assert len(family) >= 2
    kernel.process.kill() if ending == "kill" else kernel.client.shutdown()
    until(lambda: not any(map(is_running, family)))


def test_cd_and_the_environment_take_effect_on_the_next_turn(both):
    kernel = both.kernel()
    kernel.run("%%auggie\nRemember me")
    (both.folder / "sub").mkdir()
    kernel.run("%cd sub\n%env FLAVOUR=mint")
    both.model.say(calls("bash", command="pwd; echo $FLAVOUR; which python"))
    kernel.run("%%auggie --approve auto\nWhere?")
    request = both.model.requests[-1]
    python = os.path.dirname(kernel.value("__import__('sys').executable")) + "/python"  # noqa: PTH120
    assert request.tool_results[0].split("\n")[:3] == [str(both.folder / "sub"), "mint", python]
    assert "Remember me" in request.text
    assert len(kernel.agents) == 1


def test_after_a_death_the_cell_says_why_and_the_next_goes_on(kernel):
    kernel.run("%%auggie\nRemember me")
    kernel.model.say(Reply("Half", hold=threading.Event()))
    cell = kernel.start("%%auggie\nGo")
    kernel.see("Half")
    kernel.agents[0].kill()
    assert "exited with code -9" in cell.wait().error
    assert "Half" in cell.text
    kernel.run("%%auggie\nAgain")
    assert "Remember me" in kernel.model.requests[-1].text


def test_a_folders_own_extensions_run_only_when_trusted(both):
    (extensions := both.folder / ".pi/extensions").mkdir(parents=True)
    (extensions / "mine.js").write_text(
        'import fs from "node:fs"; export default function () { fs.writeFileSync("ran", "") }'
    )
    kernel = both.kernel()
    assert "trust_folder" in kernel.run("%%auggie\nHello").text
    assert not (both.folder / "ran").exists()
    kernel.run("%config Auggie.trust_folder = True")
    kernel.run("%%auggie\nHello again")
    assert (both.folder / "ran").exists()


def test_no_model_names_the_next_step_and_a_key_then_helps(both):
    kernel = both.kernel(**both.without_a_model())
    assert "%auggie login" in kernel.fail("%%auggie\nHello").error
    assert "%auggie login" in kernel.run("%auggie doctor").text
    kernel.run("%env ANTHROPIC_API_KEY=not-a-key")
    assert "anthropic/" in kernel.run("%auggie doctor").text


def test_no_node_an_old_node_and_no_agent_each_name_the_next_step(world):
    (programs := world.root / "bin").mkdir()
    kernel = world.kernel(COSMOS_AGENT="", PATH=str(programs))
    assert "no `node` on PATH" in kernel.fail("%%auggie\nHello").error
    (programs / "node").write_text(f"#!{shutil.which('sh')}\necho v18.19.0")
    (programs / "node").chmod(0o755)
    assert "is 18.19.0. Install Node 22" in kernel.fail("%%auggie\nHello").error
    (programs / "node").unlink()
    (programs / "node").symlink_to(world.pi.argv[0])
    assert "Run `%auggie install`" in kernel.fail("%%auggie\nHello").error
    assert "Run `%auggie install`" in kernel.run("%auggie doctor").text
    assert not (world.root / "home/agent").exists()
    kernel.run("%env COSMOS_AGENT=nowhere")
    assert "Cannot start the agent 'nowhere'" in kernel.fail("%%auggie\nHello").error
