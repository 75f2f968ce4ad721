"""The product in JupyterLab and Notebook 7, in Chromium."""

import json
import threading

import pytest
from nbconvert import HTMLExporter
from playwright.sync_api import expect

from cosmos_notebook.testing import Reply
from tests.support.hostile import hostile_text
from tests.support.tools import newest_pi
from tests.support.world import calls

LOAD = "%load_ext cosmos_notebook\n%config Auggie.replay = 'off'"


@pytest.fixture(scope="module")
def pi():
    """What the browser does is the same for both dialects."""
    return newest_pi()


def test_run_all(jupyter, app):
    model, folder, hold = jupyter.world.model, jupyter.world.folder, threading.Event()
    write = [("write", {"path": f"{app}-yes.txt", "content": "hello"})]
    model.say(Reply("I will write $x^2$ **now**", write, hold=hold), "Written.")
    model.say(calls("write", path=f"{app}-no.txt", content="hello"), "Left alone.")
    model.say(calls("bash", command="echo sudo"), "Blocked, then.")
    prompts = [
        "\nWrite",
        "\nWrite another",
        " --approve auto\nEcho",
        "\n/rpc-input",
        "\n/rpc-editor",
    ]
    sources = [LOAD, *(f"%%auggie{each}" for each in prompts), "log = [1]", "log + [2]"]
    tab = jupyter.open(f"all-{app}.ipynb", sources, app=app)
    tab.run_all()

    tab.see(1, "now")
    expect(tab.output(1).locator("mjx-container")).to_be_visible()
    hold.set()
    tab.click(1, "Allow")
    tab.click(2, "Deny")
    tab.output(3).get_by_label("Choose").select_option("Block")
    tab.click(3, "OK")
    tab.output(4).get_by_label("Answer").press_sequentially("hello there", delay=20)
    tab.click(4, "OK")
    tab.output(5).get_by_label("Text").fill("one\ntwo")
    tab.click(5, "OK")
    tab.see(7, "[1, 2]")

    assert (folder / f"{app}-yes.txt").read_text() == "hello"
    assert not (folder / f"{app}-no.txt").exists()
    assert "Blocked by user" in model.requests[-1].tool_results[0]
    tab.see(4, "You entered: hello there")
    tab.see(5, "2 lines")
    saved = tab.save()
    assert [cell.execution_count for cell in saved.cells] == list(range(1, 9))
    assert "jupyter.widget" not in json.dumps(saved)
    tab.close()


def test_a_background_turn_stays_in_its_own_cell(jupyter):
    model, hold = jupyter.world.model, threading.Event()
    model.say(
        Reply("Begun.", [("python", {"code": "print('from the agent')"})], hold=hold), "Ended."
    )
    sources = [LOAD, "%%auggie --bg -o job\nGo", "print('from the user')", "job.result()"]
    tab = jupyter.open("background.ipynb", sources)
    for index in range(3):
        tab.run(index)
    tab.see(2, "from the user")
    tab.see(1, "Begun.")
    hold.set()
    tab.click(1, "Allow")
    tab.see(1, "240 tokens")
    tab.run(3)
    tab.see(3, "Ended.")
    outputs = [cell.outputs for cell in tab.save().cells]
    assert [len(each) for each in outputs] == [0, 1, 1, 1]
    assert "from the agent" in outputs[1][0].data["text/html"]
    assert outputs[2][0].text == "from the user\n"
    tab.close()


def test_a_dialog_works_by_keyboard_and_an_open_block_stays_open(jupyter):
    model, folder = jupyter.world.model, jupyter.world.folder
    command = "echo $((1+1))nd; until [ -e go ]; do sleep 0.02; done; echo $((1+2))rd; sleep 600"
    model.say(calls("bash", command="touch never"), calls("bash", command=command))
    tab = jupyter.open("keys.ipynb", [LOAD, "%%auggie\nGo"])
    tab.run_all()
    keyboard, allow = tab.page.keyboard, tab.output(1).get_by_role("button", name="Allow").first
    allow.focus()
    for _ in range(4):
        keyboard.press("Tab")
    keyboard.type("dd not that one")
    keyboard.press("Enter")
    tab.see(1, "denied: dd not that one")
    tab.see(1, "sleep 600")  # Only the second dialog shows the whole command.
    allow.focus()
    keyboard.press("Enter")
    expect(allow).to_be_hidden()
    tab.see(1, "· running")
    tab.output(1).locator("summary").last.click()
    tab.see(1, "2nd")
    (folder / "go").touch()
    tab.see(1, "3rd")
    tab.output(1).get_by_role("button", name="Stop").focus()
    keyboard.press("Space")
    tab.see(1, "KeyboardInterrupt")
    tab.close()


