"""Plain requests through pi's providers: no tools, no agent loop, and many at once."""

import json
import uuid
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..client.connection import settle
from ..client.turn import Image
from ..errors import CosmosError, SetupError
from ..protocol.messages import Model, Usage
from ..text import well_formed
from .failures import Failure
from .launch import Profile
from .process import AgentProcess, sessions_folder
from .session_file import begin_session, now
from .supervisor import AgentSupervisor

_NO_BRIDGE = "This agent cannot load the bridge, so it cannot send plain requests. Use pi."


@dataclass(frozen=True)
class PlainRequest:
    """`turns` are the user's and the model's by turns, and `images` go with the first."""

    system: str
    turns: tuple[str, ...]
    images: list[Image]
    schema: dict[str, Any] | None
    seconds: float


@dataclass
class PlainReply:
    """`retry_after` is in seconds, where a provider that limits requests has said so."""

    text: str = ""
    cut_off: bool = False
    usage: Usage = field(default_factory=Usage)
    failure: Failure | None = None
    retry_after: float | None = None


class PlainRequests:
    """One thread sends. Replies settle on the reader thread, or with AgentExited."""

    def __init__(self, supervisor: AgentSupervisor, profile: Profile) -> None:
        self._supervisor = supervisor
        self._profile = profile
        self._agent: AgentProcess | None = None

    def start(self) -> Model:
        """Raises SetupError or UsageError where there is no agent or no such model."""
        if not (self._agent and self._agent.alive):
            self._agent = self._supervisor.start(self._profile).result()
        if not self._agent.bridged:
            raise SetupError(_NO_BRIDGE)
        if not self._agent.model:
            raise self._agent.model_problem
        return self._agent.model

    def send(self, request: PlainRequest) -> Future[PlainReply]:
        def take(done: Future[Any]) -> None:
            settle(reply, done.exception() or _reply_of(done.result(), agent, request.seconds))

        self.start()
        assert self._agent
        agent = self._agent
        reply = Future[PlainReply]()
        thinking = self._profile.thinking
        messages: list[dict[str, Any]] = [
            {"role": "assistant" if at % 2 else "user", "content": well_formed(text)}
            for at, text in enumerate(request.turns)
        ]
        if request.images:
            words = {"type": "text", "text": messages[0]["content"]}
            messages[0]["content"] = [words, *map(Image.to_wire, request.images)]
        fields = {"system": request.system, "messages": messages, "format": request.schema}
        if thinking not in ("", "off"):
            fields["reasoning"] = "xhigh" if thinking == "max" else thinking
        sent = agent.ask_bridge("complete", timeoutMs=request.seconds * 1000, **fields)
        sent.add_done_callback(take)
        return reply

    def cancel(self) -> None:
        if self._agent:
            self._agent.ask_bridge("cancel")

    def note_spend(self, title: str, usage: Usage) -> None:
        """As a session with one entry, so that cost reports count it."""
        if not (usage.tokens and (agent := self._agent) and agent.model):
            return
        model = {"provider": agent.model.provider, "model": agent.model.id}
        name = uuid.uuid4().hex[:12]
        spend = uuid.uuid4().hex[:12]
        entries: list[dict[str, Any]] = [
            {"type": "session_info", "id": name, "parentId": None, "name": title},
            {"type": "usage", "id": spend, "parentId": name, "usage": usage.to_wire(), **model},
        ]
        body = "".join(json.dumps(each | {"timestamp": now()}) + "\n" for each in entries)
        with suppress(OSError, CosmosError):
            sessions: Path = sessions_folder(agent.get_state().data)
            begin_session(agent.launch.cwd, sessions, body.encode())


def _reply_of(said: dict[str, Any], agent: AgentProcess, seconds: float) -> PlainReply:
    reason = said.get("stopReason")
    reply = PlainReply(str(said.get("text")), reason == "length")
    reply.usage = Usage.model_validate(said.get("usage") or {})
    if reason == "aborted":
        silence = f"The provider gave no answer in {seconds:g} s, the silence_limit setting."
        reply.failure = Failure("silence", silence, "")
    elif reason == "error":
        reply.failure = agent.explain(str(said.get("errorMessage")))
        reply.retry_after = wait / 1000 if (wait := said.get("retryAfterMs") or 0) > 0 else None
    return reply
