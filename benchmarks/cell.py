"""How quickly a cell responds, in a real kernel."""

import threading
import time
from collections.abc import Iterator
from functools import partial
from statistics import median

from cosmos_notebook.testing import Reply
from tests.support.kernel import Kernel
from tests.support.tools import CUMULATIVE, DELTA
from tests.support.world import World, calls

from .floor import BarePipe
from .table import Row, medians, ms, new_world, p95, timed

# Notes when each reply is handed to the thread that writes the pipe.
WATCH_WRITES = """
import time
from cosmos_notebook import auggie
transport, written = auggie.client.process, []
def write(data, write=transport.write):
    write(data)
    if rb'"allow\\": false' in data:
        written.append(time.time())
transport.write = write
"""


def loading(world: World) -> Row:
    def in_a_new_kernel(source: str) -> float:
        kernel = Kernel(world.folder, world.env)
        kernel.run("pass")
        seconds = timed(partial(kernel.run, source))
        kernel.close()
        return seconds

    sources = ("%load_ext cosmos_notebook", "import ipywidgets")
    runs = [[*map(in_a_new_kernel, sources)] for _ in range(7)]
    ours, floor = map(median, zip(*runs, strict=True))
    result = f"{ours / floor:.2f} times `import ipywidgets`: {ms(ours)} against {ms(floor)}"
    return Row("`%load_ext`, until the cell is free", result, "at most 2", ours <= 2 * floor)


def warm_cell(world: World, kernel: Kernel) -> Row:
    bare, numbers = world.keep(BarePipe(world)), iter(range(999))
    works = (bare.turn, lambda: kernel.run(f"%%auggie\nHello {(n := next(numbers))}", str(n)))
    medians(10, *works)
    floor, ours = medians(50, *works)
    result = f"{ms(ours - floor)} more than a bare pipe's {ms(floor)} ({ours / floor:.1f} times)"
    what = f"A short warm `%%auggie` cell, pi {world.pi.release}"
    return Row(what, result, "under 60 ms more", ours - floor < 0.06)


def clicking(kernel: Kernel) -> Row:
    kernel.run(WATCH_WRITES)
    kernel.drop_double_click_guard()
    kernel.model.say(*[calls("bash", command="true")] * 60)
    cell, clicked = kernel.start("%%auggie\nAsk me"), []
    for number in range(60):
        kernel.find("Reason")
        time.sleep(0.02 + number % 20 / 1000)  # Clicks must fall all over the pump's cycle.
        clicked.append(time.time())
        kernel.click("Deny")
    cell.wait()
    slow = p95([b - a for a, b in zip(clicked, kernel.value("written"), strict=True)])
    return Row("A click until its reply is sent, p95", ms(slow), "under 50 ms", slow < 0.05)


def interrupting(kernel: Kernel) -> Row:
    def once(flags: str, reply: Reply, shown: str) -> float:
        kernel.model.say(reply)
        cell = kernel.start(f"%%auggie {flags}\nGo")
        kernel.see(shown)
        return timed(lambda: (kernel.interrupt(), cell.wait()))

    cases = [
        ("", Reply("Half", hold=threading.Event()), "Half"),
        ("", calls("bash", command="true"), "Run this"),
        ("--approve auto", calls("bash", command="echo $((6*7))up; sleep 99"), "42up"),
        ("--approve auto", calls("python", code="print(6*7, 'up')\nwhile 1: pass"), "42 up"),
    ]
    times = [once(*case) for case in cases * 5]
    result = f"{ms(median(times))}; the slowest of 20, {ms(max(times))}"
    return Row("Interrupt until the cell is free", result, "under 300 ms", max(times) < 0.3)


def waiting(world: World, kernel: Kernel) -> Iterator[Row]:
    def load(of: Kernel) -> float:
        time.sleep(1)
        before = sum(of.process.cpu_times()[:2])
        time.sleep(10)
        return (sum(of.process.cpu_times()[:2]) - before) / 10

    kernel.model.say(calls("bash", command="true"))
    cell = kernel.start("%%auggie\nAsk me")
    kernel.find("Reason")
    asking = load(kernel)
    yield Row("Kernel CPU while a dialog waits", f"{asking:.1%}", "under 2%", asking < 0.02)
    kernel.click("Deny")
    cell.wait()
    idle, floor = load(kernel), load(world.kernel(load=False))
    result = f"{idle:.1%}; a kernel without us, {floor:.1%}"
    yield Row("Kernel CPU while idle", result, "none", idle <= floor + 0.001)


def measure() -> Iterator[Row]:
    with new_world(CUMULATIVE) as world:
        yield warm_cell(world, world.kernel())
    with new_world(DELTA) as world:
        yield warm_cell(world, kernel := world.kernel())
        yield loading(world)
        yield clicking(kernel)
        yield interrupting(kernel)
        yield from waiting(world, kernel)
