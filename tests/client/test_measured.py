"""How the real agent behaves at the edges, and what the client makes of it. Both dialects."""

import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from cosmos_notebook import AgentClient, Image, SubprocessTransport
from cosmos_notebook.errors import AgentExited, AgentTimeout, CommandRefused
from cosmos_notebook.testing import Reply
from tests.support.kernel import is_running
from tests.support.tools import CUMULATIVE, DIALOGS
from tests.support.waiting import until
from tests.support.world import World, calls

pytestmark = pytest.mark.everywhere
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)


@pytest.fixture(scope="module")
def shared(pi, tmp_path_factory):
    with World(tmp_path_factory.mktemp("shared"), pi) as world:
        world.agent = world.client("-e", DIALOGS, extension_ui_handler=lambda r: world.handler(r))
        yield world


@pytest.fixture
def on(shared):
    """A warm client on a new session, with its events so far."""
    shared.handler, shared.events = lambda _: None, []
    shared.agent.new_session()
    shared.model.requests.clear()
    unsubscribe = shared.agent.on_event(shared.events.append)
    yield shared
    unsubscribe()


def kinds(events):
    return [event.type for event in events]


def test_the_published_quick_start(both, monkeypatch):
    (program := both.root / "auggie-v2").write_text(
        f'#!/bin/sh\nexec {both.pi.command_line()} "$@"'
    )
    program.chmod(0o755)
    for name, value in (both.env | {"PATH": f"{both.root}:{os.environ['PATH']}"}).items():
        monkeypatch.setenv(name, value)
    transport = SubprocessTransport("auggie-v2")
    transport.start()
    with AgentClient(transport) as client:
        client.prompt("List the files in this repo")
        client.wait_for_idle()
        assert client.get_last_assistant_text()["data"]["text"] == "A scripted answer."
    assert not psutil.pid_exists(transport.pid)


def test_the_first_agent_end_of_a_retried_529_is_not_idle(on):
    on.agent.prompt_and_wait("Earlier")
    for _ in range(5):
        on.model.say(Reply("overloaded", status=529), "Recovered.")
        on.events.clear()
        on.agent.prompt("Go")
        on.agent.wait_for_idle()
        assert kinds(on.events).count("agent_end") == 2
        assert on.agent.get_last_assistant_text().data.text == "Recovered."


def test_overflow_compaction_continues_the_run(on):
    for _ in range(3):
        on.model.say(Reply("word " * 20_000, chunk=100_000))
        on.agent.prompt_and_wait("Earlier")
    on.model.say(Reply("This model's maximum context length is 9 tokens", status=400))
    turn = on.agent.prompt_and_wait("Go")
    assert "compaction_end" in kinds(on.events)
    assert (turn.status, turn.text) == ("completed", "A scripted answer.")


def test_a_401_is_a_failed_turn_after_an_accepted_prompt(on):
    on.model.say(Reply("bad key", status=401))
    turn = on.agent.prompt_and_wait("Go")
    assert (turn.status, turn.messages[-1].stop_reason) == ("failed", "error")
    assert "bad key" in turn.error


def test_with_no_key_the_agent_starts_and_refuses_the_prompt(both):
    client = both.client(env=both.without_a_model())
    assert client.get_state().success
    with pytest.raises(CommandRefused, match="No API key found"):
        client.prompt_and_wait("Go")
    client.wait_for_idle(5)


def test_a_commands_dialog_comes_before_the_reply_and_no_run_follows(on):
    on.handler = lambda request: on.agent.get_state().success
    on.agent.prompt("/confirm")
    on.agent.wait_for_idle(10)
    assert [event.method for event in on.events] == ["confirm", "notify"]
    assert on.events[-1].message == "got true"


def test_a_run_that_a_command_starts_is_waited_for(on):
    for number in range(10):
        on.model.say(f"Answer {number}")
        assert on.agent.prompt_and_wait("/start hello").text == f"Answer {number}"


def test_a_command_that_throws_is_an_event_and_then_a_success(on):
    assert on.agent.prompt("/throw").success
    assert "broken on purpose" in on.agent.prompt_and_wait("/throw").error
    assert kinds(on.events) == ["extension_error"] * 2


def test_a_timed_dialog_is_settled_silently(on):
    never = Future()
    on.handler = lambda _: never
    assert on.agent.prompt_and_wait("/timed 50").blocks[-1].text == "got false"
    never.set_result(True)
    assert on.agent.get_state().success


def test_abort_is_answered_while_a_dialog_is_open(on):
    on.handler = lambda _: Future()
    on.model.say(calls("bash", command="echo guarded"))
    on.agent.prompt("Go")
    until(lambda: "extension_ui_request" in kinds(on.events))
    assert on.agent.abort(timeout=10).success
    on.agent.wait_for_idle(10)


@pytest.mark.parametrize("switch", [False, True])
def test_a_steer_outlives_an_abort_until_the_session_is_switched(on, switch):
    on.agent.prompt_and_wait("Earlier")
    on.model.say(Reply("Half", hold=threading.Event()))
    on.agent.prompt("Go")
    until(lambda: len(on.model.requests) == 2)
    on.agent.steer("turn round")
    on.agent.abort()
    if switch:
        on.agent.switch_session(on.agent.get_state().data.session_file)
    on.agent.prompt_and_wait("Next")
    assert ("turn round" in on.model.requests[-1].text) != switch


