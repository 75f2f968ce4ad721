"""The agent's code behaves as a cell's, and the agent sees what the user saw."""

import json

import pytest

from cosmos_notebook.outputs.collecting import PLOTLY, VEGA_LITE
from tests.support.replaying import recordings
from tests.support.world import calls

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture
def kernel(one_kernel):
    return one_kernel


def agent_runs(kernel, code):
    """The cell, and what the model was told."""
    kernel.model.say(calls("python", code=code))
    cell = kernel.run("%%auggie --approve auto --fresh\nGo")
    return cell, kernel.model.requests[-1].tool_results[0]


def test_the_users_logging_goes_on_printing(world):
    kernel = world.kernel()
    first = "import logging\nlogging.warning('x')\nfrom loguru import logger\nlogger.info('y')"
    assert "WARNING:root:x" in agent_runs(kernel, first)[1]
    printed = kernel.run("logging.warning('mine')\nlogger.info('also mine')").printed
    assert "root:mine" in printed
    assert "also mine" in printed


def test_asking_from_threads_leaves_the_streams_alone(kernel):
    kernel.model.say(calls("python", code="print('inside')"))
    kernel.run(
        "import sys, threading\nstreams = sys.stdout, sys.stderr\n"
        "thread = threading.Thread(target=lambda: auggie.ask('Go', approve='auto'))\n"
        "thread.start(); thread.join()"
    )
    assert kernel.model.requests[-1].tool_results == ["inside"]
    assert kernel.run("print(streams == (sys.stdout, sys.stderr))").printed == "True\n"


@pytest.mark.parametrize(
    ("code", "mime", "told"),
    [
        (f"import plotly.express as px\npx.bar(y=[1], title='T{SCRIPT}').show()", PLOTLY, "bar"),
        ("import plotly.express as px\npx.line(y=[1, 2], title='Trend')", PLOTLY, "Trend"),
        (
            "import altair as alt, pandas as pd\n"
            "alt.Chart(pd.DataFrame({'a': [1]})).mark_bar().encode(x='a')",
            VEGA_LITE,
            "mark: bar",
        ),
    ],
    ids=["shown", "last value", "altair"],
)
def test_an_interactive_chart_is_shown_saved_and_described(kernel, code, mime, told):
    cell, result = agent_runs(kernel, code)
    assert told in result
    assert len(result) < 700
    assert sum(mime in output for output in cell.outputs) == 1
    assert "<script" not in cell.html


def test_an_svg_is_shown_as_an_image_and_a_frame_outside_the_fold(kernel):
    svg = f'<svg xmlns="http://www.w3.org/2000/svg"><text>Peak</text>{SCRIPT}</svg>'
    cell, result = agent_runs(
        kernel,
        f"import pandas as pd\nfrom IPython.display import SVG\ndisplay(SVG({svg!r}))\n"
        "display(pd.DataFrame({'shown': [1]}))",
    )
    assert "Peak" in result
    assert "shown" in result
    before_the_fold = cell.html.partition("<details")[0]
    assert "data:image/svg+xml" in before_the_fold
    assert "<th>shown</th>" in before_the_fold
    assert "<script" not in cell.html


@pytest.mark.parametrize(
    ("code", "told"),
    [
        ("%run crash.py", "KeyError: 'in the script'"),
        ("import matplotlib.pyplot as plt\nplt.title(r'$\\nosuch$');", "nosuch"),
        ("%%bash\necho from bash >&2", "from bash"),
        ("import subprocess\nsubprocess.run('echo from a child >&2', shell=True);", "from a child"),
        ("existing.error('from a logger')", "from a logger"),
    ],
    ids=["run", "drawing", "bash", "subprocess", "logger"],
)
def test_what_goes_wrong_reaches_the_agent_whoever_ran_it(kernel, code, told):
    (kernel.folder / "crash.py").write_text("raise KeyError('in the script')")
    kernel.run(
        "import logging\nexisting = logging.Logger('mine')\n"
        "existing.addHandler(logging.StreamHandler())"
    )
    assert told in agent_runs(kernel, code)[1]
    kernel.run("%auggie new")
    cell = kernel.attempt(code, "the user's")
    if "from " in told:  # What is printed can arrive after the cell has ended.
        kernel.wait_for(lambda: told in cell.printed)
    kernel.run("%%auggie\nWhy?", "why")
    assert told in kernel.model.requests[-1].text.rpartition("Output:")[2]


