"""Seeded faults in JupyterLab, at random moments of turns that edit, run and add cells.

The turn must end in its cell, no cell may be added twice, the user's words must stay, and an undo
must bring back the notebook as it was.
"""

import random
import threading

from cosmos_notebook.testing import Reply

from .waiting import until

FAULTS = ["reload", "save and reload", "edit the cell", "undo"]
LOAD = "%load_ext cosmos_notebook\n%config Auggie.approve = 'auto'"


def stress_page(jupyter, faults, seed):
    chance = random.Random(seed)
    plan = [fault for _ in range(faults) for fault in chance.sample(FAULTS, len(FAULTS))][:faults]
    tab = jupyter.open(f"stress-{seed}.ipynb", [LOAD, "value = 0"])
    tab.finish(0)
    for number, fault in enumerate(plan, 1):
        try:
            play(tab, jupyter.world.model, number, fault, chance.uniform(0, 600))
        except AssertionError as error:
            error.add_note(f"Seed {seed}, round {number}: {fault}")
            raise
    tab.close()
    return len(plan)


def play(tab, model, number, fault, milliseconds):
    def script(request):
        asked.set()
        tools = [
            [("edit_cell", {"cell": "id1", "source": f"value = {number}", "run": True})],
            [("add_cell", {"code": added})],
            [],
        ]
        return Reply(f"Step {request.step} of {number}.", tools[request.step], delay=0.05, chunk=4)

    asked, added, model.script = threading.Event(), f"added = {number}", script
    tab.insert(2, f"%%auggie\nRound {number}")
    before = [cell.source for cell in tab.save().cells]
    tab.run(2)
    until(asked.is_set)
    tab.page.wait_for_timeout(milliseconds)
    if fault == "edit the cell":
        tab.write(1, f"mine = {number}")
    if fault == "save and reload":
        tab.save()
    if fault.endswith("reload"):
        tab.reload()
    tab.see(2, "360 tokens")
    tab.see(2, f"Step 2 of {number}.")
    tab.wait_until_idle()
    assert tab.sources().count(added) in ((0, 1) if "reload" in fault else (1,))
    assert fault != "edit the cell" or tab.sources()[1] == f"mine = {number}"
    if fault == "undo":
        tab.press(2, "Undo this turn")
        tab.see(2, "Undone: you took")
        assert tab.sources() == before
