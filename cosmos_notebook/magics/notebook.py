"""All that one kernel, or one script, has: settings, conversations and who is there."""

import re
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

import ipywidgets

from ..agent.launch import Profile
from ..agent.process import AgentProcess
from ..agent.servers import Server
from ..agent.session import AgentSession
from ..client.connection import settle
from ..client.turn import ToolCall, Turn
from ..conversation.conversation import MAIN, Conversation
from ..conversation.question import MAX_PROMPT, Question, tidy_prompt
from ..display.terminal import TextView
from ..display.views import SavedView, WidgetView
from ..document.front_end import FrontEnd
from ..document.presence import Place
from ..errors import Interrupted, SetupError, UsageError
from ..jobs.interrupts import interrupts_held, one_interrupt_at_a_time
from ..jobs.job import Cancelled, Job, View
from ..jobs.main_thread import MainThreadExecutor
from ..kernel.tools import Kernel
from ..modes import TOOL_SETS, checked_mode
from ..recordings.store import RecordingStore
from ..tools.policy import Consents, decide, rights_needed
from ..tools.workspace import Origin, Workspace
from ..workspace.notebook import NotebookWorkspace
from ..workspace.script import ScriptWorkspace
from .actions import PageMirror, TurnActions
from .arguments import THINKING_LEVELS, amount
from .chat import Chat
from .settings import Auggie

T = TypeVar("T")
EXAMPLE_PROVIDER = "scripted-example"
_STOP_SECONDS = 0.15


