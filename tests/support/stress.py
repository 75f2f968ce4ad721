"""Seeded faults at random moments of real turns: python -m tests.support.stress --help

Each round queues a turn and two plain cells, and strikes once. Then it checks that nothing hung,
no queued cell was lost, no tool ran without a click, no finished turn was forgotten and no process
was left behind. Then `page_stress` does its part.
"""

import argparse
import random
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from cosmos_notebook.testing import Reply

from .acp_agents import AcpWorld
from .browser import Jupyter
from .kernel import is_running
from .page_stress import stress_page
from .tools import CUMULATIVE, DELTA, Pi
from .waiting import until
from .world import World, forget_the_users_keys

ON_ACP = "claude"
PROCESSES = {"pi": 1, "claude": 3}  # Claude Code has an adapter, and that has our guard.
FAULTS = [
    "kill the agent",
    "freeze the agent",
    "interrupt",
    "interrupt twice",
    "stop",
    "restart the kernel",
    "kill the kernel",
    "click twice",
    "click late",
    "provider fails",
    "provider is overloaded",
    "provider stalls",
    "fill the disk",
    "undo",
    "stop and undo",
]
# These need no help from the user, and the turn must complete.
HARMLESS = ("click twice", "click late", "provider is overloaded", "undo")


class Round:
    def __init__(self, kernel, number, fault, chance):
        self.kernel, self.name, self.fault, self.chance = kernel, f"r{number}x", fault, chance
        self.allowed, self.pressed, self.family = set(), set(), set()
        self.bad_step = chance.randrange(3)
        # Interrupts must land inside the turn: between two cells, ipykernel itself loses replies.
        self.may_end = threading.Event() if fault.startswith("interrupt") else None

    def script(self, request):
        # Some agents put messages of their own among the model's, so those cannot be counted.
        step = sum(f"Step {each} of {self.name}." in request.text for each in (0, 1))
        if self.fault.startswith("provider") and step == self.bad_step:
            if self.fault == "provider fails":  # For good, since an agent may try again.
                return Reply(self.fault, status=400)
            self.bad_step = None
            if self.fault == "provider stalls":
                return Reply("Stalling", hold=threading.Event())
            return Reply(self.fault, status=529)
        tools = [
            self.kernel.world.shell(f"touch {self.name}.sh; sleep 0.1").tools,
            [("python", {"code": f"open('{self.name}.py', 'w').close()"})],
            [],
        ]
        hold = None if tools[step] else self.may_end
        return Reply(f"Step {step} of {self.name}.", tools[step], delay=0.03, chunk=8, hold=hold)

    def play(self):
        """Returns whether the turn finished."""
        kernel = self.kernel
        kernel.model.script = self.script
        kernel.drop_double_click_guard()
        sources = [f"%%auggie\nDo {self.name}", "order = [1]", "order.append(2); print(order)"]
        cells = [kernel.start(source, f"{self.name}{at}") for at, source in enumerate(sources)]
        kernel.wait_for(lambda: cells[0].outputs)
        # A turn takes about 0.5 s once its agent is up, so the moments cover the start as well.
        if self.chance.random() < 0.7:
            kernel.wait_for(
                lambda: cells[0].done or "Step" in kernel.screen or "Stall" in kernel.screen
            )
        moment = time.monotonic() + self.chance.uniform(0, 0.45)
        self.attend_until(lambda: time.monotonic() > moment)
        self.family = set(kernel.process.children(recursive=True))
        if self.fault.endswith("the kernel"):
            finished = cells[0].done and cells[0].status == "ok"
            kernel.restart(now=self.fault.startswith("kill"))
            kernel.run("%load_ext cosmos_notebook")
            until(lambda: not any(map(is_running, self.family)))
            return finished
        self.strike(cells[0])
        self.attend_until(lambda: all(cell.done for cell in cells))
        kernel.wait_for(lambda: not kernel.labelled("Stop"))
        if self.fault == "fill the disk":
            limit_files(kernel, psutil.RLIM_INFINITY)
        statuses = [cell.status for cell in cells]
        assert statuses[0] == "ok" or self.fault not in HARMLESS, cells[0].error
        if "error" in statuses:
            assert set(statuses[statuses.index("error") + 1 :]) <= {"aborted"}, statuses
            known = ("TurnFailed", "SetupError", "KeyboardInterrupt")
            error = cells[statuses.index("error")]
            assert error.error.startswith(known) or "KeyboardInterrupt" in error.error, error.error
        elif self.fault == "fill the disk":
            # IPython's history thread prints a complaint into whichever cell runs.
            assert "[1, 2]" in cells[2].printed, cells[2].printed
        else:
            assert cells[2].printed == "[1, 2]\n"
        if self.fault.endswith("undo"):
            self.undo()
            return False
        return statuses[0] == "ok"

    def undo(self):
        cell = self.kernel.attempt("%auggie undo")
        assert cell.status == "ok" or "no turn to undo" in cell.error, cell.error
        assert not (self.kernel.folder / f"{self.name}.py").exists()

    def strike(self, cell):
        kernel, fault = self.kernel, self.fault
        if fault.endswith("the agent"):
            for agent in kernel.agents:
                with suppress(psutil.NoSuchProcess):
                    if "killpg" in str(agent.cmdline()):  # That is our guard.
                        continue
                    agent.kill() if fault.startswith("kill") else agent.suspend()
                    until(lambda it=agent: fault.startswith("freeze") or not it.is_running())
        if fault == "provider stalls":
            self.attend_until(lambda: "Stalling" in kernel.screen)
        if fault == "fill the disk":
            limit_files(kernel, 0)
        if fault in ("stop", "stop and undo", "freeze the agent"):
            kernel.wait_for(lambda: cell.done or kernel.labelled("Stop"))
            for button in kernel.labelled("Stop"):
                kernel.press(button)
        elif fault.startswith(("interrupt", "provider stalls")):
            for _ in range(2 if fault == "interrupt twice" else 1):
                kernel.interrupt()

    def attend_until(self, condition):
        self.kernel.wait_for(lambda: self.answer_dialogs() or condition(), 90)

    def answer_dialogs(self):
        kernel = self.kernel
        rows = zip(kernel.labelled("Allow"), kernel.labelled("Deny"), strict=False)
        for allow, deny in [row for row in rows if row[0] not in self.pressed]:
            kind = "py" if "Run this Python" in kernel.screen else "sh"
            first, second = (allow, deny) if self.chance.random() < 0.6 else (deny, allow)
            self.allowed |= {kind} if first == allow else set()
            late = list(self.pressed) if self.fault == "click late" else []
            self.pressed.add(allow)
            for button in [*late, first, *([second, first] if self.fault == "click twice" else [])]:
                kernel.press(button)

    def check_tools(self):
        ran = {path.suffix[1:] for path in self.kernel.folder.glob(f"{self.name}.*")}
        assert ran <= self.allowed, f"{self.name} ran {ran}, and only {self.allowed} was allowed"


