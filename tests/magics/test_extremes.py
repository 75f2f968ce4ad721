"""Sizes, shapes and faults past what users bring."""

import json

import pytest

from cosmos_notebook.testing import Reply
from tests.support.stress import FAULTS, stress
from tests.support.world import calls

BIG_TOOL = """export default (pi) => pi.registerTool({
  name: "flood", label: "flood", description: "Returns a lot",
  parameters: {type: "object", properties: {}},
  execute: async () => ({
    content: [{type: "text", text: "line\\n".repeat(1e7)}], details: {}, terminate: true,
  }),
})"""


@pytest.mark.slow
def test_50_mb_of_tool_output(both):
    (extension := both.root / "flood.js").write_text(BIG_TOOL)
    kernel = both.kernel(**both.with_extensions(extension))
    both.model.say(calls("bash", command="yes | head -c 50000000"), calls("flood"))
    cell = kernel.start("%%auggie --approve auto\nGo")
    kernel.wait_for(lambda: cell.done, 150)
    assert cell.status == "ok", cell.error
    assert "✓ flood" in cell.text
    assert len(cell.html) < 30_000


@pytest.mark.slow
def test_500_tool_calls_in_a_turn(kernel):
    kernel.run("seen = []")
    kernel.model.say(Reply(tools=[("python", {"code": f"seen.append({n})"}) for n in range(500)]))
    cell = kernel.start("%%auggie --approve auto\nGo")
    kernel.wait_for(lambda: cell.done, 150)
    assert cell.text.count("✓ python") == 500
    assert kernel.value("seen") == list(range(500))
    kernel.wait_for(lambda: not kernel.widgets)


def test_deeply_nested_arguments(kernel):
    kernel.model.say(calls("bash", command="touch no", x=json.loads("[" * 400 + "]" * 400)))
    cell = kernel.start("%%auggie --approve read-only -o said\nGo", "a").wait()
    assert cell.status == "ok", cell.error
    assert kernel.value("said") == "A scripted answer."
    assert not (kernel.folder / "no").exists()
    kernel.run("%%auggie --approve read-only -o said\nGo", "a")
    kernel.run("%%auggie\nAnd on", "b")


def test_lone_surrogates_everywhere(kernel):
    kernel.run("half = 'a\\ud800b'")
    kernel.model.say(Reply("c\udc00d", [("python", {"code": "'e\ud800f'"})]), "g\ud800h")
    for replayed in (False, True):
        cell = kernel.run("said = auggie.ask(half + ' $`half`', approve='auto')", "a")
        assert ("replayed" in cell.text) == replayed
        assert kernel.value("said") == "g?h"


def test_a_short_stress_run(both):
    assert set(stress(both, len(FAULTS), seed=1, patient=False)) == set(FAULTS)
