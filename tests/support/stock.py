"""Cells and model replies that several browser tests use."""

from tests.support.world import calls

LOAD = "%load_ext cosmos_notebook\n%config Auggie.replay = 'off'"
AUTO = "%%auggie --approve auto\nGo"
PYTHON = calls("python", code="x = 1")
EDIT = calls("edit_cell", cell="id1", source="a = 2")
