"""One use of a subcommand."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from IPython.display import display

from ...agent.process import AgentProcess
from ...agent.session import AgentSession
from ...agent.session_file import SessionFile
from ...conversation.conversation import MAIN
from ...conversation.history import PastTurn
from ...display.reports import Report
from ...errors import UsageError
from ...jobs.dialog import Dialog, Reply
from ...jobs.job import Job
from ...masking.known import Masker
from ..chat import Chat
from ..notebook import Notebook

T = TypeVar("T")


@dataclass
class Call:
    notebook: Notebook
    conversation: Chat
    words: list[str]
    flags: Namespace

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def masker(self) -> Masker:
        return self.notebook.masker(self.notebook.profile(self.conversation))

    def say(self, text: str) -> None:
        self.show(Report().say(text))

    def show(self, report: Report) -> None:
        display(report)

    def with_agent(self, work: Callable[[Job, AgentSession], T]) -> T:
        """Use the agent when the conversation is free, showing whatever its extensions ask."""
        conversation = self.conversation
        profile = self.notebook.profile(self.conversation)

        def run(job: Job) -> T:
            conversation.agent.start(job, profile)
            conversation.remind_agent(job)
            return work(job, conversation.agent)

        return self.notebook.runner.perform(conversation, run)

    def continue_in(self, file: SessionFile, *turns: PastTurn) -> None:
        def switch(_job: Job) -> None:
            self.conversation.agent.continue_in(file)
            self.conversation.continue_with(*turns)

        self.notebook.runner.perform(self.conversation, switch)

    def start_afresh(self) -> None:
        name = self.conversation.name
        self.continue_in(SessionFile(None if name == MAIN else name))

    def aside(self, work: Callable[[Job], T], doing: str = "Working") -> T:
        """Run work in a conversation of its own, so that it waits for no background turn."""
        return self.notebook.runner.perform(self.notebook.new_conversation(), work, doing)

    def agent(self) -> AgentProcess:
        """For reading what the agent has. It does not wait for a background turn."""
        running = self.conversation.agent.supervisor.ready if self.conversation.queue.jobs else None
        return running or self.notebook.agent(self.conversation)

    def ask(self, dialog: Dialog, unattended: str) -> Reply:
        if not self.notebook.screen.attended:
            raise UsageError(f"Nobody is here to answer. {unattended}")
        return self.aside(lambda job: job.ask(dialog))

    def pick(self, title: str, options: Sequence[str]) -> str | None:
        """With nobody there, list the options."""
        if not self.notebook.screen.attended:
            self.show(Report().table([title], [[option] for option in options]))
            return None
        reply = self.ask(Dialog("select", title, options=options), "")
        return reply if isinstance(reply, str) else None
