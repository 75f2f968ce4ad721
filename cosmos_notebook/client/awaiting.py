"""The client for asyncio."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property
from typing import Any, Self, TypeVar

from ..protocol.events import Event
from ..protocol.responses import Response
from ..protocol.ui import DialogRequest
from ..turns.turn import Turn
from .commands import Awaiting, Call, Images
from .connection import log, typed
from .core import ClientCore, UIHandler, timed_out

T = TypeVar("T")


class AsyncAgentClient(ClientCore, Awaiting):
    """AgentClient for `await` and `async for`. Cancelling a wait for a turn aborts its run.

    Callbacks and the UI handler run on the event loop, and may be coroutine functions.
    """

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def start(self, *, timeout: float | None = None) -> None:
        """Start the agent and shake hands. Any other call does this when it is needed."""
        self._loop = asyncio.get_running_loop()
        ready = asyncio.wrap_future(self._connection.open())
        try:
            await _wait(asyncio.shield(ready), self._seconds(timeout), "start")
        except Exception:
            ready.cancel()
            await self.close()
            raise

    async def close(self) -> None:
        """End the agent, and the commands that it is running."""
        for task in self._tasks - {asyncio.current_task()}:
            task.cancel()
        await asyncio.to_thread(self._connection.close)

    async def wait_for_idle(self, timeout: float | None = None) -> None:
        """Wait until the run has really ended, through retries and compaction."""
        await self.start()
        await _wait(self._connection.idle(), self._seconds(timeout, slow=True), "finish")

    async def prompt_and_wait(
        self, message: str, *, images: Images | None = None, timeout: float | None = None
    ) -> Turn:
        """Run one prompt to its end. A timeout or a cancellation aborts the run."""
        await self.start()
        run = self._submit(message, images)
        try:
            return await _wait(run.done, self._seconds(timeout, slow=True), "finish")
        finally:
            self._runs.abandon(run)

    async def stream(
        self, message: str, *, images: Images | None = None, timeout: float | None = None
    ) -> AsyncGenerator[Event, None]:
        """Run one prompt and yield its events. Closing the iterator early aborts the run."""
        await self.start()
        seconds = self._seconds(timeout, slow=True)
        deadline = self._loop.time() + seconds
        inbox: asyncio.Queue[Event | None] = asyncio.Queue()
        run = self._submit(message, images, lambda event: self._in_order(inbox.put_nowait, event))
        try:
            while True:
                async with asyncio.timeout_at(deadline):
                    event = await inbox.get()
                if event is None:
                    break
                yield event
            run.done.result()
        except TimeoutError:
            raise timed_out("finish", seconds) from None
        finally:
            self._runs.abandon(run)

    async def _perform(self, call: Call[T]) -> Response[T]:
        await self.start(timeout=call.timeout)
        reply = self._connection.request(call.wire)
        doing = f"answer {call.wire['type']}"
        return typed(await _wait(reply, self._seconds_for(call), doing), call.shape)

    @cached_property
    def _tasks(self) -> set[asyncio.Future[Any]]:
        return set()

    def _keep(self, work: Awaitable[Any]) -> None:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)  # The loop holds its tasks only weakly.
        task.add_done_callback(self._tasks.discard)

    def _in_order(self, callback: Callable[[Any], None], argument: Any) -> None:
        with suppress(RuntimeError):  # The loop has closed, so nobody is listening.
            self._loop.call_soon_threadsafe(callback, argument)

    def _call_back(self, callback: Callable[[Any], object], event: Event) -> None:
        try:
            if inspect.isawaitable(result := callback(event)):
                self._keep(result)
        except Exception:
            log.exception("A callback failed on %s.", event.type)

    def _open_dialog(self, handler: UIHandler, request: DialogRequest) -> None:
        async def ask() -> None:
            with self._answering(request):
                answer = handler(request)
                if isinstance(answer, Future):
                    answer = asyncio.wrap_future(answer)
                if inspect.isawaitable(answer):
                    answer = await answer
                self._connection.answer(request.id, answer)

        self._in_order(lambda _: self._keep(ask()), None)


async def _wait(future: Future[T] | asyncio.Future[T], seconds: float, doing: str) -> T:
    try:
        async with asyncio.timeout(seconds):
            return await asyncio.wrap_future(future)
    except TimeoutError:
        raise timed_out(doing, seconds) from None
