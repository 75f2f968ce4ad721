"""Typed answers: what counts as one, and a turn's attempts to give one."""

from types import SimpleNamespace
from typing import Literal

import pandas as pd
import pytest
from pydantic import BaseModel

from cosmos_notebook.errors import TurnFailed, UsageError
from cosmos_notebook.tools.answers import MAX_ATTEMPTS, AnswerCollector, AnswerType, said_in
from cosmos_notebook.turns.actions import Answers
from cosmos_notebook.turns.turn import ToolCall


class Point(BaseModel):
    x: int


@pytest.mark.parametrize(
    ("returns", "text", "value"),
    [
        (int, "3", 3),
        (int, '{"value": 3}', 3),
        (list[int], "```json\n[1, 2]\n```", [1, 2]),
        (list[int], '"[1, 2]"', [1, 2]),
        (Literal["yes", "no"], " yes\n", "yes"),
        (str, "42", "42"),
        (str, '"42"', "42"),
        (str, '{"value": "a"}', "a"),
        (int | None, "null", None),
        (Point, '{"x": 1}', Point(x=1)),
    ],
)
def test_a_reply_that_holds_the_value(returns, text, value):
    assert AnswerType(returns).from_text(text) == value


@pytest.mark.parametrize(
    ("returns", "text"),
    [(int, "true"), (float, "false"), (int, "1.5"), (int, "About 3"), (int, ""), (Point, "{}")],
)
def test_a_reply_that_does_not(returns, text):
    with pytest.raises(ValueError):
        AnswerType(returns).from_text(text)


def test_a_value_is_no_type():
    with pytest.raises(UsageError, match="'int' is not a type"):
        AnswerType("int")


def test_a_frame_comes_as_rows_or_as_itself():
    wanted = AnswerType(pd.DataFrame)
    frame = pd.DataFrame({"x": [1, 2]})
    assert wanted.from_json([{"x": 1}, {"x": 2}]).equals(frame)
    assert wanted.from_python(frame) is frame
    with pytest.raises(ValueError, match="a list, not a pandas DataFrame"):
        wanted.from_python([])


def test_a_servers_format_is_a_closed_object_with_its_definitions_at_the_root():
    root = AnswerType(list[Point]).format
    assert root["required"] == ["value"]
    assert root["additionalProperties"] is False
    assert root["$defs"]["Point"]["additionalProperties"] is False
    assert AnswerType(Point).format["required"] == ["x"]


@pytest.fixture
def collector():
    variables = {"n": 3, "name": "private"}
    workspace = SimpleNamespace(variable=lambda name, _: (variables[name], "its fingerprint"))
    return AnswerCollector(AnswerType(int), workspace)


@pytest.mark.parametrize(
    ("arguments", "value", "evidence"),
    [
        ({"value": 0}, 0, None),
        ({"value": 1, "variable": ""}, 1, None),
        ({"value": None, "variable": "n"}, 3, "its fingerprint"),
    ],
)
def test_a_delivery(collector, arguments, value, evidence):
    outcome = collector.take(arguments, None, None)
    assert (outcome.failed, outcome.evidence) == (False, evidence)
    assert collector.take_text("99")
    assert collector.value == value


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "Give `value` or `variable`"),
        ({"value": "many"}, "(got 'many')"),
        ({"variable": "m"}, "There is no variable 'm'"),
        ({"variable": "name"}, "valid integer"),
    ],
)
def test_a_failed_delivery_says_why_and_shows_no_variable(collector, arguments, words):
    outcome = collector.take(arguments, None, None)
    assert outcome.failed
    assert not collector.delivered
    assert words in outcome.text
    assert "private" not in outcome.text


def test_calls_and_replies_use_up_the_same_attempts(collector):
    for _ in range(MAX_ATTEMPTS - 1):
        collector.take({}, None, None)
    collector.check_attempts()
    assert not collector.take_text("plenty")
    with pytest.raises(TurnFailed, match=r"no valid int.*plenty"):
        collector.check_attempts()


def test_the_last_accepted_value_is_what_was_said():
    calls = [
        ToolCall("id", "answer", {"value": value}, status, action=Answers())
        for value, status in [(1, "done"), (2, "done"), (3, "failed")]
    ]
    assert said_in(calls, "Here.") == {"value": 2}
    assert said_in(calls[2:], "Here.") == {"text": "Here."}
