"""The client, against the published one and against a bare pipe."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from cosmos_notebook import AgentClient
from cosmos_notebook.testing import Reply
from tests.support.tools import CUMULATIVE, DELTA
from tests.support.world import World

from .floor import BarePipe
from .playback import PLAYER
from .table import Row, medians, ms, new_world


def record(world: World, deltas: int) -> Path:
    path, transport, parts = world.root / f"{deltas}.jsonl", world.transport(), []
    listen = transport.listen
    transport.listen = lambda hear, end: listen(lambda data: (parts.append(data), hear(data)), end)
    world.model.say(Reply("word" * deltas, chunk=4, delay=0.0005))
    with AgentClient(transport) as client:
        client.prompt_and_wait("Go")
    lines = b"".join(parts).splitlines(keepends=True)
    assert (
        sum(b'"text_delta"' in line[:99] or b'"text_delta"' in line[-99:] for line in lines)
        == deltas
    )
    path.write_bytes(b"".join(line for line in lines if b'"type":"response"' not in line[:40]))
    return path


def against_the_peer(world: World, dialect: str, limit: float) -> Iterator[Row]:
    (player := world.root / "player").write_text(f"#!{sys.executable}\n{PLAYER}")
    player.chmod(0o755)
    streams = [record(world, 10), record(world, 8000)]

    def play(package: str) -> list[float]:
        argv = [sys.executable, "-m", "benchmarks.playback", package, player, *streams]
        return json.loads(subprocess.check_output(argv, stderr=subprocess.DEVNULL))

    runs = [play("cosmos_notebook") + play("cosmos_agent_sdk") for _ in range(21)]
    ours, grown, peer, peer_grown = map(median, zip(*runs, strict=True))
    what = f"8,000 deltas, {dialect} dialect ({streams[1].stat().st_size / 1e6:.0f} MB)"
    result = f"{ours / peer:.2f} of the peer's: {ms(ours)} against {ms(peer)}"
    yield Row(f"{what}: CPU", result, f"at most {limit}", ours / peer <= limit)
    result = f"{grown / 1e6:.0f} MB; the peer {peer_grown / 1e6:.0f} MB"
    yield Row(f"{what}: peak growth", result, "under 20 MB", grown < 20e6)


def over_the_floor(world: World) -> Row:
    bare, client = world.keep(BarePipe(world)), world.client()
    works = (bare.turn, lambda: client.prompt_and_wait("Hello"))
    medians(10, *works)
    floor, ours = medians(60, *works)
    result = f"{ms(ours - floor)} more than a bare pipe's {ms(floor)} ({ours / floor:.2f} times)"
    what = f"A short warm turn through the client, pi {world.pi.release}"
    return Row(what, result, "at most 5 ms more", ours - floor <= 0.005)


def measure() -> Iterator[Row]:
    for release, dialect, limit in ((CUMULATIVE, "cumulative", 0.3), (DELTA, "delta", 0.8)):
        with new_world(release) as world:
            yield from against_the_peer(world, dialect, limit)
            yield over_the_floor(world)
