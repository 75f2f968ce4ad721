from pathlib import PureWindowsPath

import pytest

from cosmos_notebook.client.turn import ToolCall
from cosmos_notebook.tools.approval import preview_of
from cosmos_notebook.tools.policy import decide, plain_path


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
    found = plain_path({"path": path}, folder := PureWindowsPath(r"C:\work"))
    assert bool(found and found.is_relative_to(folder)) == inside


def test_a_drive_is_never_taken_for_a_name_in_the_folder(tmp_path):
    call = ToolCall("1", "write", {"path": r"C:\Users\ada\a.txt", "content": "new"})
    assert "outside the working folder" in preview_of(call, tmp_path).message
