"""A turn on a real ACP agent, against the same prompt over a bare pipe."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from tests.support.acp_agents import AcpWorld

from .table import Row, medians, ms


class BarePipe:
    def __init__(self, command: list[str], world: AcpWorld) -> None:
        pipes: Any = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
        env = os.environ | world.env
        self._process = subprocess.Popen(command, cwd=world.folder, env=env, text=True, **pipes)
        self.ask("initialize", protocolVersion=1, clientCapabilities={})
        self.session = self.ask("session/new", cwd=str(world.folder), mcpServers=[])["sessionId"]

    def ask(self, method: str, **params: Any) -> Any:
        request = {"jsonrpc": "2.0", "id": "ours", "method": method, "params": params}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return next(m for m in map(json.loads, self._process.stdout) if m.get("id") == "ours")[
            "result"
        ]

    def close(self) -> None:
        self._process.communicate()


def measure() -> Iterator[Row]:
    yield from _measure_on("gemini", "Gemini CLI")
    yield from _measure_on("codex", "Codex")


def _measure_on(agent: str, title: str) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as root, AcpWorld(Path(root), agent) as world:
        kernel, numbers = world.kernel(COSMOS_APPROVE="auto"), count()
        kernel.run("from cosmos_notebook.magics.current import current_app\nx = 1", "top")
        kernel.run("%%auggie\nHello", "first")
        command = kernel.value("list(current_app().conversation().agent.describe().command)")
        bare = world.keep(BarePipe(command, world))
        prompt = [{"type": "text", "text": "Hello"}]
        ours, theirs = medians(
            31,
            lambda: kernel.run("%%auggie\nHello", f"cell-{next(numbers)}"),
            lambda: bare.ask("session/prompt", sessionId=bare.session, prompt=prompt),
        )
        kernel.restart()
        kernel.run("%load_ext cosmos_notebook")
        kernel.run("from cosmos_notebook.magics.current import current_app\nx = 1", "top")
        assert "replayed from" in kernel.run("%%auggie\nHello", "first").text
        started = len(kernel.agents)
    result = f"{ms(ours - theirs)} more than a bare pipe's {ms(theirs)}"
    yield Row(f"A warm turn on {title}", result, "at most 60 ms more", ours - theirs <= 0.06)
    yield Row(f"Processes that a replay on {title} starts", str(started), "none", not started)
