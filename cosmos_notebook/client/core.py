"""What the blocking and the async client share: all but the waiting itself."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from ..errors import AgentTimeout
from ..protocol.events import Event
from ..protocol.ui import DialogRequest, UIRequest
from .commands import Call, Commands, Images, message_fields
from .connection import Connection, log
from .runs import Run, RunQueue
from .transport import Transport

UIHandler = Callable[[UIRequest], Any]
REQUEST_TIMEOUT = 60.0
RUN_TIMEOUT = 3600.0
# The replies to these wait for a model, a shell command or a dialog.
_SLOW = {"prompt", "compact", "bash", "new_session", "switch_session", "fork", "clone"}


class ClientCore(Commands):
    def __init__(
        self,
        transport: Transport,
        *,
        extension_ui_handler: UIHandler | None = None,
        timeout: float = REQUEST_TIMEOUT,
        run_timeout: float = RUN_TIMEOUT,
    ) -> None:
        self._connection = Connection(transport)
        self._runs = RunQueue(self._connection)
        self._handler = extension_ui_handler
        self._timeout = timeout
        self._run_timeout = run_timeout
        self._stop_handling_ui = self._connection.subscribe(self._take_ui_request)

    def on_event(self, callback: Callable[[Event], object]) -> Callable[[], None]:
        """Call `callback` with each event, in order. Returns a function that unsubscribes."""
        subscribed = True

        def deliver(event: Event) -> None:
            if subscribed:
                self._call_back(callback, event)

        def unsubscribe() -> None:
            nonlocal subscribed
            subscribed = False
            stop_listening()

        stop_listening = self._connection.subscribe(lambda event: self._in_order(deliver, event))
        return unsubscribe

    def _in_order(self, callback: Callable[[Any], None], argument: Any) -> None:
        """Run a callback away from the reader thread, after those before it."""
        raise NotImplementedError

    def _call_back(self, callback: Callable[[Any], object], event: Event) -> None:
        raise NotImplementedError

    def _open_dialog(self, handler: UIHandler, request: DialogRequest) -> None:
        """Run the handler so that it may take its time, and send what it returns."""
        raise NotImplementedError

    def _take_ui_request(self, event: Event) -> None:
        handler = self._handler
        if isinstance(event, DialogRequest):
            if handler:
                self._open_dialog(handler, event)
            else:
                self._connection.answer(event.id, None)
        elif handler and isinstance(event, UIRequest):
            self._in_order(lambda request: self._call_back(handler, request), event)

    @contextmanager
    def _answering(self, request: DialogRequest) -> Iterator[None]:
        """Cancel the dialog unless the block has answered it."""
        try:
            yield
        except Exception:
            log.exception("The handler failed, so the dialog %r is cancelled.", request.title)
        finally:
            self._connection.answer(request.id, None)

    def _submit(
        self,
        message: str,
        images: Images | None,
        on_event: Callable[[Event | None], None] | None = None,
    ) -> Run:
        command = {"type": "prompt", **message_fields(message, images)}
        return self._runs.submit(Run(command, on_event))

    def _delivered(self) -> Future[None]:
        """Done when every callback has seen the events so far."""
        marker: Future[None] = Future()
        marker.set_running_or_notify_cancel()
        self._in_order(marker.set_result, None)
        return marker

    def _seconds(self, timeout: float | None, *, slow: bool = False) -> float:
        default = self._run_timeout if slow else self._timeout
        return min(default if timeout is None else timeout, threading.TIMEOUT_MAX)

    def _seconds_for(self, call: Call[Any]) -> float:
        return self._seconds(call.timeout, slow=call.wire["type"] in _SLOW)


def timed_out(doing: str, seconds: float) -> AgentTimeout:
    return AgentTimeout(
        f"The agent did not {doing} within {seconds:g} s. Pass a longer timeout, or restart it."
    )
