"""The package, installed outside the checkout with only its own dependencies."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.kernel import Kernel
from tests.support.tools import ROOT
from tests.support.world import calls

COLAB = ["ipython==7.34.0", "ipykernel==6.17.1", "ipywidgets==7.7.1", "traitlets==5.7.1"]
COLAB += ["psutil==5.9.5", "jupyter-client==7.4.9", "notebook==6.5.7"]
TURN = """
get_ipython().run_line_magic('load_ext', 'cosmos_notebook')
get_ipython().run_cell_magic('auggie', '--approve auto', 'Go')
import cosmos_notebook
print(made, cosmos_notebook.__file__)
"""


@pytest.mark.parametrize(
    "source", ["colab", *(pytest.param(s, marks=pytest.mark.slow) for s in ("wheel", "git"))]
)
def test_it_installs_and_runs_a_turn_through_the_bridge(world, source):
    def run(*argv, cwd=world.root):
        return subprocess.check_output(argv, cwd=cwd, env=os.environ | world.env, text=True)

    copy, venv = world.root / "source", world.root / "venv"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "tests", "__pycache__"))
    if source != "git":
        run(sys.executable, "-m", "build", "--wheel", copy)
        [target] = copy.glob("dist/*.whl")
    else:
        git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "A copy"]):
            run(*git, *command)
        target = f"git+{copy.as_uri()}"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-compile"]
    run(*pip, *(COLAB if source == "colab" else ["-c", ROOT / "constraints.txt"]), target)
    shutil.rmtree(copy)
    world.model.say(calls("python", code="made = 6 * 7"))
    assert f"42 {venv}" in run(venv / "bin/ipython", "-c", TURN, cwd=world.folder)
    assert "install" in run(venv / "bin/cosmos-notebook", "--help")
    if source == "colab":
        kernel = world.keep(Kernel(world.folder, world.env, python=venv / "bin/python"))
        kernel.run("%load_ext cosmos_notebook")
        world.model.say(calls("python", code="made = 'asked'"), "Made.")
        cell = kernel.start("%%auggie\nAgain")
        kernel.type_in("y")
        assert "Made." in cell.wait().printed
        assert kernel.value("(made, __import__('IPython').__version__)") == ("asked", "7.34.0")
