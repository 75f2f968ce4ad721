import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cosmos_notebook.agents.pi.install import release_folder
from cosmos_notebook.agents.pi.locate import find_agent
from cosmos_notebook.agents.pi.node import fitting_releases
from cosmos_notebook.errors import SetupError
from tests.support.waiting import until


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def start_install(**env):
    argv = [sys.executable, "-m", "cosmos_notebook", "install"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(argv, env=os.environ | env, start_new_session=True, **pipes)


@pytest.mark.slow
def test_a_killed_install_and_then_two_at_once_leave_a_working_agent(world):
    home, path = world.root / "home", f"{Path(world.pi.argv[0]).parent}:{os.environ['PATH']}"
    with start_install(PATH=path) as killed:
        until(lambda: list(home.glob("agent/*.partial/node_modules")), 120)
        os.killpg(killed.pid, signal.SIGKILL)
    kernel = world.kernel(COSMOS_AGENT="", PATH=path)
    assert "No agent is installed" in kernel.fail("%%auggie\nHello").error
    cell, other = kernel.start("%auggie install"), start_install(PATH=path)
    printed = other.communicate()[0]
    kernel.wait_for(lambda: cell.done, 120)
    assert (other.returncode, cell.status) == (0, "ok")
    assert sum("Installing pi" in each for each in (printed, cell.printed)) == 1
    assert [each.name for each in home.glob("agent/pi-*")] == [f"pi-{world.pi.release}"]
    assert "A scripted answer." in kernel.run("%%auggie\nHello").text


def test_a_failing_npm_is_quoted(tmp_path):
    script(tmp_path / "bin/node", "echo v22.19.0")
    script(tmp_path / "bin/npm", "echo no network; exit 1")
    assert "no network" in start_install(PATH=str(tmp_path / "bin")).communicate()[0]
    assert not list(tmp_path.glob("home/agent/pi-*"))


def test_the_release_fits_the_node(tmp_path):
    assert fitting_releases(script(tmp_path / "a", "echo v22.19.0"))[0] == "1.11.0"
    assert fitting_releases(script(tmp_path / "b", "echo v22.18.9")) == ["0.74.2"]
    with pytest.raises(SetupError, match=r"20\.6 or later"):
        fitting_releases(script(tmp_path / "c", "echo v20.5.1"))


def test_the_order_in_which_an_agent_is_sought(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert (script(tmp_path / "pi", ""),) == find_agent()
    assert (script(tmp_path / "auggie-v2", ""),) == find_agent()
    assert find_agent("node 'my dir/cli.js'") == ("node", "my dir/cli.js")


def test_the_copy_that_an_earlier_release_installed_is_used_until_the_next_install(
    tmp_path, monkeypatch
):
    def installed(release):
        package = release_folder(release) / "node_modules/@earendil-works/pi-coding-agent"
        package.mkdir(parents=True)
        (package / "package.json").write_text('{"bin": {"pi": "cli.js"}}')
        return str(package / "cli.js")

    script(tmp_path / "bin/node", "echo v22.19.0")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    earlier = installed("1.10.0")
    assert find_agent()[1] == earlier
    pinned = installed("1.11.0")
    assert find_agent()[1] == pinned
