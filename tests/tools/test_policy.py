import pytest

from cosmos_notebook.tools.policy import decide


@pytest.mark.parametrize(
    ("mode", "decisions"),
    [("ask", "allow allow ask"), ("auto", "allow allow allow"), ("read-only", "allow deny deny")],
)
def test_looking_an_allowed_tool_and_another(mode, decisions):
    assert [
        decide(rights, mode, {"bash"}) for rights in (set(), {"bash"}, {"bash", "new"})
    ] == decisions.split()
