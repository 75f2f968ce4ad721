"""With default settings, no secret leaves the machine or is stored."""

import json
import stat
from pathlib import Path

import pytest

from cosmos_notebook.testing import Reply
from tests.support.kernel import visible
from tests.support.mongod import Mongod
from tests.support.replaying import never_the_same
from tests.support.secrets import SECRETS
from tests.support.world import calls

pytestmark = pytest.mark.everywhere
AUTO = "%%auggie --approve auto\n"
CONFIG = 'host = "old"\npassword = "real-1234"\nport = 1\n'
KEY = "-----BEGIN PRIVATE KEY-----\nLEAKline1AAAA\nLEAKline2BBBB\n-----END PRIVATE KEY-----\n"


def session_file(kernel):
    return Path(kernel.value("auggie.client.get_state().data.session_file"))


def test_a_day_leaves_no_secret_in_a_request_a_saved_turn_a_recording_or_an_export(both):
    folder = both.folder
    every_shape = "\n\n".join(SECRETS)
    (folder / "notes.txt").write_text(every_shape)
    (folder / "AGENTS.md").write_text(every_shape)
    (folder / ".env").write_text("DB_PASSWORD=LEAK-in-dotenv\n")
    (folder / "deploy.pem").write_text(KEY)
    (folder / "app.py").write_text("port = 1\napi_key = 'LEAK-beside-an-edit'\n")
    commands = [
        "cat notes.txt; env",
        "cut -d= -f2 .env; tail -2 deploy.pem; echo $SHOP_TOKEN; cat $COSMOS_HOME/keys.json",
    ]
    edit = calls("edit", path="app.py", edits=[{"oldText": "port = 1", "newText": "port = 2"}])
    steps = {
        "Look around": [
            Reply(tools=[("read", {"path": name}) for name in ("notes.txt", ".env", "deploy.pem")]),
            Reply(tools=[("grep", {"pattern": "LE.K"}), ("inspect", {"name": "settings"})]),
            calls("read_cells"),
        ],
        "Use the shell": [Reply(tools=[("bash", {"command": each}) for each in commands]), edit],
        "Use Python": [calls("python", code="print(notes, db_password[::1], settings, sep='\\n')")],
    }
    both.model.script = never_the_same(steps)
    kernel = both.kernel(SHOP_TOKEN="LEAK-in-the-environment-1")
    kernel.log_in("login zai", "LEAK-saved-by-login")
    kernel.run("%auggie model scripted/small\nfrom cosmos_notebook import auggie")
    kernel.run("db_password = 'LEAK-in-a-variable'\nnotes = open('notes.txt').read()", "variables")
    kernel.run("settings = {'client_secret': 'LEAK-in-a-dict'}\nprint(db_password)", "settings")
    for number, text in enumerate(SECRETS):
        kernel.run(f"%%script false --no-raise-error\n{text}", f"shape {number}")
    turns = []
    for prompt in steps:
        turns.append(kernel.start(f"%%auggie\n{prompt}", prompt))
        kernel.click("Allow for this turn")
        assert turns[-1].wait().status == "ok", turns[-1].error
    turns.append(kernel.run("%%auggie\nWhat of $`notes` and $`db_password`?", "reference"))
    turns.append(kernel.run("auggie.map('Say {text}', rows=[{'text': notes + db_password}])"))
    turns.append(kernel.run("%auggie sent --all"))
    kernel.run("%auggie export talk.html --all\n%auggie export talk.jsonl --all")
    with Mongod(both.root) as server:
        kernel.run(f"import pymongo; mongo = pymongo.MongoClient({server.url!r})")
        kernel.run("%auggie export --mongo mongo")
        documents = list(server.client.cosmos_sdk.sessions.find())

    stored = list((folder / ".auggie").rglob("*.json*"))
    stored += [folder / "talk.html", folder / "talk.jsonl", session_file(kernel)]
    places = {
        "requests": json.dumps([each.body for each in both.model.requests]),
        "saved turns": json.dumps([(each.outputs, each.printed) for each in turns]),
        "MongoDB": json.dumps(documents),
        **{path.name: path.read_text() for path in stored},
    }
    leaks = {
        place: text[max(0, text.find("LEAK") - 80) :][:160]
        for place, text in places.items()
        if "LEAK" in text
    }
    assert not leaks
    assert places["requests"].count("***") > 4 * len(SECRETS)
    assert (folder / "app.py").read_text() == "port = 2\napi_key = 'LEAK-beside-an-edit'\n"


