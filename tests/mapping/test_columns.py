"""Typed answers as columns of the rows, live and frozen."""

import json
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pydantic import BaseModel, TypeAdapter
from typing_extensions import TypedDict

from cosmos_notebook.errors import UsageError
from cosmos_notebook.mapping.columns import AnswerColumns
from cosmos_notebook.mapping.standalone import rows_with_answers
from cosmos_notebook.testing import Reply
from tests.magics.test_freeze import frozen
from tests.support.tools import ROOT
from tests.support.world import calls


class Model(BaseModel):
    n: int
    tags: list[str]


@dataclass
class Data:
    n: int
    tags: list[str]


class Typed(TypedDict):
    n: int
    tags: list[str]


@pytest.mark.parametrize("returns", [Model, Data, Typed, dict, Model | None])
@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, list])
def test_each_kind_of_answer_becomes_columns_of_each_kind_of_rows(returns, make):
    answers = [None, TypeAdapter(returns).validate_python({"n": 1, "tags": ["x"]})]
    names = AnswerColumns(returns, ["text"]).names(answers)
    rows = make([{"text": "a"}, {"text": "b"}])
    twice = rows_with_answers(rows_with_answers(rows, answers, names), answers, names)
    if make is not list:
        assert list(rows.columns) == ["text"]
        twice = twice.to_dicts() if make is pl.DataFrame else twice.to_dict("records")
    assert twice == [{"text": "a", "n": None, "tags": None}, {"text": "b", "n": 1, "tags": ["x"]}]


def test_what_would_lose_or_misplace_data_is_refused():
    with pytest.raises(UsageError, match="'n' would replace"):
        AnswerColumns(Model, ["n"])
    with pytest.raises(UsageError, match="'n' would replace"):
        AnswerColumns(dict, ["n"]).names([{"n": 1}])
    with pytest.raises(UsageError, match="to have fields"):
        AnswerColumns(int, [])
    with pytest.raises(ValueError, match="1 answers for 2 rows"):
        rows_with_answers([{}, {}], [None], [])


def test_the_manuals_example_runs_twice_on_a_repeated_index_and_freezes(one_kernel):
    def label(request):
        topic = request.prompt.split()[-1]
        return Reply(json.dumps({"topic": topic, "urgent": topic == "bug"}))

    manual = (ROOT / "docs/parallel.md").read_text(encoding="utf-8")
    example = re.search(r"## Map\s+```python\n(.*?)```", manual, re.DOTALL)[1]
    data = "tickets = pd.DataFrame({'text': ['bug', None, 'idea']}, [0, 1, 0])"
    seen = "tickets.to_csv(lineterminator=' ')"
    expected = ",text,topic,urgent 0,bug,bug,True 1,,, 0,idea,idea,False "
    one_kernel.model.script = label
    one_kernel.run(f"import pandas as pd\n{data}", "data")
    for _ in range(2):
        one_kernel.run(example, "map")
        assert one_kernel.value(seen) == expected
    [copy] = [each for each in frozen(one_kernel)[2] if "class Label" in each]
    assert "auggie" not in copy
    names = {"pd": pd}
    exec(f"{data}\n{copy}", names)
    assert eval(seen, names) == expected


def test_a_frozen_map_tells_long_arrays_apart_and_freeze_names_a_newer_result(one_kernel):
    one_kernel.run("import numpy as np\nrows = [{'x': np.arange(2000)}]", "data")
    one_kernel.run("got = auggie.map('{x}', rows=rows)", "map")
    [copy] = [each for each in frozen(one_kernel)[2] if "got =" in each]
    rows = [{"x": np.arange(2000)}]
    exec(copy, {"rows": rows})
    rows[0]["x"][1000] = 0
    with pytest.raises(AssertionError, match="not the rows"):
        exec(copy, {"rows": rows})
    [result] = one_kernel.folder.glob(".auggie/maps/result-*")
    result.write_text('{"format": 99}')
    assert "written by a newer" in one_kernel.run("%auggie freeze other.ipynb").text


def test_a_wrapped_answer_is_frozen_as_it_was_read(one_kernel):
    model = "import pydantic\nclass Label(pydantic.BaseModel):\n    n: int = 0"
    one_kernel.run(model, "model")
    one_kernel.model.say(calls("answer", value={"error": "busy"}))
    one_kernel.model.say(calls("answer", value={"value": {"n": 3}}))
    one_kernel.run("got = auggie.ask('Go', returns=Label)", "ask")
    assert one_kernel.value("got.n") == 3
    [copy] = [each for each in frozen(one_kernel)[2] if "got =" in each]
    names = {}
    exec(f"{model}\n{copy}", names)
    assert names["got"].n == 3
