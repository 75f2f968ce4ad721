"""All that one kernel, or one script, has: its settings, conversations and their agents."""

import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..agent.launch import Profile
from ..agent.process import AgentProcess
from ..agent.secrets import masker_for
from ..agent.servers import Server
from ..agent.session import AgentSession
from ..client.connection import settle
from ..client.turn import ToolCall, Turn
from ..conversation.conversation import MAIN, Conversation
from ..document.front_end import FrontEnd
from ..document.sources import Document
from ..errors import SetupError, UsageError
from ..jobs.job import Cancelled, Job, View
from ..jobs.main_thread import MainThreadExecutor
from ..kernel.tools import Kernel
from ..masking.known import Masker
from ..tools.policy import Consents, decide, rights_needed
from .actions import TurnActions
from .chat import Chat
from .runner import JobRunner, outcome_of
from .screen import Screen
from .settings import Auggie

EXAMPLE_PROVIDER = "scripted-example"


class Notebook:
    """The main thread owns it. Conversations are added under a lock, because any thread can ask."""

    def __init__(self, shell: Any, settings: Auggie, front_end: FrontEnd | None) -> None:
        self.shell = shell
        self.settings = settings
        self.front_end = front_end
        self.cell_log = front_end.log if front_end else None
        self.actions = TurnActions(front_end) if front_end else None
        self.pump = front_end.pump if front_end else None
        self.folder = Path(getattr(shell, "starting_dir", None) or Path.cwd())
        self.live_kernel = Kernel(shell)
        self.screen = Screen(shell, settings, front_end)
        self.runner = JobRunner(self.screen, self.live_kernel.running, self._close_idle_agents)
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
        agent = AgentSession(self._permits)
        main_thread = MainThreadExecutor(
            self.screen.kernel, self.pump, lambda: not log or log.running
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

    def masker(self, profile: Profile) -> Masker:
        """It knows the secrets that there are now, in the kernel and around it."""
        mask = masker_for(profile)
        mask.learn(self.live_kernel.variables.secrets())
        return mask

    def document(self) -> Document:
        assert self.front_end
        attended = self.screen.attended
        return self.front_end.document(self.settings.notebook, self.folder, attended=attended)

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

    def stop_jobs_of(self, cell: str) -> None:
        """Running a cell again clears its output, so nobody could answer its background turn."""
        for conversation in list(self.conversations.values()):
            for job in list(conversation.queue.jobs):
                if job.cell == cell:
                    self.runner.stop(job)

    def agent(self, conversation: Chat) -> AgentProcess:
        """The conversation's running agent, on its present session."""
        profile = self.profile(conversation)

        def start(job: Job) -> None:
            conversation.agent.start(job, profile)
            conversation.remind_agent(job)

        outcome_of(self.runner.run(conversation, Turn(), start, view=View))
        return conversation.agent.process

    def close(self) -> None:
        with self._opening:
            self._closed = True
        for conversation in self.every_conversation:
            conversation.close()
            for job in list(conversation.queue.jobs):
                job.end_early(Cancelled())
                settle(job.done, Cancelled())

    def _permits(self, call: ToolCall, folder: Path) -> bool:
        """For a call between turns, which only `auggie.client` can cause."""
        with suppress(UsageError):
            return (
                decide(rights_needed(call, folder), self.settings.approve_mode(None), set())
                == "allow"
            )
        return False

    def _after_cell(self, _run: object) -> None:
        if self.actions:
            self.actions.fresh.discard(self.screen.place or ("", ""))
        for conversation in self.every_conversation:
            conversation.main_thread.run_between_cells()

    def _close_idle_agents(self) -> None:
        idle = [s for s in self.every_conversation if s.agent.supervisor.ready and not s.queue.jobs]
        for conversation in sorted(idle, key=lambda s: -s.queue.last_used)[
            self.settings.max_idle_agents :
        ]:
            conversation.queue.submit(Job(Turn()), conversation.agent.close)


def _working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise SetupError("The working folder has been deleted. Use %cd to go to another.") from None
