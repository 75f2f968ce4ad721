"""Decides when the agent has really finished. No I/O and no clock.

`agent_end` closes one run, but a retry or a compaction can open another, and an extension's
command may open none. So:

- The agent is busy from a prompt or an `agent_start` until it is shown to be idle.
- `agent_settled` shows that. Where the agent does not send it, a `get_state` probe does, if its
  reply says that nothing runs and nothing happened while it was under way.
- An announced retry puts the probe off, because the state reads as idle during the back-off.
"""

from collections.abc import Mapping
from typing import Any

from ..protocol.events import Event

LIFECYCLE = frozenset(
    {
        "agent_start",
        "agent_end",
        "agent_settled",
        "auto_retry_start",
        "auto_retry_end",
        "compaction_start",
        "compaction_end",
    }
)
_RESTART_GRACE = 3.0
_CONTINUE_GRACE = 0.3
_PROBE_AGAIN = 0.02


class Activity:
    """After each call, `probe_in` is the seconds until a probe is due, or None for no probe."""

    def __init__(self) -> None:
        self.busy = False
        self.epoch = 0
        self.probe_in: float | None = None
        self._unanswered_prompts = 0
        self._running = False
        self._compacting = False
        self._ran = False
        self._announces_settling = False

    def prompt_sent(self) -> None:
        if not self.busy:
            self._ran = False
        self.busy = True
        self._unanswered_prompts += 1
        self._advance(None)

    def prompt_answered(self) -> None:
        self._unanswered_prompts -= 1
        self._advance(self.probe_in or 0)

    def observe(self, event: Event) -> None:
        """Take one LIFECYCLE event. Fields are read by key, so that an odd shape still counts."""
        delay: float | None = 0
        match event.type:
            case "agent_start":
                self.busy = self._running = self._ran = True
            case "agent_end":
                self._running = False
                if self._announces_settling:
                    delay = _RESTART_GRACE
            case "agent_settled":
                self._announces_settling = True
                self._running = self._compacting = False
                self.busy = self._unanswered_prompts > 0
            case "auto_retry_start":
                self.busy = True
                back_off = event.get("delayMs")
                delay = _RESTART_GRACE + (back_off / 1000 if isinstance(back_off, float) else 0)
            case "compaction_start":
                self.busy = self._compacting = True
            case "compaction_end":
                self._compacting = False
                # The cumulative dialect continues on a timer, to retry or to empty its queue.
                delay = _RESTART_GRACE if event.get("willRetry") else _CONTINUE_GRACE
        self._advance(delay)

    def probed(self, state: Mapping[str, Any]) -> None:
        """Take the reply to a probe that was sent in this epoch."""
        if state.get("isStreaming") and not self._ran:
            self._running = True  # Its agent_start is still on the way.
        self.busy = bool(state.get("isStreaming") or state.get("isCompacting"))
        self._advance(_PROBE_AGAIN)

    def _advance(self, delay: float | None) -> None:
        self.epoch += 1
        certain = not self.busy or self._running or self._compacting or self._unanswered_prompts
        self.probe_in = None if certain else delay
