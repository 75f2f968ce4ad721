"""Looking at the kernel, working in it, and replaying."""

import time
from collections.abc import Iterator
from statistics import median

import numpy as np
import pandas as pd
from IPython.core.interactiveshell import InteractiveShell

from cosmos_notebook.kernel.description import MAX_DESCRIPTION, safely_describe
from cosmos_notebook.kernel.fingerprints import fingerprint
from cosmos_notebook.kernel.variables import Variables
from tests.support.world import World, calls

from .table import Row, medians, ms, new_world


def looking() -> Iterator[Row]:
    numbers = np.random.default_rng(0).random(10_000_000)
    words = pd.Series(["north", "south"]).iloc[(numbers > 0.5).astype(int)].to_numpy()
    frame = pd.DataFrame({"a": numbers, "b": np.arange(len(numbers)), "c": words})
    shell = InteractiveShell()
    shell.user_ns.update({f"variable_{number}": [number] for number in range(10_000)})
    works = {
        "Describing a frame of 10 million rows": lambda: safely_describe(frame),
        "Listing 10,000 variables": lambda: Variables(shell).listing(MAX_DESCRIPTION),
    }
    for what, work in works.items():
        [seconds], size = medians(5, work), len(work())
        met = seconds < 0.2 and size <= MAX_DESCRIPTION
        yield Row(what, f"{ms(seconds)}, {size:,} characters", "under 200 ms and 8,000", met)
    table = pd.DataFrame(np.random.default_rng(0).random((1_250_000, 10)))
    ours, floor = medians(5, lambda: fingerprint(table), table.copy)
    result = f"{ms(ours)}, {ours / floor:.1f} times a copy of it"
    yield Row("Fingerprinting a 100 MB frame", result, "under 1 s", ours < 1)


def python_call(world: World) -> Row:
    kernel = world.kernel()
    kernel.run(
        "import time\nfrom cosmos_notebook import auggie\nmoments = []\n"
        "note = lambda e: e.type.startswith('tool_execution') and moments.append(time.time())\n"
        "auggie.client.connection.subscribe(note)"
    )
    world.model.say(*[calls("python", code="1 + 1")] * 40)
    kernel.run("%%auggie --approve auto\nGo")
    moments = kernel.value("moments")
    added = median(end - start for start, end in zip(moments[::2], moments[1::2], strict=True))
    what = "A `python` call of `1 + 1`, from the agent's start of it to its end"
    return Row(what, ms(added), "under 30 ms", added < 0.03)


def replaying(world: World) -> Iterator[Row]:
    def run_all(before: str) -> float:
        kernel = world.kernel()
        kernel.value(before)  # Not as a cell, which the first turn would be judged on.
        began = time.perf_counter()
        cells = [kernel.start(f"%%auggie\nTurn {number}", str(number)) for number in range(50)]
        assert cells[-1].wait().status == "ok"
        return time.perf_counter() - began

    loaded = "bool(__import__('cosmos_notebook').auggie.client)"
    live, asked = run_all(loaded), len(world.model.requests)
    warm, cold = (median(run_all(before) for _ in range(3)) for before in (loaded, "None"))
    assert len(world.model.requests) == asked
    result = f"{ms(warm)}, {warm / live:.2f} of the live run on an instant model"
    yield Row("Replaying 50 cells in a new kernel", result, "under 1 s", warm < 1)
    yield Row("The same while the extension and the agent are still starting", ms(cold))


def measure() -> Iterator[Row]:
    yield from looking()
    with new_world() as world:
        yield python_call(world)
        yield from replaying(world)
