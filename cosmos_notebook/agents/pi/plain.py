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
# What pi takes a provider's error for: a full context, or a fault that will pass.
_PIS_VERDICTS = {"overflow": FailureKind.LENGTH, "passing": FailureKind.OVERLOAD}


class PlainRequests:
    """One thread sends. Replies settle on the reader thread, or with AgentExited."""

    def __init__(self, supervisor: AgentSupervisor, profile: Profile) -> None:
        self._supervisor = supervisor
        self._profile = profile
        self._agent: AgentProcess | None = None

    def start(self) -> ModelInfo:
        """Start pi unless it is running, and return the model that requests will go to."""
        agent = self._running_agent()
        if not agent.model:
            raise agent.model_problem
        return info_of(agent.model)

    def _running_agent(self) -> AgentProcess:
        """Return a running agent that has the bridge, starting one if the last has died."""
        if not (self._agent and self._agent.alive):
            self._agent = self._supervisor.start(self._profile).result()
        if not self._agent.bridged:
            raise SetupError(_NO_BRIDGE)
        return self._agent

    def send(self, request: PlainRequest) -> Future[PlainReply]:
        """Send a request through the bridge. A provider's error comes as the reply's `failure`."""
        agent = self._running_agent()
        reply = Future[PlainReply]()

        def settle_reply(sent: Future[Any]) -> None:
            settle(reply, sent.exception() or _reply_of(sent.result(), agent, request.seconds))

        fields = {
            "system": request.system,
            "messages": _messages_of(request),
            "format": request.schema,
        }
        thinking = self._profile.thinking
        if thinking not in ("", "off"):
            # Some releases of pi ignore `max`, and `xhigh` is the next level down.
            fields["reasoning"] = "xhigh" if thinking == "max" else thinking
        sent = agent.ask_bridge(
            "answer", answerTokens=request.max_tokens, timeoutMs=request.seconds * 1000, **fields
        )
        sent.add_done_callback(settle_reply)
        return reply

    def cancel(self) -> None:
        if self._agent:
            self._agent.ask_bridge("cancel")


def _messages_of(request: PlainRequest) -> list[dict[str, Any]]:
    """Return the request's turns as messages, the user's first. The images go with that first."""
    messages: list[dict[str, Any]] = [
        {"role": "assistant" if index % 2 else "user", "content": text}
        for index, text in enumerate(request.turns)
    ]
    if request.images:
        words = {"type": "text", "text": messages[0]["content"]}
        messages[0]["content"] = [words, *map(Image.to_wire, request.images)]
    return messages


def _reply_of(result: dict[str, Any], agent: AgentProcess, seconds: float) -> PlainReply:
    """Read the bridge's result for a request that was given `seconds` to answer."""
    reason = result.get("stopReason")
    failure = None
    if reason == "aborted":  # The bridge aborts a request whose time is up, or on `cancel`.
        silence = f"The provider gave no answer in {seconds:g} s, the silence_limit setting."
        failure = TurnFailed(silence, kind=FailureKind.SILENCE)
    elif reason == "error":
        wait = (result.get("retryAfterMs") or 0) / 1000
        hint = _PIS_VERDICTS.get(result.get("verdict", ""))
        explained = agent.explain(str(result.get("errorMessage")), hint)
        failure = explained.error(retry_after=wait if wait > 0 else None)
    return PlainReply(
        text=str(result.get("text")),
        cut_off=reason == "length",
        usage=Usage.model_validate(result.get("usage") or {}),
        failure=failure,
        could_be_longer=bool(result.get("couldBeLonger")),
    )
