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
from tests.support.browser import Jupyter, write_notebook

from .table import Row, ms, new_world

OURS = ["%load_ext cosmos_notebook", "%%auggie --fresh\nHello"]


def with_outputs(path: object) -> None:
    """Each cell but ours gets a picture of noise, 100 KB in base64."""
    notebook, chance = nbformat.read(path, 4), random.Random(0)
    for count, cell in enumerate(notebook.cells[:-2], 1):
        noise = PIL.Image.frombytes("RGB", (158, 158), chance.randbytes(158 * 158 * 3))
        noise.save(png := io.BytesIO(), "PNG")
        data = {"image/png": base64.b64encode(png.getvalue()).decode(), "text/plain": "<Figure>"}
        cell.outputs, cell.execution_count = [nbformat.v4.new_output("display_data", data)], count
    nbformat.write(notebook, path)


def measure() -> Iterator[Row]:
    with new_world() as world:
        jupyter, arrivals, waits = world.keep(Jupyter(world)), [], []
        world.model.script = lambda _: arrivals.append(time.time()) or Reply("Hello.")
        for number in (0, 500):
            sources = [f"plot(df, column={at})" for at in range(number)]
            with_outputs(path := write_notebook(world.folder / f"{number}.ipynb", sources + OURS))
            tab, times = jupyter.open(path.name), []
            tab.finish(number)
            tab.select(number + 1)
            time.sleep(number / 15)  # JupyterLab goes on drawing cells long after it has opened.
            for _ in range(11):
                time.sleep(1)
                began = time.time()
                tab.page.evaluate(
                    "async () => !await jupyterapp.commands.execute('notebook:run-cell')"
                )
                times.append(arrivals[-1] - began)
            assert f"has {number + 2} cells" in world.model.requests[-1].text
            waits.append(median(times))
            tab.close()
        megabytes = path.stat().st_size / 1e6
    later, what = waits[1] - waits[0], f"A turn's start among 500 cells ({megabytes:.0f} MB)"
    result = f"{ms(later)} later than in an empty notebook's {ms(waits[0])}"
    yield Row(what, result, "at most 150 ms later", later <= 0.15)
