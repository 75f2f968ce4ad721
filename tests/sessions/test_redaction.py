import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cosmos_notebook.errors import UsageError
from cosmos_notebook.masking.patterns import mask_secrets
from cosmos_notebook.sessions import RedactionPolicy, cost_report, parse_session, redact
from tests.support.sessions import answer, call, chained, result, text_of

TAIL = "LEAK" + "a1B2c3D4" * 4
SECRETS = [
    f"sk-ant-api03-{TAIL}",
    f"ghp_{TAIL}",
    "AKIALEAK" + "A1B2" * 3,
    f"xoxb-1234-{TAIL}",
    f"eyJ{TAIL}.{TAIL}.{TAIL}",
    "-----BEGIN RSA PRIVATE KEY-----\nLEAK\n-----END RSA PRIVATE KEY-----",
    "postgres://ada:LEAK@db/sales",
    "redis://:p@ssLEAK@db",
    "export DB_PASSWORD=LEAK",
    "API_KEY='LEAK two' ./run",
    '{"password": "LEAK \\" LEAK"}',
    '"{\\"client_secret\\": \\"LEAK\\"}"',
    "db:\n  password: LEAK\n",
    'token: str = "LEAK"',
    "connect(password='LEAK')",
    "os.environ['OPENAI_API_KEY'] = 'LEAK'",
    "curl -H 'Authorization: Bearer LEAKLEAK1'",
    '{"password":\xa0"LEAK"}',
    "mysql --password LEAK",
    "redis_pass=LEAK",
    "keystorePass: LEAK",
    "db_password='$ecretLEAK1'",
    "OPENAI_API_KEY_PROD=LEAK",
    'password2 = "LEAK"',
    'connect(uid="bob", pwd="LEAK")',
    "Driver={ODBC Driver 18};Server=db;UID=bob;PWD=LEAK;Encrypt=yes",
    "Server=db;Uid=bob;Pwd={a;LEAK};",
    "DefaultEndpointsProtocol=https;AccountName=a;AccountKey=LEAK==;",
    "curl -u bob:LEAK https://example.org",
    "curl --user 'bob:LEAK' https://example.org",
    "tool --api-key LEAK --fast",
    "tool --client-secret=LEAK",
    'os.environ.get("DB_PASSWORD", "LEAK")',
    "os.getenv('API_TOKEN', default='LEAK')",
    "PGPASSWORD=LEAK psql",
    f"AZURE_OPENAI_KEY={TAIL}",
    "aws_secret_access_key = LEAK",
    "https://example.org/v1?api_key=LEAK&page=2",
    f"hf_{TAIL}",
    f"AIza{TAIL[:35]}",
]
ORDINARY = [
    "claude-sonnet-4-5-20250929 and acme/large-2-5-preview-20260115",
    "/srv/reports/2026/quarterly_revenue_by_region_final_v2.parquet",
    "3f2b8c1e-9d4a-4f6b-8a2c-1e5d7f9b3c6a 9b1c2d3e4f5a6b7c8d9e0f1a2b3c4d5e6f7a8b9c",
    "The token is sent once. Reset your password: it has expired.",
    "max_tokens=4096, task-management-and-risk-assessment-2026",
    "password = getpass()\napi_key = os.environ['KEY']\nf(token=token)",
    "pad_token = '<pad>'; first_pass = 3",
    "https://example.org:8080/a@b",
    'password = "$DB_PASSWORD"; secret = f"{secret}"',
    "PWD=/home/ada",
    "{'token': 'hello', 'next_token': 'world'}",
    "token: expired",
    "password_file = '/run/secrets/db'; token_count = 1200; api_key_name = 'primary'",
    "PRIMARY_KEY = 'order_id'; sort(key='total')",
    "docker run -u 1000:1000 curl",
    'os.environ.get("DB_HOST", "localhost")',
    "columns = ('password', 'email')",
    "tool --token-file path.txt",
    "if password == other: pass",
    "tokenizer = 'bert-base-uncased'",
]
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


@pytest.mark.parametrize("text", SECRETS)
def test_a_secret_is_masked(text):
    assert "LEAK" not in mask_secrets(f"Look:\n{text}\nThanks.")
    assert mask_secrets(f"Look:\n{text}\nThanks.").endswith("\nThanks.")


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left(text):
    assert mask_secrets(text) == text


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
