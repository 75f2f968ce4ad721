"""All that one kernel, or one script, has: its settings, conversations and their agents.

The "stand-in" is the server of the scripted model that lets an example notebook run with no real
model. A "talk" is the history of a notebook's side panel.
"""

import re
import threading
from collections.abc import Callable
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
from ..checking.causes import KernelHistory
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
from .talks import OpenTalk, Talks

EXAMPLE_PROVIDER = "scripted-example"


class App:
    """The extension's state in one kernel or script. A script has no `shell` and no `front_end`.

    The main thread owns it. Conversations are added under a lock, because any thread can ask.
    """

    def __init__(self, shell: Any, settings: Auggie, front_end: FrontEnd | None) -> None:
        self.shell = shell
        self.settings = settings
        self.front_end = front_end
        self.cell_log = front_end.log if front_end else None
        self.pump = front_end.pump if front_end else None  # Gets clicks to a running cell.
        self.folder = Path(getattr(shell, "starting_dir", None) or Path.cwd())
        self.live_kernel = Kernel(shell)
        self.talks = Talks(self.folder)
        self.reruns = Reruns(self.live_kernel)  # What a cell did last, and should do on a rerun.
        self.buttons = TurnButtons(front_end, self.reruns) if front_end else None
        self.screen = Screen(shell, settings, front_end)
        self.runner = JobRunner(
            self.screen, in_agents_code=self.live_kernel.running, after_job=self._close_idle_agents
        )
        self.last_conversation: Conversation | None = None  # Where the latest turn began.
        # By the notebook's key, and then by the conversation's name.
        self._conversations: dict[str, dict[str, Conversation]] = {}
        self.servers: dict[str, Server] = {}  # Those that `%auggie connect` has added, by name.
        self.stand_in: Server | None = None
        self.last: Turn | None = None  # The latest turn to begin, in any conversation.
        self.consents = Consents()  # What the user has chosen to allow always.
        self._mask = Masker()
        self._keeper = Keeper(self.folder, cosmos_home() / "undo")  # Holds what undo needs.
        self._closed = False
        self._opening_lock = threading.RLock()
        if front_end:
            # What the user's next cell does to variables must not count as a turn's work.
            front_end.log.before_cell.append(lambda _: self.live_kernel.end_watch())
            front_end.log.after_cell.append(self._after_cell)

    @property
    def conversations(self) -> dict[str, Conversation]:
        """The running notebook's conversations, by name. Each notebook on a kernel has its own."""
        return self._conversations.setdefault(self.cell_log.notebook if self.cell_log else "", {})

    @property
    def every_conversation(self) -> list[Conversation]:
        """The conversations of all notebooks on this kernel."""
        notebooks = list(self._conversations.values())  # Copied, as another thread may add one.
        return [conversation for by_name in notebooks for conversation in list(by_name.values())]

    def conversation(self, name: str | None = None, notebook: str | None = None) -> Conversation:
        """Get or create a conversation: by default the main one, of the running notebook.

        If it is idle, it changes to the agent that the settings now name.
        """
        name = name or MAIN
        if not re.fullmatch(r"[\w.-]{1,64}", name):
            raise UsageError("A conversation's name is up to 64 letters, digits, dots and dashes.")
        with self._opening_lock:
            if notebook is None:
                by_name = self.conversations
            else:
                by_name = self._conversations.setdefault(notebook, {})
            if name not in by_name:
                by_name[name] = self.new_conversation(name)
            conversation = by_name[name]
            if not conversation.queue.jobs:
                with suppress(UsageError, SetupError):  # A turn says what is wrong with the choice.
                    conversation.follow(Profile(agent=self.settings.agent))
            return conversation

    def new_conversation(self, name: str = MAIN) -> Conversation:
        """Make an empty conversation with its own agent. It is not added to `conversations`."""
        log = self.cell_log

        def is_cell_running() -> bool:
            return not log or log.running  # A script counts as one long cell.

        main_thread = MainThreadExecutor(self.screen.kernel, self.pump, is_cell_running)
        conversation = Conversation(
            new_agent(self._permits),
            consents=self.consents,
            name=name,
            main_thread=main_thread,
            keeper=self._keeper,
            permits=self._permits,  # For any agent that later replaces the first.
        )
        conversation.start_afresh()
        return conversation

    def profile(
        self, conversation: Conversation, model: str | None = None, thinking: str | None = None
    ) -> Profile:
        """Say how the conversation's agent is to be run.

        `model` and `thinking` beat the conversation's own choices, which beat the settings.
        """
        settings = self.settings
        stand_in = [self.stand_in] if self.stand_in else []
        return Profile(
            agent=settings.agent,
            cwd=settings.cwd or str(_working_folder()),
            model=model or conversation.model or settings.model,
            thinking=thinking or conversation.thinking or settings.thinking,
            servers=(*self.servers.values(), *stand_in),
            trust_folder=settings.trust_folder,
        )

    def masker(self, profile: Profile) -> Masker:
        """Return the masker, which now also knows the secrets in the kernel and around it.

        There is only one, so a secret stays masked after its variable has gone.
        """
        self._mask.learn([*secrets_around(profile), *self.live_kernel.variables.secrets()])
        return self._mask

    def document(self) -> Document:
        """Make a view of the notebook whose cell is running. A script cannot call this."""
        assert self.front_end
        attended = self.screen.attended
        return self.front_end.document(self.settings.notebook, self.folder, attended=attended)

    def history(self) -> KernelHistory:
        """Collect the code that the user and the agents have run in this kernel."""
        turns = [past.turn for each in self.every_conversation for past in each.turns]
        if self.last:  # It may not be in a conversation's history yet.
            turns.append(self.last)
        actions = [
            call.action for turn in turns for call in turn.tool_calls if call.status == "done"
        ]
        agents_code = [each.code for each in actions if isinstance(each, RunsPython)]
        return KernelHistory(list(self.shell.history_manager.input_hist_raw), agents_code)

    def prestart(self, conversation: Conversation | None = None) -> None:
        """Get an idle conversation's agent ready ahead of time, so the next turn starts sooner."""
        with self._opening_lock, suppress(SetupError):  # The next turn says what is missing.
            conversation = conversation or self.conversation()
            if self._closed or conversation.queue.jobs:
                return
            if self.settings.replay_mode() != "only":  # That mode never needs an agent.
                conversation.agent.prepare(self.profile(conversation))

    def on_stand_in(
        self, conversation: Conversation | None = None, model: str | None = None
    ) -> bool:
        """Whether an example notebook's scripted model would answer."""
        conversation = conversation or self.conversation()
        if self.stand_in is None:
            return False
        named_model = self.profile(conversation, model).model
        if named_model:
            return named_model.startswith(EXAMPLE_PROVIDER)
        # No model is named, so the agent's default decides. With none, the stand-in answers.
        with suppress(SetupError):
            chosen = self.describe_agent(conversation).abilities.model
            return chosen is None or chosen.provider == EXAMPLE_PROVIDER
        return True  # The agent could not be started, so it has no default.

    def note_turn(self, conversation: Conversation, turn: Turn) -> None:
        """Record a turn that is beginning as the latest, and remove older undo buttons."""
        self.last = turn
        self.last_conversation = conversation
        if self.buttons:
            self.buttons.withdraw_undo()

    def recall_talk(self, conversation: Conversation) -> None:
        """Have the conversation remember what was said in the panel before this kernel began."""
        if opened := self._running_notebooks_talk():
            self.talks.remind(opened, conversation)

    def end_talk(self, conversation: Conversation) -> None:
        """Mark in the panel's history that the conversation has been replaced by another.

        A later kernel then does not recall what was said before this point.
        """
        if opened := self._running_notebooks_talk():
            saves_to_disk = self.settings.replay_mode() != "off"  # "off" stops recording too.
            opened.talk.begin_anew(conversation.name, lasting=saves_to_disk)

    def _running_notebooks_talk(self) -> OpenTalk | None:
        return self.talks.find(self.document()) if self.front_end else None

    def stop_jobs_of(self, cell: str) -> None:
        """Stop a cell's background turns, because it is running again.

        That clears its output, so nobody could answer their dialogs.
        """
        for conversation in list(self.conversations.values()):
            for job in list(conversation.queue.jobs):
                if job.cell == cell:
                    self.runner.stop(job)

    def start_agent(self, conversation: Conversation) -> None:
        """Start the agent with the conversation's history, waiting for earlier jobs to end."""
        start = partial(conversation.start_agent, profile=self.profile(conversation))
        self._run_unseen(conversation, start)

    def describe_agent(self, conversation: Conversation) -> Description:
        """Return the agent's state, models and abilities, starting it if need be.

        It is handed no history, so it saves no conversation.
        """
        agent = conversation.agent
        is_in_a_turn = conversation.queue.jobs and agent.describe().state == "running"
        if not is_in_a_turn:
            start = partial(conversation.look_at_agent, profile=self.profile(conversation))
            self._run_unseen(conversation, start)
        return conversation.agent.describe()

    def _run_unseen(self, conversation: Conversation, work: Callable[[Job], object]) -> None:
        """Run work as a job that shows nothing, wait for it, and raise its error if it fails."""
        job = self.runner.run(conversation, Turn(), work, view=View)
        outcome_of(job)

    def is_in_run_all(self) -> bool:
        """Whether the running cell is one of many, or nobody is there."""
        return bool(self.screen.kernel and self.front_end and self.document().runs_with_others())

    def close(self) -> None:
        """Close every agent, cancel every job and drop what was kept for undo."""
        with self._opening_lock:
            self._closed = True
        for conversation in self.every_conversation:
            conversation.discard()
            if conversation.undoing:
                conversation.undoing.clear()
            for job in list(conversation.queue.jobs):
                job.end_early(Cancelled())  # Marks its turn as stopped.
                settle(job.done, Cancelled())  # Frees whoever waits for it.

    def _permits(self, call: ToolCall, folder: Path) -> bool:
        """Whether a tool call that comes between turns, as from `auggie.client`, may run.

        Nobody is asked, and the user's `consents` do not count. The approval setting alone decides.
        """
        with suppress(UsageError):  # A bad setting allows nothing.
            rights = rights_needed(call, folder)
            mode = self.settings.approve_mode(flag=None)
            return decide(rights, mode, allowed=set()) == "allow"
        return False

    def _after_cell(self, _run: object) -> None:
        """Drop any button's request for this run, and let background jobs use the main thread."""
        self.reruns.note_cell_ran(self.screen.place)
        for conversation in self.every_conversation:
            conversation.main_thread.run_between_cells()

    def _close_idle_agents(self) -> None:
        """Close all but the `max_idle_agents` most recently used of the idle agents."""
        keep = self.settings.max_idle_agents
        idle = [each for each in self.every_conversation if not each.queue.jobs]
        if len(idle) <= keep:
            return
        with_live_agent = [each for each in idle if each.agent.describe().state == "running"]
        with_live_agent.sort(key=lambda each: each.queue.last_used, reverse=True)
        for conversation in with_live_agent[keep:]:
            conversation.queue.submit(Job(Turn()), conversation.agent.close)


def _working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise SetupError("The working folder has been deleted. Use %cd to go to another.") from None
