import os
import threading
from collections import Counter

import psutil
import pytest

from cosmos_notebook import AgentPool
from cosmos_notebook.errors import MapFailed, SetupError, UsageError
from cosmos_notebook.testing import Reply
from tests.support.kernel import is_running
from tests.support.replaying import never_the_same
from tests.support.waiting import until
from tests.support.world import calls

PROMPTS = "prompts = pd.Series([f'double {n}' for n in range(200)], range(1000, 1200))"
MAP = "got = auggie.map(prompts, returns=int, workers=2, tools='all'{})"


def double(request):
    return calls("answer", value=2 * int(request.prompt.split()[1]))


@pytest.fixture
def pool(world, monkeypatch):
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    world.model.script = double
    return world.keep(AgentPool(2, cwd=world.folder))


@pytest.mark.slow
def test_200_prompts_survive_a_killed_worker_and_an_interrupt(both):
    kernel, stalled = both.kernel(), []

    def script(request):
        number = int(request.prompt.split()[1])
        if (number == 20 and not stalled) or number in (120, 121):
            stalled.append(number)
            return Reply(hold=threading.Event())
        return double(request)

    both.model.script = script
    kernel.run(f"import pandas as pd\nfrom cosmos_notebook import auggie\n{PROMPTS}\nauggie.client")
    own = kernel.agents
    cell = kernel.start(MAP.format(""))
    kernel.wait_for(lambda: stalled)
    kernel.wait_for(lambda: len(both.model.requests) > 22)  # So the other worker has started.
    for worker in set(kernel.agents) - set(own):
        worker.kill()
    kernel.wait_for(lambda: len(stalled) == 3 or cell.done, 120)
    assert not cell.done, cell.error
    kernel.interrupt()
    assert "120 of 200 items answered" in cell.wait().error
    assert kernel.agents == own
    assert all(request.text.count("double ") == 1 for request in both.model.requests)
    assert "python" not in [
        each["function"]["name"] for each in both.model.requests[0].body["tools"]
    ]

    both.model.script = double
    both.model.requests.clear()
    assert "200/200" in kernel.run(MAP.format("")).printed
    assert Counter(r.prompt for r in both.model.requests) == {
        f"double {n}": 1 for n in range(120, 200)
    }
    assert kernel.value("got.to_dict()") == {1000 + n: 2 * n for n in range(200)}
    assert kernel.agents == own


@pytest.mark.slow
def test_the_same_map_on_dask(world):
    kernel = world.kernel()
    world.model.script = double
    kernel.run(f"import pandas as pd\nfrom cosmos_notebook import auggie\n{PROMPTS}")
    kernel.run(
        "from distributed import Client, LocalCluster\n"
        "cluster = LocalCluster(n_workers=2, threads_per_worker=1, "
        "host='127.0.0.1', dashboard_address=None)\n"
        "dask = Client(cluster)"
    )
    workers = [
        psutil.Process(pid)
        for pid in kernel.value("list(dask.run(__import__('os').getpid).values())")
    ]
    agents = set()
    cell = kernel.start(MAP.format(", executor=dask.get_executor()"))
    kernel.wait_for(lambda: len(world.model.requests) >= 30, 120)
    [victim] = until(workers[0].children)
    victim.kill()
    world.model.script = lambda r: agents.update(*(w.children() for w in workers)) or double(r)
    kernel.wait_for(lambda: cell.done, 120)
    assert cell.status == "ok", cell.error
    assert kernel.value("got.to_dict()") == {1000 + n: 2 * n for n in range(200)}
    assert len(agents - {victim}) == 2
    until(lambda: not any(map(is_running, agents)))
    world.model.requests.clear()
    kernel.run(MAP.format("") + "\ndask.close(); cluster.close()")
    assert not world.model.requests


def test_failures_come_with_the_partial_results(world, pool):
    world.model.script = lambda r: Reply("no way", status=400) if "1" in r.prompt else double(r)
    with pytest.raises(MapFailed, match=r"item 1: .*no way") as caught:
        pool.map([f"double {n}" for n in range(3)], returns=int, tools="all")
    assert caught.value.results == [0, None, 4]
    assert list(caught.value.failures) == [1]


