"""500 turns in one kernel."""

import time
from collections.abc import Iterator
from statistics import median

from cosmos_notebook.testing import Reply
from tests.support.world import calls

from .table import Row, ms, new_world


def measure() -> Iterator[Row]:
    with new_world() as world:
        kernel, costs = world.kernel(), []
        kernel.drop_double_click_guard()
        world.model.script = lambda r: Reply("Done.") if r.step else calls("python", code="1 + 1")

        def held() -> tuple[int, int, int]:
            time.sleep(11)  # ipykernel closes the sockets of ended threads every 10 s.
            widgets = kernel.value("len(__import__('ipywidgets').widgets.widget._instances)")
            return widgets, kernel.process.num_threads(), kernel.process.num_fds()

        for number in range(500):
            before = kernel.value("__import__('time').process_time()")
            cell = kernel.start(f"%%auggie\nTurn {number}", str(number))
            kernel.click("Allow")
            assert cell.wait().status == "ok"
            costs.append(kernel.value("__import__('time').process_time()") - before)
            if number == 9:
                early = held()
        late, first, last = held(), median(costs[10:60]), median(costs[-50:])
    result = f"{early} after 10 turns, {late} after 500"
    grown = any(after > before for before, after in zip(early, late, strict=True))
    yield Row("500 turns: widgets, threads, descriptors", result, "no growth", not grown)
    result = f"{last / first:.2f} times: {ms(last)} against {ms(first)}"
    what = "500 turns: kernel CPU of the last 50, against an early 50"
    yield Row(what, result, "no more (10% noise allowed)", last <= 1.1 * first)
