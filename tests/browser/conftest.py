import os
import subprocess
import sys

import pytest

from cosmos_notebook.testing import Reply
from tests.support.browser import Jupyter
from tests.support.tools import DIALOGS, ROOT
from tests.support.world import World


@pytest.fixture(scope="session")
def from_a_wheel(tmp_path_factory):
    """The variables that put a wheel's package and front-end extension before the checkout's."""
    site = tmp_path_factory.mktemp("site")
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-compile",
        "--target",
        site,
        ROOT,
    ]
    subprocess.run(pip, check=True)
    assert (site / "share/jupyter/labextensions/cosmos-notebook/modules/entry.js").exists()
    return {"PYTHONPATH": os.fspath(site), "JUPYTER_PATH": os.fspath(site / "share/jupyter")}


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
