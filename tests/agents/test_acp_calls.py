"""Which of an ACP agent's calls are let through, to be approved at our own server."""

import pytest

from cosmos_notebook.agents.acp.calls import AgentCall

WRAPPED = {"server": "notebook", "tool": "python", "arguments": {}}


@pytest.mark.parametrize(
    ("fields", "is_ours"),
    [
        ({"rawInput": WRAPPED, "title": "notebook: python"}, True),
        ({"name": "mcp__notebook__python"}, True),
        ({"rawInput": WRAPPED, "name": "mcp__mail__send", "title": "mcp__mail__send"}, False),
        ({"rawInput": WRAPPED, "title": "mail_send"}, False),
        ({"rawInput": {"command": "x"}, "kind": "execute", "title": "notebook: python"}, False),
        ({"kind": "execute", "title": "notebook_python"}, False),
    ],
)
def test_the_model_cannot_pass_another_call_off_as_ours(fields, is_ours):
    assert AgentCall(fields).is_ours(["python"]) == is_ours
