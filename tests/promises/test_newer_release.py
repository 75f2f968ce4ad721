"""What a later release has stored is named as such, and left alone."""

import json

import pytest

from cosmos_notebook import sessions
from cosmos_notebook.agents.keys import keys_file, save_login
from cosmos_notebook.errors import NewerFormat
from cosmos_notebook.sessions.mongo import MongoSink
from tests.promises.test_release_1 import RELEASE
from tests.support.mongod import Mongod
from tests.support.replaying import recordings


def test_a_recording_outlives_new_answers_to_its_question_and_their_pruning(one_kernel):
    one_kernel.run("%%auggie\nHello", "a")
    [path] = recordings(one_kernel)
    path.write_text(newer := json.dumps(json.loads(path.read_text()) | {"format": 99}))
    said = one_kernel.run("%%auggie\nHello", "a").text
    assert "written by a newer cosmos-notebook" in said
    assert "damaged" not in said
    assert "replayed from" in one_kernel.run("%%auggie\nHello", "a").text
    for number in range(21):
        one_kernel.run(f"%%auggie\nWording {number}", "a")
    assert path.read_text() == newer


def test_a_login_leaves_the_keys():
    keys_file().parent.mkdir()
    keys_file().write_text(newer := '{"format": 99, "keys": {"zai": "old"}, "vault": "work"}')
    with pytest.raises(NewerFormat, match=r"keys\.json was written by a newer"):
        save_login("anthropic", "new")
    assert keys_file().read_text() == newer


def test_an_export_leaves_the_documents(tmp_path):
    session = sessions.read_session(RELEASE / "session.jsonl")
    with Mongod(tmp_path) as server:
        stored = server.client.cosmos_sdk.sessions
        MongoSink(stored).write(session)
        stored.update_many({}, {"$set": {"format": 99}})
        with pytest.raises(NewerFormat, match=session.header.id):
            MongoSink(stored).write(session)
        assert stored.distinct("format") == [99]