def test_no_object_in_the_namespace_can_fail_a_turn(kernel):
    kernel.run(
        "class Lazy:\n"
        "    def __getattribute__(self, name): raise RuntimeError('not configured')\n"
        "    __repr__ = __len__ = __eq__ = __bool__ = __getattribute__\n"
        "settings, holder = Lazy(), [Lazy()]\nglobals()[7] = 7"
    )
    kernel.model.say(calls("inspect"), calls("inspect", name="settings"))
    kernel.model.say(calls("python", code="x = settings, holder"), "Fine.")
    try:
        assert "Fine." in kernel.run("%%auggie --approve auto\nSee $`settings`").text
        kernel.run("%auggie undo")
    finally:
        kernel.run("del globals()[7], settings, holder")


def test_a_secret_is_masked_inside_other_values(kernel):
    secret = "correct-horse-9"
    kernel.run(f"password = {secret!r}\nauth = ('bob', password)\ndsn = f'x {{password}} y'")
    kernel.model.say(calls("inspect", name="auth"), calls("python", code="display(auth)"))
    cell = kernel.run("%%auggie --approve auto\nUse $`dsn`")
    assert "('bob', '***')" in kernel.model.requests[-1].tool_results[0]
    kept = [path.read_text() for path in recordings(kernel)]
    assert secret not in json.dumps([kernel.model.requests[-1].body, cell.outputs, kept])


@pytest.mark.parametrize("name", ["AZURE_OPENAI_KEY", "DB_PASSWORD_PROD", "API_KEY_2"])
def test_a_printed_secret_of_the_environment_is_masked(kernel, name):
    kernel.run(f"import os\nos.environ['{name}'] = 'f00d' * 6")
    result = agent_runs(kernel, f"print('it is', os.environ.pop('{name}'))")[1]
    assert result == "it is ***"


def test_ordinary_data_stays_whole(kernel):
    assert agent_runs(kernel, "print({'token': 'hello'})")[1] == "{'token': 'hello'}"
    kernel.model.say(calls("answer", value={"token": "hello"}))
    for _ in range(2):
        cell = kernel.run("%%auggie -o got --as dict\nGive it", "give")
        assert kernel.value("got") == {"token": "hello"}
    assert "replayed from" in cell.text


def test_a_class_of_the_notebook_is_sent_as_its_source(kernel):
    kernel.run("%config Auggie.context = False")
    kernel.run("class Order:\n    rate = 'old'")
    kernel.run("import dataclasses\n@dataclasses.dataclass\nclass Order:\n    rate: int = 7")
    kernel.run("%%auggie\nReview $`Order`")
    assert (
        "@dataclasses.dataclass\nclass Order:\n    rate: int = 7" in kernel.model.requests[0].text
    )


def test_a_base_exception_is_a_tool_error(kernel):
    result = agent_runs(kernel, "class Odd(BaseException): pass\nraise Odd('mine')")[1]
    assert result.endswith("Odd: mine")


def test_the_stale_module_warning_goes_after_a_reload(kernel):
    (kernel.folder / "reloaded.py").write_text("x = 1")
    kernel.run("import importlib\nimportlib.invalidate_caches()\nimport reloaded")
    kernel.model.say(calls("write", path="reloaded.py", content="x = 22"))
    assert "still holds the old reloaded" in kernel.run("%%auggie --approve auto\nEdit").text
    kernel.run("importlib.reload(reloaded);\n%auggie new")
    assert "still holds" not in kernel.run("%%auggie\nNow?").html + kernel.model.requests[-1].text


def test_it_says_that_it_waits_for_an_extension(both):
    blocking = both.root / "blocking.js"
    blocking.write_text("export default (pi) => pi.on('agent_end', () => new Promise(() => {}));")
    kernel = both.kernel(**both.with_extensions(blocking))
    cell = kernel.start("%%auggie\nGo")
    waiting = "Waiting for the agent and its extensions"
    kernel.wait_for(lambda: waiting in kernel.screen or cell.done)
    assert waiting in kernel.screen
    assert not cell.done
    assert "Writing" not in kernel.screen


@pytest.mark.parametrize(("flag", "is_shown"), [("-o drawn", True), ("", False)])
def test_a_typed_value_is_drawn_once_and_on_the_main_thread(kernel, flag, is_shown):
    kernel.run(
        "import dataclasses, threading\n@dataclasses.dataclass\nclass Drawn:\n    n: int\n"
        "    def _repr_html_(self): return f'<i>{threading.current_thread().name}</i>'"
    )
    kernel.model.say(calls("answer", value={"n": 1}))
    cell = kernel.run(f"%%auggie --fresh --as Drawn {flag}\nGo")
    assert cell.html.count("<i>MainThread</i>") == 1
    assert ("<i>MainThread</i>" in cell.html.partition("<details")[0]) == is_shown
