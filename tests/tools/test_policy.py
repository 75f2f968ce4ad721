import ntpath
from pathlib import PureWindowsPath

import pytest

from cosmos_notebook.agents.pi.calls import action_of
from cosmos_notebook.masking.known import Masker
from cosmos_notebook.tools.approval import preview_of
from cosmos_notebook.tools.policy import TO_ADD_A_CELL, decide
from cosmos_notebook.turns.paths import is_of_another_system
from cosmos_notebook.turns.turn import ToolCall


@pytest.mark.parametrize(
    ("mode", "decisions"),
    [("ask", "allow allow ask"), ("auto", "allow allow allow"), ("read-only", "allow deny deny")],
)
def test_looking_an_allowed_tool_and_another(mode, decisions):
    assert [
        decide(rights, mode, {"bash"}) for rights in (set(), {"bash"}, {"bash", "new"})
    ] == decisions.split()


@pytest.mark.parametrize(
    ("path", "inside"),
    [
        (r"data\a.csv", True),
        (r"c:\WORK\a.csv", True),
        (r"..\a.csv", False),
        (r"data\..\..\a.csv", False),
        (r"D:\work\a.csv", False),
        (r"\\server\share\a.csv", False),
        ("/c/other/a.csv", False),
    ],
)
def test_a_windows_path_is_judged_by_its_own_rules(path, inside):
    folder = PureWindowsPath(r"C:\work")
    meant = PureWindowsPath(ntpath.normpath(folder / path))
    assert (meant.is_relative_to(folder) and not is_of_another_system(path, folder)) == inside


def preview(folder, name, **arguments):
    call = ToolCall("1", name, arguments, action=action_of(name, arguments, folder))
    return preview_of(call, folder, Masker())


def test_a_drive_is_never_taken_for_a_name_in_the_folder(tmp_path):
    shown = preview(tmp_path, "write", path=r"C:\Users\ada\a.txt", content="new")
    assert "outside the working folder" in shown.message


@pytest.mark.parametrize(
    "name",
    [
        *(".env", ".ENV.local", "prod.env", "id_ed25519", "tls/server.key", "credentials.json"),
        *("gcp-service-account.json", ".streamlit/secrets.toml", ".aws/config", ".netrc"),
        *("link", "k.txt"),
    ],
)
def test_reading_a_file_of_secrets_needs_a_yes(tmp_path, name):
    (tmp_path / "link").symlink_to(".env")
    (tmp_path / "k.txt").write_text("-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA")
    shown = preview(tmp_path, "read", path=name)
    assert shown.rights == {f"read {name}"}
    assert "may hold secrets" in shown.message


@pytest.mark.parametrize(
    "name", [".env.example", "id_rsa.pub", "environment.yml", "secretary.csv", "tokens.csv"]
)
def test_reading_its_look_alike_needs_none(tmp_path, name):
    assert not preview(tmp_path, "read", path=name).rights


def test_a_cell_is_added_unasked_but_never_under_read_only():
    decisions = [decide({TO_ADD_A_CELL}, mode, set()) for mode in ("ask", "auto", "read-only")]
    assert decisions == ["allow", "allow", "deny"]


def test_the_question_about_a_read_is_plain(tmp_path):
    shown = preview(tmp_path, "read", path=".env")
    assert (shown.title, shown.text) == ("Read .env?", str(tmp_path / ".env"))
