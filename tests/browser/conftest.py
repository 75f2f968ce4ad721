import pytest

from cosmos_notebook.testing import Reply
from tests.support.browser import Jupyter
from tests.support.tools import DIALOGS
from tests.support.world import World


@pytest.fixture(scope="module")
def jupyter(tmp_path_factory, pi, from_a_wheel):
    with World(tmp_path_factory.mktemp("jupyter"), pi) as world:
        extensions = world.with_extensions("rpc-demo.ts", DIALOGS)
        yield world.keep(Jupyter(world, **extensions, **from_a_wheel))


@pytest.fixture(params=["lab", "notebook"])
def app(request):
    return request.param


@pytest.fixture
def model(jupyter):
    jupyter.world.model._queued.clear()
    jupyter.world.model.script = lambda _: Reply("A scripted answer.")
    return jupyter.world.model
