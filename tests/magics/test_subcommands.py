import json
import sqlite3

import pytest

from cosmos_notebook.sessions import read_session
from cosmos_notebook.testing import Reply, ScriptedModel
from tests.support.tools import DIALOGS
from tests.support.world import calls


def test_status_doctor_commands_and_help(kernel):
    kernel.run("%%auggie\nHello")
    status = kernel.run("%auggie").text
    assert "scripted/small" in status
    assert f"idle, process {kernel.agents[0].pid}" in status
    assert kernel.run("%auggie doctor").text.count("✓ ok") == 6
    assert "/confirm" in kernel.run("%auggie commands").text
    page = str(kernel.run("%%auggie?").reply["payload"])
    assert "--max-cost" in page
    assert "doctor" in page
    assert "--max-cost" in kernel.run("%auggie help").text


@pytest.mark.slow
def test_models_and_thinking_leave_the_users_settings_alone(both):
    kernel, settings = both.kernel(), both.root / "pi/settings.json"
    before = settings.read_bytes()

    def used(flags=""):
        kernel.run(f"%%auggie {flags}\nTurn {len(both.model.requests)}")
        body = both.model.requests[-1].body
        return body["model"], body.get("reasoning_effort")

    default = used()
    assert used("--model large --thinking low") == ("large", "low")
    assert used() == default
    assert "Did you mean" in kernel.fail("%auggie model lagre").error
    assert "no price" in kernel.fail("%%auggie --model unpriced --max-cost 1\nGo").error
    assert "cost unknown" in kernel.run("%%auggie --model unpriced\nGo").text
    cell = kernel.start("%auggie model")
    options = kernel.widgets[kernel.find("Choose")]["_options_labels"]
    kernel.set("Choose", index=options.index("scripted/large"))
    kernel.click("OK")
    assert "now scripted/large" in cell.wait().text
    kernel.run("%auggie thinking High")
    assert used() == ("large", "high")
    assert "Turn 0" in both.model.requests[-1].text
    kernel.run("%auggie new")
    assert used() == ("large", "high")
    assert "Turn 0" not in both.model.requests[-1].text
    assert json.loads(settings.read_bytes()) == json.loads(before)


def test_restart_keeps_the_conversation(kernel):
    kernel.run("%%auggie\nRemember me")
    [before] = kernel.agents
    kernel.run("%auggie restart")
    kernel.run("%%auggie\nAnd?")
    assert "Remember me" in kernel.model.requests[-1].text
    assert len(kernel.agents) == 1
    assert kernel.agents != [before]


def test_compact(kernel):
    for number in range(3):
        kernel.model.say(Reply("word " * 20_000, chunk=100_000))
        kernel.run(f"%%auggie\nQuestion {number}")
    kernel.model.script = lambda _: Reply("THE SUMMARY")
    kernel.run("%auggie compact keep the numbers")
    assert any("keep the numbers" in request.text for request in kernel.model.requests)
    kernel.run("%%auggie\nAnd?")
    assert "THE SUMMARY" in kernel.model.requests[-1].text
    assert "Question 0" not in kernel.model.requests[-1].text


def test_login_keeps_the_key_out_of_the_notebook_and_the_history(world):
    kernel, key = world.kernel(**world.without_a_model()), "made-up-9f8e7d"
    cell = kernel.start("%auggie login Anthropic")
    assert kernel.type_in(key)["password"]
    assert key not in cell.wait().text
    doctor = kernel.run("%auggie doctor").text
    assert "anthropic/" in doctor
    assert key not in doctor + kernel.run("%history\n%env").text
    assert (world.root / "home/keys.json").stat().st_mode & 0o077 == 0
    kernel.run("get_ipython().history_manager.writeout_cache()")
    history = sqlite3.connect(world.root / "ipython/profile_default/history.sqlite")
    dump = "\n".join(history.iterdump())
    history.close()
    assert "login" in dump
    assert key not in dump
    assert "replace the key" in kernel.fail("%auggie login anthropic sk-123").error
    assert "ANTHROPIC_API_KEY" in kernel.fail("%auggie login anthropic", attended=False).error


