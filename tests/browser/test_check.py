"""A check of the notebook as it is on screen."""

import pytest
from playwright.sync_api import expect

from tests.support.tools import newest_pi
from tests.support.world import calls


@pytest.fixture(scope="module")
def pi():
    return newest_pi()


def test_a_check_finds_what_only_the_live_kernel_hides(jupyter):
    where = "import os\nprint('pid', os.getpid())"
    cells = ["%load_ext cosmos_notebook", where, "rate = 2", "print(rate * 21)", "%auggie check"]
    tab = jupyter.open("check.ipynb", cells)
    tab.run_all()
    tab.see(4, "Results differ in 1 cell")
    tab.save()
    tab.reload()
    tab.wait_until_idle()
    tab.write(3, "print(rate * 22)")
    tab.run(3)
    tab.see(3, "44")
    tab.run(4)
    tab.see(4, "the file as opened")

    tab.delete(2)
    tab.run(3)
    tab.see(3, "since been deleted")
    tab.write(1, "print(rate)")
    tab.write(2, "rate = 5")
    tab.run(3)
    tab.see(3, "set by a later cell")
    tab.write(1, "open('gone.csv')")
    tab.run(3)
    tab.see(3, "FileNotFoundError")
    tab.write(1, "while True: pass")
    tab.write(3, "%auggie check --timeout 8")
    tab.run(3)
    tab.see(3, "fails at cell 2. It was still running")
    tab.write(2, "print('rate is', rate)")
    tab.run(2)
    tab.see(2, "rate is 2")


def test_what_we_show_is_no_result_and_a_turn_on_changed_data_replays(jupyter, model):
    cells = [
        "%load_ext cosmos_notebook\nfrom cosmos_notebook import auggie",
        "auggie.map(['a', None])",
        "said = auggie.ask('Hello')\nlen(said)",
        "base = 2\nprint('north', base, '\\nsouth', 7)",
        "%%auggie --approve auto\nDouble it",
        "double",
        "%auggie check",
    ]
    model.say("A label.", "Hello.", calls("python", code="double = base * 2"), "Doubled.")
    tab = jupyter.open("ours.ipynb", cells)
    tab.finish_all()
    tab.see(6, "runs from a clean start")
    expect(tab.output(6)).not_to_contain_text("differ")
    tab.write(3, cells[3].replace("base = 2", "base = 3"))
    tab.finish(6)
    tab.see(6, "runs from a clean start")
    tab.see(6, "Results differ in 2 cells")


def test_charts_that_the_page_has_drawn_are_compared_by_their_values(jupyter):
    cells = [
        "%load_ext cosmos_notebook\n%config InlineBackend.figure_formats = ['svg']",
        "import matplotlib.pyplot as plt, numpy as np, plotly.express as px",
        "y = np.sin(np.arange(2500))\ny[700] = 0",
        "px.line(y=y, title='Waves')",
        "plt.plot(y, '.');",
        "%auggie check",
    ]
    tab = jupyter.open("charts.ipynb", cells)
    for at in range(4):
        tab.finish(at)
    expect(tab.output(3).locator(".main-svg").first).to_be_visible()
    tab.finish(4)
    tab.finish(5)
    tab.see(5, "runs from a clean start")
    expect(tab.output(5)).not_to_contain_text("differ")
    tab.see(5, "Long results were compared only in part: cell 4.")
    tab.write(2, cells[2].replace("= 0", "= 0.5"))
    tab.finish(5)
    tab.see(5, "Results differ in 2 cells")
