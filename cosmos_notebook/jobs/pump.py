"""Delivers widget messages while a cell blocks, and leaves every other request queued.

All our use of ipykernel's private parts is in this file. Where one is missing there is no pump,
and dialogs fall back to `input()`.
"""

import asyncio
import inspect
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .interrupts import interrupts_held

# A reloaded page asks for the last two before it draws any widget.
_SERVED = {"comm_open", "comm_msg", "comm_close", "kernel_info_request", "comm_info_request"}
_KERNEL_PARTS = ("_publish_status", "shell_handlers", "session", "io_loop")
_POLLIN = 1


class Pump:
    """Takes widget messages off the kernel's shell stream and handles them.

    The main thread owns it.
    """

    def __init__(self, kernel: Any, cell_is_running: Callable[[], bool]) -> None:
        self._kernel = kernel
        self._cell_is_running = cell_is_running
        self._stream = _main_stream(kernel)
        self._set_aside: deque[Any] = deque()
        self._depth = 0  # How many `running` blocks are open.

    @property
    def works_here(self) -> bool:
        """Whether the caller is on the main thread, in the event loop of a kernel that we can pump.

        In a second event loop, pumping would lose the cells that are queued.
        """
        if self._stream is None or threading.current_thread() is not threading.main_thread():
            return False
        try:
            return asyncio.get_running_loop() is self._kernel.io_loop.asyncio_loop
        except RuntimeError:
            return False

    @contextmanager
    def running(self) -> Iterator[None]:
        """During the block, divert widget messages from the kernel's queue, for `step` to handle.

        Blocks may nest. Each handles, as it ends, the messages that are still set aside.
        """
        with interrupts_held():
            if not self._depth:
                self._kernels_receiver = self._stream._recv_callback
                self._stream.on_recv(self._set_aside_or_pass_on, copy=False)
            self._depth += 1
        try:
            yield
        finally:
            with interrupts_held():
                self._depth -= 1
                if not self._depth:
                    self._stream.on_recv(self._kernels_receiver, copy=False)
                self._serve_set_aside()

    def step(self, wait: float = 0) -> None:
        """Handle the widget messages that have come, waiting up to `wait` seconds for a message."""
        if self._set_aside or self._stream.socket.poll(wait * 1000):
            with interrupts_held():
                self._stream.flush(_POLLIN)  # Gives each to `_set_aside_or_pass_on`.
                self._serve_set_aside()

    def _set_aside_or_pass_on(self, frames: Any) -> Any:
        """Keep a raw message if we serve its type, and give any other to the kernel's queue."""
        session = self._kernel.session
        with suppress(Exception):  # ipykernel 7 also sends itself markers that are no messages.
            _, parts = session.feed_identities(frames, copy=False)
            header = session.unpack(parts[1].bytes)  # The signature comes first.
            if header["msg_type"] in _SERVED:
                self._set_aside.append(frames)
                return None
        return self._kernels_receiver(frames)

    def _serve_set_aside(self) -> None:
        """Run the kernel's handler for each message that was set aside, as the kernel would."""
        kernel = self._kernel
        cell_request = kernel.get_parent("shell")
        while self._set_aside:
            try:
                idents, parts = kernel.session.feed_identities(
                    self._set_aside.popleft(), copy=False
                )
                message = kernel.session.deserialize(parts, content=True, copy=False)
            except ValueError:  # Its signature is wrong.
                continue
            self._serve(idents, message, cell_request)

    def _serve(self, idents: Any, message: Any, cell_request: Any) -> None:
        """Handle one message between a busy and an idle status, and then show the cell as busy.

        `idents` route the reply to the sender. `cell_request` is the message that ran the cell.
        """
        kernel = self._kernel
        kernel._publish_status("busy", "shell", parent=message)
        try:
            handler = kernel.shell_handlers[message["header"]["msg_type"]]
            reply = handler(self._reply_stream, idents, message)
            if inspect.iscoroutine(reply):
                with suppress(StopIteration):
                    reply.send(None)  # Runs it to its end, since these never wait for anything.
        finally:
            # ipywidgets sends its next update only after this idle.
            kernel._publish_status("idle", "shell", parent=message)
            if self._cell_is_running():
                kernel._publish_status("busy", "shell", parent=cell_request)

    @property
    def _reply_stream(self) -> Any:
        """The socket on which handlers reply. ipykernel 7 has a thread for the shell channel."""
        thread = getattr(self._kernel, "shell_channel_thread", None)
        if thread:
            return thread.manager.get_subshell_to_shell_channel_socket(None)
        return self._stream.socket


def _main_stream(kernel: Any) -> Any:
    """Return the stream on which the main thread gets requests, or None if we cannot pump it."""
    with suppress(AttributeError):
        if thread := getattr(kernel, "shell_channel_thread", None):  # ipykernel 7
            stream = thread.manager.get_shell_channel_to_subshell_pair(None).to_stream
        else:
            stream = kernel.shell_stream
        if stream._recv_callback and all(hasattr(kernel, part) for part in _KERNEL_PARTS):
            return stream
    return None
