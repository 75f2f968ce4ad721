"""Which stored answers replay, and what is kept off the disk or left alone on it."""

import json
import os
from concurrent.futures import Future

import pytest
from pydantic import BaseModel

from cosmos_notebook.agents.profile import Profile
from cosmos_notebook.conversation.question import Question
from cosmos_notebook.errors import NewerFormat
from cosmos_notebook.mapping.engine import ItemAnswer, Result
from cosmos_notebook.mapping.items import Table
from cosmos_notebook.mapping.pace import Pace
from cosmos_notebook.mapping.progress import Progress
from cosmos_notebook.mapping.recorded import RecordedAnswers
from cosmos_notebook.mapping.run import MapRun
from cosmos_notebook.recordings.map_results import MapResult, drop_result, keep_result, read_result
from cosmos_notebook.recordings.store import RecordingStore


class Label(BaseModel):
    topic: str = "none"


class Saying:
    patience = 1

    def __init__(self, text):
        self.text = text

    def model(self, _template):
        return "m"

    def shape(self, _items):
        return 1, 1

    def ask(self, _template, _batch):
        done = Future()
        done.set_result([Result(ItemAnswer("m", {"text": self.text}))])
        return done


def mask(text):
    return text.replace("swordfish", "***")


def question_in(folder, **settings):
    return Question("", Profile(cwd=str(folder)), store=RecordingStore(folder), **settings)


def store_lines(question, *lines):
    key = Table.of(["2134.0"], None, None, unique=True).items[0].key
    base = {"format": 2, "key": key, "model": "m", "said": {"text": "old"}, "inputs": {}}
    path = question.store.map_file(question.key)
    path.parent.mkdir(parents=True)
    path.write_text("".join(json.dumps(base | each) + "\n" for each in lines))
    return path


def answer(question, reply="new"):
    table = Table.of("{x}", [{"x": 2134.0}], None, unique=True)
    progress = Progress(table, None, "", shown=False)
    run = MapRun(Saying(reply), question, progress, mask)
    run.answer(table.items, Pace(None, None))
    return progress.by_row()[0], " ".join(run.notes)


@pytest.mark.parametrize(
    ("line", "settings", "value", "note"),
    [
        ({}, {"approve": "read-only"}, "old", ""),
        ({}, {"approve": "auto", "tools": "none"}, "old", ""),
        ({}, {"approve": "auto"}, "new", "Asked again"),
        ({"checkable": True}, {"approve": "auto"}, "old", ""),
        ({"checkable": False}, {"approve": "read-only"}, "new", "Asked again"),
        ({"checkable": False}, {"replay": "only"}, "old", "Replayed, but may be out of date"),
    ],
)
def test_a_line_replays_if_its_reading_can_be_checked(tmp_path, line, settings, value, note):
    question = question_in(tmp_path, **settings)
    store_lines(question, line)
    got, notes = answer(question)
    assert (got, notes.partition(":")[0]) == (value, note)


def test_a_recorded_error_is_asked_again(tmp_path):
    question = question_in(tmp_path, returns=Label)
    store_lines(question, {"said": {"text": '{"error": "busy"}'}})
    assert answer(question, '{"topic": "bug"}')[0] == Label(topic="bug")


def test_a_newer_file_of_answers_is_left_and_new_answers_still_replay(tmp_path):
    question = question_in(tmp_path)
    path = store_lines(question, *[{"format": 99}] * 5)
    os.utime(path, (0, 0))
    before = path.read_text()
    assert "written by a newer" in answer(question)[1]
    assert answer(question, "paid again")[0] == "new"
    assert path.read_text() == before


def test_a_newer_result_is_named_and_outlives_pruning(tmp_path):
    result = MapResult(library="", plain=True, values=[1], checksums={})
    path = tmp_path / "result-newer.jsonl"
    path.write_text('{"format": 99}')
    os.utime(path, (0, 0))
    for number in range(201):
        (tmp_path / f"result-{number}.jsonl").write_text(result.model_dump_json())
    keep_result(path, result, mask)
    keep_result(tmp_path / "result-other.jsonl", result, mask)
    for use in (read_result, drop_result):
        with pytest.raises(NewerFormat):
            use(path)
    assert len(list(tmp_path.glob("result-*"))) == 201


def test_what_the_mask_knows_is_not_stored(tmp_path):
    assert "not recorded" in answer(question_in(tmp_path), "It is swordfish")[1]
    result = MapResult(library="", plain=False, values=[Label(topic="swordfish")], checksums={})
    keep_result(tmp_path / "result-a.jsonl", result, mask)
    assert not list(tmp_path.rglob("*.jsonl"))


def test_answers_are_kept_when_another_kernel_compacts_the_file_meanwhile(tmp_path):
    question = question_in(tmp_path)
    path = store_lines(question, *[{}] * 6)
    first, second = Table.of(["a", "b"], None, None, unique=True).items
    slow = RecordedAnswers(question.store, question, pytest.fail, mask)
    slow.add(first, ItemAnswer("m", {"text": "A"}))
    before = path.stat().st_ino
    os.utime(path, (0, 0))
    RecordedAnswers(question.store, question, pytest.fail, mask)
    assert path.stat().st_ino != before
    slow.add(second, ItemAnswer("m", {"text": "B"}))
    found = RecordedAnswers(question.store, question, pytest.fail, mask).find([first, second])
    assert found.keys() == {first, second}