@pytest.mark.parametrize("text", ["/confirm\nplease", "/data/x.csv", "@file", "!ls"])
def test_what_only_looks_like_a_command_reaches_the_model(on, text):
    on.agent.prompt_and_wait(text)
    assert on.model.requests[-1].prompt == text


def test_gates_run_one_by_one_and_then_tools_run_at_once(on):
    meet = "touch {}; until [ -e {} ]; do sleep 0.01; done"
    commands = [meet.format("a", "b"), meet.format("b", "a"), "echo guarded", "echo guarded"]
    seen = []
    on.handler = lambda _: seen.append(list(on.folder.iterdir())) or True
    on.model.say(Reply(tools=[("bash", {"command": each}) for each in commands]))
    turn = on.agent.prompt_and_wait("Go", timeout=20)
    assert seen == [[], []]
    assert [call.status for call in turn.tool_calls] == ["done"] * 4


def test_bash_updates_hold_all_the_output_so_far(on):
    wait = "until [ -e {} ]; do sleep 0.01; done"
    on.model.say(calls("bash", command=f"echo 1; {wait.format('1')}; echo 2; {wait.format('2')}"))
    outputs = []
    for event in on.agent.stream("Go", timeout=20):
        if event.type == "tool_execution_update" and (text := event.partial_result.text):
            outputs.append(text)
            (on.folder / text.split()[-1]).touch()
    assert outputs[:2] == ["1\n", "1\n2\n"]


@pytest.mark.parametrize("ending", ["close", "kill"])
def test_no_shell_command_outlives_the_agent(both, ending):
    client = AgentClient(transport := both.transport())
    both.model.say(calls("bash", command="touch started; sleep 600"))
    both.keep(client).prompt("Go")
    until((both.folder / "started").exists)
    agent = psutil.Process(transport.pid)
    family = [agent, *agent.children(recursive=True)]
    assert os.getpgid(family[1].pid) != agent.pid
    client.close() if ending == "close" else agent.kill()
    until(lambda: not any(map(is_running, family)))


def test_the_agent_exits_when_its_stdin_closes(both):
    client = both.keep(AgentClient(transport := both.transport()))
    client.start()
    transport._outbox.put(None)
    until(lambda: not psutil.pid_exists(transport.pid))
    with pytest.raises(AgentExited, match="code 0"):
        client.get_state()


def test_an_extension_that_throws_while_loading_is_reported_from_stderr(both):
    (broken := both.root / "broken.js").write_text("throw new Error('cannot load me')")
    with pytest.raises(AgentExited, match="cannot load me"):
        both.client("-e", broken).start()


def test_a_sudden_death_reaches_every_waiter(both):
    client = both.keep(AgentClient(transport := both.transport()))
    both.model.say(Reply("x" * 400, chunk=1, hold=threading.Event()))
    with ThreadPoolExecutor() as threads:
        waits = [threads.submit(client.prompt_and_wait, "Go")]
        until(lambda: both.model.requests)
        waits += [threads.submit(client.wait_for_idle), threads.submit(client.bash, "sleep 600")]
        psutil.Process(transport.pid).kill()
        assert [wait.exception(10).exit_code for wait in waits] == [-9] * 3


def test_the_session_file_is_named_before_it_exists_and_a_fork_starts_another(on):
    first = Path(on.agent.get_state().data.session_file)
    assert not first.exists()
    for text in ("One", "Two"):
        on.agent.prompt_and_wait(text)
    assert first.exists()
    assert on.agent.fork(on.agent.get_fork_messages().data.messages[1].entry_id).data.text == "Two"
    assert Path(on.agent.get_state().data.session_file) != first


def test_an_unknown_command_is_refused_with_or_without_an_id(on):
    with pytest.raises(CommandRefused, match="Unknown command"):
        on.agent.send({"type": "dance"}, timeout=10)


def test_each_dialect_is_the_one_that_we_take_it_for(on):
    on.agent.prompt_and_wait("Go")
    until(lambda: "agent_end" in kinds(on.events))
    assert ("agent_settled" in kinds(on.events)) == (on.pi.release != CUMULATIVE)


def test_images_follow_ups_and_line_separators(on):
    on.model.say(Reply("a\u2028b", hold=(hold := threading.Event())), "Followed.")
    on.agent.prompt("Look", images=[Image(PIXEL)])
    on.agent.follow_up("And then")
    hold.set()
    on.agent.wait_for_idle()
    assert "data:image/png" in str(on.model.requests[0].body)
    said = [m.text for m in on.agent.get_messages().data.messages if m.role == "assistant"]
    assert said == ["a\u2028b", "Followed."]


def test_threads_get_their_own_turns(on):
    on.model.script = lambda request: Reply(request.prompt.upper())
    with ThreadPoolExecutor(6) as threads:
        turns = list(threads.map(on.agent.prompt_and_wait, "abcdefghijkl"))
    on.model.script = lambda _: Reply("A scripted answer.")
    assert "".join(turn.text for turn in turns) == "ABCDEFGHIJKL"


def test_a_timeout_or_leaving_a_stream_aborts_the_run(on):
    on.model.say(*[Reply("Half", hold=threading.Event())] * 2)
    stream = on.agent.stream("Go")
    next(event for event in stream if event.type == "message_update")
    stream.close()
    on.agent.wait_for_idle(10)
    with pytest.raises(AgentTimeout, match="within 1 s"):
        on.agent.prompt_and_wait("Go", timeout=1)
    assert on.agent.prompt_and_wait("Again", timeout=10).status == "completed"
