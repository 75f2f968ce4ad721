import json
import threading
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cosmos_notebook.errors import SessionError
from cosmos_notebook.sessions import (
    RedactionPolicy,
    cost_report,
    parse_session,
    read_session,
    redact,
    watch_session,
)
from cosmos_notebook.sessions.documents import entry_document
from tests.support.fuzz import mutations
from tests.support.sessions import HEADER, answer, chained, text_of, working_session

ENTRIES = working_session(2)
CLEAN = text_of(ENTRIES).encode()


def ids(entries):
    return [entry.id for entry in entries]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + CLEAN,
        b"\n" + CLEAN.replace(b"\n", b"\n \n"),
        CLEAN.rstrip(),
        CLEAN + b'{"type": "message", "id": "h\xc3',
    ],
    ids=["crlf", "bom", "blank", "unended", "half-written"],
)
def test_a_file_as_it_is_really_saved_reads_the_same(saved):
    assert parse_session(saved) == parse_session(CLEAN)
    assert [entry.to_wire() for entry in parse_session(saved).entries] == ENTRIES


def test_a_damaged_line_is_reported_and_the_rest_is_read():
    lines = CLEAN.split(b"\n")
    lines[2] = lines[2][:30]
    session = parse_session(b"\n".join(lines))
    assert [problem.line for problem in session.problems] == [3]
    assert len(session.entries) == 7


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"a,b\n1,2\n", "first line"),
        (CLEAN.decode().encode("utf-16"), "UTF-16"),
        (CLEAN.replace(b"\n", b"\r"), "CR alone"),
    ],
    ids=["empty", "csv", "utf-16", "cr"],
)
def test_what_is_no_session_is_refused_by_name(tmp_path, content, cause):
    (path := tmp_path / "odd.jsonl").write_bytes(content)
    with pytest.raises(SessionError, match=f"odd.jsonl is not a session file.*{cause}"):
        read_session(path)


def test_version_1_gets_steady_ids_and_version_2_its_new_role():
    old = [{"type": "message", "message": {"role": role}} for role in ("user", "hookMessage")]
    old += [{"type": "compaction", "summary": "s", "firstKeptEntryIndex": 2}]
    text = text_of(old, {"type": "session", "id": "old"})
    first, second, compaction = (session := parse_session(text)).entries
    assert ids(session.entries) == ids(parse_session(text).entries) == ids(session.branch())
    assert (second.parent_id, compaction.first_kept_entry_id) == (first.id, second.id)
    assert second.message.role == "custom"
    assert parse_session(session.to_jsonl()).entries == session.entries


def test_the_tree_unknown_entries_and_the_last_queue_state():
    entries = chained([answer(0), {"type": "novel", "x": [1]}, answer(1)])
    entries[2]["parentId"] = "e0"
    queues = [{"type": "queue_state", "items": [number]} for number in (1, 2)]
    session = parse_session(text_of([queues[0], *entries, queues[1]]))
    assert ids(session.tree["e0"]) == ["e1", "e2"]
    assert ids(session.branch()) == ["e0", "e2"]
    assert (session.entries[1]["x"], session.queue_state.items) == ([1], [2])


def test_watching_through_absence_a_split_character_and_a_replacement(tmp_path):
    path, stop = tmp_path / "s.jsonl", threading.Event()
    assert not list(watch_session(path, idle_timeout=0))
    batches, cut = watch_session(path, poll_interval=0.01, stop=stop), CLEAN.index(b"\xc3") + 1
    threading.Timer(0.05, path.write_bytes, [CLEAN[:cut]]).start()
    assert ids(next(batches)) == ["e0"]
    with path.open("ab") as file:
        file.write(CLEAN[cut:])
    assert [entry.to_wire() for entry in next(batches)] == ENTRIES[1:]
    path.write_text(text_of(working_session(3), HEADER | {"id": "s2"}))
    batch = next(batches)
    assert (batch.header.id, len(batch)) == ("s2", 12)
    stop.set()
    assert not list(batches)


@settings(max_examples=400)
@given(st.binary() | mutations([[HEADER, *chained([answer(0), ENTRIES[1]["message"]])]]))
def test_any_damage_gives_a_usable_session_or_a_refusal(damaged):
    text = damaged if isinstance(damaged, bytes) else "\n".join(map(json.dumps, damaged))
    with suppress(SessionError):
        session = parse_session(text)
        assert len(redact(session).entries) == len(session.entries)
        assert len(cost_report(session).by("day")) <= 2
        for entry in session.branch():
            assert entry_document("s", entry, RedactionPolicy())["sessionId"] == "s"
