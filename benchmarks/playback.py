"""Plays a recorded stream to one client, in a process of its own, and prints what that cost."""

import json
import sys
import time
from importlib import import_module

import psutil

# Stands where the agent would: it answers each prompt with the next file, and all else with yes.
PLAYER = """\
import json, shutil, sys
files = iter(sys.argv[3:])
for line in sys.stdin:
    sent = json.loads(line)
    reply = dict(id=sent['id'], type='response', command=sent['type'], success=True, data={})
    print(json.dumps(reply), flush=True)
    if sent['type'] == 'prompt':
        shutil.copyfileobj(open(next(files), 'rb'), sys.stdout.buffer)
        sys.stdout.flush()
"""


def main(package: str, player: str, *streams: str) -> None:
    library = import_module(package)
    transport = library.SubprocessTransport(player, args=streams)
    transport.start()
    with library.AgentClient(transport) as client:

        def turn() -> None:
            if package == "cosmos_notebook":  # This also folds the events into a Turn.
                assert client.prompt_and_wait("Go").text
            else:
                client.prompt("Go")
                client.wait_for_idle(timeout=120)

        turn()
        before, began = psutil.Process().memory_info().rss, time.process_time()
        turn()
        seconds = time.process_time() - began
        with open("/proc/self/status") as status:  # noqa: PTH123
            peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        print(json.dumps([seconds, peak * 1024 - before]))


if __name__ == "__main__":
    main(*sys.argv[1:])
