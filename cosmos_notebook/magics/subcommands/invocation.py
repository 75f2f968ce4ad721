"""One use of a subcommand."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from IPython.display import display

from ...agents.interface import Description
from ...agents.optional import KeepsSessions
from ...app.app import App
from ...conversation.conversation import Conversation
from ...display.reports import Report
from ...errors import UsageError
from ...jobs.job import Job
from ...masking.known import Masker
from ...turns.dialogs import Dialog, DialogReply

T = TypeVar("T")


@dataclass
class Invocation:
    app: App
    conversation: Conversation
    words: list[str]
    flags: Namespace

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def masker(self) -> Masker:
        return self.app.masker(self.app.profile(self.conversation))

    def say(self, text: str) -> None:
        self.show(Report().say(text))

    def show(self, report: Report) -> None:
        display(report)

    def agent_that(self, ability: Callable[..., T], lacks: str) -> T:
        """The agent, as one of the optional protocols. `lacks` describes one without it."""
        agent: Any = self.conversation.agent
        if not isinstance(agent, cast(type, ability)):
            raise UsageError(f"This agent {lacks}.")
        return cast(T, agent)

    @property
    def sessions(self) -> KeepsSessions:
        return self.agent_that(KeepsSessions, "keeps no conversations that we can read")

    def perform(self, work: Callable[[Job], T], doing: str = "Working") -> T:
        """When the conversation is free, showing whatever the agent's extensions ask."""
        return self.app.runner.perform(self.conversation, work, doing)

    def with_agent(self, work: Callable[[Job], T]) -> T:
        """The same, with the agent started."""
        profile = self.app.profile(self.conversation)

        def run(job: Job) -> T:
            self.conversation.start_agent(job, profile)
            return work(job)

        return self.perform(run)

    def aside(self, work: Callable[[Job], T], doing: str = "Working") -> T:
        """Run work in a conversation of its own, so that it waits for no background turn."""
        return self.app.runner.perform(self.app.new_conversation(), work, doing)

    def describe_agent(self) -> Description:
        return self.app.describe_agent(self.conversation)

    def ask(self, dialog: Dialog, unattended: str) -> DialogReply:
        if not self.app.screen.attended:
            raise UsageError(f"Nobody is here to answer. {unattended}")
        return self.aside(lambda job: job.ask(dialog))

    def pick(self, title: str, options: Sequence[str]) -> str | None:
        """With nobody there, list the options."""
        if not self.app.screen.attended:
            self.show(Report().table([title], [[option] for option in options]))
            return None
        reply = self.ask(Dialog("select", title, options=options), "")
        return reply if isinstance(reply, str) else None