def limit_files(kernel, size):
    """At 0, no file can grow."""
    for process in (kernel.process, *kernel.agents):
        with suppress(psutil.NoSuchProcess):
            process.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))


def stress(world, faults, seed, *, patient=True):
    # ipykernel logs a traceback whenever it is shut down in the middle of a cell.
    chance, kernel = random.Random(seed), world.kernel(stderr=subprocess.DEVNULL)
    plan = [fault for _ in range(faults) for fault in chance.sample(FAULTS, len(FAULTS))][:faults]
    rounds, remembered = [], []
    for number, fault in enumerate(plan):
        rounds.append(this := Round(kernel, number, fault, random.Random(f"{seed} {number}")))
        try:
            finished = this.play()
            if finished and fault != "fill the disk":
                assert any(
                    f"Step 2 of {this.name}" in p.read_text()
                    for p in world.folder.glob(".auggie/*.json")
                )
            remembered = [] if fault.endswith("the kernel") else remembered + [this.name] * finished
            check_recovery(kernel, remembered, number, fault, patient)
            until(lambda family=this.family: has_only_its_agent(kernel, family))
        except AssertionError as error:
            error.add_note(f"{world.name}, seed {seed}, round {number}: {fault}")
            raise
    family = kernel.process.children(recursive=True)
    kernel.client.shutdown()
    until(lambda: not any(map(is_running, family)))
    for each in rounds:
        each.check_tools()
    return Counter(plan)


def has_only_its_agent(kernel, family):
    """Of the processes that the kernel had when it was struck, no other is left anywhere."""
    now = set(filter(is_running, kernel.process.children(recursive=True)))
    return len(now) == PROCESSES[kernel.world.name] and set(filter(is_running, family)) <= now


def is_frozen(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_STOPPED
    return False


def check_recovery(kernel, remembered, name, fault, patient):
    """The next turn works by itself, and the model still sees every finished turn."""
    kernel.model.script = lambda _: Reply("Still here.")
    if "freeze" in fault and any(map(is_frozen, kernel.agents)):
        # It froze while idle. Left alone, a turn takes 45 s to find that out. ACP has no way to
        # ask whether an agent is alive, so there only the limit on silence ends the turn.
        if kernel.world.name != "pi":
            kernel.run("%config Auggie.silence_limit = 20")
        cell = kernel.start(f"%%auggie\nProbe {name}", f"check{name}")
        if not patient:
            kernel.wait_for(lambda: cell.done or kernel.labelled("Stop"))
            kernel.interrupt()
        kernel.wait_for(lambda: cell.done, 90)
        is_explained = "restart" in cell.error or "silence_limit" in cell.error
        assert cell.status == "ok" or is_explained or not patient, cell.error
    cell = kernel.start(f"%%auggie --fresh\nCheck {name}", f"check{name}")
    kernel.wait_for(lambda: cell.done, 90)
    assert cell.status == "ok", cell.error
    sent = kernel.model.requests[-1].text
    assert all(f"Step 2 of {each}" in sent for each in remembered)
    assert fault != "undo" or f"Step 2 of r{name}x" not in sent


def report(agent, faults, seed):
    """`agent` is a release of pi, or the name of an agent that speaks ACP."""
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as root, world_of(agent, Path(root)) as world:
        struck = stress(world, faults, seed).total()
        in_a_page = stress_page(world.keep(Jupyter(world)), faults // 8, seed)
    seconds = time.monotonic() - began
    name = agent if agent == ON_ACP else f"pi {agent}"
    return f"{name}: {struck} + {in_a_page} faults in {seconds:.0f} s, every check held"


def world_of(agent, root):
    return AcpWorld(root, agent) if agent == ON_ACP else World(root, Pi(agent))


if __name__ == "__main__":
    forget_the_users_keys()
    parser = argparse.ArgumentParser(description="Strikes seeded faults in real turns.")
    parser.add_argument("agents", nargs="*", default=[ON_ACP, CUMULATIVE, DELTA])
    parser.add_argument("--faults", type=int, default=165, help="For each agent.")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with ProcessPoolExecutor(len(given.agents)) as pool:
        runs = [
            pool.submit(report, agent, given.faults, seed)
            for seed, agent in enumerate(given.agents, given.seed)
        ]
        failures = [run.exception() for run in runs if run.exception()]
    for run in runs:
        if not run.exception():
            print(run.result())
    if failures:
        raise ExceptionGroup("A check did not hold", failures)