class Notebook:
    """The main thread owns it. Conversations are added under a lock, because any thread can ask."""

    def __init__(self, shell: Any, settings: Auggie, front_end: FrontEnd | None) -> None:
        self.shell = shell
        self.settings = settings
        self.front_end, self.cell_log = front_end, front_end.log if front_end else None
        self.actions = TurnActions(front_end) if front_end else None
        self.kernel: Any = getattr(shell, "kernel", None)
        self.pump = front_end.pump if front_end else None
        self.folder = Path(getattr(shell, "starting_dir", None) or Path.cwd())
        self.live_kernel = Kernel(shell)
        self.last_conversation: Chat | None = None
        self._conversations: dict[str, dict[str, Chat]] = {}
        self.servers: dict[str, Server] = {}
        self.stand_in: Server | None = None
        self.last: Turn | None = None
        self.consents = Consents()
        self._closed = False
        self._opening = threading.RLock()
        if front_end:
            front_end.log.after_cell.append(self._after_cell)

    @property
    def conversations(self) -> dict[str, Chat]:
        """Each notebook on this kernel has its own."""
        return self._conversations.setdefault(self.cell_log.notebook if self.cell_log else "", {})

    @property
    def every_conversation(self) -> list[Chat]:
        return [
            each for named in list(self._conversations.values()) for each in list(named.values())
        ]

    @property
    def place(self) -> Place | None:
        """Of the running cell, if its front end gives one."""
        log = self.cell_log
        return (log.notebook, log.run.id) if log and log.run.as_cell().lasting_id else None

    def conversation(self, name: str | None = None) -> Chat:
        name = name or MAIN
        if not re.fullmatch(r"[\w.-]{1,64}", name):
            raise UsageError("A conversation's name is up to 64 letters, digits, dots and dashes.")
        with self._opening:
            if name not in self.conversations:
                self.conversations[name] = self.new_conversation(name)
            return self.conversations[name]

    def new_conversation(self, name: str = MAIN) -> Chat:
        log = self.cell_log
        agent, main_thread = (
            AgentSession(self._permits),
            MainThreadExecutor(self.kernel, self.pump, lambda: not log or log.running),
        )
        agent.file.title = None if name == MAIN else name
        return Conversation(agent, self.consents, name, main_thread)

    def profile(
        self, conversation: Chat, model: str | None = None, thinking: str | None = None
    ) -> Profile:
        settings = self.settings
        return Profile(
            agent=settings.agent,
            cwd=settings.cwd or str(_working_folder()),
            model=model or conversation.model or settings.model,
            thinking=thinking or conversation.thinking or settings.thinking,
            servers=(*self.servers.values(), *filter(None, [self.stand_in])),
            trust_folder=settings.trust_folder,
        )

    def question(self, conversation: Chat, prompt: str, **given: Any) -> Question:
        """`given` has the flags or arguments, and None where the settings decide."""
        settings, model, thinking = self.settings, given.pop("model"), given.pop("thinking")
        if not isinstance(prompt, str) or not prompt.strip():
            raise UsageError("The prompt is empty. Write it on the lines below %%auggie.")
        if len(prompt) > MAX_PROMPT:
            raise UsageError(
                f"The prompt is over {MAX_PROMPT:,} characters. Put the text in a file."
            )
        if thinking and thinking not in THINKING_LEVELS:
            raise UsageError(f"thinking must be one of: {', '.join(THINKING_LEVELS)}.")
        question = Question(tidy_prompt(prompt), **given)
        question.profile = self.profile(conversation, model, thinking)
        question.approve, question.replay = (
            settings.approve_mode(given["approve"]),
            settings.replay_mode(),
        )
        question.tools = checked_mode(
            given.get("tools") or settings.tools or "", TOOL_SETS, "tools"
        )
        question.store = None if question.replay == "off" else RecordingStore(self.folder)
        question.silence_limit, limit = settings.silence_limit, question.max_cost
        try:
            question.max_cost = settings.max_cost if limit is None else amount(limit)
        except ValueError:
            raise UsageError(f"max_cost is {limit!r}. Give dollars, such as 0.50.") from None
        options = {
            "model": model,
            "thinking": thinking,
            "tools": given.get("tools") and question.tools != "all" and question.tools,
            "session": conversation.name != MAIN and conversation.name,
            "scripted": self.on_stand_in(conversation, model),
        }
        question.options = {name: value for name, value in options.items() if value}
        return question

    def situate(self, question: Question) -> None:
        """Give a question its cell and its workspace."""
        if front := self.front_end:
            run, place = front.log.run, self.place
            question.origin = Origin(place and place[1], run.source, run.mark)
        question.workspace = self.workspace(question.prompt)

    def workspace(self, prompt: str) -> Workspace:
        if not self.front_end:
            return ScriptWorkspace(self.live_kernel)
        document = self.front_end.document(
            self.settings.notebook, self.folder, attended=self.attended
        )
        return NotebookWorkspace(self.live_kernel, document, prompt, self._context_budget())

    def quietly(self) -> AbstractContextManager[None]:
        """What we print meanwhile is no output of the user's cell."""
        on_main = threading.current_thread() is threading.main_thread()
        return self.cell_log.deaf() if self.cell_log and on_main else nullcontext()

    def prestart(self, conversation: Chat | None = None) -> None:
        with self._opening, suppress(SetupError):  # The next turn says what is missing.
            conversation = conversation or self.conversation()
            if (
                not self._closed
                and not conversation.queue.jobs
                and self.settings.replay_mode() != "only"
            ):
                conversation.agent.supervisor.start(self.profile(conversation))

    def on_stand_in(self, conversation: Chat | None = None, model: str | None = None) -> bool:
        """Whether an example notebook's scripted model would answer."""
        conversation = conversation or self.conversation()
        if self.stand_in is None:
            return False
        if model := self.profile(conversation, model).model:
            return model.startswith(EXAMPLE_PROVIDER)
        with suppress(SetupError):
            agent = conversation.agent.supervisor.ready if conversation.queue.jobs else None
            chosen = (agent or self.agent(conversation)).model
            return chosen is None or chosen.provider == EXAMPLE_PROVIDER
        return True

    def view(self, *, quiet: bool = False) -> View:
        on_main = threading.current_thread() is threading.main_thread()
        if self.kernel is None:
            attended = on_main and self.attended
            if self.shell:
                return TextView(sys.stdout, attended=attended)
            return TextView(sys.stderr, attended=True) if attended else View()
        if not on_main or not self.attended:
            return SavedView(self.shell, quiet=quiet)
        if self.has_widgets:
            return WidgetView(self.shell, quiet=quiet, mirror=self._mirror())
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

    def run(
        self,
        conversation: Chat,
        turn: Turn,
        work: Callable[[Job], Any],
        *,
        view: Callable[[], View] | None = None,
        leave_if: Callable[[Job], bool] = lambda _: False,
    ) -> Job:
        """Run work as a job, so that it can ask, wait its turn and be stopped.

        The cell blocks until it ends, or until `leave_if` sends it to the background.
        """
        self._refuse_nesting()
        job = None
        with one_interrupt_at_a_time(in_a_kernel=self.kernel is not None), self.quietly():
            try:
                with interrupts_held():
                    job = started = Job(turn, (view or self.view)(), conversation.main_thread.add)
                    conversation.queue.submit(job, lambda: work(started))
                    job.done.add_done_callback(lambda _: self._close_idle_agents())
                if leave_if(job):
                    job.in_background = True
                    job.done.add_done_callback(lambda _: started.view.close(turn, show_error=True))
                else:
                    conversation.main_thread.serve_until(job.done)
            except BaseException as error:
                if job:
                    self.stop(job)
                if not (job and isinstance(error, KeyboardInterrupt)):
                    raise
            finally:
                if job and not job.in_background:
                    with interrupts_held():
                        job.view.close(turn)
        return job

    def stop(self, job: Job) -> None:
        """Free the cell quickly. The job goes on stopping the agent, and the next one waits."""
        job.cancel()
        with suppress(TimeoutError, KeyboardInterrupt):
            job.done.exception(_STOP_SECONDS)
        job.end_early(Cancelled())

    def stop_jobs_of(self, cell: str) -> None:
        """Running a cell again clears its output, so nobody could answer its background turn."""
        for conversation in list(self.conversations.values()):
            for job in list(conversation.queue.jobs):
                if job.cell == cell:
                    self.stop(job)

    def perform(self, conversation: Chat, work: Callable[[Job], T], doing: str = "Working") -> T:
        """A subcommand's work, which leaves no output of its own."""
        job = self.run(conversation, Turn(activity=doing), work, view=lambda: self.view(quiet=True))
        result: T = outcome_of(job)
        return result

    def agent(self, conversation: Chat) -> AgentProcess:
        """The conversation's running agent, on its present session."""
        profile = self.profile(conversation)

        def start(job: Job) -> None:
            conversation.agent.start(job, profile)
            conversation.remind_agent(job)

        outcome_of(self.run(conversation, Turn(), start, view=View))
        return conversation.agent.process

    def close(self) -> None:
        with self._opening:
            self._closed = True
        for conversation in self.every_conversation:
            conversation.close()
            for job in list(conversation.queue.jobs):
                job.end_early(Cancelled())
                settle(job.done, Cancelled())

    def _context_budget(self) -> int:
        """In characters. A small model's whole context must not go on the notebook."""
        chosen = self.conversation().model or self.settings.model
        served = {f"{s.name}/{m.id}": m.window for s in self.servers.values() for m in s.models}
        budget = min(self.settings.context_budget, served.get(chosen, sys.maxsize) // 2)
        return budget if self.settings.context else 0

    def _permits(self, call: ToolCall, folder: Path) -> bool:
        """For a call between turns, which only `auggie.client` can cause."""
        with suppress(UsageError):
            return (
                decide(rights_needed(call, folder), self.settings.approve_mode(None), set())
                == "allow"
            )
        return False

    def _refuse_nesting(self) -> None:
        if threading.get_ident() in self.live_kernel.running:
            raise UsageError("The agent's own code cannot start another turn. Do the work here.")

    def _mirror(self) -> PageMirror | None:
        front, place = self.front_end, self.place
        if not (front and place and front.page):
            return None
        front.presence.begin(place, front.page, front.log.run.source)
        return PageMirror(front.presence, place)

    def _after_cell(self, _run: object) -> None:
        if self.actions:
            self.actions.fresh.discard(self.place or ("", ""))
        for conversation in self.every_conversation:
            conversation.main_thread.run_between_cells()

    def _close_idle_agents(self) -> None:
        idle = [s for s in self.every_conversation if s.agent.supervisor.ready and not s.queue.jobs]
        for conversation in sorted(idle, key=lambda s: -s.queue.last_used)[
            self.settings.max_idle_agents :
        ]:
            conversation.queue.submit(Job(Turn()), conversation.agent.close)


def outcome_of(job: Job) -> Any:
    stopped = not job.done.done() or isinstance(job.done.exception(), Cancelled)
    if stopped:
        raise Interrupted("Stopped. The conversation can go on.") from None
    return job.done.result()


def _working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise SetupError("The working folder has been deleted. Use %cd to go to another.") from None
