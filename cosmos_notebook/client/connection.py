"""The core under both clients: correlation by id, open dialogs, idleness and death.

Nothing here blocks. Every wait is a Future, so each client waits in its own way. Listeners and
Future callbacks run on the reader thread under the lock, and must only hand their work on.
"""

import itertools
import logging
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, TypeVar

from pydantic import ValidationError

from ..errors import AgentExited, CommandRefused, ProtocolError
from ..protocol.decode import decode
from ..protocol.events import Event, UnknownEvent
from ..protocol.framing import Framer, encode
from ..protocol.responses import Response, State
from ..protocol.ui import ONE_WAY_METHODS, Answer, DialogRequest, reply_to
from ..threads import settle
from .activity import LIFECYCLE, Activity
from .transport import Transport

T = TypeVar("T")
Listener = Callable[[Event], None]
PROTOCOL_VERSION = "0"
_MAX_WARNINGS = 100
log = logging.getLogger("cosmos_notebook")


def typed(response: Response[Any], shape: type[Response[T]]) -> Response[T]:
    """Give a reply's data its model. Data of an odd shape stays as it came, with a warning."""
    try:
        return shape.model_validate(response.to_wire())
    except ValidationError as error:
        log.warning("The reply to %s has an odd shape: %s", response.command, error)
        return response


