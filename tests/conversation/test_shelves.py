"""Undo, accept and a new answer change the asking notebook's recording, and no other."""

import json
from itertools import count

import pytest

from cosmos_notebook import Turn
from cosmos_notebook.agents.profile import Profile
from cosmos_notebook.changes.change import Side
from cosmos_notebook.changes.stack import Keeper
from cosmos_notebook.conversation.conversation import Conversation
from cosmos_notebook.conversation.question import Question
from cosmos_notebook.jobs.job import Job
from cosmos_notebook.recordings.store import RecordingStore, as_text
from cosmos_notebook.tools.workspace import Origin, Workspace
from cosmos_notebook.turns.transcript import Transcript
from cosmos_notebook.turns.turn import Mark
from cosmos_notebook.turns.usage import Usage
from tests.support.fake_agent import FakeAgent, User

NOT_IN_FORMAT_2 = "signature agent digest cell_edits standing undone compaction drift revised news"


class Folder:
    """Notebooks that share one prompt's cell, whose turn reads `data.txt`."""

    def __init__(self, root):
        self.path = root / "work"
        self.path.mkdir()
        self.data = self.path / "data.txt"
        self.data.write_text("one")
        self.store = RecordingStore(self.path)
        self.keeper = Keeper(self.path, root / "copies")
        self.executions = count()

    def run(self, notebook, times=1, **settings):
        """Run the cell in a new conversation, and return that."""
        (self.path / notebook).touch()
        chat = Conversation(FakeAgent(), keeper=self.keeper)
        origin = Origin("cell", "Read", next(self.executions))
        profile = Profile(cwd=str(self.path))
        question = Question(
            "Read", profile, store=self.store, origin=origin, binds=False, **settings
        )
        for _ in range(times):
            chat.agent.plan = [("View", {"filePath": "data.txt"})]
            workspace = Workspace()
            workspace.notebook = notebook
            chat.answer(Job(Turn("Read"), User()), question, workspace)
        return chat

    def store_as_format_2(self):
        [path] = self.store.files()
        content = json.loads(path.read_text())
        kept = {key: value for key, value in content.items() if key not in NOT_IN_FORMAT_2.split()}
        path.write_text(as_text(kept | {"format": 2, "history": []}, signed=True))


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture(params=["today's format", "format 2"])
def asked_in_first(folder, request):
    folder.run("first.ipynb")
    if request.param == "format 2":
        folder.store_as_format_2()


def undo(chat):
    chat.move(Job(Turn(""), User()), Side.BEFORE)


@pytest.mark.parametrize("data", ["one", "two"])
@pytest.mark.usefixtures("asked_in_first")
def test_undo_in_a_copy_leaves_the_original(folder, data):
    folder.data.write_text(data)
    undo(folder.run("copy.ipynb"))
    folder.data.write_text("one")
    original = folder.run("first.ipynb").last
    assert original.replayed_from
    assert not original.marks
    assert Mark.UNDONE in folder.run("copy.ipynb").last.marks


def test_a_copy_of_a_renamed_notebook_leaves_its_answer(folder):
    answer = folder.run("old.ipynb").last.text
    (folder.path / "old.ipynb").unlink()
    assert folder.run("renamed.ipynb").last.text == answer
    assert len(folder.store.files()) == 1
    other_answer = folder.run("copy.ipynb", fresh=True).last.text
    assert other_answer != answer
    assert folder.run("renamed.ipynb").last.text == answer
    assert folder.run("copy.ipynb").last.text == other_answer


def test_a_copy_uses_one_recording_for_one_turn(folder):
    folder.run("first.ipynb")
    turns = folder.run("copy.ipynb", times=2).turns
    assert [bool(past.turn.replayed_from) for past in turns] == [True, False]


@pytest.mark.parametrize("notebook", ["first.ipynb", "copy.ipynb"])
@pytest.mark.usefixtures("asked_in_first")
def test_an_accepted_answer_can_be_undone(folder, notebook):
    folder.data.write_text("two")
    chat = folder.run(notebook)
    chat.accept(list(chat.marked))
    assert not folder.run(notebook).last.marks
    undo(chat)
    assert Mark.UNDONE in folder.run(notebook).last.marks


def test_accepting_keeps_a_compaction_made_since_the_replay(folder):
    folder.run("first.ipynb")
    folder.data.write_text("two")
    chat = folder.run("first.ipynb")
    summary = {"role": "compactionSummary", "summary": "It read a file."}
    chat.note_compaction(Transcript((), "fake", [summary]), Usage())
    chat.accept(list(chat.marked))
    later = folder.run("first.ipynb")
    assert not later.last.marks
    assert later.is_just_compacted
