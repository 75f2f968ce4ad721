"""Records tests/vectors from both real agents: python -m tests.support.record_vectors

A vector has the client's `calls`, the `steps` on the wire, the `answer` that it gives to any
dialog, and the `results` of the calls.
"""

import json
import re
import shutil
import tempfile
from pathlib import Path

from cosmos_notebook import AgentClient
from cosmos_notebook.testing import Reply

from .tools import CUMULATIVE, DELTA, DIALOGS, Pi
from .vectors import FOLDER, perform
from .waiting import until
from .world import World, calls, forget_the_users_keys

TURN = ["prompt_and_wait", "Hello"]
WITH_ARGUMENTS = [
    ["bash", "echo hi"],
    ["set_model", "scripted", "large"],
    ["set_thinking_level", "low"],
    ["set_steering_mode", "all"],
    ["set_follow_up_mode", "all"],
    ["set_auto_compaction", True],
    ["set_auto_retry", True],
    ["set_session_name", "A name"],
    ["steer", "Turn left"],
    ["follow_up", "And then"],
    ["export_html", "out.html"],
]
PLAIN = """abort new_session get_state cycle_model get_available_models cycle_thinking_level
abort_retry abort_bash get_session_stats get_fork_messages get_last_assistant_text get_messages
get_commands clone clear_queue get_entries get_tree get_available_thinking_levels"""
OVERLOADED = Reply("overloaded", status=529)


def scenarios(client):
    """Each is a name, the model's replies, an answer, and calls made after one earlier turn."""
    for call in WITH_ARGUMENTS + [[name] for name in PLAIN.split()]:
        yield call[0], [], None, lambda call=call: [call]
    state, users = client.get_state, client.get_fork_messages
    yield "switch_session", [], None, lambda: [["switch_session", state().data.session_file]]
    yield "fork", [], None, lambda: [["fork", users().data.messages[0].entry_id]]
    yield "compact", [OVERLOADED], None, lambda: [["compact", "Be brief"]]
    yield "unknown_command", [], None, lambda: [["send", {"type": "dance"}]]
    yield "prompt", [], None, lambda: [["prompt", "Hello"], ["wait_for_idle"]]
    turns = {
        "thinking": [Reply("Yes.", thinking="Hmm")],
        "tool": [calls("bash", command="echo hi"), "Done."],
        "retry": [OVERLOADED, "Recovered."],
        "failure": [Reply("bad key", status=401)],
    }
    for name, replies in turns.items():
        yield f"turn_{name}", replies, None, lambda: [TURN]
    answers = {"confirm": True, "select": "red", "input": "Ada", "editor": "Text"}
    for name, answer in (answers | {"show": None, "throw": None}).items():
        yield f"ui_{name}", [], answer, lambda name=name: [["prompt_and_wait", f"/{name}"]]


class Tap:
    """Notes what passes over a transport, less the client's own `get_state` probes."""

    def __init__(self, transport):
        self.steps, self.keep_states = [], False
        self.start, self.close = transport.start, transport.close
        self._transport, self._rest = transport, b""

    def listen(self, on_data, on_exit):
        def hear(data):
            *lines, self._rest = (self._rest + data).split(b"\n")
            for line in lines:
                self._note("agent", line)
            on_data(data)

        self._transport.listen(hear, on_exit)

    def write(self, data):
        self._note("client", data)
        self._transport.write(data)

    def _note(self, side, line):
        record = json.loads(line)
        if self.keep_states or "get_state" not in (record["type"], record.get("command")):
            self.steps.append({side: record})


def portable(value, world):
    """Without this machine's paths, or the agent's own prompts."""
    if isinstance(value, dict):
        if value.get("role") == "system":
            return {"role": "system", "content": "(left out)"}
        return {key: portable(item, world) for key, item in value.items()}
    if isinstance(value, list):
        return [portable(item, world) for item in value]
    if not isinstance(value, str):
        return value
    value = value.replace(str(DIALOGS.parent), "/extensions").replace(str(world.root), "/home")
    return re.sub(r"--tmp-.*?--", "--project--", value).replace(world.model.url, "http://model/v1")


def record(release):
    folder = FOLDER / f"pi-{release}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as root, World(Path(root), Pi(release)) as world:
        settings = world.root / "pi/settings.json"
        small = {"compaction": {"keepRecentTokens": 1}}
        settings.write_text(json.dumps(json.loads(settings.read_text()) | small))
        tap, answers = Tap(world.transport("-e", DIALOGS)), [None]
        client = world.keep(AgentClient(tap, extension_ui_handler=lambda _: answers[0]))
        for name, replies, answers[0], make_calls in scenarios(client):
            client.new_session()
            client.prompt_and_wait("Earlier")
            world.model._queued.clear()
            world.model.say(*replies)
            made = make_calls()
            tap.steps, tap.keep_states = [], name == "get_state"
            results = [perform(client, call) for call in made]
            until(lambda: not client._connection.busy)
            vector = {"source": f"Recorded from pi {release}", "calls": made, "answer": answers[0]}
            write(
                folder / f"{name}.json",
                portable(vector | {"results": results, "steps": tap.steps}, world),
            )
            world.model._queued.clear()


def write(path, vector):
    steps = ",\n".join(f"  {json.dumps(step)}" for step in vector.pop("steps"))
    fields = "".join(f' "{key}": {json.dumps(value)},\n' for key, value in vector.items())
    path.write_text(f'{{\n{fields} "steps": [\n{steps}\n ]\n}}\n')


if __name__ == "__main__":
    forget_the_users_keys()
    for each in (CUMULATIVE, DELTA):
        record(each)
