import pytest
from IPython.core.interactiveshell import InteractiveShell

from tests.support.desk import Desk


@pytest.fixture(scope="session")
def shell():
    return InteractiveShell()


@pytest.fixture
def desk(shell, tmp_path, monkeypatch):
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    return Desk(shell, tmp_path / "copies")
