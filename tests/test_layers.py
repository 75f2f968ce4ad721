import re

from cosmos_notebook.client.commands import Commands
from tests.support.tools import ROOT


def test_no_wire_command_is_called_outside_the_client_and_the_agent():
    ours_too = {"abort", "clone", "compact", "export_html", "prompt", "send", "steer"}
    commands = "|".join(sorted({name for name in vars(Commands) if name[0] != "_"} - ours_too))
    wire = re.compile(
        rf"\.(?:{commands}|prompt_and_wait|ask_bridge)\(|\.connection\.\w+\(|\.process\.\w+\("
    )
    package = ROOT / "cosmos_notebook"
    users = {
        path.parts[len(package.parts)]
        for path in package.rglob("*.py")
        if wire.search(path.read_text())
    }
    assert users <= {"agent", "client"}
    assert "agent" in users
