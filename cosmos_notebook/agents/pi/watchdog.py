"""Tells a slow provider from a frozen agent, and gives up on either in the end."""

import time
from concurrent.futures import Future
from typing import Any, NamedTuple

from ...errors import AgentTimeout, FailureKind
from ...jobs.job import Job
from ...protocol.events import Event
from .process import AgentProcess

# All in seconds.
_SILENCE_BEFORE_MENTION = 10
_SILENCE_BEFORE_PULSE = 15
_PULSE_DEADLINE = 30


class _Pulse(NamedTuple):
    reply: Future[Any]
    sent_at: float


class Watchdog:
    """Watches one turn for silence. It lives on its job's thread.

    After some silence it takes the agent's pulse with a `get_state` request. An agent that answers
    is only waiting for somebody else, and one that does not has frozen.
    """

    def __init__(self, job: Job, agent: AgentProcess, silence_limit: float) -> None:
        self.calls_under_way = 0  # Calls of our own tools, during which silence is expected.
        self._job = job
        self._agent = agent
        self._limit = silence_limit
        self._heard_at = time.monotonic()
        self._activity_before_silence = ""
        # The last event ended a step, so no provider is being awaited.
        self._is_between_steps = False
        self._pulse: _Pulse | None = None

    def hear(self, event: Event) -> None:
        """Note that the agent has spoken, and take back any mention of its silence."""
        self._heard_at = time.monotonic()
        self._is_between_steps = event.type in ("turn_end", "agent_end", "tool_execution_end")
        if self._activity_before_silence:
            self._job.turn.activity = self._activity_before_silence
            self._job.turn.gone_quiet = False
            self._activity_before_silence = ""

    def check(self) -> None:
        """Show a long silence, and raise AgentTimeout for one too long. Call it once a second."""
        now = time.monotonic()
        if self._job.dialogs or self.calls_under_way:  # The agent is waiting for us.
            self._heard_at = now
            self._pulse = None
        silence = now - self._heard_at
        self._check_pulse(now, silence)
        if silence < _SILENCE_BEFORE_MENTION:
            return
        turn = self._job.turn
        self._activity_before_silence = self._activity_before_silence or turn.activity
        turn.gone_quiet = True
        turn.activity = f"{self._activity_before_silence} (silent for {silence:.0f} s)"
        # One of pi's own tools, such as `bash`, may be silent for as long as it runs.
        is_running_a_tool = any(call.status == "running" for call in turn.tool_calls)
        if silence > self._limit and not is_running_a_tool:
            who = "An extension of the agent" if self._is_between_steps else "The model's provider"
            raise AgentTimeout(
                f"{who} was silent for {silence:.0f} s. Run the cell again, or raise the "
                "silence_limit setting."
            )

    def _check_pulse(self, now: float, silence: float) -> None:
        """Raise if the last pulse is overdue. With none pending, take a silent agent's pulse.

        The driver catches the error, and ends the frozen agent.
        """
        if self._pulse and not self._pulse.reply.done():
            if now - self._pulse.sent_at > _PULSE_DEADLINE:
                raise AgentTimeout(
                    "The agent froze, and was ended. The next turn restarts it.",
                    kind=FailureKind.DIED,
                )
        elif silence > _SILENCE_BEFORE_PULSE:
            self._pulse = _Pulse(self._agent.connection.request({"type": "get_state"}), now)
