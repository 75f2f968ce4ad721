"""An ACP agent that misbehaves as its prompt's last word says. It takes no server by HTTP."""

import json
import subprocess
import sys
from pathlib import Path

from acp import schema

PARAMS = {
    "initialize": schema.InitializeRequest,
    "session/new": schema.NewSessionRequest,
    "session/prompt": schema.PromptRequest,
    "session/cancel": schema.CancelNotification,
}


def send(file=sys.stdout, **message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=file, flush=True)


def update(kind, /, **fields):
    send(
        method="session/update",
        params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}},
    )


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def ask(call):
    kinds = ["allow_always", "allow_once", "reject_once"]
    options = [{"optionId": each, "name": each, "kind": each} for each in kinds]
    params = {"sessionId": "s", "toolCall": call, "options": options}
    send(id="q", method="session/request_permission", params=params)
    reply = json.loads(sys.stdin.readline())["result"]
    schema.RequestPermissionResponse.model_validate(reply)
    say(f"I was told {reply['outcome'].get('optionId')}.")


def call_python(server, *, gives_up=False):
    env = {each["name"]: each["value"] for each in server["env"]}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([server["command"], *server["args"]], env=env, **pipes) as relay:
        send(relay.stdin, id=1, method="tools/list")
        relay.stdout.readline()
        call = {"name": "python", "arguments": {"source": "ran = 42; ran"}}
        send(relay.stdin, id=2, method="tools/call", params=call | {"_meta": {"progressToken": 7}})
        beats = 0
        while "result" not in (reply := json.loads(relay.stdout.readline())):
            beats += 1
            Path("beat").touch()
            if gives_up:
                send(relay.stdin, method="notifications/cancelled", params={"requestId": 2})
                sys.stdin.readline()
                return
        say(f"It gave {reply['result']['content'][0]['text']}, after progress: {beats > 0}.")


def act(word, server):
    diff = {"type": "diff", "path": str(Path("made.txt").absolute()), "newText": "x"}
    if word == "crash":
        sys.exit("Out of cheese.")
    elif word == "garble":
        print("Loading plugins...", flush=True)
        say("Still here.")
    elif word == "misshape":
        send(method="session/update", params=["a list"])
        update("available_commands_update", availableCommands=["a name alone"])
        say("Still in shape.")
    elif word == "spend":
        say("Spending.")
        sys.stdin.readline()
        update("usage_update", used=1, size=2, cost={"amount": 0.25, "currency": "USD"})
    elif word == "silence":
        sys.stdin.readline()
    elif word == "index":
        ask({"toolCallId": "workspace-indexing-permission", "title": "Allow indexing?"})
    elif word == "pose":
        ask({"toolCallId": "1", "title": "notebook_python", "kind": "execute"})
    elif word == "write":
        update(
            "tool_call",
            toolCallId="1",
            title="Write",
            kind="edit",
            status="completed",
            content=[diff],
        )
    elif word == "plan":
        update(
            "plan", entries=[{"content": "Load the data", "status": "completed", "priority": "low"}]
        )
        say("Planned.")
    else:
        call_python(server, gives_up=word == "impatience")


def main():
    server = None
    for line in sys.stdin:
        message = json.loads(line)
        method, params = message["method"], message["params"]
        PARAMS[method].model_validate(params)
        if method == "initialize":
            send(id=message["id"], result={"protocolVersion": 1})
        elif method == "session/new":
            [server] = params["mcpServers"]
            send(id=message["id"], result={"sessionId": "s"})
        elif method == "session/prompt":
            text = params["prompt"][0]["text"]
            Path("prompt.txt").write_text(text)
            act(text.split()[-1], server)
            send(id=message["id"], result={"stopReason": "end_turn"})


if __name__ == "__main__":
    main()
