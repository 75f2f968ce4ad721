"""A row of the table, and the little statistics that rows need."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.tools import DELTA, Pi
from tests.support.world import World


@dataclass
class Row:
    measure: str
    result: str
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "met", False: "**missed**", None: ""}[self.met]
        return f"| {self.measure} | {self.result} | {self.target} | {verdict} |"


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if abs(seconds) < 0.1 else 0}f} ms"


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def medians(repeats: int, *works: Callable[[], object]) -> list[float]:
    """Each one's median time. They take turns, so that drift falls on all alike."""
    rounds = [[timed(work) for work in works] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def p95(values: Sequence[float]) -> float:
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


@contextmanager
def new_world(release: str = DELTA) -> Iterator[World]:
    with tempfile.TemporaryDirectory() as root, World(Path(root), Pi(release)) as world:
        yield world