def test_an_item_that_always_kills_its_worker_is_given_up(world, pool):
    def kill_the_worker(_request):
        for agent in set(psutil.Process().children()) - before:
            agent.kill()
        return Reply(hold=threading.Event())

    before, world.model.script = set(psutil.Process().children()), kill_the_worker
    with pytest.raises(MapFailed, match="exited with code -9"):
        pool.map(["double 1"], tools="all")
    assert len(world.model.requests) == 3


def test_max_cost_stops_it_and_a_rerun_does_the_rest(world, pool):
    prompts = [f"double {n}" for n in range(20)]
    with pytest.raises(MapFailed, match="past max_cost") as caught:
        pool.map(prompts, tools="all", returns=int, max_cost=0.009)
    assert 5 <= sum(value is not None for value in caught.value.results) <= 7
    assert pool.map(prompts, tools="all", returns=int) == list(range(0, 40, 2))
    assert len(world.model.requests) == 20


def test_workers_are_read_only(world, pool):
    world.model.say(calls("bash", command="touch no"), "I could not.")
    assert pool.map(["Go"], tools="all") == ["I could not."]
    assert not (world.folder / "no").exists()


@pytest.mark.parametrize(
    ("step", "answers"),
    [
        (calls("read", path="a.txt"), [0, 0, 1]),
        (calls("bash", command="cat a.txt"), [0, 1, 2]),
        (calls("grep", pattern="two"), [0, 1, 2]),
    ],
)
def test_an_item_replays_only_if_what_it_read_is_known_to_hold(world, pool, step, answers):
    world.model.script = never_the_same({"Go": [step]})
    got = []
    with AgentPool(1, approve="auto", cwd=world.folder) as acting:
        for content in ("one", "one", "two"):
            (world.folder / "a.txt").write_text(content)
            got += acting.map(["Go"], tools="all")
    assert got == [f"Wording {number}." for number in answers]


def test_a_list_of_prompts_is_plain_requests_unless_it_is_given_tools(world, pool):
    world.model.script = lambda _: Reply("Lima")
    assert pool.map(["The capital of Peru?"]) == ["Lima"]
    assert not world.model.requests[-1].body.get("tools")


def test_keys_are_not_shipped(world):
    kernel = world.kernel(MADE_UP_API_KEY="key-in-the-environment")
    cell = kernel.start(f"%auggie connect {world.model.url} --key")
    kernel.type_in("key-of-the-server")
    cell.wait()
    kernel.run(
        "import concurrent.futures as cf, pickle\nfrom cosmos_notebook import auggie\n"
        "class Spy(cf.ThreadPoolExecutor):\n"
        "    def submit(self, *task):\n"
        "        self.shipped = pickle.dumps(task)\n"
        "        return super().submit(*task)\n"
        "auggie.map(['Hello'], executor=(spy := Spy(1)))"
    )
    assert b"Hello" in (shipped := kernel.value("spy.shipped"))
    assert b"key-" not in shipped


def test_bad_input_is_named(pool):
    assert pool.map([]) == []
    for prompts, message in (("text", "one prompt for each"), (["a", 3], "Item 1 is 3")):
        with pytest.raises(UsageError, match=message):
            pool.map(prompts)
    os.environ["COSMOS_AGENT"] = "absent"
    with pytest.raises(SetupError, match="Cannot start"):
        pool.map(["a", "b", "c"])


def test_a_type_from_the_notebook_reaches_a_spawned_worker(world):
    kernel = world.kernel()
    world.model.script = lambda _: Reply('{"n": 2}')
    kernel.run(
        "import concurrent.futures as cf, multiprocessing as mp, pydantic\n"
        "from cosmos_notebook import auggie\n"
        "class Count(pydantic.BaseModel):\n"
        "    n: int\n"
        "with cf.ProcessPoolExecutor(1, mp.get_context('spawn')) as spawned:\n"
        "    got = auggie.map('Count {x}', rows=[{'x': None}], missing='ask', returns=Count,\n"
        "                     executor=spawned)"
    )
    assert kernel.value("got == [Count(n=2)]")
