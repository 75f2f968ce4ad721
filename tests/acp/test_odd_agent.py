"""An agent that has no profile, and all that can go wrong with one."""

import re
import shlex
import sys
from dataclasses import astuple
from http.client import HTTPConnection

import pytest

from cosmos_notebook.agents.acp.tool_server import ToolServer
from cosmos_notebook.agents.choice import known_agents
from tests.support.tools import ROOT

ODD = "acp:" + shlex.join([sys.executable, str(ROOT / "tests/support/odd_agent.py")])
AUTO = "%%auggie --approve auto\n"


@pytest.fixture
def kernel(one_kernel):
    one_kernel.run("import cosmos_notebook.agents.acp.tool_server as s; s.PROGRESS_SECONDS = 0.05")
    one_kernel.run(f"%auggie agent {ODD}")
    return one_kernel


@pytest.fixture
def agreed(kernel):
    kernel.run("from cosmos_notebook.magics.current import current_app")
    kernel.run("current_app().consents.caveats = frozenset()")
    assert "cannot be enforced" in kernel.fail("%%auggie --approve read-only\nplan").error
    assert "nobody is here" in kernel.fail("%%auggie\nplan", attended=False).error
    cell = kernel.start("%%auggie\nplan")
    kernel.see("We cannot make")
    kernel.click("Yes")
    assert "has not taken our tools" in cell.wait().text
    return kernel


def test_our_tools_reach_it_by_the_relay_and_a_long_wait_has_progress(agreed):
    cell = agreed.start("%%auggie\npython")
    agreed.wait_for((agreed.folder / "beat").exists)
    agreed.click("Allow")
    assert "It gave Result: 42, after progress: True." in cell.wait().text


def test_nothing_runs_once_it_has_stopped_waiting(agreed):
    assert "stopped waiting for python" in agreed.fail("%%auggie\nimpatience").error
    assert agreed.value("'ran' in globals()") is False


def test_a_command_cannot_pose_as_our_tool(agreed):
    cell = agreed.start("%%auggie\npose")
    agreed.click("Always allow")
    assert "I was told allow_once." in cell.wait().text


@pytest.mark.parametrize(
    ("word", "shown"),
    [
        ("index", "I was told reject_once."),
        ("garble", "was skipped: Loading plugins..."),
        ("misshape", "Still in shape."),
        ("write", "changed `made.txt` without asking"),
        ("plan", "✓ Load the data"),
    ],
)
def test_what_it_did_is_shown(kernel, word, shown):
    kernel.run(AUTO + "garble")
    assert shown in kernel.run(AUTO + f"Now {word}").text


def test_what_it_reports_as_it_is_stopped_is_counted(kernel):
    cell = kernel.start(AUTO + "spend")
    kernel.see("Spending.")
    kernel.press(kernel.find("Stop"))
    cell.wait()
    assert kernel.value("auggie.last.cost") == 0.25


def test_after_a_crash_or_silence_it_starts_again_and_is_retold(kernel):
    kernel.run(AUTO + "garble")
    assert "Out of cheese." in kernel.fail(AUTO + "crash").error
    kernel.run("%config Auggie.silence_limit = 10")
    assert "silence_limit" in kernel.fail(AUTO + "silence").error
    kernel.run(AUTO + "plan")
    assert "Still here." in (kernel.folder / "prompt.txt").read_text()


def test_a_conversation_changes_agents_and_says_what_one_lacks(kernel):
    kernel.run(AUTO + "garble")
    assert "does not say what they cost" in kernel.run("%auggie cost").text
    assert "cannot compact" in kernel.fail("%auggie compact").error
    assert "%auggie agent pi" in kernel.fail("auggie.map(['a'])").error
    kernel.run("%config Auggie.agent = ''")
    kernel.run("%%auggie\nAnd you?")
    assert "Still here." in kernel.model.requests[-1].text


def test_one_that_is_missing_says_how_to_get_it(one_kernel):
    assert "Did you mean claude?" in one_kernel.fail("%auggie agent cluade").error
    one_kernel.run("import os; path = os.environ['PATH']; os.environ['PATH'] = ''")
    one_kernel.run("%auggie agent Codex")
    error = one_kernel.fail("%%auggie\nHello").error
    one_kernel.run("os.environ['PATH'] = path")
    assert "%auggie install codex" in error


def test_the_server_answers_nobody_without_its_token():
    server = ToolServer(pytest.fail)
    connection = HTTPConnection(*server.server_address)
    connection.request("POST", "/mcp", '{"id": 1, "method": "tools/call"}')
    assert (server.server_address[0], connection.getresponse().status) == ("127.0.0.1", 401)
    connection.close()
    server.close()


def test_the_manuals_table_is_what_the_code_and_its_tests_go_by():
    rows = re.findall(r"^\| `(\w+)` \|[^|]*\|(.*)\|$", (ROOT / "docs/agents.md").read_text(), re.M)
    said = {
        name: tuple(each.strip().startswith("Yes") for each in rest.split("|"))
        for name, rest in rows
    }
    assert said == {each.name: astuple(each)[2:] for each in known_agents()}
