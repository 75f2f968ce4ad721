"""The side panel against a cell, in JupyterLab. Each time is taken inside the page."""

from collections.abc import Iterator
from statistics import median

from cosmos_notebook.testing import Reply
from tests.support.browser import Jupyter, Page

from .table import Row, ms, new_world

TURNS = 200
_UNTIL_SHOWN = """async ([start, place, words]) => {
    const began = performance.now();
    eval(start);
    while (![...document.querySelectorAll(place)].at(-1)?.textContent.includes(words)) {
        await new Promise(resolve => setTimeout(resolve, 1));
    }
    return (performance.now() - began) / 1000;
}"""
_ENTER = """const box = document.querySelector('.auggie-input');
    box.value = 'Say {}';
    box.dispatchEvent(new KeyboardEvent('keydown', {{key: 'Enter'}}))"""
_RUN = "jupyterapp.commands.execute('notebook:run-cell')"


def in_panel(tab: Page, number: int) -> float:
    seconds = tab.page.evaluate(_UNTIL_SHOWN, [_ENTER.format(number), ".auggie-entry", "Words"])
    tab.hear("tokens")
    return seconds


def in_cell(tab: Page, number: int) -> float:
    tab.write(1, f"%%auggie\nSay {number}")
    tab.select(1)
    seconds = tab.page.evaluate(_UNTIL_SHOWN, [_RUN, ".jp-Cell", f"Words for Say {number}."])
    tab.see(1, "tokens")
    return seconds


def measure() -> Iterator[Row]:
    with new_world() as world:
        world.model.script = lambda request: Reply(f"Words for {request.prompt}.", chunk=100)
        tab = world.keep(Jupyter(world)).open("panel.ipynb", ["%load_ext cosmos_notebook", "1"])
        tab.finish(0)
        tab.say("Hello")
        tab.hear("tokens")
        pairs = [(in_cell(tab, number), in_panel(tab, number)) for number in range(15)]
        cell, panel = map(median, zip(*pairs, strict=True))
        result = f"{ms(panel)}, against {ms(cell)} in a cell"
        yield Row("First words in the panel", result, "within 50 ms", panel - cell <= 0.05)

        for number in range(16, TURNS):
            in_panel(tab, number)
        tab.command("application:toggle-right-area")
        tab.save()
        tab.restart()
        tab.page.wait_for_timeout(1000)  # JupyterLab saves its layout a moment later.
        tab.reload()
        tab.wait_until_idle()
        opening = [
            "jupyterapp.commands.execute('auggie:open')",
            ".auggie-entry",
            f"Say {TURNS - 1}",
        ]
        cold = tab.page.evaluate(_UNTIL_SHOWN, opening)
        tab.command("application:toggle-right-area")
        tab.page.wait_for_timeout(1000)
        tab.reload()
        tab.wait_until_idle()
        warm = tab.page.evaluate(_UNTIL_SHOWN, opening)
    what = f"Opening a panel of {TURNS} turns, which draws the last 25"
    yield Row(f"{what}, after a reload", ms(warm), "within 1 s", warm <= 1)
    yield Row(
        "The same in a new kernel, which loads the package", ms(cold), "within 1 s", cold <= 1
    )
