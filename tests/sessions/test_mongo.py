import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pymongo import MongoClient

from cosmos_notebook.errors import ExportError, UsageError
from cosmos_notebook.sessions import RedactionPolicy, SessionSink, parse_session, watch_session
from cosmos_notebook.sessions.mongo import MongoSink
from tests.support.mongod import Mongod
from tests.support.sessions import answer, call, chained, text_of, working_session
from tests.support.waiting import until
from tests.support.world import calls

SESSION = parse_session(text_of(working_session(50)))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Mongod(tmp_path_factory.mktemp("mongod")) as server:
        yield server


@pytest.fixture
def stored(server):
    server.client.drop_database("cosmos_sdk")
    return server.client.cosmos_sdk.sessions


def check(stored, count):
    """There are this many entries, and the rollup equals the published aggregation."""
    [rollup] = stored.find({"kind": "session-rollup"})
    assert stored.count_documents({}) - 1 == rollup["entryCount"] == count
    sums = {"cost": {"$sum": "$usage.cost"}, "tokens": {"$sum": "$usage.totalTokens"}}
    spending = {"$match": {"kind": {"$exists": False}, "usage": {"$exists": True}}}
    groups = stored.aggregate([spending, {"$group": {"_id": "$model", **sums}}])
    assert {g["_id"]: (pytest.approx(g["cost"]), g["tokens"]) for g in groups} == {
        each["model"]: (each["cost"], each["tokens"]) for each in rollup["perModel"]
    }
    return rollup


def test_the_documents(server, stored):
    sink = MongoSink(client=server.client)
    assert isinstance(sink, SessionSink)
    sink.write(SESSION)
    rollup = check(stored, 200)
    assert (rollup["totalCost"], rollup["totalTokens"]) == (pytest.approx(15), 100_000)
    assert (rollup["perModel"][0]["provider"], rollup["perModel"][0]["modelId"]) == (
        "acme",
        "large",
    )
    document = stored.find_one({"sessionId": "s1", "entryId": "e1"}, {"_id": 0, "spendId": 0})
    assert document.pop("entry") == SESSION.entries[1].to_wire()
    tokens = {"input": 700, "output": 200, "cacheRead": 100, "cacheWrite": 0, "totalTokens": 1000}
    assert document == {
        "format": 1,
        "sessionId": "s1",
        "entryId": "e1",
        "parentId": "e0",
        "entryType": "message",
        "timestamp": "2026-03-01T09:00:00Z",
        "model": "acme/large",
        "toolName": "read",
        "usage": tokens | {"cost": 0.25},
    }
    assert "def total" not in str(list(stored.find()))
    assert any(index.get("unique") for index in stored.list_indexes())


@pytest.mark.parametrize("size", [1, 7, 200])
def test_batches_repeats_and_new_sinks_never_duplicate(stored, size):
    for start in range(0, 60, size):
        MongoSink(stored, session_id="s1").write(SESSION.entries[start : start + size])
        check(stored, min(start + size, 200))
    for _ in range(2):
        MongoSink(database=stored.database).write(SESSION)
        check(stored, 200)


@pytest.mark.slow
def test_two_writers_at_once(stored):
    def export(entries):
        sink = MongoSink(collection=stored, session_id="s1")
        together.wait()
        for start in range(0, 200, 5):
            sink.write(entries[start : start + 5])

    together = threading.Barrier(2)
    for other in (SESSION.entries, SESSION.entries[::-1]):
        stored.drop()
        with ThreadPoolExecutor() as threads:
            list(threads.map(export, [SESSION.entries, other]))
        check(stored, 200)


def test_awkward_values_are_stored_safely(stored):
    deep = {}
    for _ in range(150):
        deep = {"a": deep}
    odd = call("x", **{"$set": {"a.b": 2**70, "": "\0"}, "deep": deep})
    huge = {"type": "text", "text": "é" * 9_000_000}
    MongoSink(stored, session_id="$s").write(
        chained([answer(0, content=[odd]), answer(1, content=[huge])])
    )
    assert check(stored, 2)["totalCost"] == 0.5
    first, second = stored.find({"entryId": {"$exists": True}}).sort("entryId")
    arguments = first["entry"]["message"]["content"][1]["arguments"]
    assert arguments["%24set"] == {"a%2Eb": str(2**70), "": "\0"}
    assert second["truncated"]
    assert "characters cut" in second["entry"]["payload"]


@pytest.mark.slow
def test_a_server_killed_mid_export_raises_and_a_retry_completes(tmp_path):
    with (
        Mongod(tmp_path) as server,
        MongoClient(server.url, serverSelectionTimeoutMS=500) as client,
    ):
        stored, admin = server.client.cosmos_sdk.sessions, server.client.admin
        MongoSink(stored, session_id="s1").write(SESSION.entries[:1])
        admin.command("configureFailPoint", "hangDuringBatchUpdate", mode={"skip": 50})
        sink = MongoSink(client)
        with ThreadPoolExecutor() as threads:
            export = threads.submit(sink.write, SESSION)
            until(lambda: stored.count_documents({}) > 50)
            server.kill()
            assert isinstance(export.exception(), ExportError)
        server.start()
        until(lambda: client.topology_description.has_writable_server())
        sink.flush()
        check(stored, 200)


