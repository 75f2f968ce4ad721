"""Tells a slow provider from a frozen agent, and gives up on either in the end."""

import time
from concurrent.futures import Future
from typing import Any

from ...errors import AgentTimeout, FailureKind
from ...jobs.job import Job
from ...protocol.events import Event
from .process import AgentProcess

_MENTION_SILENCE = 10
_CHECK_PULSE = 15
_PULSE_DEADLINE = 30


class Watchdog:
    """It lives on its job's thread, which calls `check` once a second."""

    def __init__(self, job: Job, agent: AgentProcess, silence_limit: float) -> None:
        self.calls_under_way = 0
        self._job = job
        self._agent = agent
        self._limit = silence_limit
        self._heard = time.monotonic()
        self._activity = ""
        self._has_answered = False
        self._pulse: tuple[Future[Any], float] | None = None

    def hear(self, event: Event) -> None:
        self._heard = time.monotonic()
        self._has_answered = event.type in ("turn_end", "agent_end", "tool_execution_end")
        if self._activity:
            self._job.turn.activity = self._activity
            self._job.turn.gone_quiet = False
            self._activity = ""

    def check(self) -> None:
        now = time.monotonic()
        turn = self._job.turn
        if self._job.dialogs or self.calls_under_way:
            self._heard = now
            self._pulse = None
        silence = now - self._heard
        if self._pulse and not self._pulse[0].done() and now - self._pulse[1] > _PULSE_DEADLINE:
            raise AgentTimeout(
                "The agent froze, and was ended. The next turn restarts it.", kind=FailureKind.DIED
            )
        if silence > _CHECK_PULSE and (not self._pulse or self._pulse[0].done()):
            self._pulse = (self._agent.connection.request({"type": "get_state"}), now)
        if silence < _MENTION_SILENCE:
            return
        self._activity = self._activity or turn.activity
        turn.gone_quiet = True
        turn.activity = f"{self._activity} (silent for {silence:.0f} s)"
        if silence > self._limit and not any(c.status == "running" for c in turn.tool_calls):
            who = "An extension of the agent" if self._has_answered else "The model's provider"
            raise AgentTimeout(
                f"{who} was silent for {silence:.0f} s. Run the cell again, or raise the "
                "silence_limit setting."
            )
