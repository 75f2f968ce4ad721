"""500 turns in one kernel."""

import time
from collections import deque
from collections.abc import Iterator
from statistics import median

from cosmos_notebook.testing import ModelRequest, Reply
from tests.support.world import World, calls

from .table import Row, ms, new_world


def _call_python_once(request: ModelRequest) -> Reply:
    has_result = request.body["messages"][-1]["role"] == "tool"
    return Reply("Done.") if has_result else calls("python", code="1 + 1")


class Session:
    """A kernel in which each turn has a cell of its own, an approval and a `python` call."""

    def __init__(self, world: World) -> None:
        # The kernel draws while it waits, so the model must not slow down as the history grows.
        world.model.script = _call_python_once
        world.model.strict = False
        world.model.requests = deque(maxlen=1)
        self.kernel = world.kernel()
        self.kernel.drop_double_click_guard()
        self.costs: list[float] = []  # The kernel's CPU seconds for each turn.

    def take_turns(self, count: int) -> None:
        for _ in range(count):
            number = len(self.costs)
            before = self._cpu_seconds()
            cell = self.kernel.start(f"%%auggie\nTurn {number}", str(number))
            self.kernel.click("Allow")
            assert cell.wait().status == "ok"
            self.costs.append(self._cpu_seconds() - before)

    def held(self) -> tuple[int, int, int]:
        """How many widgets, threads and descriptors."""
        time.sleep(11)  # ipykernel closes the sockets of ended threads every 10 s.
        widgets = self.kernel.value("len(__import__('ipywidgets').widgets.widget._instances)")
        return widgets, self.kernel.process.num_threads(), self.kernel.process.num_fds()

    def _cpu_seconds(self) -> float:
        return self.kernel.value("__import__('time').process_time()")


def measure() -> Iterator[Row]:
    with new_world() as one, new_world() as another:
        old = Session(one)
        old.take_turns(10)
        early = old.held()
        old.take_turns(440)
        young = Session(another)
        young.take_turns(10)
        for _ in range(50):  # They take turns, so that the machine's drift falls on both alike.
            old.take_turns(1)
            young.take_turns(1)
        late = old.held()
    result = f"{early} after 10 turns, {late} after 500"
    grown = any(after > before for before, after in zip(early, late, strict=True))
    yield Row("500 turns: widgets, threads, descriptors", result, "no growth", not grown)
    first = median(young.costs[-50:])
    last = median(old.costs[-50:])
    result = f"{last / first:.2f} times: {ms(last)} against {ms(first)}"
    what = "500 turns: kernel CPU of the last 50, against an early 50"
    yield Row(what, result, "at most 1.1 times", last <= 1.1 * first)
