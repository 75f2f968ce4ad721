"""The least that any client can do: write a prompt to a pipe, and parse lines until the end."""

import json
import os
import subprocess

from tests.support.world import World


class BarePipe:
    def __init__(self, world: World) -> None:
        self._process = subprocess.Popen(
            [*world.pi.argv, "--mode", "rpc"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=world.folder,
            env=os.environ | world.env,
        )

    def turn(self) -> None:
        self._process.stdin.write(b'{"type": "prompt", "message": "Hello"}\n')
        self._process.stdin.flush()
        while json.loads(self._process.stdout.readline())["type"] != "agent_end":
            pass

    def close(self) -> None:
        self._process.terminate()
        self._process.communicate()