def test_a_prompt_goes_as_typed_and_its_secret_is_not_stored(kernel):
    kernel.run("db_password = 'typed-by-me'")
    kernel.model.say(calls("bash", command="true typed-by-me"), "I used typed-by-me.")
    cell = kernel.run(AUTO + "Log in with typed-by-me")
    assert kernel.model.requests[0].prompt == "Log in with typed-by-me"
    kernel.run("%auggie export talk.html")
    stored = [*kernel.folder.glob(".auggie/*.json"), kernel.folder / "talk.html"]
    assert len(stored) == 2
    assert "typed-by-me" not in str(cell.outputs) + "".join(map(Path.read_text, stored))


@pytest.mark.parametrize("tool", [("read", {}), ("grep", {"pattern": "."})])
def test_looking_into_a_file_of_secrets_asks(kernel, tool):
    (kernel.folder / ".env").write_text("A=1")
    kernel.model.say(calls(tool[0], path=".env", **tool[1]))
    assert "needs approval" in kernel.fail("%%auggie\nRead", attended=False).error


@pytest.mark.parametrize(
    "call",
    [
        calls("write", path="c.py", content='host = "new"\npassword = "***"\nport = 1\n'),
        calls(
            "edit",
            path="c.py",
            edits=[{"oldText": '"old"\npassword = "***"', "newText": '"new"\npassword = "***"'}],
        ),
    ],
)
def test_a_write_or_an_edit_keeps_the_real_secret(kernel, call):
    (file := kernel.folder / "c.py").write_text(CONFIG)
    kernel.model.say(calls("read", path="c.py"), call)
    cell = kernel.run(AUTO + "Change the host")
    assert file.read_text() == CONFIG.replace("old", "new")
    assert "real-1234" not in json.dumps([kernel.model.requests[-1].body, cell.outputs])
    assert "real-1234" not in session_file(kernel).read_text()


@pytest.mark.parametrize("path", ["c.py", "copy.py"])
def test_a_write_that_would_lose_a_secret_is_refused(kernel, path):
    (kernel.folder / "c.py").write_text(CONFIG)
    kernel.model.say(calls("write", path=path, content='db_secret = "***"\n'))
    assert "✗ write" in kernel.run(AUTO + "Rename it").text
    assert [each.read_text() for each in kernel.folder.glob("*.py")] == [CONFIG]


def test_no_command_inherits_a_saved_key_and_the_provider_still_gets_it(both):
    models = both.root / "pi/models.json"
    reference = "ACME_API_KEY" if both.pi.release < "1" else "$ACME_API_KEY"
    models.write_text(
        models.read_text().replace('"apiKey": "scripted"', f'"apiKey": "{reference}"')
    )
    kernel = both.kernel()
    kernel.log_in("login ACME_API_KEY", "saved-for-acme")
    kernel.log_in("login anthropic", "saved-for-anthropic")
    both.model.say(calls("bash", command="env > seen.txt"))
    kernel.run("%%auggie --approve auto --model scripted/small\nLook")
    assert "PATH=" in (seen := (both.folder / "seen.txt").read_text())
    assert "saved-for" not in seen
    assert both.model.requests[-1].headers["authorization"] == "Bearer saved-for-acme"


def test_an_export_is_redacted_unless_it_is_raw_and_shows_python_as_code(kernel):
    kernel.model.say(calls("python", code="total = 40 + 2\nprint('private', total)"), "<b>Done</b>")
    kernel.run(AUTO + "Add up")
    kernel.run("%auggie export\n%auggie export raw.html --raw")
    page = (kernel.folder / "conversation.html").read_text()
    assert "private 42" not in page
    assert "private 42" in (kernel.folder / "raw.html").read_text()
    assert "total = 40 + 2\nprint('private', total)" in visible(page)
    assert "&lt;b&gt;Done" in page
    assert "always redacted" in kernel.fail("%auggie export --raw --mongo x").error


