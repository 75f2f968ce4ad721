"""The spend that we report equals the model's own count."""

import threading

import pytest

from cosmos_notebook.errors import NewerFormat
from cosmos_notebook.mapping.engine import Result
from cosmos_notebook.mapping.ledger import Ledger, ledgers_of, read_ledgers
from cosmos_notebook.sessions import cost_report
from cosmos_notebook.sessions.charges import charges_of, session_of
from cosmos_notebook.testing import Reply
from cosmos_notebook.text import dollars
from cosmos_notebook.turns.turn import Turn
from cosmos_notebook.turns.usage import Usage
from tests.support.replaying import from_the_top

PRICE = 0.002  # Of each scripted request.


def reported(kernel, flags=""):
    kernel.run(f"spent = %auggie cost {flags}")
    return kernel.value("(len(spent.rows), spent.cost)")


@pytest.mark.parametrize("how", ["", "executor=ThreadPoolExecutor(2)", "tools='all', workers=1"])
def test_each_request_of_a_map_counts_once(one_kernel, how):
    kernel = one_kernel
    requests, cost = reported(kernel, "--all")
    kernel.run("from concurrent.futures import ThreadPoolExecutor")
    kernel.run(f"auggie.map([f'Row {{n}}' for n in range(6)], {how})")
    assert len(kernel.model.requests) == 6
    assert reported(kernel) == (6, pytest.approx(6 * PRICE))
    assert reported(kernel, "--all") == (requests + 6, pytest.approx(cost + 6 * PRICE))
    kernel.run("%auggie new")
    assert "earlier maps is $" in kernel.run("%auggie cost").text


def test_a_map_that_reaches_its_limit_names_all_that_it_spent(one_kernel):
    kernel = one_kernel
    stopped = kernel.fail("auggie.map([f'Row {n}' for n in range(99)], workers=16, max_cost=0.003)")
    assert f"Stopped at {dollars(len(kernel.model.requests) * PRICE)}," in stopped.error


def test_a_ledger_is_on_disk_after_each_answer_and_outlives_a_refusal(tmp_path):
    ledger = Ledger(tmp_path)
    result = Result(usage=Usage(input=10, cost=0.5), model="acme/big/one")
    ledger.path.parent.parent.mkdir(parents=True)
    ledger.path.parent.write_text("In the way.")
    ledger.add(result)
    assert "will not count" in ledger.problem
    ledger.path.parent.unlink()
    for paid in (2, 3):
        ledger.add(result)
        [session] = read_ledgers(ledgers_of(tmp_path))
        assert cost_report(session).cost == paid * 0.5
    assert cost_report(session).rows[0]["model"] == "acme/big/one"
    assert not (ledger.problem or session.problems or session.undone_ids())


def test_a_newer_releases_ledger_is_named_and_not_miscounted(tmp_path):
    ledger = Ledger(tmp_path)
    ledger.add(Result(usage=Usage(input=10, cost=0.5), model="acme/one"))
    ledger.path.write_text(ledger.path.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(NewerFormat, match=ledger.path.name):
        read_ledgers([ledger.path])


@pytest.mark.parametrize(("usage", "cost"), [(Usage(), None), (Usage(cost=0.5), 0.5)])
def test_the_turn_of_an_agent_without_sessions_is_one_request(usage, cost):
    turn = Turn("Hello", status="completed", usage=usage)
    report = cost_report(session_of("main", charges_of(turn, by_message=False)))
    assert [row["cost"] for row in report.rows] == [cost]


def test_rewinds_undo_compaction_and_replays(kernel):
    def tell():
        for number in range(4):
            kernel.run(f"%%auggie\nPart {number}", f"t{number}")
        kernel.run("%auggie compact", "c")
        kernel.run("%%auggie\nAfter it", "after")

    kernel.model.script = lambda _: Reply("word " * 8000)
    before = reported(kernel, "--all")
    kernel.run("from cosmos_notebook.magics.current import current_app")
    tell()
    compacting = len(kernel.model.requests) - 5  # pi may summarise in two requests.
    assert compacting
    kernel.run("%%auggie\nReworded", "after")
    kernel.run("%auggie undo")
    paid = reported(kernel)
    is_stated = kernel.value("all(row['cost'] for row in spent.rows)")
    priced = len(kernel.model.requests) - (0 if is_stated else compacting)
    assert paid == (7, pytest.approx(priced * PRICE))
    spent = "sum(each.dollars for each in current_app().conversation().spent)"
    assert kernel.value(spent) == pytest.approx(paid[1])

    from_the_top(kernel)
    tell()
    kernel.run("%%auggie\nA live turn, for which all is written again", "last")
    assert len(kernel.model.requests) == 1
    requests, cost = reported(kernel, "--all")
    assert requests - before[0] == paid[0] + 1
    assert cost - before[1] == pytest.approx(paid[1] + PRICE)


def test_what_a_map_spent_outlives_its_kernel(world):
    kernel = world.kernel()
    world.model.say("One", "Two", Reply(hold=threading.Event()))
    kernel.start("from cosmos_notebook import auggie\nauggie.map(['a', 'b', 'c'], workers=1)")
    kernel.wait_for(lambda: len(world.model.requests) == 3)
    kernel.restart(now=True)
    kernel.run("%load_ext cosmos_notebook")
    assert reported(kernel, "--all") == (2, pytest.approx(2 * PRICE))
