"""Four workers against one, on a model that takes a second for each answer."""

import os
from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

from cosmos_notebook import AgentPool
from cosmos_notebook.testing import Reply

from .table import Row, new_world, timed


def measure() -> Iterator[Row]:
    seconds = {}
    with new_world() as world, patch.dict(os.environ, world.env):
        world.model.script = lambda _: Reply("Done.", delay=1)
        for workers in (1, 4):
            with AgentPool(workers, cwd=world.folder) as pool:
                run = partial(pool.map, tools="all", fresh=True, progress=False)
                run([f"Warm up {number}" for number in range(2 * workers)])
                seconds[workers] = timed(partial(run, [f"Item {number}" for number in range(16)]))
    speed = seconds[1] / seconds[4]
    result = f"{speed:.2f} times as fast as one: {seconds[4]:.1f} s against {seconds[1]:.1f} s"
    yield Row("A map of 16 on four warm workers", result, "at least 3.5", speed >= 3.5)
