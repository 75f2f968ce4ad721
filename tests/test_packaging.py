"""The package, installed outside the checkout with only its own dependencies."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.tools import ROOT
from tests.support.world import calls

TURN = """
get_ipython().run_line_magic('load_ext', 'cosmos_notebook')
get_ipython().run_cell_magic('auggie', '--approve auto', 'Go')
import cosmos_notebook
print(made, cosmos_notebook.__file__)
"""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_runs_a_turn_through_the_bridge(world, source):
    def run(*argv, cwd=world.root):
        return subprocess.check_output(argv, cwd=cwd, env=os.environ | world.env, text=True)

    copy, venv = world.root / "source", world.root / "venv"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "tests", "__pycache__"))
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", copy)
        [target] = copy.glob("dist/*.whl")
    else:
        git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "A copy"]):
            run(*git, *command)
        target = f"git+{copy.as_uri()}"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-compile"]
    run(*pip, "-c", ROOT / "constraints.txt", target)
    shutil.rmtree(copy)
    world.model.say(calls("python", code="made = 6 * 7"))
    assert f"42 {venv}" in run(venv / "bin/ipython", "-c", TURN, cwd=world.folder)
    assert "install" in run(venv / "bin/cosmos-notebook", "--help")