def test_enter_sends_a_steer_and_empties_the_box(jupyter):
    model = jupyter.world.model
    model.say(Reply("Going north", hold=(hold := threading.Event())), "Going south")
    tab = jupyter.open("steer.ipynb", [LOAD, "%%auggie\nGo"])
    tab.run_all()
    tab.see(1, "Going north")
    box = tab.output(1).get_by_label("Steer")
    box.press_sequentially("turn round")
    box.press("Enter")
    tab.see(1, "Queued: turn round")
    expect(box).to_have_value("")
    hold.set()
    tab.see(1, "Going south")
    assert model.requests[-1].prompt == "turn round"
    tab.close()


def test_a_select_dialog_keeps_its_keys_and_a_half_typed_steer_is_quoted(jupyter, model):
    model.say(Reply("Going north", hold=(hold := threading.Event())))
    tab = jupyter.open("picker.ipynb", sources := [LOAD, "%auggie model", "%%auggie\nGo"])
    tab.run_all()
    tab.output(1).get_by_label("Choose").focus()
    for key in ("x", "d", "d", "ArrowDown", "Enter"):
        tab.page.keyboard.press(key)
    tab.see(1, "The model is now scripted/large")
    assert tab.sources() == sources
    tab.output(2).get_by_label("Steer").press_sequentially("turn rou", delay=50)
    tab.page.wait_for_function(
        "[...document.querySelectorAll('.widget-text input')].some(box => box.value == 'turn rou')"
    )
    tab.output(2).get_by_label("Steer").blur()
    tab.see(2, "1 s")
    hold.set()
    tab.see(2, "You had typed, and not sent: turn")
    tab.close()


def test_a_double_click_approves_one_call(jupyter, model):
    model.say(calls("python", code="first = 1"), calls("python", code="second = 2"))
    tab = jupyter.open(
        "double.ipynb", [LOAD, "%%auggie\nGo", "'first' in dir(), 'second' in dir()"]
    )
    tab.run_all()
    tab.output(1).get_by_role("button", name="Allow", exact=True).click(click_count=3, delay=100)
    tab.see(1, "second = 2")
    tab.click(1, "Deny")
    tab.see(2, "(True, False)")
    tab.close()


def test_hostile_text_stays_text_live_saved_and_exported(jupyter):
    text, model = hostile_text(jupyter.origin), jupyter.world.model
    code = f"from IPython.display import *\ndisplay(HTML({text!r}), Markdown({text!r}))"
    model.say(Reply(text, [("python", {"code": code}), ("add_cell", {"code": text})], text), text)
    line = " ".join(text.replace("\x1b", "").split())
    commands = [f"%%auggie\n/{name} {line}" for name in ("confirm", "select", "editor", "show")]
    tab = jupyter.open("hostile.ipynb", [LOAD, *commands, "%%auggie\nGo"])
    fetched = []
    tab.page.on("request", lambda request: fetched.append(request.url))

    def check():
        assert tab.page.evaluate("window.pwned") is None
        assert tab.page.evaluate("getComputedStyle(document.body).outlineStyle") == "none"
        assert not tab.page.locator("#pwned, [href^='javascript'], iframe").count()
        assert not [url for url in fetched if "beacon" in url]

    tab.run(0)
    for index, button in ((1, "Yes"), (2, "OK"), (3, "OK"), (5, "Allow"), (4, None)):
        tab.run(index)
        tab.see(index, "<script>window.pwned")
        if button:
            expect(tab.output(index).get_by_role("button", name=button, exact=True)).to_be_visible()
            check()
            tab.click(index, button)
        expect(tab.output(index).get_by_role("button")).to_have_count(0)
        check()
    saved = tab.save()
    tab.page.reload()
    tab.see(1, "<script>window.pwned")
    check()
    exported = HTMLExporter(template_name="basic").from_notebook_node(saved)[0]
    tab.page.goto("about:blank")
    tab.page.set_content(exported)
    assert "240 tokens" in tab.page.inner_text("body")
    check()
    tab.page.close()
