"""One use of a subcommand."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from IPython.display import display

from ...agent.process import Agent
from ...conversation.dialog import Dialog, Reply
from ...conversation.job import Job
from ...display.reports import Report
from ...errors import UsageError
from ..notebook import Notebook, Seat

T = TypeVar("T")


@dataclass
class Call:
    notebook: Notebook
    seat: Seat
    words: list[str]
    flags: Namespace

    @property
    def text(self) -> str:
        return " ".join(self.words)

    def say(self, text: str) -> None:
        self.show(Report().say(text))

    def show(self, report: Report) -> None:
        display(report)

    def with_agent(self, work: Callable[[Job, Agent], T], doing: str = "Working") -> T:
        """Use the agent when the conversation is free, showing whatever its extensions ask."""
        link, profile = self.seat.link, self.notebook.profile(self.seat)

        def run(job: Job) -> T:
            with link.attended_by(job):
                agent = link.agent_for(job, profile)
                job.turn.activity = doing
                return work(job, agent)

        return self.notebook.perform(self.seat, run, doing)

    def in_background(self, work: Callable[[], T], doing: str) -> T:
        """Run slow work so that the cell says what it waits for, and can be stopped."""
        return self.notebook.perform(self.notebook.new_seat(), lambda _: work(), doing)

    def agent(self) -> Agent:
        """For reading what the agent has. It does not wait for a background turn."""
        running = self.seat.link.slot.ready if self.seat.jobs else None
        return running or self.notebook.agent(self.seat)

    def ask(self, dialog: Dialog, unattended: str) -> Reply:
        if not self.notebook.attended:
            raise UsageError(f"Nobody is here to answer. {unattended}")
        # A conversation of its own, so that the question does not wait for a background turn.
        return self.notebook.perform(self.notebook.new_seat(), lambda job: job.ask(dialog))

    def pick(self, title: str, options: Sequence[str]) -> str | None:
        """With nobody there, list the options."""
        if not self.notebook.attended:
            self.show(Report().table([title], [[option] for option in options]))
            return None
        reply = self.ask(Dialog("select", title, options=options), "")
        return reply if isinstance(reply, str) else None
