"""What the agent sees and does in the live kernel."""

import json
import os
import subprocess
import sys

import pytest

from cosmos_notebook.testing import Reply
from tests.support.world import calls

FRAME = "import pandas as pd\norders = pd.DataFrame({'total': [5, -1, None]})"


def python(kernel, code):
    kernel.model.say(calls("python", code=code))
    cell = kernel.run("%%auggie --approve auto\nRun it")
    return cell, kernel.model.requests[-1].tool_results[0]


def pictures(request):
    return json.dumps(request.body).count("data:image/png;base64,iVBOR")


def test_the_agent_changes_a_frame_and_the_next_cell_sees_it(kernel):
    kernel.run(FRAME)
    kernel.model.say(calls("python", code="orders = orders[orders.total > 0]\norders"))
    cell = kernel.start("%%auggie\nClean $`orders`")
    kernel.see("also run whenever this turn is replayed")
    kernel.click("Allow")
    assert "<table" in cell.wait().html
    assert kernel.value("orders.total.tolist()") == [5]
    first = kernel.model.requests[0]
    assert "3 rows, 1 columns\n  total (float64): 1 null" in first.text
    assert "live Jupyter notebook" in first.text
    assert first.prompt == "Clean $`orders`"
    assert kernel.run("%auggie code").next_input == "orders = orders[orders.total > 0]\norders"


@pytest.mark.parametrize("ending", ["", "; plt.show()", "; plt.gcf()"])
def test_it_receives_a_figure_that_it_drew(kernel, ending):
    cell, _ = python(kernel, f"import matplotlib.pyplot as plt; plt.plot([1, 2]){ending}")
    assert pictures(kernel.model.requests[-1]) == 1
    assert cell.html.count("<img") == len(cell.outputs) == 1


def test_images_by_reference_path_and_expression(kernel):
    kernel.run("from matplotlib.figure import Figure\nfig = Figure()\nfig.savefig('a b.png')")
    kernel.run("%%auggie --image 'a b.png' --image fig\nCompare with $`fig`")
    assert pictures(kernel.model.requests[-1]) == 3


def test_it_is_told_what_happened_since_the_last_turn(kernel):
    kernel.run("api_key = 'swordfish-9000'\nprint('loaded', 6 * 7)\n6 * 8")
    kernel.fail("def average(xs):\n    return sum(xs) / len(xs)\naverage([])")
    kernel.run("%%auggie\nWhy did that fail?")
    sent = kernel.model.requests[-1].text
    for text in ("loaded 42", "48", "ZeroDivisionError", "sum(xs) / len(xs)", "api_key: str"):
        assert text in sent
    assert "swordfish" not in sent
    context = kernel.value("auggie.last.context")
    assert context in sent
    assert context in kernel.run("%auggie sent").text
    kernel.run("%%auggie\nAnd now?")
    assert kernel.model.requests[-1].text.count("loaded 42") == 1


def test_the_context_keeps_its_budget_and_can_be_turned_off(kernel):
    for number in range(12):
        kernel.run(
            f"globals().update({{f'v{number}_{{n}}': n for n in range(99)}}); print('x' * 9999)"
        )
    kernel.run("%%auggie\nHello")
    assert 4000 < kernel.value("len(auggie.last.context)") <= 8100
    kernel.run("%config Auggie.context = False")
    kernel.run("%%auggie\nHello again")
    assert kernel.value("auggie.last.context") == ""