def test_a_conversation_after_an_export_is_saved_with_the_others(kernel):
    kernel.run("%%auggie\nBefore")
    before = session_file(kernel)
    kernel.run("%auggie export a.html\n%auggie new")
    kernel.run("%%auggie\nAfter the export")
    assert session_file(kernel).parent == before.parent
    assert "After the export" in kernel.run("%auggie sessions").text


def test_saved_output_quotes_no_cell_and_the_kernel_can_still_show_it(kernel):
    kernel.run("margin = 'a trade secret'", "above")
    kernel.model.say(calls("read_cells"))
    saved = str(kernel.run("%%auggie\nLook").outputs)
    assert "Sent from the notebook" in saved
    assert "a trade secret" not in saved
    assert kernel.run("%auggie sent").text.count("a trade secret") == 2


def test_only_the_user_can_read_a_conversation_and_can_delete_it(kernel):
    kernel.run("%%auggie\nSomething private")
    file = session_file(kernel)
    assert [stat.S_IMODE(each.stat().st_mode) for each in (file, file.parent)] == [0o600, 0o700]
    assert "--yes" in kernel.fail("%auggie delete", attended=False).error
    cell = kernel.start("%auggie delete")
    kernel.click("Yes")
    assert "Deleted 1 conversation file" in cell.wait().text
    kernel.run("%%auggie\nAnother")
    assert not file.exists()
    assert "Something private" not in kernel.model.requests[-1].text
    kernel.run("%auggie delete --all --yes")
    assert not list(file.parent.glob("*.jsonl"))


def test_a_file_can_be_deleted_as_soon_as_its_agent_is_done_with(world):
    kernel = world.kernel()
    kernel.run("import gc\ngc.disable()")  # A collection would free forgotten locks.
    kernel.run("%%auggie\nBefore a reload")
    [folder] = (world.root / "pi/sessions").iterdir()
    kernel.run("%reload_ext cosmos_notebook")
    kernel.run("%%auggie\nBefore a change of agent")
    kernel.run(f"%auggie agent acp:true\n%auggie agent {world.pi.command_line()}")
    kernel.run("from cosmos_notebook import auggie\nauggie.map(['A row'], tools='all')")
    assert len(list(folder.glob("*.jsonl"))) == 3
    assert "Kept" not in kernel.run("%auggie delete --all --yes").text
    assert not list(folder.glob("*.jsonl"))


def test_a_secret_stays_hidden_without_its_key_in_later_turns(kernel):
    (kernel.folder / "deploy").mkdir()
    (kernel.folder / "deploy/app.yaml").write_text("port: 1\napi_key: >-\n  Zq81LEAKLm95\n")
    show = calls("python", code="print(open('deploy/app.yaml').read().split()[-1])")
    read = calls("read", path="deploy/app.yaml", offset=3, limit=1)
    kernel.model.say(read, show, "Done.", show, "Done.")
    cells = [kernel.run(AUTO + "Look", "first"), kernel.run(AUTO + "Again", "second")]
    assert "LEAK" not in json.dumps([each.body for each in kernel.model.requests])
    assert "***" in json.dumps(kernel.model.requests[-1].body["messages"][-1])
    assert "LEAK" not in str([cell.outputs for cell in cells])


def test_the_note_about_replays_stands_with_its_call(kernel):
    batch = [("python", {"code": "x = 1"}), ("bash", {"command": "echo last"})]
    kernel.model.say(Reply(tools=batch))
    cell = kernel.start("%%auggie\nGo")
    kernel.see("whenever this turn is replayed")
    shown = kernel.screen
    assert shown.index("whenever this turn") < shown.rindex("echo last")
    kernel.click("Allow for this turn")
    cell.wait()
