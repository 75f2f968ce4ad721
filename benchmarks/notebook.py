"""How soon a turn starts in a large notebook, in JupyterLab."""

import base64
import io
import random
import time
from collections.abc import Iterator
from statistics import median

import nbformat
import PIL.Image

from cosmos_notebook.testing import Reply
from tests.support.browser import Jupyter, Page, write_notebook

from .table import Row, ms, new_world

OURS = ["%load_ext cosmos_notebook\n%auggie forget all\n%auggie new"]
OURS += [f"%%auggie\nHello {n}" for n in range(10)]


def with_outputs(path: object) -> None:
    """Each cell but ours gets a picture of noise, 100 KB in base64."""
    notebook, chance = nbformat.read(path, 4), random.Random(0)
    for count, cell in enumerate(notebook.cells[: -len(OURS)], 1):
        noise = PIL.Image.frombytes("RGB", (158, 158), chance.randbytes(158 * 158 * 3))
        noise.save(png := io.BytesIO(), "PNG")
        data = {"image/png": base64.b64encode(png.getvalue()).decode(), "text/plain": "<Figure>"}
        cell.outputs, cell.execution_count = [nbformat.v4.new_output("display_data", data)], count
    nbformat.write(notebook, path)


def start_of(tab: Page, arrivals: list[float], index: int) -> float:
    tab.select(index)
    time.sleep(1.5)
    began = time.time()
    tab.page.evaluate("async () => !await jupyterapp.commands.execute('notebook:run-cell')")
    return arrivals[-1] - began


def first_start(tab: Page, arrivals: list[float], index: int) -> float:
    """Of a new conversation, with no recording."""
    tab.finish(index)
    return start_of(tab, arrivals, index + 1)


def measure() -> Iterator[Row]:
    with new_world() as world:
        jupyter, arrivals, firsts, laters = world.keep(Jupyter(world)), [], [], []
        world.model.script = lambda _: arrivals.append(time.time()) or Reply("Hello.")
        for number in (0, 500):
            sources = [f"plot(df, column={at})" for at in range(number)]
            with_outputs(path := write_notebook(world.folder / f"{number}.ipynb", sources + OURS))
            tab = jupyter.open(path.name)
            tab.finish(number)
            time.sleep(number / 15)  # JupyterLab goes on drawing cells long after it has opened.
            firsts.append(median(first_start(tab, arrivals, number) for _ in range(7)))
            laters.append(median(start_of(tab, arrivals, number + at) for at in range(2, 11)))
            assert f"has {number + len(OURS)} cells" in world.model.requests[-1].text
            tab.close()
        megabytes = path.stat().st_size / 1e6
    for what, (empty, large) in {
        f"A turn's start among 500 cells ({megabytes:.0f} MB)": laters,
        "The same for the first turn, which carries 40 cells and a chart": firsts,
    }.items():
        result = f"{ms(large - empty)} later than an empty notebook's {ms(empty)}"
        yield Row(what, result, "at most 150 ms later", large - empty <= 0.15)
