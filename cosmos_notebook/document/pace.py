"""Tells cells that were sent together from cells that were run one by one."""

import time
from datetime import datetime

_AT_ONCE_SECONDS = 0.3


class QueueWatch:
    """Times each request to run a cell against the one before it.

    A request's date is by the sender's clock, so it is only compared with another such.
    """

    def __init__(self, sent: object) -> None:
        self._sent = sent  # The date of the latest request, if it has one.
        self._began = time.monotonic()
        self._took = 0.0  # The seconds that the last cell to end took.

    def begin(self, sent: object) -> bool:
        """Note that a cell begins, whose request has the date `sent`.

        It returns whether the cell was queued: sent just after the previous cell, and sooner than
        that cell took to run.
        """
        previous = self._sent
        self._sent = sent
        self._began = time.monotonic()
        if not (isinstance(sent, datetime) and isinstance(previous, datetime)):
            return False
        gap = sent.timestamp() - previous.timestamp()
        return 0 <= gap < min(self._took, _AT_ONCE_SECONDS)

    def end(self) -> None:
        self._took = time.monotonic() - self._began
