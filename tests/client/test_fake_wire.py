"""What no real agent does on request: odd records, odd orders and silence."""

import gc
import json
import subprocess
import sys
import weakref
from concurrent.futures import Future, ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cosmos_notebook import AgentClient, SubprocessTransport
from cosmos_notebook.errors import AgentExited, AgentTimeout, ProtocolError
from cosmos_notebook.testing import FakeTransport
from tests.support.waiting import until

ASK = {"type": "extension_ui_request", "id": "d", "method": "input", "title": "?"}


def python_agent(source):
    return SubprocessTransport([sys.executable, "-c", f"import json, sys, time\n{source}"])


@settings(max_examples=25)
@given(st.permutations(range(6)))
def test_any_order_of_replies_reaches_the_right_callers(order):
    with AgentClient(wire := FakeTransport()) as client, ThreadPoolExecutor(6) as threads:
        waits = [threads.submit(client.bash, str(number)) for number in range(6)]
        until(lambda: len(wire.sent) == 6)
        for sent in (wire.sent[at] for at in order):
            reply = {"type": "response", "success": True, "data": {"output": sent["command"]}}
            wire.feed(reply | {"id": sent["id"], "command": "bash"})
        assert [wait.result(5).data.output for wait in waits] == list("012345")


def test_odd_lines_are_warnings_and_the_reader_goes_on(caplog):
    events = []
    with AgentClient(wire := FakeTransport()) as client:
        client.on_event(lambda _: 1 / 0)
        client.on_event(events.append)
        wire.feed(b'\xff not json\n[1]\n\n{"type":"novel","x":1}\n{"type":"message_end"}\r\n')
        wire.feed({"type": "turn_start", "extra": {"kept": True}})
        until(lambda: len(events) == 3)
    assert [event.type for event in events] == ["novel", "message_end", "turn_start"]
    assert events[2]["extra"] == {"kept": True}
    for warning in ("not JSON", "no type", "unknown type 'novel'", "odd shape", "callback failed"):
        assert warning in caplog.text


@pytest.mark.parametrize("handler", [None, lambda _: None, lambda _: 1 / 0, lambda _: object()])
def test_a_dialog_without_an_answer_is_cancelled(handler):
    with AgentClient(wire := FakeTransport(), extension_ui_handler=handler):
        wire.feed(ASK)
        assert until(lambda: wire.sent) == [
            {"type": "extension_ui_response", "id": "d", "cancelled": True}
        ]


def test_a_handler_may_answer_later():
    later = Future()
    with AgentClient(wire := FakeTransport(), extension_ui_handler=lambda _: later) as client:
        wire.feed(ASK)
        assert client.get_state().success
        assert not wire.sent
        later.set_result("late")
        assert until(lambda: wire.sent)[0]["value"] == "late"


def test_an_unreadable_dialog_or_reply_leaves_nobody_waiting():
    deep = json.loads("[" * 300 + "]" * 300)
    reply = {"id": 1, "type": "response", "command": "get_tree", "success": True, "data": deep}
    steps = [{"client": {"type": "get_tree", "id": 1}}, {"agent": reply}]
    with AgentClient(wire := FakeTransport(steps)) as client:
        with pytest.raises(ProtocolError):
            client.get_tree(timeout=5)
        wire.feed(ASK | {"method": "select", "options": 3})
        assert until(lambda: wire.sent[1:])[0]["cancelled"]


def test_unsubscribing_works_and_no_history_is_kept():
    held, heard = [], []
    with AgentClient(wire := FakeTransport()) as client:
        unsubscribe = client.on_event(heard.append)
        unsubscribe()
        client.on_event(lambda event: held.append(weakref.ref(event)))
        for _ in range(50):
            wire.feed({"type": "turn_start"})
        until(lambda: len(held) == 50)
        gc.collect()
        assert sum(each() is not None for each in held) <= 1
    assert not heard


def test_the_handshake_has_a_deadline_and_checks_the_version():
    with pytest.raises(AgentTimeout, match="did not start"):
        AgentClient(python_agent("time.sleep(60)"), timeout=0.2).start()
    announce = (
        "sent = json.loads(input()); data = {{'protocolVersion': '{}'}}\n"
        "print(json.dumps(sent | dict(type='response', success=True, data=data)), flush=True)\n"
        "input()"
    )
    with pytest.raises(ProtocolError, match="version 1"):
        AgentClient(python_agent(announce.format(1))).start()
    with AgentClient(python_agent(announce.format(0))) as client:
        client.wait_for_idle()
    with pytest.raises(AgentExited, match="closed"):
        client.get_state()


def test_a_death_gives_the_code_and_the_end_of_stderr():
    with pytest.raises(AgentExited, match=r"(?s)code 3.*last words$") as caught:
        AgentClient(python_agent("sys.stderr.write('x' * 10**6 + 'last words'); exit(3)")).start()
    assert len(str(caught.value)) < 2100


def test_the_client_imports_no_notebook_and_no_driver():
    script = (
        "import sys, cosmos_notebook as c, cosmos_notebook.sessions\n"
        "c.AgentClient, c.AsyncAgentClient, c.AgentPool\n"
        "print({'IPython', 'ipywidgets', 'pymongo', 'bson', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
