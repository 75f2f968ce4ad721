import pytest

from cosmos_notebook.display.reports import cost_tables
from cosmos_notebook.sessions import cost_report, parse_session, read_session
from cosmos_notebook.testing import Reply
from tests.support.sessions import HEADER, answer, chained, text_of
from tests.support.world import calls


def test_each_message_names_its_model_and_no_price_is_not_free():
    misleading = {"type": "model_change", "provider": "other", "modelId": "x"}
    summary = {"type": "compaction", "summary": "s", "usage": {"input": 5, "cost": {"total": 1}}}
    items = [misleading, answer(0), answer(1), answer(2, "local", 0), summary]
    report = cost_report(parse_session(text_of(chained(items))))
    assert [(row["model"], row["tokens"], row["cost"]) for row in report.by("model")] == [
        ("acme/large", 2000, 0.5),
        ("acme/local", 1000, None),
        ("unknown/unknown", 5, 1),
    ]
    assert [row["day"] for row in report.by("day")] == ["2026-03-01"]
    assert "$1.50 + 1 unknown" in "\n".join(cost_tables(report).text)


def test_copied_spend_counts_once_for_the_older_session():
    older = parse_session(text_of(chained([answer(0)])))
    rebuilt = chained([{"role": "user"}, answer(0), answer(1)])
    newer = parse_session(text_of(rebuilt, HEADER | {"id": "s2", "timestamp": "2027"}))
    rows = cost_report([newer, older]).by("session")
    assert [(row["session"], row["cost"]) for row in rows] == [("s1", 0.25), ("s2", 0.25)]


def test_totals_equal_the_agents_own(both):
    client = both.client()
    both.model.say(calls("bash", command="echo"), Reply("overloaded", status=529), "Done.")
    client.prompt_and_wait("One")
    client.set_model("scripted", "large")
    client.prompt_and_wait("Two")
    stats = client.get_session_stats().data
    report = cost_report(session := read_session(stats.session_file))
    assert not session.problems
    assert (report.tokens, report.cost) == (stats.tokens.total, pytest.approx(stats.cost))
    assert [(row["model"], row["tokens"]) for row in report.by("model")] == [
        ("scripted/large", 120),
        ("scripted/small", 240),
    ]
    client.clone()
    client.prompt_and_wait("Three")
    fork = read_session(client.get_state().data.session_file)
    assert cost_report([session, fork]).tokens == 480