def test_connect_lists_a_servers_models_and_uses_one(both):
    kernel, configured = both.kernel(), (both.root / "pi/models.json").read_bytes()
    with ScriptedModel(lambda _: Reply("From the other server.")) as other:
        assert "unpriced" in kernel.run(f"%auggie connect {other.url.removesuffix('/v1')}").text
        assert "From the other server." in kernel.run("%%auggie\nHello").text
        assert "A scripted answer." in kernel.run("%%auggie --model scripted/small\nHi").text
    assert (both.root / "pi/models.json").read_bytes() == configured
    assert "server is running" in kernel.fail(f"%auggie connect {other.url}").error


def test_skills_and_templates_work_in_a_cell(both):
    (both.root / "pi/prompts").mkdir()
    (both.root / "pi/prompts/review.md").write_text("Review $1 with care.")
    (skill := both.root / "pi/skills/tidy").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: tidy\ndescription: Tidies\n---\nSweep the floor.")
    kernel = both.kernel()
    kernel.run("%%auggie\n/review\norders")
    assert both.model.requests[-1].prompt == "Review orders with care."
    kernel.run("%%auggie\n/skill:tidy")
    assert "Sweep the floor." in both.model.requests[-1].prompt


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("%auggie doc", "doctor"),
        ("%%auggie --ma", "--max-cost"),
        ("%%auggie --approve re", "read-only"),
        ("%%auggie --model scripted/l", "scripted/large"),
        ("%auggie model scr", "scripted/small"),
        ("%auggie cost --a", "--all"),
        ("%%auggie\n/conf", "/confirm"),
    ],
)
def test_completion(kernel, typed, offered):
    kernel.run("auggie.client")
    reply = kernel.client.complete(typed, reply=True, timeout=30)["content"]
    finished = [typed[: reply["cursor_start"]] + match for match in reply["matches"]]
    assert offered in [each.split()[-1] for each in finished]


def test_export(kernel):
    assert "empty" in kernel.fail("%auggie export a.jsonl").error
    (kernel.folder / "notes.txt").write_text("LEAK")
    kernel.run("hidden = 'LEAK'")
    kernel.model.say(calls("read", path="notes.txt"), "All read.")
    kernel.run("%%auggie\nRead $`hidden`")
    kernel.run("%auggie export 'my talk.html'\n%auggie export share.jsonl")
    assert "<html" in (kernel.folder / "my talk.html").read_text()
    shared = read_session(kernel.folder / "share.jsonl").to_jsonl()
    assert "All read." in shared
    assert "LEAK" not in shared


def test_sessions_resume_fork_and_cost(both):
    kernel = both.kernel(**both.with_extensions(DIALOGS))
    kernel.run("%%auggie\nAbout apples")
    kernel.run("%auggie name Fruit talk\n%auggie new")
    kernel.run("%%auggie\nAbout boats")
    kernel.restart()
    kernel.run("%load_ext cosmos_notebook")
    listed = kernel.run("%auggie sessions").text
    assert listed.index("About boats") < listed.index("Fruit talk")
    assert listed.count("$0.0020") == 2

    kernel.run("%auggie fork fruit talk")
    kernel.run("%%auggie\nIn the fork")
    assert "About apples" in both.model.requests[-1].text
    cell = kernel.start("%auggie resume")
    options = kernel.widgets[kernel.find("Choose")]["_options_labels"]
    kernel.set(
        "Choose",
        index=next(
            at for at, each in enumerate(options) if "talk (copy)" not in each and "Fruit" in each
        ),
    )
    kernel.click("OK")
    cell.wait()
    kernel.run("%%auggie\nResumed")
    assert "About apples" in both.model.requests[-1].text
    assert "In the fork" not in both.model.requests[-1].text

    shown = kernel.run("%auggie cost")
    assert "$0.0040 · 240 tokens" in shown.text
    assert "█" in shown.text
    kernel.run("spent = %auggie cost --all")
    assert kernel.value("len(spent.rows)") == len(both.model.requests) == 4


def test_a_double_interrupt_closes_a_picker_in_a_cell_that_awaits(kernel):
    kernel.double_the_next_interrupt()
    cell = kernel.start("import asyncio\nawait asyncio.sleep(0)\n%auggie thinking")
    kernel.find("Choose")
    kernel.interrupt()
    assert cell.wait().error.startswith("KeyboardInterrupt: Stopped")
    kernel.wait_for(lambda: not kernel.widgets)
