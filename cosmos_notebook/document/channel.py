"""Messages between the kernel and the pages that have our front-end extension.

They are comm messages under a fixed id, with no opening, so a front end without it sees no error.
"""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..errors import CosmosError
from ..jobs.pump import Pump
from .cell_log import CellLog

_NAME = "cosmos-notebook"
PATIENCE = 10
# The reasons that a page gives, and the one for a page that gives none.
CHANGED = "changed"
LOCKED = "locked"
GONE = "gone"
SILENT = "silent"


class PageError(CosmosError):
    """The page refused a request, or did not answer."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


@dataclass(eq=False)
class Page:
    """A notebook, open in one browser tab. `edits` counts the changes that we have made there."""

    id: str
    notebook: str
    edits: int = 0
    present: bool = True


class Channel:
    """The main thread owns it. Any thread may `tell`."""

    target_name = comm_id = _NAME

    def __init__(self, kernel: Any, pump: Pump | None, log: CellLog) -> None:
        self.on_news: Callable[[Page, dict[str, Any]], None] = lambda *_: None
        self._kernel = kernel
        self._pump = pump
        self._log = log
        self._pages: dict[str, Page] = {}
        self._numbers = itertools.count(1)
        self._replies: dict[object, dict[str, Any] | None] = {}
        self._comms = getattr(getattr(kernel, "comm_manager", None), "comms", {})
        self._comms[_NAME] = self

    def close(self) -> None:
        self._comms.pop(_NAME, None)

    def page_of(self, stamp: dict[str, Any]) -> Page | None:
        if not (page := stamp.get("page")):
            return None
        return self._pages.setdefault(page, Page(page, self._log.notebook_of(stamp)))

    def pages(self, notebook: str) -> list[Page]:
        """The newest first."""
        return [
            p for p in reversed(list(self._pages.values())) if p.notebook == notebook and p.present
        ]

    def tell(self, page: Page, op: str, **fields: Any) -> None:
        content = {"comm_id": _NAME, "data": {"page": page.id, "op": op, **fields}}
        self._kernel.session.send(self._kernel.iopub_socket, "comm_msg", content)

    @property
    def can_ask(self) -> bool:
        return self._pump is not None and self._pump.works_here

    def ask(self, page: Page, op: str, **fields: Any) -> Any:
        assert self._pump
        number = next(self._numbers)
        deadline = time.monotonic() + PATIENCE
        self._replies[number] = None
        with self._pump.running():
            self.tell(page, op, request=number, **fields)
            while not self._replies[number] and page.present and time.monotonic() < deadline:
                self._pump.step(wait=0.02)
        if not (reply := self._replies.pop(number)):
            page.present = False
            raise PageError(SILENT)
        if "error" in reply:
            raise PageError(reply["error"])
        return reply["result"]

    def handle_msg(self, message: dict[str, Any]) -> None:
        data = message["content"]["data"]
        if page := self.page_of(data):
            page.present = data["op"] != "bye"
            page.edits = data["edits"]
            if data.get("request") in self._replies:
                self._replies[data["request"]] = data
            elif data["op"] != "reply":
                self.on_news(page, data)

    def handle_close(self, _message: object) -> None:
        """A front end that does not know this comm may try to close it."""
