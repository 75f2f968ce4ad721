"""All that one kernel, or one script, has: its settings, conversations and their agents."""

import re
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ..agents.choice import new_agent
from ..agents.home import cosmos_home
from ..agents.interface import Description
from ..agents.profile import Profile
from ..agents.secrets import secrets_around
from ..agents.servers import Server
from ..changes.stack import Keeper
from ..checking.causes import History
from ..conversation.conversation import MAIN, Conversation
from ..document.front_end import FrontEnd
from ..document.sources import Document
from ..errors import SetupError, UsageError
from ..jobs.job import Cancelled, Job, View
from ..jobs.main_thread import MainThreadExecutor
from ..kernel.tools import Kernel
from ..masking.known import Masker
from ..threads import settle
from ..tools.policy import Consents, decide, rights_needed
from ..turns.actions import RunsPython
from ..turns.turn import ToolCall, Turn
from .buttons import TurnButtons
from .reruns import Reruns
from .runner import JobRunner, outcome_of
from .screen import Screen
from .settings import Auggie
from .talks import Talks

EXAMPLE_PROVIDER = "scripted-example"


class App:
    """The main thread owns it. Conversations are added under a lock, because any thread can ask."""

    def __init__(self, shell: Any, settings: Auggie, front_end: FrontEnd | None) -> None:
        self.shell = shell
        self.settings = settings
        self.front_end = front_end
        self.cell_log = front_end.log if front_end else None
        self.pump = front_end.pump if front_end else None
        self.folder = Path(getattr(shell, "starting_dir", None) or Path.cwd())
        self.live_kernel = Kernel(shell)
        self.talks = Talks(self.folder)
        self.reruns = Reruns(self.live_kernel)
        self.buttons = TurnButtons(front_end, self.reruns) if front_end else None
        self.screen = Screen(shell, settings, front_end)
        self.runner = JobRunner(self.screen, self.live_kernel.running, self._close_idle_agents)
        self.last_conversation: Conversation | None = None
        self._conversations: dict[str, dict[str, Conversation]] = {}
        self.servers: dict[str, Server] = {}
        self.stand_in: Server | None = None
        self.last: Turn | None = None
        self.consents = Consents()
        self._mask = Masker()
        self._keeper = Keeper(self.folder, cosmos_home() / "undo")
        self._closed = False
        self._opening = threading.RLock()
        if front_end:
            front_end.log.before_cell.append(lambda _: self.live_kernel.end_watch())
            front_end.log.after_cell.append(self._after_cell)

    @property
    def conversations(self) -> dict[str, Conversation]:
        """Each notebook on this kernel has its own."""
        return self._conversations.setdefault(self.cell_log.notebook if self.cell_log else "", {})

    @property
    def every_conversation(self) -> list[Conversation]:
        return [
            each for named in list(self._conversations.values()) for each in list(named.values())
        ]

    def conversation(self, name: str | None = None, notebook: str | None = None) -> Conversation:
        name = name or MAIN
        if not re.fullmatch(r"[\w.-]{1,64}", name):
            raise UsageError("A conversation's name is up to 64 letters, digits, dots and dashes.")
        with self._opening:
            named = (
                self.conversations
                if notebook is None
                else self._conversations.setdefault(notebook, {})
            )
            if name not in named:
                named[name] = self.new_conversation(name)
            if not named[name].queue.jobs:
                with suppress(UsageError, SetupError):  # A turn says what is wrong with the choice.
                    named[name].follow(Profile(self.settings.agent))
            return named[name]

    def new_conversation(self, name: str = MAIN) -> Conversation:
        log = self.cell_log
        main_thread = MainThreadExecutor(
            self.screen.kernel, self.pump, lambda: not log or log.running
        )
        conversation = Conversation(
            new_agent(self._permits), self.consents, name, main_thread, self._keeper, self._permits
        )
        conversation.start_afresh()
        return conversation

    def profile(
        self, conversation: Conversation, model: str | None = None, thinking: str | None = None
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
        """It knows the secrets in the kernel and around it, and all that it has met before."""
        self._mask.learn([*secrets_around(profile), *self.live_kernel.variables.secrets()])
        return self._mask

    def document(self) -> Document:
        assert self.front_end
        attended = self.screen.attended
        return self.front_end.document(self.settings.notebook, self.folder, attended=attended)

    def history(self) -> History:
        """The code that has run in this kernel."""
        turns = [past.turn for each in self.every_conversation for past in each.turns]
        turns += [self.last] if self.last else []
        actions = [
            call.action for turn in turns for call in turn.tool_calls if call.status == "done"
        ]
        agents_code = [each.code for each in actions if isinstance(each, RunsPython)]
        return History(list(self.shell.history_manager.input_hist_raw), agents_code)

    def prestart(self, conversation: Conversation | None = None) -> None:
        with self._opening, suppress(SetupError):  # The next turn says what is missing.
            conversation = conversation or self.conversation()
            if (
                not self._closed
                and not conversation.queue.jobs
                and self.settings.replay_mode() != "only"
            ):
                conversation.agent.prepare(self.profile(conversation))

    def on_stand_in(
        self, conversation: Conversation | None = None, model: str | None = None
    ) -> bool:
        """Whether an example notebook's scripted model would answer."""
        conversation = conversation or self.conversation()
        if self.stand_in is None:
            return False
        if model := self.profile(conversation, model).model:
            return model.startswith(EXAMPLE_PROVIDER)
        with suppress(SetupError):
            chosen = self.describe_agent(conversation).abilities.model
            return chosen is None or chosen.provider == EXAMPLE_PROVIDER
        return True

    def note_turn(self, conversation: Conversation, turn: Turn) -> None:
        """As it begins."""
        self.last = turn
        self.last_conversation = conversation
        if self.buttons:
            self.buttons.withdraw_undo()

    def recall_talk(self, conversation: Conversation) -> None:
        if self.front_end and (opened := self.talks.find(self.document())):
            self.talks.remind(opened, conversation)

    def end_talk(self, conversation: Conversation) -> None:
        """It goes on as another, so a later kernel must not bring back what the panel has said."""
        if self.front_end and (opened := self.talks.find(self.document())):
            opened.talk.begin_anew(conversation.name, lasting=self.settings.replay_mode() != "off")

    def stop_jobs_of(self, cell: str) -> None:
        """Running a cell again clears its output, so nobody could answer its background turn."""
        for conversation in list(self.conversations.values()):
            for job in list(conversation.queue.jobs):
                if job.cell == cell:
                    self.runner.stop(job)

    def start_agent(self, conversation: Conversation) -> None:
        """On its present session, once the conversation is free."""
        start = partial(conversation.start_agent, profile=self.profile(conversation))
        outcome_of(self.runner.run(conversation, Turn(), start, view=View))

    def describe_agent(self, conversation: Conversation) -> Description:
        """It is started if need be, but is handed no history, so it saves no conversation."""
        agent = conversation.agent
        is_in_a_turn = conversation.queue.jobs and agent.describe().state == "running"
        if not is_in_a_turn:
            start = partial(conversation.look_at_agent, profile=self.profile(conversation))
            outcome_of(self.runner.run(conversation, Turn(), start, view=View))
        return conversation.agent.describe()

    def is_in_run_all(self) -> bool:
        """Whether the running cell is one of many, or nobody is there."""
        return bool(self.screen.kernel and self.front_end and self.document().runs_with_others())

    def close(self) -> None:
        with self._opening:
            self._closed = True
        for conversation in self.every_conversation:
            conversation.close()
            if conversation.undoing:
                conversation.undoing.clear()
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
        self.reruns.note_cell_ran(self.screen.place)
        for conversation in self.every_conversation:
            conversation.main_thread.run_between_cells()

    def _close_idle_agents(self) -> None:
        keep = self.settings.max_idle_agents
        idle = [each for each in self.every_conversation if not each.queue.jobs]
        if len(idle) <= keep:
            return
        running = [each for each in idle if each.agent.describe().state == "running"]
        running.sort(key=lambda each: each.queue.last_used, reverse=True)
        for conversation in running[keep:]:
            conversation.queue.submit(Job(Turn()), conversation.agent.close)


def _working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise SetupError("The working folder has been deleted. Use %cd to go to another.") from None
