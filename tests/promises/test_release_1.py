"""What the first release stored. The files in release-1 were written by it."""

import json
import shutil
from pathlib import Path

import pytest

from cosmos_notebook import sessions
from cosmos_notebook.agents.keys import save_login, saved_logins
from cosmos_notebook.recordings.recording import FORMAT
from cosmos_notebook.sessions import mongo
from tests.promises import notebook_1 as notebook
from tests.support.mongod import Mongod
from tests.support.replaying import from_the_top, recordings

RELEASE = Path(__file__).with_name("release-1")


@pytest.mark.parametrize("attended", [True, False])
def test_its_recordings_replay_still_signed_and_the_conversation_goes_on(both, attended):
    shutil.copytree(RELEASE / "recordings", both.folder / ".auggie")
    shutil.copytree(RELEASE / "home", both.root / "home", ignore=shutil.ignore_patterns("keys.*"))
    kernel = both.kernel()
    # It was recorded without pyarrow, and format 1 tells the two kinds of text column apart.
    kernel.value("__import__('pandas').set_option('mode.string_storage', 'python')")
    for source, cell in zip(notebook.CELLS, notebook.run(kernel, attended=attended), strict=True):
        assert ("replayed from" in cell.text) == source.startswith("%%auggie"), cell.error
        assert "not made here" not in cell.text
        assert "out of date" not in cell.text
    assert kernel.value(notebook.RESULT) == notebook.EXPECTED
    assert not both.model.requests
    upgraded = [json.loads(path.read_text()) for path in recordings(kernel)]
    assert [each["format"] for each in upgraded] == [FORMAT] * 6
    from_the_top(kernel)
    for source, cell in zip(notebook.CELLS, notebook.run(kernel, attended=attended), strict=True):
        assert ("replayed from" in cell.text) == source.startswith("%%auggie"), cell.error
        assert "⚠" not in cell.text
    assert not both.model.requests
    kernel.run("%%auggie\nAnd now?")
    assert "It is called total." in both.model.requests[-1].text


def test_its_keys_open_and_survive_a_new_login(tmp_path):
    shutil.copytree(RELEASE / "home", tmp_path / "home")
    released = json.loads((RELEASE / "home/keys.json").read_text())["keys"]
    assert saved_logins().by_variable == released
    save_login("zai", "new")
    assert saved_logins().by_variable == released
    assert saved_logins().by_provider == {"anthropic": "made-up-for-anthropic", "zai": "new"}


def test_its_documents_open_whole_and_take_the_same_export_again(tmp_path):
    released = [*map(json.loads, (RELEASE / "documents.jsonl").read_text().splitlines())]
    session = sessions.read_session(RELEASE / "session.jsonl")
    with Mongod(tmp_path) as server:
        stored = server.client.cosmos_sdk.sessions
        stored.insert_many(released)
        read_back = sessions.redact(each["entry"] for each in stored.find({"entry": {"$ne": None}}))
        assert [each.id for each in read_back] == [each.id for each in session.entries]
        mongo.MongoSink(server.client).write(session)
        assert list(stored.find()) == released