@pytest.mark.parametrize("refusal", ["deny", "read-only", "unattended"])
def test_a_refusal_leaves_the_namespace_untouched(kernel, refusal):
    kernel.run("x = 1")
    kernel.model.say(calls("python", code="x = 2; y = 3"))
    flags = "--approve read-only" if refusal == "read-only" else ""
    cell = kernel.start(f"%%auggie {flags}\nGo", attended=refusal != "unattended")
    if refusal == "deny":
        kernel.click("Deny")
    assert "denied" in cell.wait().text
    assert kernel.value("(x, 'y' in globals())") == (1, False)


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("import sys; sys.exit(3)", "SystemExit"),
        ("exit()", "SystemExit"),
        ("input()", "cannot ask for input"),
        ("def broken(:", "SyntaxError"),
        ("%%auggie\nNested", "cannot start another turn"),
        ("auggie.client", "cannot start another turn"),
        ("auggie.ask('Nested')", "cannot start another turn"),
    ],
)
def test_failures_become_tool_errors(kernel, code, result):
    cell, returned = python(kernel, code)
    assert result in returned
    assert "✗ python" in cell.text
    assert len(cell.outputs) == 1
    assert kernel.value("1") == 1


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("%pwd", "données"),
        ("!echo $((6*7))", "42"),
        ("import asyncio\nawait asyncio.sleep(0.01, 'slept')", "slept"),
        ("import threading; threading.current_thread().name", "MainThread"),
        ("from IPython.display import *\ndisplay(Markdown('**rich**'))", "**rich**"),
        ("print('x' * 50_000_000)", "characters cut"),
        ("print('half \\ud800 a pair')", "half ? a pair"),
    ],
)
def test_what_python_can_do(kernel, code, result):
    cell, returned = python(kernel, code)
    assert result in returned
    assert len(returned) < 17_000
    assert len(cell.outputs) == 1
    assert not cell.printed


def test_queued_cells_survive_an_await(kernel):
    kernel.model.say(calls("python", code="import asyncio\nawait asyncio.sleep(0.1)\nlog = [0]"))
    kernel.model.say(calls("python", code="log += [1]"))
    cells = [kernel.start(source) for source in ("%%auggie\nGo", "log += [2]", "log += [3]")]
    kernel.click("Allow")
    kernel.click("Allow")
    assert [cell.wait().status for cell in cells] == ["ok"] * 3
    assert kernel.value("log") == [0, 1, 2, 3]


def test_python_leaves_the_history_alone(kernel):
    earlier = kernel.value("len(In)")  # Other tests have used this kernel.
    before = kernel.run("'mine'").reply["execution_count"]
    cell, _ = python(kernel, "'from the agent'")
    assert cell.reply["execution_count"] == before + 1
    assert kernel.value("(_, list(Out.values()))") == ("mine", ["mine"])
    assert kernel.value(f"any('from the agent' in each for each in In[{earlier}:])") is False


def test_inspect_and_add_cell_need_no_approval(kernel):
    kernel.run("touched = []\nnames = ['Ada']")
    looks = [("inspect", {}), ("inspect", {"name": "names"})]
    looks += [("inspect", {"name": "touched.append(1)"})]
    kernel.model.say(Reply(tools=looks + [("add_cell", {"code": f"c = {n}"}) for n in (1, 2)]))
    cell = kernel.run("%%auggie\nLook", attended=False)
    listing, described, refused, *_ = kernel.model.requests[-1].tool_results
    assert "names: list" in listing
    assert "['Ada']" in described
    assert "plain name" in refused
    assert cell.next_input == "c = 1\n\nc = 2"
    assert "c = 2" in cell.text
    assert kernel.value("(touched, 'c' in globals())") == ([], False)


def test_a_users_tool(kernel):
    define = "@auggie.tool{}\ndef scale(n: int, by: int = {}):\n  'Multiplies.'\n  return n * by"
    kernel.run(define.format("", 2))
    kernel.model.say(calls("scale", n=21))
    cell = kernel.start("%%auggie\nScale")
    kernel.click("Allow")
    cell.wait()
    request = kernel.model.requests[-1]
    [tool] = [each["function"] for each in request.body["tools"] if "scale" in str(each)[:60]]
    assert (tool["description"], tool["parameters"]["required"]) == ("Multiplies.", ["n"])
    assert request.tool_results == ["42"]
    kernel.run(define.format("(safe=True)", 3))
    kernel.model.say(calls("scale", n="many"), calls("scale", n=21))
    kernel.run("%%auggie\nScale again", attended=False)
    wrong, right = kernel.model.requests[-1].tool_results
    assert "integer" in wrong
    assert right == "63"


