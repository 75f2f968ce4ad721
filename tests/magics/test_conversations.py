"""A conversation stays whole, whatever happens to its file or its agent."""

import threading

import psutil
import pytest

from cosmos_notebook.testing import Reply
from tests.support.replaying import never_the_same


@pytest.fixture
def chat(both):
    both.model.script = never_the_same({})
    return both.kernel(COSMOS_REPLAY="off")


def ask(kernel, prompt, cell=None):
    """What the model was sent."""
    kernel.run(f"%%auggie\n{prompt}", cell or prompt)
    return kernel.model.requests[-1].text


def session_file(kernel):
    return kernel.value("__import__('cosmos_notebook').auggie.client.get_state().data.session_file")


def test_a_full_disk_loses_no_earlier_turn_and_is_reported(chat):
    for prompt in ("Alpha", "Beta"):
        ask(chat, prompt)
    [agent], size = chat.agents, chat.value(f"len(open({session_file(chat)!r}, 'rb').read())")
    unlimited = agent.rlimit(psutil.RLIMIT_FSIZE)
    agent.rlimit(psutil.RLIMIT_FSIZE, (size + 60, unlimited[1]))
    said = chat.attempt("%%auggie\nGamma", "Gamma").text
    for agent in chat.agents:
        agent.rlimit(psutil.RLIMIT_FSIZE, unlimited)
    for prompt in ("Delta", "Omega", "Omega"):
        said += chat.run(f"%%auggie\n{prompt}", prompt).text
    sent = chat.model.requests[-1].text
    assert [sent.count(word) for word in ("Alpha", "Beta", "Delta", "Omega")] == [1] * 4
    assert "disk is full" in said


def test_a_second_kernel_resumes_a_copy(both, chat):
    ask(chat, "Shared")
    chat.run("%auggie name work")
    other = both.kernel(COSMOS_REPLAY="off")
    assert "Continuing a copy" in other.run("%auggie resume work").text
    ask(other, "Theirs")
    ask(chat, "Ours")
    for kernel, own, foreign in ((chat, "Ours", "Theirs"), (other, "Theirs", "Ours")):
        ask(kernel, "Again")
        sent = ask(kernel, "Again")
        assert ("Shared" in sent, own in sent, foreign in sent) == (True, True, False)


def test_a_fork_and_a_change_of_folder_keep_context_and_a_compaction(chat):
    def messages():
        ask(chat, "Probe")
        return chat.model.requests[-1].body["messages"][1:-1]

    chat.run("%config Auggie.context = False\nsecret_word = 'swordfish'\n%mkdir sub")
    for number in range(3):
        ask(chat, f"Early{number} " + "filler " * 15_000, str(number))
    chat.model.script = lambda _: Reply("THE SUMMARY")
    said = chat.run("%auggie compact").text
    is_priced = chat.world.pi.release != "0.74.2"  # That agent keeps a compaction's cost to itself.
    assert ("($0.0020)" if is_priced else "(cost unknown)") in said
    chat.model.script = never_the_same({})
    ask(chat, "Remember $`secret_word`")
    before = messages()
    assert [word in str(before) for word in ("THE SUMMARY", "swordfish", "Early0")] == [1, 1, 0]
    chat.run("%auggie name first\n%auggie fork first")
    assert messages()[: len(before)] == before
    chat.run("%cd sub")
    assert messages()[: len(before)] == before
    cost = chat.run("%auggie cost").text
    assert ("$0.0160" if is_priced else "$0.0140 + 1 unknown") in cost


def test_the_conversation_follows_the_clients_new_session(chat):
    ask(chat, "Forgotten")
    chat.run("from cosmos_notebook import auggie\nauggie.client.new_session();")
    ask(chat, "Kept")
    ask(chat, "Last")
    sent = ask(chat, "Last")
    assert ("Forgotten" in sent, "Kept" in sent) == (False, True)


def test_a_name_is_saved_while_idle_and_twins_are_chosen_from(world):
    kernel = world.kernel(COSMOS_REPLAY="off")
    kernel.run("%config Auggie.max_idle_agents = 1\n%auggie model large")
    ask(kernel, "Older")
    kernel.run("%%auggie --session other\nHello")
    kernel.wait_for(lambda: "not running" in kernel.run("%auggie status").text)
    kernel.run("%auggie name twin\n%auggie new\n%auggie model small")
    ask(kernel, "Newer")
    kernel.run("%auggie name twin\n%auggie new")
    assert "Several conversations" in kernel.fail("%auggie resume twin", attended=False).error
    cell = kernel.start("%auggie resume twin")
    kernel.set("Choose", index=1)
    kernel.click("OK")
    assert "The model is scripted/small. It was scripted/large" in cell.wait().text
    assert "Older" in ask(kernel, "Which?")


def test_steer_and_abort_reach_the_only_running_turn(one_kernel):
    kernel, hold = one_kernel, threading.Event()
    kernel.model.say(Reply("First", hold=hold), Reply("Second", hold=threading.Event()))
    kernel.run("%%auggie --bg --session side -o job\nGo")
    kernel.see("First")
    kernel.run("%auggie steer turn left")
    kernel.see("turn left")
    hold.set()
    kernel.see("Second")
    assert kernel.model.requests[-1].prompt == "turn left"
    assert "Stopped." in kernel.run("%auggie abort").text
    assert kernel.value("job.turn.status") == "aborted"


@pytest.mark.parametrize("name", ["data.jsonl", "page.html"])
def test_an_export_replaces_only_an_export_and_leaves_out_what_was_edited_away(kernel, name):
    def exported(flags=""):
        kernel.run(f"%auggie export {name} {flags}", attended=False)
        return path.read_text()

    (path := kernel.folder / name).write_text('{"mine": 1}\n')
    ask(kernel, "Regretted", "cell")
    ask(kernel, "Final", "cell")
    assert "--force" in kernel.fail(f"%auggie export {name}", attended=False).error
    cell = kernel.start(f"%auggie export {name}")
    kernel.click("No")
    assert "Nothing was written" in cell.wait().text
    assert path.read_text() == '{"mine": 1}\n'
    assert "Regretted" in exported("--force --all")
    assert "Final" in (text := exported())
    assert "Regretted" not in text
