"""What the agent's extensions ask of the user, and the replies."""

from collections.abc import Mapping
from typing import Any, Literal

from .events import Event


class UIRequest(Event):
    type: Literal["extension_ui_request"]
    id: str
    method: str


class DialogRequest(UIRequest):
    """Needs one reply. After `timeout` milliseconds the agent settles it without telling us."""

    title: str = ""
    timeout: float | None = None


class SelectRequest(DialogRequest):
    method: Literal["select"]
    options: list[str]


class ConfirmRequest(DialogRequest):
    method: Literal["confirm"]
    message: str | None = None


class InputRequest(DialogRequest):
    method: Literal["input"]
    placeholder: str | None = None


class EditorRequest(DialogRequest):
    method: Literal["editor"]
    prefill: str | None = None


class Notify(UIRequest):
    method: Literal["notify"]
    message: str
    notify_type: str | None = None


class SetStatus(UIRequest):
    method: Literal["setStatus"]
    status_key: str
    status_text: str | None = None


class SetWidget(UIRequest):
    method: Literal["setWidget"]
    widget_key: str
    widget_lines: list[str] | None = None


class SetTitle(UIRequest):
    method: Literal["setTitle"]
    title: str


class SetEditorText(UIRequest):
    method: Literal["set_editor_text"]
    text: str


KnownRequest = (
    SelectRequest
    | ConfirmRequest
    | InputRequest
    | EditorRequest
    | Notify
    | SetStatus
    | SetWidget
    | SetTitle
    | SetEditorText
)
ONE_WAY_METHODS = ("notify", "setStatus", "setWidget", "setTitle", "set_editor_text")

Answer = str | bool | Mapping[str, Any] | None
"""Text, a yes or no, the reply's own wire fields, or None to cancel."""


def reply_to(request_id: str, answer: Answer) -> dict[str, Any]:
    fields: Mapping[str, Any]
    if answer is None:
        fields = {"cancelled": True}
    elif isinstance(answer, bool):
        fields = {"confirmed": answer}
    elif isinstance(answer, str):
        fields = {"value": answer}
    else:
        fields = answer
    return {**fields, "type": "extension_ui_response", "id": request_id}
