import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cosmos_notebook.masking.patterns import mask_secrets, mask_values
from tests.support.secrets import ORDINARY, SECRETS

SETTINGS = {
    "alone": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "json": lambda text: json.dumps({"text": text}, ensure_ascii=False),
    "added": lambda text: re.sub(r"(?m)^", "+", text),
    "removed": lambda text: re.sub(r"(?m)^", "-", text),
    "numbered": lambda text: re.sub(r"(?m)^", "    12\t", text),
    "grep": lambda text: re.sub(r"(?m)^", "src/a.py:12:", text),
}


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("text", SECRETS)
def test_a_secret_is_masked_and_nothing_else(text, setting):
    hidden = []

    def hide(secret):
        hidden.append(secret)
        return "***"

    original = SETTINGS[setting](f"Look:\n{text}\nThanks.")
    masked = mask_secrets(original, hide)
    assert "LEAK" not in masked
    assert "Thanks." in masked
    assert hidden
    assert all("LEAK" in secret for secret in hidden)
    assert re.sub(r"\*\*\*", lambda _: hidden.pop(0), masked) == original


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left(text, setting):
    original = SETTINGS[setting](f"Look:\n{text}\nThanks.")
    assert mask_secrets(original) == original


@pytest.mark.parametrize(
    "masked",
    [
        "mysql -u root -p*** sales",
        "sshpass -p *** ssh -p 22 host",
        "postgresql://ada:***@db/sales?by=a@b",
        'user, password = "bob", "***"',
        'password: Optional[str] = (\r\n  "***"\r\n)',
        "connect(password=***)",
        r'"A=1\nDB_PASSWORD=***\nB=2"',
    ],
)
def test_the_text_around_a_secret_is_kept(masked):
    assert mask_secrets(masked.replace("***", "x7/Qz")) == masked


@pytest.mark.parametrize("key", ["SK" + "0a" * 16, "dapi" + "0a" * 16, "0a" * 16 + "-us12"])
def test_a_hexadecimal_key_is_masked(key):
    assert mask_secrets(f"Use {key} here.") == "Use *** here."


def test_codes_and_statuses_are_data_but_a_short_password_is_not():
    data = {"text": "invalid_token: 401", "invalid_token": 401, "access_token": "expired"}
    assert mask_values(data) == data
    assert mask_values({"password": 1234}) == {"password": "***"}
    assert mask_values({"expired_token": "a1B2c3D4e5"}) == {"expired_token": "***"}


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from([*SECRETS, *ORDINARY, *" \n\"'=:*\\"]), max_size=6),
    st.sampled_from(["***", "[redacted]", "sha256:0123456789abcdef"]),
)
def test_masking_twice_changes_nothing(pieces, placeholder):
    once = mask_secrets("".join(pieces), lambda _: placeholder)
    assert mask_secrets(once, lambda _: placeholder) == once