class Connection:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.lock = threading.RLock()
        self.ended: Future[AgentExited] = Future()
        self._framer = Framer()
        self._activity = Activity()
        self._ids = itertools.count(1)
        self._pending: dict[str, tuple[str, Future[Response[Any]]]] = {}
        self._dialogs: set[str] = set()
        self._listeners: tuple[Listener, ...] = ()
        self._idle_waiters: set[Future[None]] = set()
        self._probe_timer: threading.Timer | None = None
        self._warned: set[str] = set()
        self._handshake: Future[State] | None = None

    @property
    def busy(self) -> bool:
        return self._activity.busy

    def open(self) -> Future[State]:
        """Start the transport, once. The first `get_state` shows that the agent is ready."""
        with self.lock:
            if self._handshake is None:
                self.transport.start()
                self._handshake = Future()
                self.transport.listen(self._receive, self._exited)
                self.request({"type": "get_state"}).add_done_callback(self._shake_hands)
            return self._handshake

    def close(self) -> None:
        self._end(AgentExited(None))
        self.transport.close()

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        def unsubscribe() -> None:
            with self.lock:
                self._listeners = tuple(kept for kept in self._listeners if kept is not listener)

        with self.lock:
            self._listeners += (listener,)
        return unsubscribe

    def request(self, command: Mapping[str, Any], *, aside: bool = False) -> Future[Response[Any]]:
        """Send a command. Cancelling the future forgets the reply.

        A prompt that is `aside` is known to start no run.
        """
        future: Future[Response[Any]] = Future()
        kind = "aside" if aside else command["type"]
        with self.lock:
            if self.ended.done():
                settle(future, AgentExited(*self.ended.result().args))
                return future
            request_id = str(command.get("id") or f"c{next(self._ids)}")
            data = encode({**command, "id": request_id})
            if kind == "abort":  # The agent does not answer an abort while a dialog is open.
                for dialog_id in list(self._dialogs):
                    self.answer(dialog_id, None)
            elif kind == "prompt":
                self._activity.prompt_sent()
                self._follow_activity()
            self._pending[request_id] = (kind, future)
            self.transport.write(data)
        return future

    def answer(self, dialog_id: str, answer: Answer) -> None:
        """Reply to a dialog. Only the first answer is sent."""
        data = encode(reply_to(dialog_id, answer))
        with self.lock:
            if dialog_id in self._dialogs:
                self._dialogs.remove(dialog_id)
                self.transport.write(data)

    def idle(self) -> Future[None]:
        future: Future[None] = Future()
        with self.lock:
            if self.ended.done():
                settle(future, AgentExited(*self.ended.result().args))
            elif self.busy:
                self._idle_waiters = {each for each in self._idle_waiters if not each.done()}
                self._idle_waiters.add(future)
            else:
                settle(future, None)
        return future

    def _shake_hands(self, reply: Future[Response[Any]]) -> None:
        assert self._handshake
        if error := reply.exception():
            settle(self._handshake, error)
            return
        state = typed(reply.result(), Response[State]).data
        state = state if isinstance(state, State) else State()
        self._check_version(state.get("protocolVersion", reply.result().get("protocolVersion")))
        settle(self._handshake, state)

    def _check_version(self, announced: object) -> None:
        if self._handshake and announced is not None and str(announced) != PROTOCOL_VERSION:
            refusal = ProtocolError(
                f"The agent speaks protocol version {announced}, and this client speaks "
                f"{PROTOCOL_VERSION}. Upgrade cosmos-notebook."
            )
            settle(self._handshake, refusal)

    def _receive(self, data: bytes) -> None:
        for line in self._framer.feed(data):
            record = decode(line, self._warn)
            with self.lock:
                if isinstance(record, Event):
                    self._take_event(record)
                elif record is not None and not self.ended.done():
                    self._take_response(record)

    def _take_event(self, event: Event) -> None:
        if event.type != "message_update":
            if isinstance(event, UnknownEvent):
                self._take_unreadable(event)
            elif isinstance(event, DialogRequest):
                self._dialogs.add(event.id)
        for listener in self._listeners:
            try:
                listener(event)
            except Exception:
                log.exception("A listener failed on %s.", event.type)
        if event.type in LIFECYCLE:
            self._activity.observe(event)
            self._follow_activity()

    def _take_unreadable(self, event: UnknownEvent) -> None:
        """Free whichever side would wait for ever on a record that we cannot read."""
        self._check_version(event.get("protocolVersion"))
        if event.type == "response":
            problem = ProtocolError("The agent's reply is unreadable. The log says why.")
            self._finish(event.get("id"), event.get("command"), problem)
        elif event.type == "extension_ui_request" and event.get("method") not in ONE_WAY_METHODS:
            self.transport.write(encode(reply_to(str(event.get("id")), None)))

    def _take_response(self, response: Response[Any]) -> None:
        refusal = CommandRefused(response.command or "a command", response.error or "no reason")
        self._finish(response.id, response.command, response if response.success else refusal)

    def _finish(self, reply_id: object, kind: object, outcome: Response[Any] | Exception) -> None:
        if reply_id is None:  # The cumulative dialect's reply to an unknown command has no id.
            reply_id = next((key for key, sent in self._pending.items() if sent[0] == kind), None)
        sent = self._pending.pop(str(reply_id), None)
        if sent is None:
            self._warn(f"The agent replied to a {kind} command that nothing waits for.")
            return
        if sent[0] == "prompt":
            self._activity.prompt_answered()
        settle(sent[1], outcome)
        if sent[0] == "prompt":
            self._follow_activity()

    def _follow_activity(self) -> None:
        if self._probe_timer:
            self._probe_timer.cancel()
            self._probe_timer = None
        epoch = self._activity.epoch
        delay = self._activity.probe_in
        if not self.busy:
            waiters = self._idle_waiters
            self._idle_waiters = set()
            for waiter in waiters:
                settle(waiter, None)
        elif delay:
            self._probe_timer = threading.Timer(delay, self._probe, [epoch])
            self._probe_timer.daemon = True
            self._probe_timer.start()
        elif delay is not None:
            self._probe(epoch)

    def _probe(self, epoch: int) -> None:
        def take(reply: Future[Response[Any]]) -> None:
            if epoch == self._activity.epoch and not self.ended.done():
                state = None if reply.exception() else reply.result().data
                self._activity.probed(state if isinstance(state, dict) else {})
                self._follow_activity()

        with self.lock:
            self.request({"type": "get_state"}).add_done_callback(take)

    def _exited(self, code: int, stderr: str) -> None:
        self._end(AgentExited(code, stderr))

    def _end(self, reason: AgentExited) -> None:
        with self.lock:
            if self.ended.done():
                return
            self.ended.set_result(reason)
            if self._probe_timer:
                self._probe_timer.cancel()
            waiters: list[Future[Any]] = [future for _, future in self._pending.values()]
            waiters += self._idle_waiters
            self._pending = {}
            self._idle_waiters = set()
            self._dialogs = set()
            for waiter in waiters:
                settle(waiter, AgentExited(*reason.args))

    def _warn(self, message: str) -> None:
        if message not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned.add(message)
            log.warning("%s", message)
