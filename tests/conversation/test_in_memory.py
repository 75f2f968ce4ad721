"""A conversation on a fake agent: no process and no kernel."""

from itertools import count

import pytest

from cosmos_notebook import Turn
from cosmos_notebook.agents.profile import Profile
from cosmos_notebook.conversation.conversation import Conversation
from cosmos_notebook.conversation.question import Question
from cosmos_notebook.errors import TurnFailed
from cosmos_notebook.jobs.job import Job
from cosmos_notebook.recordings.store import RecordingStore
from cosmos_notebook.tools.workspace import Origin, Workspace
from cosmos_notebook.turns.dialogs import Verdict
from tests.support.fake_agent import FakeAgent, User


@pytest.fixture
def chat():
    return Conversation(FakeAgent())


@pytest.fixture
def ask(chat, tmp_path):
    executions = count()

    def ask(prompt, *plan, user=None, cell=None, **settings):
        chat.agent.plan, profile = list(plan), Profile(cwd=str(tmp_path))
        origin = Origin(cell, prompt, next(executions))
        store = RecordingStore(tmp_path)
        question = Question(prompt, profile, store=store, origin=origin, **settings)
        return chat.answer(Job(Turn(prompt), user), question, Workspace()).turn

    return ask


def test_running_a_cell_again_sets_later_turns_aside(chat, ask):
    for word in ("one", "two", "three"):
        ask(word, cell=word)
    assert "Set aside 1 later turn." in ask("two, reworded", cell="two").footnotes
    assert chat.agent.history == [["one", chat.turns[0].turn.text]]


def test_a_turn_replays_until_a_file_that_it_read_changes(chat, ask, tmp_path):
    (tmp_path / "a.txt").write_text("one")
    first = ask("Read", ("View", {"filePath": "a.txt"}), cell="a")
    assert ask("Read", cell="a").text == first.text
    (tmp_path / "a.txt").write_text("two")
    assert ask("Read", cell="a").footnotes == ["Asked again: file a.txt changed."]
    assert len(chat.agent.prompts) == 2


def test_always_allow_is_asked_once_and_nobody_means_no(ask):
    shell, user = ("Shell", {"line": "ls"}), User(Verdict(allowed=True, always=True))
    with pytest.raises(TurnFailed, match="needs approval"):
        ask("Go", shell)
    assert [call.status for call in ask("Go on", shell, shell, user=user).tool_calls] == [
        "done"
    ] * 2
    assert len(user.asked) == 1


def test_with_no_model_a_shell_turn_still_notices_a_file_that_changed(ask, tmp_path):
    (data := tmp_path / "a.txt").write_text("one")
    plan, only = [("Shell", {"line": "ls"}), ("View", {"filePath": "a.txt"})], {"replay": "only"}
    ask("Count", *plan, cell="a", approve="auto")
    assert ask("Count", cell="a", **only).replayed_from
    data.write_text("two")
    assert "May be out of date" in ask("Count", cell="a", binds=False, **only).blocks[0].text
    with pytest.raises(TurnFailed, match=r"file a\.txt changed"):
        ask("Count", cell="a", **only)
    data.unlink()  # Its command may have made it.
    assert ask("Count", cell="a", **only).replayed_from
