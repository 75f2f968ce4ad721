"""Secrets learnt in one place are hidden in every other, and well-known defaults are not."""

import reprlib
from collections import namedtuple
from dataclasses import dataclass
from types import SimpleNamespace

import pandas as pd
import polars as pl
import pydantic
import pytest

from cosmos_notebook.kernel.secrets import secrets_held_by
from cosmos_notebook.masking.files import masked_from_line, secrets_kept_in
from cosmos_notebook.masking.known import Masker

SECRET = "Zq81Kw43Lm95"


@pytest.mark.parametrize("value", ["postgres", "Administrator", "my-secret-pw", "12345678"])
def test_a_commonplace_value_is_hidden_only_beside_its_name(value):
    masked = Masker([value])(f"DB_PASSWORD={value}\nuse {value}")
    assert masked == f"DB_PASSWORD=***\nuse {value}"


def test_a_password_that_is_a_plain_word_is_hidden_without_its_name():
    mask = Masker(secrets_held_by([("db_password", "swordfish")]))
    assert mask("swordfish\nIt is swordfish. ['swordfish']") == "***\nIt is ***. ['***']"


def test_a_value_of_words_is_hidden_only_as_a_whole_token():
    mask = Masker(["sales_2024", SECRET, "xkqzvbnmw"])
    assert mask("presales_2024 sales_20245") == "presales_2024 sales_20245"
    assert mask("a\\nsales_2024 %3Dsales_2024 \x1b[1msales_2024") == "a\\n*** %3D*** \x1b[1m***"
    assert mask(f"x{SECRET}y xkqzvbnmw") == "x***y ***"


@pytest.mark.parametrize("library", [pd, pl])
def test_a_long_value_is_hidden_when_it_is_shown_cut(library):
    long = SECRET * 8
    frame = library.DataFrame({"user": ["bob"], "password": [long]})
    mask = Masker(secrets_held_by([("frame", frame)]))
    for shown in (repr(frame), frame._repr_html_(), reprlib.repr(long)):
        assert "Kw43" in shown
        assert "Kw43" not in mask(shown)


@dataclass(slots=True)
class Slotted:
    password: str


class Settings(pydantic.BaseModel):
    password: pydantic.SecretStr


@pytest.mark.parametrize(
    "value",
    [
        SimpleNamespace(db=SimpleNamespace(password=SECRET)),
        Slotted(SECRET),
        Settings(password=SECRET),
        namedtuple("Login", "user password")("bob", SECRET),
        type("Config", (), {"DB_PW": SECRET}),
        pd.Series({"host": "db", "password": SECRET}),
        {"envs": [{"db": {"password": SECRET}}]},
    ],
)
def test_secrets_are_found_inside_objects(value):
    assert SECRET in secrets_held_by([("settings", value)])


def test_looking_runs_none_of_the_users_code():
    ran = []

    class Watched:
        __dict__ = property(lambda self: ran.append("dict"))
        password = property(lambda self: ran.append("property"))

        def __getattribute__(self, name):
            ran.append(name)

    loop = {"watched": Watched(), "password": SECRET}
    loop["loop"] = loop
    assert SECRET in secrets_held_by([("loop", loop)])
    assert not ran


def test_a_settings_file_is_learnt_again_when_it_changes(tmp_path):
    for value in (SECRET, f"new-{SECRET}"):
        (tmp_path / "config.yaml").write_text(f"api_key: >-\n  {value}\n")
        assert list(secrets_kept_in(tmp_path)) == [value]


def test_the_rest_of_a_file_is_masked_in_the_light_of_its_start(tmp_path):
    (path := tmp_path / "logins.csv").write_text("user,password\nbob,cat\nada,dog\n\nThe end.")
    assert masked_from_line(path, 3, Masker()) == "ada,***\n\nThe end."
    assert masked_from_line(path, 4, Masker()) is None


@pytest.mark.parametrize(
    ("name", "line", "masked"),
    [
        (".env", "DB_PASSWORD=k7&Qw9zLp2xVt4", "DB_PASSWORD=***"),
        (".env", "export SMTP_PASSWORD=abcd efgh ijkl mnop", "export SMTP_PASSWORD=***"),
        (".env", "ADMIN_PASSWORD=Xk9(mP2vLq8wZr # prod", "ADMIN_PASSWORD=*** # prod"),
        ("config.ini", "password = Blue.Falcon77", "password = ***"),
        ("config.ini", "password = Gh72kdLq01aa ; prod", "password = *** ; prod"),
        ("config.yaml", "  - password: Tr7[ab9Kq2z", "  - password: ***"),
        ("config.yaml", "password: ${DB_PASSWORD}", "password: ${DB_PASSWORD}"),
        ("config.yaml", "title: Blue.Falcon77", "title: Blue.Falcon77"),
    ],
)
def test_an_unquoted_setting_runs_to_the_end_of_its_line(tmp_path, name, line, masked):
    (tmp_path / name).write_bytes(f"{line}\r\n".encode())
    assert Masker(secrets_kept_in(tmp_path))(line) == masked


@pytest.mark.parametrize("library", [pd, pl])
def test_any_rows_of_a_printed_frame_are_masked(library):
    columns = {
        "user name": ["ada l", "bob"],
        "password": ["Pw1", "two Pw"],
        "api_key": [SECRET] * 2,
    }
    shown = f"Look:\n{library.DataFrame(columns | {'city': ['Lima', 'Oslo']})}\nThanks."
    masked = Masker()(shown)
    assert masked == shown.replace("two Pw", "***").replace("Pw1", "***").replace(SECRET, "***")


def test_the_keys_that_join_tables_are_no_secrets():
    frame = pd.DataFrame({"ORDER_KEY": ["10002345"], "CUSTOMER_KEY": ["9b1c2d3e" * 4]})
    assert Masker(secrets_held_by([("orders", frame)]))(str(frame)) == str(frame)


@pytest.mark.parametrize("name", ["subscription_key", "account_key", "APP_KEY", "HMAC_KEY"])
@pytest.mark.parametrize("value", ["9b1c2d3e" * 4, "83749201837465920183"])
def test_a_key_that_opens_something_is_masked_in_a_column(name, value):
    assert Masker()(f"name,{name}\nprod,{value}\n") == f"name,{name}\nprod,***\n"


def test_statistics_of_a_secret_column_are_left():
    frame = pd.DataFrame({"n": [1, 2], "password": [1234, None]})
    for shown in (str(frame.isna()), str(frame.describe())):
        assert Masker()(shown) == shown
