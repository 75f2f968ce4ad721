"""Tells cells that were sent together from cells that were run one by one."""

import time
from datetime import datetime

_AT_ONCE_SECONDS = 0.3


class Pace:
    """A request's date is by the sender's clock, so it is only compared with another such."""

    def __init__(self, sent: object) -> None:
        self._sent = sent
        self._began = time.monotonic()
        self._took = 0.0

    def begin(self, sent: object) -> bool:
        """Whether this cell was sent just after the last, and before that had ended."""
        previous = self._sent
        self._sent = sent
        self._began = time.monotonic()
        if not (isinstance(sent, datetime) and isinstance(previous, datetime)):
            return False
        gap = sent.timestamp() - previous.timestamp()
        return 0 <= gap < min(self._took, _AT_ONCE_SECONDS)

    def end(self) -> None:
        self._took = time.monotonic() - self._began
