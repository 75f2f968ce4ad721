"""Plain requests through pi's providers: no tools, no agent loop, and many at once."""

from concurrent.futures import Future
from typing import Any

from ...errors import FailureKind, SetupError, TurnFailed
from ...threads import settle
from ...turns.turn import Image
from ...turns.usage import Usage
from ..models import ModelInfo
from ..optional import PlainReply, PlainRequest
from ..profile import Profile
from .models import info_of
from .process import AgentProcess
from .supervisor import AgentSupervisor

_NO_BRIDGE = "This agent cannot load the bridge, so it cannot send plain requests. Use pi."
_PIS_VERDICTS = {"overflow": FailureKind.LENGTH, "passing": FailureKind.OVERLOAD}


class PlainRequests:
    """One thread sends. Replies settle on the reader thread, or with AgentExited."""

    def __init__(self, supervisor: AgentSupervisor, profile: Profile) -> None:
        self._supervisor = supervisor
        self._profile = profile
        self._agent: AgentProcess | None = None

    def start(self) -> ModelInfo:
        agent = self._started()
        if not agent.model:
            raise agent.model_problem
        return info_of(agent.model)

    def _started(self) -> AgentProcess:
        if not (self._agent and self._agent.alive):
            self._agent = self._supervisor.start(self._profile).result()
        if not self._agent.bridged:
            raise SetupError(_NO_BRIDGE)
        return self._agent

    def send(self, request: PlainRequest) -> Future[PlainReply]:
        def take(done: Future[Any]) -> None:
            settle(reply, done.exception() or _reply_of(done.result(), agent, request.seconds))

        agent = self._started()
        reply = Future[PlainReply]()
        thinking = self._profile.thinking
        messages: list[dict[str, Any]] = [
            {"role": "assistant" if at % 2 else "user", "content": text}
            for at, text in enumerate(request.turns)
        ]
        if request.images:
            words = {"type": "text", "text": messages[0]["content"]}
            messages[0]["content"] = [words, *map(Image.to_wire, request.images)]
        fields = {"system": request.system, "messages": messages, "format": request.schema}
        if thinking not in ("", "off"):
            fields["reasoning"] = "xhigh" if thinking == "max" else thinking
        sent = agent.ask_bridge(
            "answer", answerTokens=request.max_tokens, timeoutMs=request.seconds * 1000, **fields
        )
        sent.add_done_callback(take)
        return reply

    def cancel(self) -> None:
        if self._agent:
            self._agent.ask_bridge("cancel")


def _reply_of(said: dict[str, Any], agent: AgentProcess, seconds: float) -> PlainReply:
    reason = said.get("stopReason")
    failure = None
    if reason == "aborted":
        silence = f"The provider gave no answer in {seconds:g} s, the silence_limit setting."
        failure = TurnFailed(silence, kind=FailureKind.SILENCE)
    elif reason == "error":
        wait = (said.get("retryAfterMs") or 0) / 1000
        hint = _PIS_VERDICTS.get(said.get("verdict", ""))
        failure = agent.explain(str(said.get("errorMessage")), hint).error(
            wait if wait > 0 else None
        )
    usage = Usage.model_validate(said.get("usage") or {})
    return PlainReply(
        str(said.get("text")), reason == "length", usage, failure, bool(said.get("couldBeLonger"))
    )
