"""What hosted providers and local reasoning models really send, to a map and to a cell."""

import json
import subprocess
from concurrent.futures import Future
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from cosmos_notebook import AgentPool
from cosmos_notebook.agents.failures import explain_failure
from cosmos_notebook.conversation.question import Question
from cosmos_notebook.errors import MapFailed
from cosmos_notebook.mapping.as_given import as_given
from cosmos_notebook.mapping.engine import ItemAnswer, Result
from cosmos_notebook.mapping.items import Table
from cosmos_notebook.mapping.pace import Pace
from cosmos_notebook.mapping.progress import Progress
from cosmos_notebook.mapping.run import MapRun
from cosmos_notebook.mapping.standalone import answers_as
from cosmos_notebook.testing import Reply
from cosmos_notebook.testing.strictness import refusals
from cosmos_notebook.tools.answers import AnswerType
from tests.support import hosted
from tests.support.tools import ROOT
from tests.support.world import calls

WRITTEN_CALL = '{"name": "python", "arguments": {"code": "1 + 1"}}'


class Score(BaseModel):
    maximum: int = Field(ge=1, le=5)


@pytest.mark.parametrize(
    ("said", "kind", "wait"),
    [
        ('{"error":{"code":429,"message":"billing details","retryDelay":"20s"}}', "rate", 20),
        ('429 billing details "quotaId": "RequestsPerDayPerModel", retry in 3s', "quota", 3),
        ("429 Rate limit reached. Please try again in 1m2.5s.", "rate", 62.5),
        ("Throttling error: Too many tokens, please wait", "rate", None),
        ('{"type":"error","error":{"type":"api_error","message":"Oh"}}', "overload", None),
        ("Validation error: This model doesn't support outputConfig", "request", None),
    ],
)
def test_errors_with_no_status_or_with_a_wait(said, kind, wait):
    error = explain_failure(said, "p/x").error()
    assert (error.kind, error.retry_after) == (kind, wait)


@pytest.mark.parametrize(
    ("returns", "text", "value"),
    [
        (int, "<think>Is it 3?</think>\n4", 4),
        (str, "Hm.\n</think>\n\nLima", "Lima"),
        (str, "Write <think> and </think>.", "Write <think> and </think>."),
        (bool, "The answer is: true.", True),
        (list[int], "Sure.\n```json\n[1]\n```\nAnything else?", [1]),
        (Score, 'Here it is {"maximum": 2}', Score(maximum=2)),
        (str, 'Here it is: {"value": "a"}', "a"),
        (str, "See note [1]", "See note [1]"),
        (str | None, '{"value": null}', None),
    ],
)
def test_a_value_is_found_live_and_in_a_frozen_notebook(returns, text, value):
    wanted = AnswerType(returns)
    assert wanted.from_text(text) == value
    assert answers_as(returns, [as_given({"text": text}, wanted)], replied=True) == [value]


@pytest.mark.parametrize(
    ("returns", "text"),
    [
        (str, '{"value": null}'),
        (str, "null"),
        (str, f"<tool_call>{WRITTEN_CALL}</tool_call>"),
        (int, "<think>So: 3"),
        (int, "At 12:30"),
        (list[int], "Either [1] or [2]"),
    ],
)
def test_what_is_no_value(returns, text):
    with pytest.raises(ValueError):
        AnswerType(returns).from_text(text)


class InMemory:
    patience = 1

    def __init__(self, provider):
        self._provider = provider

    def shape(self, _items):
        return 1, 32

    def ask(self, _template, batch):
        reply = self._provider.reply_to(batch[0].prompt)
        result = Result(ItemAnswer("m", {"text": reply.text}))
        if reply.status != 200:
            result = Result.failed(explain_failure(f"{reply.status} {reply.text}", "p/m").error())
        done = Future()
        done.set_result([result])
        return done


def test_every_answerable_row_of_2000_is_answered():
    provider = hosted.MixedProvider(2000, quota=700, seconds=1)
    table = Table.of([*map(str, range(2000))], None, None, unique=True)
    progress = Progress(table, None, "", shown=False)
    run = MapRun(InMemory(provider), Question("", returns=int), progress, str)
    run.answer(table.items, Pace(None, None))
    assert progress.by_row() == provider.expected
    assert {provider.tries[n] for n in range(2000) if provider.expected[n] is None} == {1}


@pytest.fixture
def pool(both, monkeypatch):
    for name, value in both.env.items():
        monkeypatch.setenv(name, value)
    both.model.strict = True
    return both.keep(AgentPool(4, cwd=both.folder))


