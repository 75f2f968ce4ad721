"""Plain requests over the rows of a table."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import pandas as pd
import PIL.Image
import polars as pl
import psutil
import pytest
from pydantic import BaseModel, create_model

from cosmos_notebook import AgentPool
from cosmos_notebook.errors import MapFailed, UsageError
from cosmos_notebook.testing import Reply
from tests.support.replaying import never_the_same

ROWS = [{"text": "a {b}"}, {"text": None}, {"text": "c"}, {"text": "a {b}"}]


class Label(BaseModel):
    topic: Literal["bug", "idea"]


def pool_in(world, monkeypatch, workers=8, **options):
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    world.model.script = lambda request: Reply(request.prompt.upper())
    return world.keep(AgentPool(workers, cwd=world.folder, **options))


@pytest.fixture
def pool(world, monkeypatch):
    return pool_in(world, monkeypatch)


def numbered(count):
    return [{"n": n} for n in range(count)]


@pytest.mark.everywhere
def test_many_requests_are_under_way_through_one_process(both, monkeypatch):
    def script(_request):
        everyone.wait(30)
        agents.update(set(psutil.Process().children()) - before)
        return Reply('{"topic": "bug"}')

    before, agents, everyone = set(psutil.Process().children()), set(), threading.Barrier(100)
    pool, both.model.script = pool_in(both, monkeypatch, 100), script
    assert pool.map("Row {n}", rows=numbered(100), returns=Label) == [Label(topic="bug")] * 100
    assert len(agents) == 1
    body = both.model.requests[0].body
    assert not body.get("tools")
    assert "topic" in body["response_format"]["json_schema"]["schema"]["properties"]
    assert len(list((both.folder / ".auggie").rglob("*.json*"))) == 1


def test_each_kind_of_table_lines_up(world, pool, capsys):
    expected = ["SAY A {B}", None, "SAY C", "SAY A {B}"]
    assert pool.map("Say {text}", rows=ROWS) == expected
    assert "1 row had a missing field" in capsys.readouterr().out
    assert pool.map("Say {text}", rows=pl.DataFrame(ROWS)).to_list() == expected
    frame = pd.DataFrame(ROWS, list("wxyz"))
    assert pool.map("Say {text}", rows=frame).to_dict() == dict(zip("wxyz", expected, strict=True))
    assert pool.map("Say " + frame.text, tools="none", unique=True).tolist() == expected
    assert len(world.model.requests) == 2


def test_bad_input_is_refused_before_any_request(world, pool):
    for template, rows, message in [
        ("{txet}", ROWS, "no field 'txet'.*text"),
        ("{text", ROWS, "template is wrong"),
        ("{text}", [{"text": "a"}, {"text": "x" * 2_000_001}], "row 1 is over 2,000,000"),
    ]:
        with pytest.raises(UsageError, match=message):
            pool.map(template, rows=rows)
    assert not world.model.requests


def test_images_come_from_a_column(world, pool):
    PIL.Image.new("RGB", (4, 4)).save(path := world.folder / "a.png")
    rows = [{"photo": str(path)}, {"photo": PIL.Image.new("RGB", (5, 5))}, {"photo": None}]
    assert pool.map("See", rows=rows, images="photo") == ["SEE", "SEE", None]
    assert [json.dumps(r.body).count("data:image/png") for r in world.model.requests] == [1, 1]


def test_a_wrong_value_goes_back_with_its_errors(world, pool):
    world.model.say('{"topic": "other"}', '{"topic": "idea"}', *["nonsense"] * 3)
    assert pool.map("{n}", rows=numbered(1), returns=Label) == [Label(topic="idea")]
    assert "Input should be 'bug' or 'idea'" in world.model.requests[1].prompt
    with pytest.raises(MapFailed, match="No valid answer in 3 attempts"):
        pool.map("Other {n}", rows=numbered(1), returns=Label)


@pytest.mark.parametrize("tools", ["none", "all"])
def test_a_cut_answer_fails_by_its_index_and_is_not_recorded(world, pool, tools):
    frame = pd.DataFrame({"n": [1, 2]}, ["fine", "long"])
    world.model.script = lambda request: Reply("Words", cut_off=request.prompt == "2")
    with pytest.raises(MapFailed, match=r"item long: .*limit on output tokens") as caught:
        pool.map("{n}", rows=frame, tools=tools)
    assert list(caught.value.failures) == ["long"]
    assert pool.map("{n}", rows=frame, tools=tools, errors="keep").tolist() == ["Words", None]
    assert len(world.model.requests) == 3


def test_a_cell_warns_of_a_cut_answer_or_raises_if_it_would_bind_it(kernel):
    kernel.model.script = lambda _: Reply("Half", cut_off=True)
    for _ in range(2):
        assert "output limit" in kernel.run("%%auggie\nGo", "a").text
    assert "limit on output tokens" in kernel.fail("%%auggie -o half\nGo").error
    assert (len(kernel.model.requests), kernel.value("'half' in dir()")) == (3, False)


@pytest.mark.parametrize("tools", ["none", "all"])
def test_samples_replay_in_order(world, pool, tools):
    world.model.script = never_the_same({})
    samples = pool.map(["Sample"] * 4, tools=tools)
    assert len(set(samples)) == 4
    assert pool.map(["Sample"] * 4, tools=tools) == samples


def test_an_answer_that_mentions_a_token_is_recorded(world, pool):
    world.model.say("token: expired")
    assert [pool.map("{n}", rows=numbered(1)) for _ in range(2)] == [["token: expired"]] * 2


def test_another_model_is_asked_again_and_no_model_replays(world):
    call = "__import__('cosmos_notebook').auggie.map('Say {n}', rows=[{'n': 1}])"
    world.model.script = lambda request: Reply(request.body["model"])
    kernel = world.kernel()
    assert kernel.value(call) == ["small"]
    kernel.run("%config Auggie.model = 'large'")
    assert kernel.value(call) == ["large"]
    assert world.kernel(**world.without_a_model()).value(call) == ["large"]
    assert len(world.model.requests) == 2
    kernel.run("%config Auggie.max_cost = 0.003")
    stopped = kernel.fail(call.replace("[{'n': 1}]", "[{'n': n} for n in range(50)]"))
    assert "the setting Auggie.max_cost, $0.003" in stopped.error
    assert "for the whole map" in stopped.error


@pytest.mark.parametrize("tools", ["none", "all"])
@pytest.mark.parametrize(("status", "words"), [(401, "Invalid key"), (404, "model not found")])
def test_a_refused_key_or_model_stops_it_early(world, pool, tools, status, words):
    world.model.script = lambda _: Reply(words, status=status)
    with pytest.raises(MapFailed, match="0 of 60"):
        pool.map("{n}", rows=numbered(60), tools=tools)
    assert len(world.model.requests) <= 8


def test_a_rate_limit_pauses_everything_for_as_long_as_it_says(both, monkeypatch):
    def script(_request):
        arrivals.append(time.monotonic())
        limited = Reply("Rate limit reached", status=429, headers={"Retry-After": "2"})
        return limited if len(arrivals) == 2 else Reply("ok")

    pool, arrivals, both.model.script = pool_in(both, monkeypatch, 1), [], script
    assert pool.map("{n}", rows=numbered(3)) == ["ok"] * 3
    assert len(arrivals) == 4
    assert arrivals[2] - arrivals[1] >= 2


def test_the_bar_shows_the_cost_and_the_expected_total(pool, capsys):
    pool.map("{n}", rows=numbered(4), requests_per_minute=120)
    assert "of about $0.008" in capsys.readouterr().out


def test_an_executors_change_of_model_is_asked_again(world, pool):
    world.model.script = lambda request: Reply(request.body["model"])
    with ThreadPoolExecutor(1) as executor, AgentPool(model="large", cwd=world.folder) as other:
        answers = [each.map("{n}", rows=numbered(1), executor=executor) for each in (other, pool)]
    assert answers == [["large"], ["small"]]


def test_a_model_with_fields_named_as_schema_keywords_keeps_its_schema(world, pool):
    feature = create_model("Feature", type=(str, ...), properties=(str, ...))
    world.model.script = lambda _: Reply('{"type": "a", "properties": "b"}')
    assert pool.map("{n}", rows=numbered(1), returns=feature) == [feature(type="a", properties="b")]
    schema = world.model.requests[-1].body["response_format"]["json_schema"]["schema"]
    assert [*schema["properties"]] == ["type", "properties"]


def test_an_executor_gets_batches(pool):
    class Counting(ThreadPoolExecutor):
        def submit(self, *task):
            batches.append(len(task[2]))
            return super().submit(*task)

    batches = []
    with Counting(2) as executor:
        assert pool.map("{n}", rows=numbered(60), executor=executor) == [*map(str, range(60))]
    assert max(batches) == 8


def test_after_a_kill_only_what_was_under_way_is_asked_again(world):
    def script(request):
        return Reply("ok", hold=threading.Event() if int(request.prompt) >= 50 else None)

    call = "__import__('cosmos_notebook').auggie.map('{n}', rows=[{'n': n} for n in range(80)])"
    kernel, world.model.script = world.kernel(), script
    kernel.start(call)
    kernel.wait_for(lambda: len(world.model.requests) == 54)
    kernel.restart(now=True)
    world.model.script = lambda _: Reply("ok")
    assert kernel.value(call) == ["ok"] * 80
    assert len(world.model.requests) == 84
