"""The client for scripts and threads."""

import queue
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Self, TypeVar

from ..protocol.events import Event
from ..protocol.responses import Response
from ..protocol.ui import DialogRequest
from ..threads import Inbox, spawn
from ..turns.turn import Turn
from .commands import Blocking, Call, Images
from .connection import log, typed
from .core import ClientCore, UIHandler, timed_out

T = TypeVar("T")


class AgentClient(ClientCore, Blocking):
    """A thread-safe client for one agent process.

    `extension_ui_handler` gets each UI request. For a dialog it runs on a thread of its own, and
    returns text, a bool, None to cancel, or a Future of one of those. `timeout` is the default
    wait for a command, and `run_timeout` for a run, a compaction or a shell command.
    """

    _callback_thread: threading.Thread | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self, *, timeout: float | None = None) -> None:
        """Start the agent and shake hands. Any other call does this when it is needed."""
        ready = self._connection.open()
        try:
            _wait(ready, self._seconds(timeout), "start")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """End the agent, and the commands that it is running."""
        self._connection.close()

    def wait_for_idle(self, timeout: float | None = None) -> None:
        """Wait until the run has really ended, through retries and compaction."""
        self.start()
        seconds = self._seconds(timeout, slow=True)
        idle = self._connection.idle()
        try:
            _wait(idle, seconds, "finish")
        finally:
            idle.cancel()
        self._let_callbacks_catch_up(seconds)

    def prompt_and_wait(
        self, message: str, *, images: Images | None = None, timeout: float | None = None
    ) -> Turn:
        """Run one prompt to its end. A timeout or an interrupt aborts the run."""
        self.start()
        seconds = self._seconds(timeout, slow=True)
        run = self._submit(message, images)
        try:
            turn = _wait(run.done, seconds, "finish")
        finally:
            self._runs.abandon(run)
        self._let_callbacks_catch_up(seconds)
        return turn

    def stream(
        self, message: str, *, images: Images | None = None, timeout: float | None = None
    ) -> Generator[Event, None, None]:
        """Run one prompt and yield its events. Leaving the loop early aborts the run."""
        self.start()
        seconds = self._seconds(timeout, slow=True)
        deadline = time.monotonic() + seconds
        inbox: Inbox[Event | None] = Inbox()
        run = self._submit(message, images, inbox.put)
        try:
            while inbox.wait(deadline - time.monotonic()):
                event = inbox.take()
                if event is None:
                    run.done.result()
                    return
                yield event
            raise timed_out("finish", seconds)
        finally:
            self._runs.abandon(run)

    def _perform(self, call: Call[T]) -> Response[T]:
        self.start(timeout=call.timeout)
        reply = self._connection.request(call.wire)
        doing = f"answer {call.wire['type']}"
        return typed(_wait(reply, self._seconds_for(call), doing), call.shape)

    def _let_callbacks_catch_up(self, seconds: float) -> None:
        if self._callback_thread not in (None, threading.current_thread()):
            with suppress(TimeoutError):  # A stuck callback must not cost the caller its result.
                self._delivered().result(seconds)

    def _in_order(self, callback: Callable[[Any], None], argument: Any) -> None:
        with self._connection.lock:
            if self._callback_thread is None:
                self._backlog: queue.SimpleQueue[Any] = queue.SimpleQueue()
                self._callback_thread = spawn(self._run_callbacks, "callbacks")
                self._connection.ended.add_done_callback(lambda _: self._backlog.put(None))
            self._backlog.put((callback, argument))

    def _run_callbacks(self) -> None:
        while item := self._backlog.get():
            item[0](item[1])
        with self._connection.lock:
            self._callback_thread = None
            late = [self._backlog.get() for _ in range(self._backlog.qsize())]
        for callback, argument in late:
            callback(argument)

    def _call_back(self, callback: Callable[[Any], object], event: Event) -> None:
        try:
            callback(event)
        except Exception:
            log.exception("A callback failed on %s.", event.type)

    def _open_dialog(self, handler: UIHandler, request: DialogRequest) -> None:
        def send(outcome: Future[Any]) -> None:
            with self._answering(request):
                self._connection.answer(request.id, outcome.result())

        def ask() -> None:
            outcome: Future[Any] = Future()
            try:
                answer = handler(request)
            except Exception as error:
                outcome.set_exception(error)
            else:
                outcome.set_result(answer)
                outcome = answer if isinstance(answer, Future) else outcome
            outcome.add_done_callback(send)

        spawn(ask, "dialog")


def _wait(future: Future[T], seconds: float, doing: str) -> T:
    try:
        return future.result(seconds)
    except TimeoutError:
        raise timed_out(doing, seconds) from None
