"""All that one kernel, or one script, has: settings, conversations and who is there."""

from __future__ import annotations

import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import ipywidgets

from ..agent.launch import Profile
from ..agent.process import Agent
from ..agent.servers import Server
from ..client.connection import settle
from ..client.turn import Turn
from ..conversation.conversation import Consents, Conversation
from ..conversation.job import Cancelled, Job
from ..conversation.question import Rules
from ..conversation.shelf import Recordings
from ..display.interrupts import interrupts_held, one_interrupt_at_a_time
from ..display.pump import Pump
from ..display.terminal import TextView
from ..display.views import SavedView, View, WidgetView
from ..errors import Interrupted, SetupError, UsageError
from ..kernel.journal import Journal
from ..kernel.workspace import KernelWorkspace
from .arguments import amount
from .main_thread import Errands
from .settings import Auggie

T = TypeVar("T")
MAIN = "main"
EXAMPLE_PROVIDER = "scripted-example"
_STOP_SECONDS = 0.15


class Seat(Conversation):
    """A named conversation, with the model that it has chosen."""

    name = MAIN
    model = ""
    thinking = ""
    errands: Errands


class Notebook:
    def __init__(self, shell: Any, settings: Auggie, journal: Journal | None) -> None:
        self.shell = shell
        self.settings = settings
        self.journal = journal
        self.kernel: Any = getattr(shell, "kernel", None)
        self.pump = Pump(self.kernel) if self.kernel else None
        self.folder = Path(getattr(shell, "starting_dir", None) or Path.cwd())
        self.workspace = KernelWorkspace(shell, journal, self._context_budget)
        self.seats: dict[str, Seat] = {}
        self.servers: dict[str, Server] = {}
        self.stand_in: Server | None = None
        self.last: Turn | None = None
        self._consents = Consents()
        self._closed = False
        self._seating = threading.RLock()
        if journal:
            journal.after_cell = self._after_cell

    def seat(self, name: str | None = None) -> Seat:
        name = name or MAIN
        if not re.fullmatch(r"[\w.-]{1,64}", name):
            raise UsageError("A conversation's name is up to 64 letters, digits, dots and dashes.")
        with self._seating:
            if name not in self.seats:
                self.seats[name] = self.new_seat(name)
            return self.seats[name]

    def new_seat(self, name: str = MAIN) -> Seat:
        seat = Seat(self.workspace, self._consents)
        seat.name, seat.errands = name, Errands(self.kernel, self.pump, self._in_a_cell)
        seat.link.allows_all = self._allows_all
        seat.link.history.title = None if name == MAIN else name
        return seat

    def profile(self, seat: Seat, model: str | None = None, thinking: str | None = None) -> Profile:
        settings = self.settings
        return Profile(
            agent=settings.agent,
            cwd=settings.cwd or str(_working_folder()),
            model=model or seat.model or settings.model,
            thinking=thinking or seat.thinking or settings.thinking,
            servers=(*self.servers.values(), *filter(None, [self.stand_in])),
            trust_folder=settings.trust_folder,
        )

    def rules(self, profile: Profile, approve: str, max_cost: Any, *, many: bool = False) -> Rules:
        settings, replay = self.settings, self.settings.replay_mode()
        shelf = None if replay == "off" else Recordings(self.folder, many=many)
        try:
            limit = settings.max_cost if max_cost is None else amount(max_cost)
        except ValueError:
            raise UsageError(f"max_cost is {max_cost!r}. Give dollars, such as 0.50.") from None
        return Rules(profile, approve, replay, limit, settings.silence_limit, shelf)

    def prestart(self, seat: Seat | None = None) -> None:
        with self._seating, suppress(SetupError):  # The next turn says what is missing.
            seat = seat or self.seat()
            if not self._closed and not seat.jobs and self.settings.replay_mode() != "only":
                seat.link.slot.start(self.profile(seat))

    def on_stand_in(self, seat: Seat | None = None, model: str | None = None) -> bool:
        """Whether an example notebook's scripted model would answer."""
        seat = seat or self.seat()
        if self.stand_in is None:
            return False
        if model := self.profile(seat, model).model:
            return model.startswith(EXAMPLE_PROVIDER)
        with suppress(SetupError):
            agent = seat.link.slot.ready if seat.jobs else None
            chosen = (agent or self.agent(seat)).model
            return chosen is None or chosen.provider == EXAMPLE_PROVIDER
        return True

    def view(self, *, quiet: bool = False) -> View:
        self._refuse_nesting()
        on_main = threading.current_thread() is threading.main_thread()
        if self.kernel is None:
            attended = on_main and self.attended
            if self.shell:
                return TextView(sys.stdout, attended=attended)
            return TextView(sys.stderr, attended=True) if attended else View()
        if not on_main or not self.attended:
            return SavedView(self.shell, quiet=quiet)
        if self.has_widgets:
            return WidgetView(self.shell, quiet=quiet)
        return TextView(sys.stdout, attended=True, hide_typing=True)

    @property
    def has_widgets(self) -> bool:
        """Not on Colab, which delivers no click to a running cell, nor on its ipywidgets 7."""
        capable = ipywidgets.__version__ >= "8" and "google.colab" not in sys.modules
        works = self.pump is not None and self.pump.works_here
        return self.settings.dialogs == "widgets" and capable and works

    @property
    def attended(self) -> bool:
        if self.kernel is None:
            return bool(sys.stdin and sys.stdin.isatty())
        return bool(self.kernel.get_parent("shell").get("content", {}).get("allow_stdin"))

    def begin(self, seat: Seat, turn: Turn, view: View, work: Callable[[Job], Any]) -> Job:
        view.job = job = Job(turn, view, seat.errands.add)
        seat.submit(job, lambda: work(job))
        job.done.add_done_callback(lambda _: self._close_idle_agents())
        return job

    def wait(self, seat: Seat, job: Job) -> None:
        """Block the cell until a job ends. An interrupt stops the job."""
        try:
            seat.errands.serve_until(job.done)
        except KeyboardInterrupt:
            self.stop(job)

    def stop(self, job: Job) -> None:
        """Free the cell quickly. The job goes on stopping the agent, and the next one waits."""
        job.cancel()
        with suppress(TimeoutError, KeyboardInterrupt):
            job.done.exception(_STOP_SECONDS)
        job.end_early(Cancelled())

    def stop_jobs_of(self, cell: str) -> None:
        """Running a cell again clears its output, so nobody could answer its background turn."""
        for seat in list(self.seats.values()):
            for job in list(seat.jobs):
                if job.cell == cell:
                    self.stop(job)

    def perform(self, seat: Seat, work: Callable[[Job], T], doing: str = "Working") -> T:
        """Run a subcommand's work as a job, so that it can ask, wait its turn and be stopped."""
        with one_interrupt_at_a_time(in_a_kernel=self.kernel is not None):
            view = self.view(quiet=True)
            job = self.begin(seat, Turn(activity=doing), view, work)
            try:
                self.wait(seat, job)
            finally:
                with interrupts_held():
                    view.close(job.turn)
        result: T = outcome_of(job)
        return result

    def agent(self, seat: Seat) -> Agent:
        """The conversation's running agent, on its present session."""
        self._refuse_nesting()
        profile = self.profile(seat)
        job = Job(Turn(), errands=seat.errands.add)
        seat.submit(job, lambda: seat.link.agent_for(job, profile))
        self.wait(seat, job)
        agent: Agent = outcome_of(job)
        return agent

    def close(self) -> None:
        with self._seating:
            self._closed = True
        for seat in self.seats.values():
            seat.close()
            for job in list(seat.jobs):
                job.end_early(Cancelled())
                settle(job.done, Cancelled())

    def _context_budget(self) -> int:
        """In characters. A small model's whole context must not go on the notebook."""
        chosen = self.seat().model or self.settings.model
        served = {f"{s.name}/{m.id}": m.window for s in self.servers.values() for m in s.models}
        budget = min(self.settings.context_budget, served.get(chosen, sys.maxsize) // 2)
        return budget if self.settings.context else 0

    def _allows_all(self) -> bool:
        with suppress(UsageError):
            return self.settings.approve_mode(None) == "auto"
        return False

    def _refuse_nesting(self) -> None:
        if self.workspace.kernel_tools.running:
            raise UsageError("The agent's own code cannot start another turn. Do the work here.")

    def _in_a_cell(self) -> bool:
        return self.journal is None or self.journal.running

    def _after_cell(self) -> None:
        for seat in list(self.seats.values()):
            seat.errands.run_between_cells()

    def _close_idle_agents(self) -> None:
        idle = [s for s in list(self.seats.values()) if s.link.slot.ready and not s.jobs]
        for seat in sorted(idle, key=lambda s: -s.last_used)[self.settings.max_idle_agents :]:
            seat.submit(Job(Turn()), seat.link.slot.close)


def outcome_of(job: Job) -> Any:
    stopped = not job.done.done() or isinstance(job.done.exception(), Cancelled)
    if stopped:
        raise Interrupted("Stopped. The conversation can go on.") from None
    return job.done.result()


def current_notebook() -> Notebook:
    """The running IPython's, loading the extension if need be. Else the script's."""
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    if not shell:
        return _script_notebook()
    from .extension import magics_of

    if magics_of(shell) is None:
        shell.extension_manager.load_extension("cosmos_notebook")
    magics = magics_of(shell)
    assert magics
    return magics.notebook


@cache
def _script_notebook() -> Notebook:
    return Notebook(None, Auggie(), None)


def _working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise SetupError("The working folder has been deleted. Use %cd to go to another.") from None
