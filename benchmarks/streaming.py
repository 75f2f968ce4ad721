"""What a streamed answer costs the front end."""

import json
import re
import threading
import time
from collections.abc import Iterator

from cosmos_notebook.testing import Reply
from tests.support.browser import Jupyter
from tests.support.kernel import Kernel
from tests.support.world import World

from .table import Row, ms, new_world, p95

SHAPES = {
    "prose": ("", "Revenue in region {0} rose by **a tenth**, and refunds fell. " * 4 + "\n\n", ""),
    "code": (
        "```python\n",
        "total_{0} = sum(row.amount for row in rows if row.id > {0})\n",
        "```\n",
    ),
    "table": ("| id | region | total |\n|--|--|--|\n", "| {0} | north-east | 1,{0}.50 |\n", ""),
}
# Notes when each delta comes off the pipe.
WATCH_READS = """
import time
from cosmos_notebook import auggie
heard = []
def note(event):
    if event.type == 'message_update' and event.assistant_message_event.delta:
        heard.append(time.time())
stop = auggie.client.connection.subscribe(note)
"""


def answer(shape: str, size: int) -> str:
    opening, unit, closing = SHAPES[shape]
    count = size // len(unit.format(size // 50))
    return opening + "".join(unit.format(number) for number in range(count)) + closing + "\nTHE END"


def over_ten_seconds(text: str, **more: object) -> Reply:
    return Reply(text, chunk=len(text) // 1000 + 1, delay=0.0098, **more)


def latency(kernel: Kernel) -> Iterator[Row]:
    sent: dict[int, float] = {}

    def note(message: dict) -> None:
        for number in re.findall(r"w(\d{4})", json.dumps(message["content"])):
            sent.setdefault(int(number), message["header"]["date"].timestamp())

    kernel.run("%%auggie\nWarm up")
    kernel.run(WATCH_READS)
    kernel.on_message, delays, firsts = note, [], []
    for turn in range(10):
        kernel.model.say(Reply("".join(f"w{n:04} " for n in range(100)), chunk=6, delay=0.013))
        kernel.run(f"%%auggie\nCount {turn}")
        delays += [sent[n] - heard for n, heard in enumerate(kernel.value("heard"))]
        firsts.append(delays[-100])
        kernel.run("heard.clear()")
        sent.clear()
    kernel.run("stop()")
    slow, first = p95(delays), max(firsts)
    yield Row("A delta until it is sent on, p95", ms(slow), "under 120 ms", slow < 0.12)
    yield Row("The first delta, slowest of 10", ms(first), "at once (under 40 ms)", first < 0.04)


def traffic(kernel: Kernel, shape: str) -> Iterator[Row]:
    def bytes_for(text: str) -> int:
        sizes = []
        kernel.run("%auggie new")
        kernel.on_message = lambda m: sizes.append(len(json.dumps(m, default=str)))
        kernel.model.say(over_ten_seconds(text))
        cell = kernel.start("%%auggie --fresh\nGo")
        kernel.wait_for(lambda: cell.done and not kernel.widgets, 200)
        assert "THE END" in cell.html
        return sum(sizes)

    text = answer(shape, 100_000)
    small, large = bytes_for(text), bytes_for(answer(shape, 1_000_000))
    ratio, growth = small / len(text), large / small
    what = f"Bytes to the front end, 100 KB of {shape}"
    yield Row(what, f"{ratio:.1f} times the answer", "at most 15", ratio <= 15)
    yield Row(
        f"The same for 1 MB of {shape}", f"{growth:.1f} times that", "at most 12", growth <= 12
    )


def in_the_browser(world: World) -> Iterator[Row]:
    jupyter = world.keep(Jupyter(world))
    for shape in SHAPES:
        sources = [
            "%load_ext cosmos_notebook",
            WATCH_READS,
            f"%%auggie\n{shape}",
            "print(heard[-1])",
        ]
        tab = jupyter.open(f"{shape}.ipynb", sources)
        # The reply stays open, so that the live view is timed and not only the saved output.
        world.model.say(over_ten_seconds(answer(shape, 100_000), hold=(hold := threading.Event())))
        tab.run_all()
        on_screen = "t => document.querySelector('.jp-Notebook').textContent.includes(t)"
        tab.page.wait_for_function(on_screen, arg="THE END", polling=50)
        tab.page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        drawn = time.time()
        hold.set()
        tab.page.wait_for_function(on_screen, arg="tokens", polling=50)
        tab.page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        swapped = time.time() - drawn
        tab.see(3, ".")
        lag = drawn - float(tab.output(3).inner_text())
        dropped = "rate exceeded" in jupyter.log.read_text()
        result = f"{ms(lag)} after its last delta, {'some' if dropped else 'no'} message dropped"
        result += f"; the saved form takes {ms(swapped)} more"
        yield Row(
            f"100 KB of {shape} drawn in JupyterLab", result, "within 1 s", lag < 1 and not dropped
        )
        tab.page.close()


def measure() -> Iterator[Row]:
    with new_world() as world:
        yield from latency(kernel := world.kernel())
        for shape in SHAPES:
            yield from traffic(kernel, shape)
    with new_world() as world:
        yield from in_the_browser(world)
