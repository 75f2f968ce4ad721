"""Locks in a home folder with `flock`, and in each kind of one without."""

import errno
import fcntl
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from cosmos_notebook.agents import npm
from cosmos_notebook.agents.locks import Lock
from cosmos_notebook.agents.pi.agent import PiAgent
from cosmos_notebook.agents.pi.session_file import SessionFile, begin_session
from cosmos_notebook.recordings.signing import is_signed, sign
from cosmos_notebook.sessions import read_session

DIES_HOLDING = """
import os, pathlib, sys
from cosmos_notebook.agents import locks
locks._has_flock = lambda _: False
lock = locks.Lock(pathlib.Path(sys.argv[1]))
lock.acquire(0)
os._exit(0)
"""


@pytest.fixture(params=[None, errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def home(request, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(request.param, os.strerror(request.param))

    if request.param:
        monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setenv("COSMOS_HOME", str(tmp_path))
    return tmp_path


def test_one_conversation_at_a_time_has_a_session_file(home):
    path = home / "session.jsonl"
    first = SessionFile()
    assert first.continue_at(path, home)
    assert first.continue_at(path, home)
    assert not SessionFile().is_free(path)
    first.release()
    assert SessionFile().is_free(path)


def test_a_recording_is_signed_and_an_agent_is_installed(home, monkeypatch):
    assert is_signed({"a": 1}, sign({"a": 1}))
    monkeypatch.setattr(npm, "_build", lambda _, folder: folder.mkdir())
    assert npm.install_package(npm.Package("a", "a", "1", "a")).is_dir()


@pytest.mark.parametrize("home", [errno.ENOSYS], indirect=True)
def test_a_dead_holder_is_passed_over_unless_it_is_on_another_machine(home):
    subprocess.run([sys.executable, "-c", DIES_HOLDING, home / "lock"], check=True)
    [claim] = (home / "lock.claims").iterdir()
    lock = Lock(home / "lock")
    lock.acquire(0)
    lock.release()
    claim.with_name(claim.name + "-elsewhere").touch()
    with pytest.raises(TimeoutError, match="-elsewhere"):
        lock.acquire(0)


def test_a_resume_that_is_refused_keeps_the_present_file_locked(tmp_path):
    def saved():
        path = begin_session(tmp_path, tmp_path)
        return SimpleNamespace(path=path, session=read_session(path))

    ours, theirs = saved(), saved()
    agent, other = PiAgent(lambda *_: False), PiAgent(lambda *_: False)
    assert agent.resume(ours, copy=False)
    assert other.resume(theirs, copy=False)
    assert agent.resume(theirs, copy=False) is None
    assert not SessionFile().is_free(ours.path)
    assert agent.resume(ours, copy=False)
