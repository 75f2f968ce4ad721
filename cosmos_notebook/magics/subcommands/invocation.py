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
    """What a subcommand's function is given: its arguments, and ways to work and to answer."""

    app: App
    conversation: Conversation  # The one that the subcommand is addressed to.
    words: list[str]  # The arguments that are not flags.
    flags: Namespace

    @property
    def text(self) -> str:
        """The words after the subcommand's name, without its flags."""
        return " ".join(self.words)

    @property
    def masker(self) -> Masker:
        return self.app.masker(self.app.profile(self.conversation))

    def say(self, text: str) -> None:
        self.show(Report().say(text))

    def show(self, report: Report) -> None:
        display(report)

    def agent_that(self, ability: Callable[..., T], *, lacks: str) -> T:
        """Return the agent as `ability`, which is one of the protocols in `agents/optional.py`.

        If it does not have that ability, raise a UsageError that says "This agent {lacks}."
        """
        agent: Any = self.conversation.agent
        if not isinstance(agent, cast(type, ability)):
            raise UsageError(f"This agent {lacks}.")
        return cast(T, agent)

    @property
    def sessions(self) -> KeepsSessions:
        """The agent, as a keeper of session files. Raises UsageError if it keeps none."""
        return self.agent_that(KeepsSessions, lacks="keeps no conversations that we can read")

    def perform(self, work: Callable[[Job], T], *, doing: str = "Working") -> T:
        """Run work as a job once the conversation is free, and return its result.

        `doing` is shown meanwhile, and so is any dialog from the agent's extensions.
        """
        return self.app.runner.perform(self.conversation, work, doing)

    def perform_with_agent(self, work: Callable[[Job], T]) -> T:
        """Run work as `perform` does, after starting the agent with the conversation's history."""
        profile = self.app.profile(self.conversation)

        def run(job: Job) -> T:
            self.conversation.start_agent(job, profile)
            return work(job)

        return self.perform(run)

    def perform_aside(self, work: Callable[[Job], T], *, doing: str = "Working") -> T:
        """Run work in a conversation of its own, so that it waits for no background turn."""
        return self.app.runner.perform(self.app.new_conversation(), work, doing)

    def describe_agent(self) -> Description:
        """Return the agent's state, models and abilities, starting it if need be."""
        return self.app.describe_agent(self.conversation)

    def ask(self, dialog: Dialog, *, if_unattended: str) -> DialogReply:
        """Show a dialog, and return the reply.

        With nobody there, raise a UsageError that ends with the advice in `if_unattended`.
        """
        if not self.app.screen.attended:
            raise UsageError(f"Nobody is here to answer. {if_unattended}")
        return self.perform_aside(lambda job: job.ask(dialog))

    def confirms(self, question: Dialog, *, if_unattended: str) -> bool:
        """Whether the user answers yes. With nobody there, it raises as `ask` does."""
        return self.ask(question, if_unattended=if_unattended) is True

    def pick(self, title: str, options: Sequence[str]) -> str | None:
        """Let the user choose an option. Returns None if they cancel.

        With nobody there, it lists the options and returns None.
        """
        if not self.app.screen.attended:
            self.show(Report().table([title], [[option] for option in options]))
            return None
        reply = self.ask(Dialog("select", title, options=options), if_unattended="")
        return reply if isinstance(reply, str) else None
