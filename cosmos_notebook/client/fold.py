"""Folds events into a Turn, in either dialect."""

import time
from typing import Any

from pydantic import ValidationError

from ..protocol import events, ui
from ..protocol.messages import Message, ToolResult
from ..replies import split_thinking, without_thinking
from ..text import cut_middle, one_line
from ..turns.turn import Image, Notice, Proposal, Text, ToolCall, Turn
from ..turns.usage import Usage

MAX_TOOL_OUTPUT = 1_000_000
_WAITING = "Waiting for the model"


class TurnFold:
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.queued: list[str] = []
        self._began = time.monotonic()
        self._streaming: dict[int, Text] = {}
        self._calls: dict[str, ToolCall] = {}
        self._outcome: Message | None = None
        self._error: str | None = None

    def apply(self, event: events.Event) -> None:
        turn = self.turn
        match event:
            case events.MessageUpdate():
                self._take_delta(event.assistant_message_event)
            case events.TurnStart():
                turn.activity = _WAITING
            case events.MessageEnd():
                self._take_message(event.message)
            case events.ToolExecutionStart():
                self.call(event.tool_call_id, event.tool_name, event.args)
                turn.activity = "Running tools"
            case events.ToolExecutionUpdate():
                _show_result(self.call(event.tool_call_id, event.tool_name), event.partial_result)
            case events.ToolExecutionEnd():
                call = self.call(event.tool_call_id, event.tool_name)
                _show_result(call, event.result)
                if call.status not in ("denied", "stopped"):
                    call.status = "failed" if event.is_error else "done"
            case events.QueueUpdate():
                self.queued = [str(each) for each in (*event.steering, *event.follow_up)]
                turn.panels["queued"] = listed("Queued", self.queued)
            case ui.UIRequest():
                self._take_display_request(event)
            case _:
                self._take_trouble(event)

    def call(self, call_id: str, name: str, arguments: Any = None) -> ToolCall:
        """The block of a tool call, made when the call is first heard of."""
        if call_id not in self._calls:
            self._calls[call_id] = ToolCall(call_id, name)
            self.turn.blocks.append(self._calls[call_id])
        if isinstance(arguments, dict):
            self._calls[call_id].arguments = arguments
        return self._calls[call_id]

    def finish(self, *, error: str | None = None, aborted: bool = False) -> Turn:
        turn = self.turn
        turn.seconds = time.monotonic() - self._began
        turn.panels.pop("queued", None)
        turn.error = error or (None if aborted else self.error)
        turn.status = "failed" if turn.error else "completed"
        if not error and (aborted or self._stop_reason == "aborted"):
            turn.status = "aborted"
        if self._streaming:
            self._set_thinking_apart()
            turn.text = "\n\n".join(b.text for b in self._streaming.values() if b.kind == "text")
        self.stop_calls()
        return turn

    def await_retry(self, notice: str, said: str) -> None:
        self._drop_failed_text()
        self.turn.activity = "Waiting to retry"
        self.turn.blocks.append(Notice(notice, "warning", detail=said))

    def stop_calls(self) -> None:
        for call in self.turn.tool_calls:
            if call.status in ("running", "waiting"):
                call.status = "stopped"

    @property
    def error(self) -> str | None:
        """Why the turn has failed, if it ends now."""
        if self._outcome and self._stop_reason == "error":
            return self._outcome.error_message or "The model's provider failed without a reason."
        return self._error

    @property
    def _stop_reason(self) -> str | None:
        return self._outcome.stop_reason if self._outcome else None

    def _take_delta(self, delta: events.Delta) -> None:
        if delta.type == "text_delta" or delta.type == "thinking_delta":
            block = self._streaming.get(delta.content_index)
            if block is None:
                block = self._open_text(delta.content_index, delta.type == "thinking_delta")
            block.text += delta.delta or ""
        elif delta.type == "toolcall_start":
            self.turn.activity = "Preparing a tool call"

    def _open_text(self, index: int, thinking: bool) -> Text:
        block = self._streaming[index] = Text(kind="thinking" if thinking else "text")
        self.turn.blocks.append(block)
        self.turn.activity = "Thinking" if thinking else "Writing"
        return block

    def _set_thinking_apart(self) -> None:
        """Local reasoning models write it into their text, between tags."""
        blocks = self.turn.blocks
        for block in self._streaming.values():
            thinking, rest = split_thinking(block.text)
            if block.kind != "text" or rest == block.text:
                continue
            if not rest:
                block.kind = "thinking"
            elif thinking:
                place = next(at for at, each in enumerate(blocks) if each is block)
                blocks.insert(place, Text(thinking, "thinking"))
            block.text = rest or thinking

    def _take_message(self, message: Message) -> None:
        turn = self.turn
        if message.role == "user" and any(seen.role == "user" for seen in turn.messages):
            turn.blocks.append(Notice(f"Sent: {one_line(message.text, 300)}"))
        elif message.role == "custom" and message.get("display"):
            turn.blocks.append(Text(message.text))
        turn.messages.append(message)
        if message.usage:
            turn.usage += message.usage
        if message.role != "assistant":
            return
        # The finished message is the authority: a provider need not stream it at all.
        for index, part in enumerate(message.parts):
            if words := part.text or part.thinking:
                block = self._streaming.get(index) or self._open_text(index, not part.text)
                block.text = words
        self._set_thinking_apart()
        self._streaming = {}
        self._calls = {}  # Some providers use the same call ids in every message.
        self._outcome = message
        self._error = None
        turn.text = without_thinking(message.text) or turn.text
        if message.model:
            turn.model = f"{message.provider}/{message.model}"
        if message.stop_reason in ("stop", "length"):
            turn.activity = "Waiting for the agent and its extensions to end the turn"
        turn.cut_off = message.stop_reason == "length"
        if turn.cut_off:
            turn.blocks.append(Notice("The model reached its output limit.", "warning"))

    def _take_display_request(self, request: ui.UIRequest) -> None:
        turn = self.turn
        match request:
            case ui.Notify(notify_type="warning" | "error" as level):
                turn.blocks.append(Notice(request.message, "error" if level == "error" else level))
            case ui.Notify():
                turn.blocks.append(Notice(request.message))
            case ui.SetEditorText():
                turn.blocks.append(Proposal(request.text))
            case _:
                turn.panels.update(_panel_of(request))

    def _take_trouble(self, event: events.Event) -> None:
        turn = self.turn
        match event:
            case events.RetryEvent():
                wait = f"{event.attempt} of {event.max_attempts} in {event.delay_ms / 1000:g} s"
                self.await_retry(f"Retry {wait}", event.error_message)
            case events.CompactionStart():
                turn.activity = "Compacting the conversation"
            case events.CompactionEnd(result=dict() as result):
                turn.blocks.append(Notice("Compacted the conversation."))
                if not result.get("usage"):
                    turn.footnotes.append("The agent does not say what the compaction cost.")
                turn.usage += _usage_in(result)
            case events.CompactionEnd():
                self._warn(f"Compaction stopped. {event.error_message or ''}".strip())
            case events.ExtensionError():
                self._warn(f"An extension failed in {event.event}: {event.error}")
                if event.event == "command":
                    self._error = f"The command failed: {event.error}"
            case events.EmptyCompletion() | events.SummarizeAndRetry() | events.MessageSendError():
                detail = one_line(str(event.model_extra or ""), 200)
                self._warn(f"The agent reports {event.type.replace('_', ' ')}. {detail}".strip())

    def _drop_failed_text(self) -> None:
        """Half an answer from a failed request must not pass for the answer."""
        if self._stop_reason == "error":
            self.turn.text = ""

    def _warn(self, text: str) -> None:
        self.turn.blocks.append(Notice(text, "warning"))


def listed(label: str, messages: list[str]) -> str:
    return f"{label}: {' · '.join(map(one_line, messages))}" if messages else ""


def _panel_of(event: events.Event) -> dict[str, str]:
    """The standing text that an extension sets, by its slot. An empty text clears the slot."""
    match event:
        case ui.SetTitle():
            return {"title": event.title}
        case ui.SetStatus():
            return {f"status {event.status_key}": event.status_text or ""}
        case ui.SetWidget():
            return {f"widget {event.widget_key}": "\n".join(event.widget_lines or [])}
    return {}


def _show_result(call: ToolCall, result: ToolResult | None) -> None:
    if result is None:
        return
    call.output = cut_middle(result.text, MAX_TOOL_OUTPUT)
    images = [Image(part.data, part.mime_type or "") for part in result.parts if part.data]
    call.images = images or call.images
    if isinstance(result.details, dict) and isinstance(result.details.get("diff"), str):
        call.diff = result.details["diff"]


def _usage_in(result: dict[str, Any]) -> Usage:
    try:
        return Usage.model_validate(result.get("usage") or {})
    except ValidationError:
        return Usage()
