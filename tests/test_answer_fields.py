"""A type whose fields all have defaults does not accept just any object."""

import json
from dataclasses import dataclass

import pytest
from pydantic import AliasChoices, AliasPath, BaseModel, Field, TypeAdapter, model_validator
from typing_extensions import TypedDict

from cosmos_notebook.tools.answers import AnswerType


class Model(BaseModel):
    n: int = 0


@dataclass
class Data:
    n: int = 0


class Typed(TypedDict, total=False):
    n: int


class Tree(BaseModel):
    n: int = 0
    below: "list[Tree]" = []


class Aliased(BaseModel, populate_by_name=True):
    n: int = Field(0, validation_alias=AliasChoices("N", AliasPath("deep", "n")))


class Open(BaseModel, extra="allow"):
    n: int = 0


class Failure(BaseModel):
    error: str


class Valued(BaseModel):
    value: dict[str, int] = {}


class Lowered(BaseModel):
    n: int = 0

    @model_validator(mode="before")
    @classmethod
    def lower(cls, given):
        return {key.lower(): value for key, value in given.items()}


def ways_into(returns):
    wanted = AnswerType(returns)
    return wanted.from_json, wanted.from_python, lambda given: wanted.from_text(json.dumps(given))


@pytest.mark.parametrize("kind", [Model, Data, Typed, Tree, Aliased, Lowered])
def test_an_error_is_refused_and_a_wrapper_is_taken_off(kind):
    for returns, around in [
        (kind, lambda each: each),
        (kind | list[kind] | dict[str, bool] | None, lambda each: each),
        (list[kind], lambda each: [{}, each]),
        (dict[str, tuple[int, kind]], lambda each: {"a": [1, each]}),
        (Tree, lambda each: {"below": [each]}),
    ]:
        expected = TypeAdapter(returns).validate_python(around({"n": 3}))
        for read in ways_into(returns):
            assert read(around({"value": {"n": 3}})) == expected
            for wrong in ({"error": "busy"}, {"value": {"error": "busy"}}):
                with pytest.raises(ValueError, match="none of the fields"):
                    read(around(wrong))


@pytest.mark.parametrize(
    ("returns", "given"),
    [
        (Aliased, {"N": 3}),
        (Aliased, {"deep": {"n": 3}}),
        (Open, {"other": 3}),
        (Valued, {"value": {"n": 3}}),
        (Lowered, {"N": 3}),
        (Model, {"n": 3, "why": "so"}),
        (Failure | dict[str, str], {"other": "busy"}),
        (Model | Failure, {"error": "busy"}),
    ],
)
def test_every_way_to_fill_a_field_still_does(returns, given):
    for read in ways_into(returns):
        assert read(given) == TypeAdapter(returns).validate_python(given)
