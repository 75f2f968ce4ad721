"""Typed answers as columns of the rows, live and frozen."""

import io
import json
import re
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pydantic import BaseModel, TypeAdapter
from typing_extensions import TypedDict

from cosmos_notebook.errors import UsageError
from cosmos_notebook.handover.values import Values
from cosmos_notebook.mapping.columns import AnswerColumns
from cosmos_notebook.mapping.items import Table
from cosmos_notebook.mapping.standalone import polars_column, rows_with_answers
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
    example = re.sub(r"tickets = pd.DataFrame.*", "", example)  # The test has a frame of its own.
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


class Mood(Enum):
    GLAD = "glad"


class Nested(BaseModel):
    inner: Model | None
    others: list[Data]
    mood: Mood
    day: date


NESTED = {"inner": None, "others": [], "mood": "glad", "day": date(2024, 1, 2)}
INNER = {"n": 1, "tags": ["x"]}
UUID_TEXT = str(UUID(int=1))


@pytest.mark.parametrize(
    ("returns", "given", "expected"),
    [
        (list[str], [[], None, ["a"]], None),
        (list[list[int]], [[[]], [[1]]], None),
        (Model, [None, {"n": 1, "tags": []}, INNER], None),
        (list[Data], [[], None, [INNER]], None),
        (Nested, [NESTED, None, NESTED | {"inner": INNER, "others": [INNER]}], None),
        (dict, [{"a": 1}, {"a": 0.5, "b": "x"}], [{"a": 1.0, "b": None}, {"a": 0.5, "b": "x"}]),
        (set[str], [["b", "a"]], [["a", "b"]]),
        (list[Decimal], [["1.5"], ["2.25"]], [[Decimal("1.5")], [Decimal("2.25")]]),
        (list[UUID], [[UUID_TEXT]], None),
    ],
)
def test_polars_gets_columns_that_can_be_saved_live_and_frozen(returns, given, expected):
    rows = pl.DataFrame({"text": [str(n) for n in range(len(given))]})
    answers = TypeAdapter(list[returns | None]).validate_python(given)
    table = Table.of("{text}", rows, None, unique=True)
    assert table.shaped(answers, None).to_list() == (expected or given)
    for columns in [None, AnswerColumns(returns, [])] if returns in (Nested, dict) else [None]:
        table.columns = columns
        live = pl.DataFrame(table.shaped(answers, None))
        live.write_parquet(io.BytesIO())
        result = table.result(answers)
        result.values = json.loads(json.dumps(given, default=str))
        values = Values("answers")
        expression = values.of_map(result, "returns", "rows")
        names = {"returns": returns, "rows": rows}
        exec("\n".join(values.take_imports()), names)
        copy = pl.DataFrame(eval(expression, names))
        assert copy.schema == live.schema
        assert copy.equals(live)


@pytest.mark.parametrize("answers", [[1, "a"], [[1], ["a"]], [{"a": True}, {"a": 2}], [10**50]])
def test_answers_that_no_polars_dtype_holds_are_kept_as_they_are(answers):
    column = polars_column("answer", answers)
    assert column.dtype == pl.Object
    assert column.to_list() == answers