def test_a_map_waits_retries_fails_one_row_or_stops(both, pool):
    model = both.model
    model.script = lambda _: Reply("1")
    passing = [hosted.gemini_quota(0.1), hosted.throttled(0), *hosted.PASSING]
    model.say(*passing, *hosted.TOO_LARGE)
    answers = pool.map([*"abcdef"], returns=int, errors="keep")
    assert (answers.count(1), len(model.requests)) == (4, 10)
    for refusal, words in hosted.OF_THE_ACCOUNT:
        model.requests.clear()
        model.script = lambda _, refusal=refusal: refusal
        with pytest.raises(MapFailed, match=words):
            pool.map([*map(str, range(100))], returns=int)
        assert len(model.requests) <= 8


def test_a_map_takes_pis_word_for_an_error_that_we_do_not_know(both, pool):
    both.model.say(Reply("Please reduce the length of the messages.", status=400))
    with pytest.raises(MapFailed, match="too long"):
        pool.map(["a"], returns=int)


def test_a_map_asks_for_few_tokens_and_then_for_more(both, pool):
    model = both.model
    model.script = lambda _: Reply('<think>Hm.</think>"好"')
    model.say(Reply("<think>Well", cut_off=True, output_tokens=256))
    label = Literal["好", "坏"]
    assert pool.map(["a"], returns=label) == ["好"]
    assert "坏" in model.requests[0].text
    assert pool.map(["a", "b"], returns=label, max_tokens=5000) == ["好", "好"]
    assert pool.map(["c"]) == ['"好"']
    asked = [each.body["max_completion_tokens"] for each in model.requests]
    assert asked == [256, 1024, 5000, 1024]


@pytest.mark.parametrize(("thinking", "effort"), [("", "low"), ("high", "high")])
def test_a_model_that_must_think_thinks_least(both, pool, thinking, effort):
    path = both.root / "pi/models.json"
    models = json.loads(path.read_text())
    small = models["providers"]["scripted"]["models"][0]
    small["thinkingLevelMap"] = {"off": None, "minimal": None}
    path.write_text(json.dumps(models))
    both.keep(AgentPool(thinking=thinking, cwd=both.folder)).map(["a"])
    assert both.model.requests[0].body["reasoning_effort"] == effort
    assert both.model.requests[0].body["max_completion_tokens"] > 2048


def test_each_api_gets_the_schema_in_its_own_form():
    places = {
        "anthropic-messages": "output_config",
        "bedrock-converse-stream": "outputConfig",
        "mistral-conversations": "responseFormat",
        "google-generative-ai": "config",
        "google-vertex": "config",
        "azure-openai-responses": "text",
        "openai-codex-responses": "text",
    }
    cases = [[api, AnswerType(set[Score]).format] for api in places]
    cases.append(["anthropic-messages", AnswerType(dict[str, int]).format])
    module = (ROOT / "cosmos_notebook/agents/pi/bridge/payload.js").as_uri()
    code = f"""import {{ patched }} from "{module}";
        const sent = {json.dumps(cases)}.map(([api, format]) => patched({{}}, {{api}}, {{format}}));
        console.log(JSON.stringify(sent));"""
    printed = subprocess.check_output(["node", "--input-type=module", "-e", code])
    *bodies, with_an_open_object = json.loads(printed)
    for body, place in zip(bodies, places.values(), strict=True):
        assert "Score" in json.dumps(body[place])
    assert not with_an_open_object
    assert not [*refusals(bodies[0] | {"messages": []})]
    assert [*refusals({"messages": [], "output_config": {"format": cases[0][1]}})]


def test_a_cell_waits_for_what_passes_and_names_what_does_not(kernel):
    for refusal in (hosted.gemini_quota(0.1), *hosted.PASSING):
        kernel.model.say(refusal, "Lima")
        kernel.run("%%auggie --fresh -o city\nWhere?")
        assert kernel.value("city") == "Lima"
    too_large = [(each, "larger than scripted ever takes") for each in hosted.TOO_LARGE]
    for refusal, words in [*hosted.OF_THE_ACCOUNT, *too_large]:
        kernel.model.script = lambda _, refusal=refusal: refusal
        assert words in kernel.fail("%%auggie\nGo").error


def test_a_cell_binds_neither_thinking_nor_a_written_call(kernel):
    kernel.model.say(WRITTEN_CALL, "<think>Hm.</think>Two", *[WRITTEN_CALL] * 3)
    kernel.run("%%auggie -o total\nAdd")
    assert kernel.value("total") == "Two"
    assert "did not run" in kernel.model.requests[-1].prompt
    assert "keeps writing its call of python" in kernel.fail("%%auggie -o other\nAgain").error


def test_half_a_surrogate_pair_in_a_call_is_not_sent_back(kernel):
    kernel.model.say(calls("answer", value="a\ud83d"), "In words.")
    kernel.run("%%auggie\nRead")
    assert "ud83d" not in json.dumps(kernel.model.requests[-1].body)
