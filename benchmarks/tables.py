"""A typed map over rows, beside bare concurrent requests."""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support.tools import CUMULATIVE, DELTA, TOOLS
from tests.support.world import World

from .labelling import TEMPLATE, WORKERS
from .provider import Provider
from .table import Row, new_world

LOTUS = TOOLS / "lotus/bin/python"


@dataclass
class Run:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


class Bench:
    def __init__(self, world: World) -> None:
        self.world, self.provider, self.pi = world, Provider(), f"pi {world.pi.release}"
        models = world.root / "pi/models.json"
        models.write_text(models.read_text().replace(world.model.url, self.provider.url))

    def run(
        self, client: str, rows: int, *, again: bool = False, kill_if: Callable[[], bool] = bool
    ) -> Run:
        """In a process of its own. The memory is the peak of it and its agent together."""
        if not again:
            shutil.rmtree(self.world.folder / ".auggie", ignore_errors=True)
        python = LOTUS if client == "lotus" else sys.executable
        argv = [python, "-P", Path(__file__).with_name("labelling.py"), client, self.provider.url]
        offline = {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        env, peak = os.environ | self.world.env | offline, 0
        log = subprocess.DEVNULL if client == "lotus" else None
        printed = self.world.root / "printed"  # LOTUS prints enough to fill a pipe.
        with printed.open("w") as stdout:
            child = psutil.Popen(
                [*argv, str(rows)], cwd=self.world.folder, env=env, stdout=stdout, stderr=log
            )
        while child.poll() is None:
            if kill_if():
                child.kill()
                return Run(0, 0)
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in [child, *child.children()]))
            time.sleep(0.1)
        return Run(float(printed.read_text().split()[-1]), peak / 1e6)

    def against_bare(self) -> Iterator[Row]:
        self.provider.reset(seconds=0.5)
        bare, ours = self.run("bare", 2000), self.run("ours", 2000)
        ratio, said = ours.seconds / bare.seconds, self.provider.last["messages"]
        what = f"2,000 rows at 0.5 s, 64 at once, {self.pi}"
        result = f"{ratio:.2f} times bare requests: {ours} against {bare}"
        yield Row(what, result, "at most 1.1, under 400 MB", ratio <= 1.1 and ours.megabytes < 400)
        schema = self.provider.last["response_format"]["json_schema"]["schema"]
        added = sum(len(each["content"]) for each in said) - len(
            json.dumps(schema, separators=(",", ":"))
            + TEMPLATE.format(text="Export 1999 is blank.")
        )
        what = f"What a row's request adds besides its schema, {self.pi}"
        yield Row(what, f"{added} characters", "at most 60 tokens", added <= 60)
        yield from self.in_lotus("The same rows in LOTUS", 2000, bare)

    def instant(self) -> Iterator[Row]:
        self.provider.reset()
        rounds = [(self.run("bare", 5000), self.run("ours", 5000)) for _ in range(3)]
        bare, ours = (
            sorted(runs, key=lambda run: run.seconds)[1] for runs in zip(*rounds, strict=True)
        )
        ratio = ours.seconds / bare.seconds
        result = f"{ratio:.2f} times bare requests: {ours} against {bare}"
        yield Row(f"5,000 rows answered at once, {self.pi}", result, "toward 1.5", ratio <= 1.5)
        yield from self.in_lotus("The same rows in LOTUS", 5000, bare)

    def in_lotus(self, what: str, rows: int, bare: Run) -> Iterator[Row]:
        """Once, beside the newer pi, if LOTUS is installed."""
        if LOTUS.exists() and self.world.pi.release == DELTA:
            deadline = time.monotonic() + 120
            peer = self.run("lotus", rows, kill_if=lambda: time.monotonic() > deadline)
            result = f"{peer.seconds / bare.seconds:.2f} times bare requests: {peer}"
            yield Row(what, result if peer.seconds else "Not done in 120 s")

    def at_scale(self) -> Iterator[Row]:
        self.provider.reset()
        small, large = self.run("ours", 10_000), self.run("ours", 100_000)
        slower, larger = large.seconds / small.seconds, large.megabytes / small.megabytes
        result = f"{slower:.1f} and {larger:.1f} times: {large} against {small}"
        what = f"100,000 rows against 10,000, time and memory, {self.pi}"
        yield Row(what, result, "in proportion", max(slower, larger) <= 10)
        self.provider.reset()
        again, asked = self.run("ours", 100_000, again=True), self.provider.accepted
        result = f"{again.seconds:.1f} s, {asked} requests"
        yield Row("Those 100,000 again", result, "under 5 s, none", again.seconds < 5 and not asked)

    def limited(self) -> Row:
        self.provider.reset(seconds=0.05, rate=10)
        ratio = self.run("ours", 300).seconds / 29
        result = f"{ratio:.2f} times the least possible, with {self.provider.refused} refusals"
        what = f"300 rows on a server that allows 10 a second, {self.pi}"
        return Row(what, result, "at most 1.3", ratio <= 1.3)

    def killed(self) -> Row:
        chance, repeats = random.Random(0), []
        for moment in (chance.randrange(100, 800) for _ in range(3)):
            self.provider.reset(seconds=0.2)
            self.run("ours", 1000, kill_if=lambda at=moment: self.provider.accepted > at)
            self.run("ours", 1000, again=True)
            repeats.append(self.provider.accepted - 1000)
        what = f"Requests repeated after each of three kills, {self.pi}"
        return Row(what, str(repeats)[1:-1], "the 64 under way", max(repeats) <= WORKERS)


def measure() -> Iterator[Row]:
    for release in (CUMULATIVE, DELTA):
        with new_world(release) as world:
            bench = Bench(world)
            bench.run("ours", 10)
            yield from bench.against_bare()
            yield from bench.instant()
            yield from (bench.limited(), bench.killed())
            yield from bench.at_scale()
