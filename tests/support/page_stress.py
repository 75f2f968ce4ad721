"""Seeded faults in JupyterLab, at random moments of turns that edit, run and add cells.

Each edit lands once or is reported as not made. No answer and no typed text is lost, and an undo
brings back the notebook as it was.
"""

import random
import threading

from playwright.sync_api import expect

from cosmos_notebook.testing import Reply

from .waiting import until

FAULTS = ["reload", "save and reload", "edit the cell", "undo", "second view", "second tab"]
FAULTS += ["stall", "rename", "restart", "rewrite the prompt"]
LOAD = "%load_ext cosmos_notebook\n%config Auggie.approve = 'auto'"
_FRONT = "jupyterapp.shell.currentWidget"


def stress_page(jupyter, faults, seed):
    chance = random.Random(seed)
    plan = [fault for _ in range(faults) for fault in chance.sample(FAULTS, len(FAULTS))][:faults]
    tab = jupyter.open(f"stress-{seed}.ipynb", [LOAD, "value = 0"])
    tab.finish(0)
    for number, fault in enumerate(plan, 1):
        in_panel = chance.random() < 0.5 and fault != "rewrite the prompt"
        try:
            Round(jupyter, tab, number, in_panel).play(fault, chance.uniform(0, 600))
        except AssertionError as error:
            error.add_note(f"Seed {seed}, round {number}: {fault}, in the panel: {in_panel}")
            raise
    tab.close()
    return len(plan)


class Round:
    def __init__(self, jupyter, tab, number, in_panel):
        self.jupyter, self.tab, self.number, self.in_panel = jupyter, tab, number, in_panel
        self.model = jupyter.world.model
        self.asked = threading.Event()
        self.edited, self.added = f"value = {number}", f"added = {number}"
        self.typed = {}

    def script(self, request):
        self.asked.set()
        step = sum(f"Step {each} of {self.number}." in request.text for each in (0, 1))
        tools = [
            [("edit_cell", {"cell": "id1", "source": self.edited, "run": True})],
            [("add_cell", {"code": self.added, "after": "id1" if self.in_panel else "#3"})],
            [],
        ]
        return Reply(f"Step {step} of {self.number}.", tools[step], delay=0.05, chunk=4)

    def play(self, fault, milliseconds):
        tab = self.tab
        self.model.script = self.script
        if not self.in_panel:
            tab.insert(2, f"%%auggie\nRound {self.number}")
        before = [cell.source for cell in tab.save().cells]
        tab.say(f"Round {self.number}") if self.in_panel else tab.run(2)
        until(lambda: tab.page.evaluate("1") and self.asked.is_set())
        tab.page.wait_for_timeout(milliseconds)
        self.disturb(fault)
        # JupyterLab may leave the node of a blank cell at the top, so nodes cannot be counted.
        prompt = tab.page.locator('.jp-Notebook .jp-Cell[data-windowed-list-index="2"]').first
        shown = tab.latest if self.in_panel else prompt.locator(".jp-OutputArea")
        if fault == "restart":
            expect(shown).not_to_contain_text("Steer")
            assert tab.sources().count(self.added) <= 1
            tab.finish(0)
            return
        expect(shown).to_contain_text("360 tokens")
        expect(shown).to_contain_text(f"Step 2 of {self.number}.")
        tab.wait_until_idle()
        self.check()
        if fault == "undo":
            (tab.latest if self.in_panel else prompt).get_by_text("Undo this turn").click()
            expect(shown).to_contain_text("Undone: you took")
            assert tab.sources() == before

    def disturb(self, fault):
        tab = self.tab
        if fault == "edit the cell":
            self.type(1, f"mine = {self.number}")
        elif fault == "rewrite the prompt":
            self.type(2, f"%%auggie\nOther words {self.number}")
        elif fault == "second view":
            tab.page.evaluate(f"void (window.first = {_FRONT})")
            tab.command("docmanager:clone")
            tab.page.wait_for_function(f"{_FRONT} !== first")
            tab.page.evaluate("first.dispose()")
        elif fault == "second tab":
            self.jupyter.open(tab.path.name, idle=False, new_page=True).page.close()
        elif fault == "stall":
            tab.stall(4)
        elif fault == "rename":
            tab.path = tab.path.with_stem(f"{tab.path.stem}-{self.number}")
            tab.page.evaluate(f"{_FRONT}.context.rename('{tab.path.name}')")
        elif fault == "restart":
            tab.restart()
        if fault in ("save and reload", "rewrite the prompt"):
            tab.save()
        if fault in ("reload", "save and reload", "rewrite the prompt"):
            tab.reload()

    def type(self, index, source):
        self.tab.write(index, source)
        self.typed[index] = source

    def check(self):
        sources = self.tab.sources()
        edit, addition = self.model.requests[-1].tool_results[-2:]
        assert sources.count(self.added) == addition.startswith("Added"), addition
        assert {index: sources[index] for index in self.typed} == self.typed
        if 1 not in self.typed:
            assert (sources[1] == self.edited) == ("was not made" not in edit), edit
