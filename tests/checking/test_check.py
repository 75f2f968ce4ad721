"""A check from a clean start: of a saved file, of a kernel's notebook, and by the agent."""

import json
import subprocess
import sys

import nbformat
import psutil
import pytest

from cosmos_notebook.testing import Reply
from tests.support.kernel import is_running
from tests.support.waiting import until
from tests.support.world import calls

COMMAND = [sys.executable, "-m", "cosmos_notebook", "check"]
ENDLESS = "import os, pathlib\npathlib.Path('pid').write_text(str(os.getpid()))\nsum(range(10**15))"
PASSED = "Checked: runs from a clean start"


def saved(folder, *cells):
    nodes = [nbformat.v4.new_code_cell(each) if type(each) is str else each for each in cells]
    nbformat.write(nbformat.v4.new_notebook(cells=nodes), folder / "saved.ipynb")
    return folder / "saved.ipynb"


def having_printed(source, text):
    output = nbformat.v4.new_output("stream", text=text)
    return nbformat.v4.new_code_cell(source, execution_count=1, outputs=[output])


def kernel_in(folder):
    file = folder / "pid"
    until(lambda: file.exists() and file.read_text())
    return psutil.Process(int(file.read_text()))


@pytest.mark.parametrize(
    ("cells", "status", "said"),
    [
        (["print(rate)"], 1, "No cell above appears to set `rate`"),
        (["print(rate)", "rate = 2"], 1, "`rate` is set by a later cell"),
        (["1", "open('gone.csv')"], 1, "fails at cell 2. FileNotFoundError"),
        (["%%capture\nopen('gone.csv')"], 1, "fails at cell 1. FileNotFoundError"),
        ([having_printed("print(42)", "41\n")], 3, "cell 1  as saved       41   42"),
        ([having_printed("print('took 2 s')", "took 1 s\n")], 0, "Only times"),
        (["%load_ext cosmos_notebook", "%%auggie\nWhy?", "%auggie check"], 0, "Skipped cell 2"),
    ],
)
def test_the_command_reports_on_a_saved_file(tmp_path, cells, status, said):
    done = subprocess.run([*COMMAND, saved(tmp_path, *cells)], capture_output=True, text=True)
    assert said in done.stdout, done.stderr
    assert done.returncode == status


def test_an_endless_cell_is_named(tmp_path):
    command = [*COMMAND, saved(tmp_path, "1", ENDLESS), "--timeout", "8"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "fails at cell 2. It was still running at the time limit" in done.stdout
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


def test_no_kernel_outlives_a_killed_check(tmp_path):
    with subprocess.Popen([*COMMAND, saved(tmp_path, ENDLESS)]) as check:
        kernel = kernel_in(tmp_path)
        check.kill()
    until(lambda: not is_running(kernel))


def test_an_interrupt_ends_the_new_kernel_alone(world):
    kernel = world.kernel()
    kernel.run("here = True", "flag")
    kernel.run("import os\nif os.environ.get('COSMOS_IN_CHECK'):\n    exec(" + repr(ENDLESS) + ")")
    cell = kernel.start("%auggie check")
    new = kernel_in(kernel.folder)
    kernel.interrupt()
    cell.wait()
    assert not is_running(new)
    assert kernel.value("here") is True


def test_a_turn_says_that_it_passed_unless_it_edits_afterwards(world):
    kernel = world.kernel()
    kernel.run("import os, pathlib\npathlib.Path('pid').write_text(str(os.getpid()));", "writes")
    before = (kernel.folder / "pid").read_text()
    steps = [calls("check_notebook"), Reply("Done.")]
    kernel.model.script = lambda request: steps[request.step]
    assert PASSED in kernel.run("%%auggie --approve auto\nCheck it.", "asks").text
    [recording] = (kernel.folder / ".auggie").glob("*-*.json")
    assert json.loads(recording.read_text()).get("unrepeatable") is None
    kernel.run("%auggie undo")
    assert (kernel.folder / "pid").read_text() == before

    written = recording.stat().st_mtime_ns
    assert "Replayed: cell" in kernel.run("%auggie check").text
    assert recording.stat().st_mtime_ns == written

    steps.insert(1, calls("write", path="helper.py", content="x = 1"))
    assert PASSED not in kernel.run("%%auggie --approve auto\nCheck, then edit.", "edits").text


def test_a_name_from_the_agents_python_is_traced_to_it(world):
    kernel = world.kernel()
    steps = [calls("python", code="total = 5"), Reply("Done.")]
    kernel.model.script = lambda request: steps[request.step]
    kernel.run("%%auggie --approve auto\nAdd up.", "asks")
    kernel.run("%auggie forget")
    kernel.run("print(total)", "uses")
    assert "`total` is set by cell 2, which was skipped" in kernel.run("%auggie check").text
    kernel.run("'no prompt any more'", "asks")
    assert "The agent's own Python set `total`" in kernel.run("%auggie check").text


def test_freeze_checks_its_copy(tmp_path):
    paths = [saved(tmp_path, "1 / 0"), tmp_path / "copy.ipynb"]
    done = subprocess.run([*COMMAND[:-1], "freeze", *paths, "--check"], capture_output=True)
    assert b"ZeroDivisionError" in done.stdout
    assert done.returncode == 1


def test_its_kernel_listens_on_no_port_for_its_channels(tmp_path):
    asks = "from ipykernel import get_connection_info\n"
    asks += "assert get_connection_info(unpack=True)['transport'] == 'ipc'"
    done = subprocess.run([*COMMAND, saved(tmp_path, asks)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_two_cells_with_one_id_are_each_compared_with_their_own_result(tmp_path):
    path = saved(tmp_path, having_printed("print(1)", "1\n"), having_printed("print(2)", "2\n"))
    content = json.loads(path.read_text())
    for cell in content["cells"]:
        cell["id"] = "merged"
    path.write_text(json.dumps(content))
    done = subprocess.run([*COMMAND, path], capture_output=True, text=True)
    assert "runs from a clean start: 2 cells" in done.stdout
    assert done.returncode == 0
