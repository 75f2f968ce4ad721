import pytest

from tests.support.browser import Jupyter
from tests.support.tools import DIALOGS
from tests.support.world import World


@pytest.fixture(scope="module")
def jupyter(tmp_path_factory, pi):
    with World(tmp_path_factory.mktemp("jupyter"), pi) as world:
        yield world.keep(Jupyter(world, **world.with_extensions("rpc-demo.ts", DIALOGS)))
