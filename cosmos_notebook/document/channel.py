"""Messages between the kernel and the pages that have our front-end extension.

They are comm messages under a fixed id, with no opening, so a front end without it sees no error.
"""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..errors import CosmosError
from ..jobs.pump import Pump
from .cell_log import CellLog

_NAME = "cosmos-notebook"
PATIENCE = 60  # A page can stall for long, as when it first loads a chart library.
_REPEAT_SECONDS = 3
_RELOAD_SECONDS = 15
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
    shared: bool = False  # Real-time collaboration keeps it in step with the other pages.
    left: float = 0  # When it said goodbye.
    revoked: list[str] = field(default_factory=list)  # The requests that we have given up on.


class Channel:
    """The main thread owns it. Any thread may `tell`."""

    target_name = comm_id = _NAME

    def __init__(self, kernel: Any, pump: Pump | None, log: CellLog) -> None:
        self.listeners: dict[str, Callable[[Page, dict[str, Any]], None]] = {}  # By operation.
        self._kernel = kernel
        self._pump = pump
        self._log = log
        self._pages: dict[str, Page] = {}
        self._replies: dict[object, dict[str, Any] | None] = {}
        self._comms = getattr(getattr(kernel, "comm_manager", None), "comms", {})
        self._comms[_NAME] = self

    def close(self) -> None:
        self._comms.pop(_NAME, None)

    def page_of(self, stamp: dict[str, Any]) -> Page | None:
        if not (page := stamp.get("page")):
            return None
        return self._pages.setdefault(
            page, Page(page, self._log.notebook_of(stamp), shared=bool(stamp.get("shared")))
        )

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

    def change(self, page: Page, op: str, **fields: Any) -> None:
        """For a change that the user has clicked for, where nothing waits for the reply."""
        self.tell(page, op, request=uuid.uuid4().hex, **fields)

    def ask(self, page: Page, op: str, **fields: Any) -> Any:
        """It is done once and we hear of that, or it is taken back whenever the page wakes."""
        number = uuid.uuid4().hex
        self._replies[number] = None
        try:
            self._repeat(page, lambda: self.tell(page, op, request=number, **fields), number)
        finally:
            if not (reply := self._replies.pop(number)):
                page.revoked.append(number)
                self.tell(page, "revoke", requests=[number])
        if not reply:
            page.present = False
            raise PageError(SILENT)
        if "error" in reply:
            raise PageError(reply["error"])
        return reply["result"]

    def in_place_of(self, page: Page) -> Page | None:
        """Itself, or after a reload the page that has followed it."""
        assert self._pump
        deadline = page.left + _RELOAD_SECONDS if page.left else 0

        def successor() -> Page | None:
            return page if page.present else next(iter(self.pages(page.notebook)), None)

        def is_worth_waiting() -> bool:
            found = successor()
            is_newer = found and list(self._pages).index(found.id) >= list(self._pages).index(
                page.id
            )
            return not is_newer and time.monotonic() < deadline

        if is_worth_waiting():
            with self._pump.running():
                while is_worth_waiting():
                    self._pump.step(wait=0.02)
        return successor()

    def _repeat(self, page: Page, send: Callable[[], None], number: str) -> None:
        """A message may be lost with the connection."""
        assert self._pump
        deadline = time.monotonic() + PATIENCE
        due = 0.0
        with self._pump.running():
            while not self._replies[number] and page.present and time.monotonic() < deadline:
                if time.monotonic() >= due:
                    send()
                    due = time.monotonic() + _REPEAT_SECONDS
                self._pump.step(wait=0.02)

    def handle_msg(self, message: dict[str, Any]) -> None:
        data = message["content"]["data"]
        if not (page := self.page_of(data)):
            return
        page.present = data["op"] != "bye"
        page.left = 0 if page.present else time.monotonic()
        page.edits = data["edits"]
        if data["op"] == "hello" and page.revoked:
            self.tell(page, "revoke", requests=page.revoked)
        if data.get("request") in self._replies:
            self._replies[data["request"]] = data
        elif listener := self.listeners.get(data["op"]):
            listener(page, data)

    def handle_close(self, _message: object) -> None:
        """A front end that does not know this comm may try to close it."""
