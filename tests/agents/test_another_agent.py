"""An agent whose tools have other names and arguments gets all that pi does."""

import json

import nbformat
import pytest

from tests.support.replaying import recordings
from tests.support.tools import ROOT

USE_THE_FAKE = f"""
import sys
sys.path.insert(0, {str(ROOT)!r})
import cosmos_notebook.app.app
from tests.support.fake_agent import FakeAgent
agent = FakeAgent()
cosmos_notebook.app.app.new_agent = lambda permits: agent
%load_ext cosmos_notebook
"""


@pytest.fixture
def kernel(world):
    kernel = world.kernel(load=False)
    kernel.run(USE_THE_FAKE)
    return kernel


def plan(kernel, *calls):
    kernel.value(f"agent.plan.extend({calls!r})")


def test_its_write_is_shown_as_a_diff_and_undone(kernel):
    (file := kernel.folder / "a.txt").write_text("old\npassword = 'real-1234'\n")
    plan(kernel, ("Write", {"filePath": "a.txt", "text": "new\npassword = '***'\n"}))
    cell = kernel.start("%%auggie\nWrite")
    kernel.see("-old\n+new")
    kernel.click("Allow")
    assert "✓ Write a.txt" in cell.wait().text
    assert file.read_text() == "new\npassword = 'real-1234'\n"
    kernel.run("%auggie undo")
    assert file.read_text() == "old\npassword = 'real-1234'\n"


def test_it_reads_freely_only_inside_the_folder(kernel):
    for path in (kernel.folder / "in.txt", kernel.folder.parent / "out.txt"):
        path.write_text("text")
    plan(kernel, ("View", {"filePath": "in.txt"}), ("View", {"filePath": "../out.txt"}))
    failed = kernel.fail("%%auggie\nRead", attended=False)
    assert "✓ View in.txt" in failed.text
    assert "View call needs approval" in failed.error


def test_its_turn_replays_until_its_file_changes_and_freezes(kernel):
    (kernel.folder / "in.txt").write_text("text")
    source = "%%auggie --approve auto -o said\nCount"
    plan(kernel, ("View", {"filePath": "in.txt"}), ("python", {"code": "total = 6 * 7"}))
    kernel.run(source, "a")
    said = kernel.value("said")
    assert "replayed from" in kernel.run(source, "a").text
    kernel.run("%auggie freeze plain.ipynb")
    frozen = nbformat.read(kernel.folder / "plain.ipynb", 4).cells
    assert {"total = 6 * 7", f"said = {said!r}"} <= {cell.source for cell in frozen}
    (kernel.folder / "in.txt").write_text("other text")
    assert "Asked again" in kernel.run(source, "a").text


def test_its_recording_names_it_and_pi_is_told_that_turn(kernel, world):
    no_cells = "%config Auggie.context = False"
    kernel.run(no_cells)
    said = kernel.run("%%auggie\nHello", "a").text.splitlines()[0]
    [path] = recordings(kernel)
    assert json.loads(path.read_text())["agent"] == "fake"
    on_pi = world.kernel()
    on_pi.run(no_cells)
    assert "replayed from" in on_pi.run("%%auggie\nHello", "a").text
    on_pi.run("%%auggie\nGo on", "b")
    assert f"Hello\n{said}\nGo on" in world.model.requests[-1].text


def test_a_subcommand_that_it_lacks_says_so(kernel):
    assert "cannot compact" in kernel.fail("%auggie compact").error
    assert "keeps no conversations" in kernel.fail("%auggie sessions").error
    assert "fake/model" in kernel.run("%auggie status").text