@pytest.mark.parametrize(
    "edit",
    [calls("write", path="helper.py", content="X = 2"), calls("bash", command="echo >> helper.py")],
    ids=["write", "bash"],
)
def test_both_are_told_of_an_edited_module(kernel, edit):
    (kernel.folder / "helper.py").write_text("X = 1")
    kernel.run("import importlib; importlib.invalidate_caches(); import helper")
    kernel.model.say(edit)
    assert "still holds the old helper" in kernel.run("%%auggie --approve auto\nEdit").text
    kernel.run("%%auggie\nNext")
    assert "still holds the old helper" in kernel.model.requests[-1].text


def test_a_typed_answer_is_wrong_once_and_then_right(kernel):
    kernel.run("from pydantic import BaseModel\nclass Problem(BaseModel):\n    rows: int")
    kernel.model.say(calls("answer", value=[{"rows": None}]), calls("answer", value=[{"rows": 3}]))
    kernel.run("%%auggie -o found --as list[Problem]\nList them")
    assert kernel.value("found == [Problem(rows=3)]")
    assert len(kernel.model.requests) == 2
    assert "0.rows: Input should be a valid integer" in kernel.model.requests[1].tool_results[0]


@pytest.mark.parametrize("reply", [calls("answer", value=True), Reply("I think seven.")])
def test_three_wrong_answers_raise_and_leave_the_variable(kernel, reply):
    kernel.run("n = 'before'")
    kernel.model.say(reply, reply, reply)
    assert "no valid int in 3 attempts" in kernel.fail("%%auggie -o n --as int\nHow many?").error
    assert kernel.value("n") == "before"


def test_a_table_is_handed_over_by_name(kernel):
    kernel.run(FRAME)
    kernel.model.say(calls("python", code="top = orders.head(1)"), calls("answer", variable="top"))
    kernel.run("got = auggie.ask('Top?', returns=pd.DataFrame, approve='auto')")
    assert kernel.value("got is top")


def test_ask_in_a_plain_script(both):
    both.model.say(calls("answer", value="b"), "Plain text.")
    script = (
        "import sys, typing\nfrom cosmos_notebook import auggie\n"
        "print(auggie.ask('Which?', returns=typing.Literal['a', 'b']), auggie.ask('And?'))\n"
    )
    for _ in range(2):
        printed = subprocess.check_output(
            [sys.executable, "-c", script],
            cwd=both.folder,
            env=os.environ | both.env,
            stdin=subprocess.DEVNULL,
            text=True,
        )
        assert printed == "b Plain text.\n"
        assert len(both.model.requests) == 2


def test_a_secret_is_masked_by_whichever_way_it_would_leave(kernel):
    kernel.run("db_password = 'swordfish'\nprint(db_password)")
    kernel.model.say(calls("python", code="[db_password]"), calls("inspect", name="db_password"))
    kernel.model.say(calls("answer", variable="db_password"), calls("answer", value=1))
    cell = kernel.run("%%auggie --approve auto --as int\nAbout $`db_password`")
    [recording] = (kernel.folder / ".auggie").glob("*.json")
    assert "swordfish" not in kernel.model.requests[-1].text + cell.html + recording.read_text()


def test_printed_text_shows_while_the_code_runs(kernel):
    code = "import os\nprint(6 * 7, 'so far')\nwhile not os.path.exists('go'): pass"
    kernel.model.say(calls("python", code=code))
    cell = kernel.start("%%auggie --approve auto\nGo")
    kernel.see("42 so far")
    (kernel.folder / "go").touch()
    assert cell.wait().status == "ok"