def test_a_user_who_may_not_create_indexes_can_export(tmp_path, caplog):
    with Mongod(tmp_path, "--auth") as server:
        server.client.admin.command("createUser", "owner", pwd="x", roles=["root"])
        with MongoClient(server.url, username="owner", password="x") as owner:
            where = {"db": "cosmos_sdk", "collection": ""}
            may = [{"resource": where, "actions": ["find", "insert", "update"]}]
            owner.admin.command("createRole", "writing", privileges=may, roles=[])
            owner.admin.command("createUser", "writer", pwd="x", roles=["writing"])
        with MongoClient(server.url, username="writer", password="x") as writer:
            for _ in range(2):
                MongoSink(writer).write(SESSION)
            check(writer.cosmos_sdk.sessions, 200)
    assert "without an index" in caplog.text


def test_a_live_session_streams_in(both, stored):
    client, sink = both.client(), MongoSink(stored)
    batches = watch_session(client.get_state().data.session_file, poll_interval=0.01)
    count = 0
    for turns in (1, 2):
        client.prompt_and_wait("Hello")
        while stored.count_documents({"usage": {"$exists": True}}) < turns:
            sink.write(batch := next(batches))
            count += len(batch)
        assert check(stored, count)["totalTokens"] == 120 * turns


def test_export_from_a_notebook(kernel, server, stored):
    kernel.model.say(calls("python", code="'LE' + 'AK'"))
    kernel.run("%%auggie --approve auto\nGo")
    kernel.run(f"import pymongo\nmongo = pymongo.MongoClient({server.url!r})")
    assert "redacted" in kernel.run("%auggie export --mongo mongo\nmongo.close()").text
    assert stored.find_one({"kind": "session-rollup"})["totalTokens"] == 240
    assert "LEAK" not in str(list(stored.find()))


def test_a_url_or_no_redaction_is_refused(stored):
    with pytest.raises(UsageError, match="never a URL"):
        MongoSink("mongodb://127.0.0.1")
    with pytest.raises(UsageError, match="at least one"):
        MongoSink(stored, redaction_policy=RedactionPolicy("off", "off", "off"))


def test_without_the_extra_the_install_command_is_named():
    script = "import sys; sys.modules['pymongo'] = None; import cosmos_notebook.sessions.mongo"
    failed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install pymongo" in failed.stderr


def test_a_refusal_names_its_cause_and_the_fix(server, stored):
    stranger = MongoClient(server.url, username="nobody", password="wrong")
    with stranger, pytest.raises(ExportError, match="Check the client's user, password"):
        MongoSink(stranger).write(SESSION)
    too_large = {"failCommands": ["insert"], "errorCode": 10334}
    server.client.admin.command(
        "configureFailPoint", "failCommand", mode={"times": 1}, data=too_large
    )
    with pytest.raises(ExportError, match=r"too large.*Leave its entry out"):
        MongoSink(stored).write(SESSION)


@pytest.mark.parametrize("size", [1, 4])
def test_a_copied_message_counts_once_in_whichever_batch_it_comes(stored, size):
    entries = chained([answer(0), answer(1), answer(1), answer(2)])
    for _ in range(2):
        for start in range(0, 4, size):
            MongoSink(stored, session_id="s1").write(entries[start : start + size])
        rollup = check(stored, 4)
        assert (rollup["totalCost"], rollup["format"]) == (0.75, 2)
    assert stored.find_one({"entryId": "e2"})["copyOf"] == "e1"


def test_an_undone_turn_is_marked_and_paid_for_but_its_words_are_not_sent(
    one_kernel, server, stored
):
    kernel = one_kernel
    export = "%auggie export --mongo mongo"
    kernel.run(f"import pymongo\nmongo = pymongo.MongoClient({server.url!r})")
    kernel.run("%%auggie\nKept", "a")
    kernel.run("%%auggie\nExported, then undone", "b")
    kernel.run(export)
    kernel.run("%auggie undo")
    kernel.run("%%auggie\nNever exported", "c")
    kernel.run("%auggie undo")
    kernel.run(export)
    said = kernel.run(f"{export}\nmongo.close()").text
    count = stored.count_documents({"kind": {"$exists": False}})
    assert f"{count} documents, {stored.count_documents({'undone': True})} of them" in said
    assert check(stored, count)["totalTokens"] == 120 * len(kernel.model.requests) == 360
    undone = str(list(stored.find({"undone": True})))
    assert "Exported, then undone" in undone
    assert "Kept" not in undone
    assert "Never exported" not in str(list(stored.find()))
