"""Messages between the kernel and the pages that have our front-end extension.

They are comm messages under a fixed id, with no opening, so a front end without it sees no error.
The pump reads the pages' messages while a cell is running, when the kernel itself would not.
A stamp is what a page adds to its request to run a cell. It names the page and the notebook.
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
_RELOAD_SECONDS = 15  # How long a page that has left may take to come back.
_STEP_SECONDS = 0.02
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
    """A notebook, open in one browser tab."""

    id: str
    notebook: str  # Its key, from `CellLog.notebook_of`.
    edits: int = 0  # How many changes we have made there.
    present: bool = True  # False once it has said goodbye or failed to answer.
    shared: bool = False  # Real-time collaboration keeps it in step with the other pages.
    left_at: float = 0  # When it said goodbye, by the monotonic clock. 0 if it has not.
    revoked: list[str] = field(default_factory=list)  # The requests that we have given up on.


class Channel:
    """Sends operations (`op`) to pages, and takes their replies and other messages.

    The main thread owns it. Any thread may `tell`.
    """

    target_name = comm_id = _NAME  # With `handle_msg`, this lets the kernel take it for a comm.

    def __init__(self, kernel: Any, pump: Pump | None, log: CellLog) -> None:
        self.listeners: dict[str, Callable[[Page, dict[str, Any]], None]] = {}  # By operation.
        self._kernel = kernel
        self._pump = pump
        self._log = log
        self._pages: dict[str, Page] = {}
        # By the id of each request that is being waited for. None until its reply comes.
        self._replies: dict[object, dict[str, Any] | None] = {}
        self._comms = getattr(getattr(kernel, "comm_manager", None), "comms", {})
        self._comms[_NAME] = self

    def close(self) -> None:
        self._comms.pop(_NAME, None)

    def page_of(self, stamp: dict[str, Any]) -> Page | None:
        """Return the page that a stamp or a message names, if any, and remember a new one."""
        page_id = stamp.get("page")
        if not page_id:
            return None
        page = Page(page_id, self._log.notebook_of(stamp), shared=bool(stamp.get("shared")))
        return self._pages.setdefault(page_id, page)

    def pages(self, notebook: str) -> list[Page]:
        """Return the pages that have this notebook open, the newest first."""
        newest_first = reversed(list(self._pages.values()))
        return [page for page in newest_first if page.notebook == notebook and page.present]

    def tell(self, page: Page, op: str, **fields: Any) -> None:
        """Send an operation to a page, without waiting for a reply."""
        content = {"comm_id": _NAME, "data": {"page": page.id, "op": op, **fields}}
        self._kernel.session.send(self._kernel.iopub_socket, "comm_msg", content)

    @property
    def can_ask(self) -> bool:
        """Whether replies can be read here, which takes a pump that works while a cell runs."""
        return self._pump is not None and self._pump.works_here

    def change(self, page: Page, op: str, **fields: Any) -> None:
        """Request a change that the user has clicked for, without waiting for the reply."""
        self.tell(page, op, request=uuid.uuid4().hex, **fields)

    def ask(self, page: Page, op: str, **fields: Any) -> Any:
        """Have a page do an operation, and return its result or raise PageError.

        A request that gets no reply is revoked, so a stalled page takes it back when it wakes.
        """
        request_id = uuid.uuid4().hex
        self._replies[request_id] = None
        try:
            self._send_until_answered(
                page, lambda: self.tell(page, op, request=request_id, **fields), request_id
            )
        finally:
            reply = self._replies.pop(request_id)
            if not reply:
                page.revoked.append(request_id)
                self.tell(page, "revoke", requests=[request_id])
        if not reply:
            page.present = False
            raise PageError(SILENT)
        if "error" in reply:
            raise PageError(reply["error"])
        return reply["result"]

    def in_place_of(self, page: Page) -> Page | None:
        """Return the page if it is still open, or else the notebook's newest page, if any.

        A page that has just said goodbye may be reloading, so this waits a while for a new one.
        """
        assert self._pump
        deadline = page.left_at + _RELOAD_SECONDS if page.left_at else 0

        def is_worth_waiting() -> bool:
            return not self._is_open_or_reloaded(page) and time.monotonic() < deadline

        if is_worth_waiting():
            with self._pump.running():
                while is_worth_waiting():
                    self._pump.step(wait=_STEP_SECONDS)
        return self._itself_or_newest(page)

    def _itself_or_newest(self, page: Page) -> Page | None:
        """Return the page if it is open, or else the newest one of its notebook that is."""
        if page.present:
            return page
        return next(iter(self.pages(page.notebook)), None)

    def _is_open_or_reloaded(self, page: Page) -> bool:
        """Whether its notebook is open in this page, or in one that appeared after it."""
        open_page = self._itself_or_newest(page)
        if open_page is None:
            return False
        oldest_first = list(self._pages)
        return oldest_first.index(open_page.id) >= oldest_first.index(page.id)

    def _send_until_answered(self, page: Page, send: Callable[[], None], request_id: str) -> None:
        """Send a request every few seconds until it is answered, the page leaves or time is up.

        A message may be lost with the connection. The page does a repeated request only once.
        """
        assert self._pump
        deadline = time.monotonic() + PATIENCE
        next_send = 0.0
        with self._pump.running():
            while not self._replies[request_id] and page.present and time.monotonic() < deadline:
                if time.monotonic() >= next_send:
                    send()
                    next_send = time.monotonic() + _REPEAT_SECONDS
                self._pump.step(wait=_STEP_SECONDS)

    def handle_msg(self, message: dict[str, Any]) -> None:
        """Take a message from a page: note the page's state, then keep a reply or call a listener.

        The kernel calls this, as it does for any comm.
        """
        data = message["content"]["data"]
        page = self.page_of(data)
        if not page:
            return
        page.present = data["op"] != "bye"
        page.left_at = 0 if page.present else time.monotonic()
        page.edits = data["edits"]
        if data["op"] == "hello" and page.revoked:  # It has reconnected, and may have missed those.
            self.tell(page, "revoke", requests=page.revoked)
        if data.get("request") in self._replies:
            self._replies[data["request"]] = data
        elif listener := self.listeners.get(data["op"]):
            listener(page, data)

    def handle_close(self, _message: object) -> None:
        """Stay open, though a front end that does not know this comm may try to close it."""
