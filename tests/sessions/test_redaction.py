import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cosmos_notebook.errors import UsageError
from cosmos_notebook.sessions import RedactionPolicy, cost_report, parse_session, redact
from tests.support.secrets import ORDINARY, SECRETS
from tests.support.sessions import answer, call, chained, result, text_of

PRIVATE = chained(
    [
        answer(0, content=[call("write", path="a.py", content="LEAK")]),
        answer(
            1, content=[call("edit", path="b.py", edits=[{"oldText": "LEAK", "newText": "LEAK"}])]
        ),
        answer(2, content=[call("str-replace-editor", path="c.py", old_str_1="LEAK")]),
        answer(3, content=[call("save-file", path="d.py", file_content="LEAK")]),
        answer(4, content=[call("bash", command="TOKEN=LEAK make")]),
        result("LEAK", details={"diff": "LEAK", "LEAK": 1}),
        result("", content=[{"type": "image", "data": "LEAK", "mimeType": "image/png"}]),
        {"role": "bashExecution", "command": "cat x", "output": "LEAK"},
        {"type": "custom_message", "customType": "cosmos-context", "content": "LEAK"},
        {"role": "user", "content": "<notebook-context>\nLEAK\n</notebook-context>\n\nWhy?"},
        {"type": "novel", "inside": [result("LEAK")], "api_key": "LEAK"},
    ]
)
modes = st.sampled_from(["strip", "mask", "hash", "off"])


def test_the_default_keeps_what_was_done_and_spent():
    session = parse_session(text_of(PRIVATE))
    before, cleaned = copy.deepcopy(session), redact(session)
    assert session == before
    assert "LEAK" not in cleaned.to_jsonl()
    for kept in ("a.py", "b.py", "c.py", "d.py", "save-file", "call_1", "make", "cat x", "Why?"):
        assert kept in cleaned.to_jsonl()
    assert cost_report(cleaned) == cost_report(session)


def test_each_mode():
    shown = [
        redact(chained([result("data")]), RedactionPolicy(tool_results=mode))[0].message.text
        for mode in ("strip", "mask", "hash", "off")
    ]
    assert shown == ["[redacted]", "***", "sha256:3a6eb0790f39ac87", "data"]
    with pytest.raises(UsageError, match="strip, mask, hash or off"):
        RedactionPolicy(secrets="hide")


@settings(max_examples=300)
@given(
    modes, modes, modes, st.lists(st.sampled_from([*SECRETS, *ORDINARY, *" \n\"'=:"]), max_size=5)
)
def test_redacting_twice_changes_nothing(results, files, secrets, pieces):
    policy = RedactionPolicy(results, files, secrets)
    once = redact([*PRIVATE, *chained([{"role": "user", "content": "".join(pieces)}])], policy)
    assert json.dumps([e.to_wire() for e in redact(once, policy)]) == json.dumps(
        [e.to_wire() for e in once]
    )
