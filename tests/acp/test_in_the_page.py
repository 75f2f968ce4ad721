"""A real ACP agent in JupyterLab: a cell edit, the panel, and its own diff."""

import pytest
from playwright.sync_api import expect

from tests.support.acp_agents import AcpWorld
from tests.support.browser import Jupyter
from tests.support.world import calls

pytestmark = pytest.mark.agents


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "opencode"])
def test_a_cell_is_edited_from_the_panel_and_a_dialog_has_the_agents_diff(
    tmp_path, from_a_wheel, name
):
    with AcpWorld(tmp_path, name) as world:
        tab = world.keep(Jupyter(world, **from_a_wheel)).open("n.ipynb", ["1 / 0"])
        tab.finish(0)
        edit = calls("edit_cell", cell="id0", old="0", new="4", run=True)
        world.model.say(edit, world.writes("notes.txt", "mended\n"), "It is mended.")
        tab.say("Mend this")
        if name in ("codex", "gemini"):
            tab.choose("Yes")
        for shown in ("+1 / 4", "+mended"):
            expect(tab.latest.locator(".auggie-dialog")).to_contain_text(shown)
            tab.choose("Allow")
        tab.hear("It is mended.")
        tab.see(0, "0.25")
        expect(tab.panel.locator(".auggie-header")).to_contain_text(name)
        tab.choose("Undo this turn")
        tab.hear("Undone")
        assert (tab.sources(), (world.folder / "notes.txt").exists()) == (["1 / 0"], False)
