"""The agent's code runs as a cell's would."""

import re

import pytest

from tests.support.waiting import until
from tests.support.world import calls

AUTO = "%%auggie --approve auto\nGo"
SWALLOWING = """
import time
try:
    open('began', 'w').close()
    time.sleep(30)
except KeyboardInterrupt:
    pass"""


def results_of(kernel, *steps):
    kernel.model.say(*(calls("python", code=s) if isinstance(s, str) else s for s in steps))
    kernel.run(AUTO)
    return kernel.model.requests[-1].tool_results


@pytest.mark.parametrize("code", ["!touch began; sleep 30", SWALLOWING])
def test_an_interrupt_that_the_code_swallows_ends_the_turn(kernel, code):
    kernel.model.script = lambda request: calls("python", code=[code, "after = 1"][request.step])
    cell = kernel.start(AUTO)
    until((kernel.folder / "began").exists)
    kernel.interrupt()
    assert "Stopped" in cell.wait().error
    assert not kernel.value("'after' in dir()")


def test_autoreload_gives_it_the_module_that_it_has_edited(both):
    (both.folder / "helper.py").write_text("def rate(): return 1\n")
    kernel = both.kernel()
    kernel.run("%load_ext autoreload\n%autoreload 2\nimport helper")
    edit = calls("edit", path="helper.py", edits=[{"oldText": "1", "newText": "200"}])
    edited, called = results_of(kernel, edit, "helper.rate()")
    assert called == "200"
    assert "still holds the old" not in edited


def test_help_and_a_workers_print_reach_it(kernel):
    pool = "import multiprocessing as mp\npool = mp.get_context('fork').Pool(1)"
    steps = [
        "import json\njson.dumps?",
        pool,
        "pool.map(print, ['from a worker']);",
        "pool.close()",
    ]
    helped, _, printed, _ = results_of(kernel, *steps)
    assert "Serialize ``obj``" in helped
    assert printed == "from a worker"


def test_a_programs_megabyte_keeps_both_ends_and_a_true_count(kernel):
    [text] = results_of(kernel, "import os\nos.system('seq 200000');")
    head, cut, tail = re.split(r"\n… ([\d,]+) characters cut …\n", text)
    assert (head[:4], tail[-7:]) == ("1\n2\n", "\n200000")
    whole = sum(len(f"{number}\n") for number in range(1, 200_001))
    assert len(head) + int(cut.replace(",", "")) + len(tail + "\n") == whole


def test_after_cd_all_its_tools_mean_the_same_folder(kernel):
    (kernel.folder / "sub").mkdir()
    for place in (".", "sub"):
        (kernel.folder / place / "a.txt").write_text(f"in {place}")
    steps = [
        calls("read", path="a.txt"),
        calls("bash", command="cat a.txt"),
        "open('a.txt').read()",
    ]
    steps += [calls("grep", pattern="in"), calls("write", path="b.txt", content="")]
    results = results_of(kernel, "%cd -q sub", *steps)
    assert results[1:5] == ["in sub", "in sub", "in sub", "a.txt:1: in sub"]
    assert (kernel.folder / "sub/b.txt").exists()
    assert "the working folder" in kernel.run("%auggie undo").text
    assert kernel.value("open('a.txt').read()") == "in ."
