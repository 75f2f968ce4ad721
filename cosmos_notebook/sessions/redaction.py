"""Removes from a session what the agent read, and keeps what it did and spent."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args, overload

from ..digests import text_digest
from ..errors import UsageError
from ..masking.patterns import PLACEHOLDER, Hide, mask_values
from .entries import Entry, Header, QueueState, typed_entry
from .reading import Session

Mode = Literal["strip", "mask", "hash", "off"]
_CONTEXT_TYPE = "cosmos-context"
CONTEXT_TAG = "notebook-context"

_FILE_TOOLS = {
    "write",
    "edit",
    "str-replace-editor",
    "save-file",
    "create-file",
    "edit-file",
    "insert-edit-into-file",
}
# All other text in a file tool's arguments is taken for content, so new argument names are safe.
_FILE_TOOL_KEEPS = {"path", "file_path", "filePath", "command"}
_RESULT_KEEPS = {"type", "mimeType", "usage", "toolCallId", "toolName", "role", "timestamp"}
_INLINE_CONTEXT = re.compile(rf"(?<=<{CONTEXT_TAG}>).*?(?=</{CONTEXT_TAG}>|\Z)", re.DOTALL)


@dataclass(frozen=True)
class RedactionPolicy:
    """For each category: `strip` ("[redacted]"), `mask` ("***"), `hash` ("sha256:…") or `off`.

    `tool_results` also covers images and the data attached from the kernel.
    """

    tool_results: Mode = "strip"
    file_contents: Mode = "strip"
    secrets: Mode = "mask"

    def __post_init__(self) -> None:
        for category, mode in asdict(self).items():
            if mode not in get_args(Mode):
                raise UsageError(f"{category} is {mode!r}. Use strip, mask, hash or off.")

    @property
    def redacts_nothing(self) -> bool:
        return set(asdict(self).values()) == {"off"}


@overload
def redact(source: Session, policy: RedactionPolicy | None = None) -> Session: ...
@overload
def redact(
    source: Iterable[Entry | Mapping[str, Any]], policy: RedactionPolicy | None = None
) -> list[Entry]: ...
def redact(
    source: Session | Iterable[Entry | Mapping[str, Any]], policy: RedactionPolicy | None = None
) -> Session | list[Entry]:
    """A redacted copy of a session or of entries. Redacting it again changes nothing."""
    chosen = policy or RedactionPolicy()

    def clean(record: Header | QueueState | Entry | Mapping[str, Any]) -> dict[str, Any]:
        return redact_fields(record if isinstance(record, Mapping) else record.to_wire(), chosen)

    if not isinstance(source, Session):
        return [typed_entry(clean(entry)) for entry in source]
    queue = source.queue_state and QueueState.model_validate(clean(source.queue_state))
    header = Header.model_validate(clean(source.header))
    return Session(header, redact(source.entries, chosen), queue, list(source.problems))


def redact_fields(fields: Mapping[str, Any], policy: RedactionPolicy) -> dict[str, Any]:
    cleaned: dict[str, Any] = _strip(dict(fields), policy)
    return cleaned if policy.secrets == "off" else mask_values(cleaned, _hider(policy.secrets))


def _strip(node: Any, policy: RedactionPolicy) -> Any:
    """Goes by shape at any depth, so that messages inside unknown entries are found too."""
    if isinstance(node, list):
        return [_strip(item, policy) for item in node]
    if isinstance(node, str) and policy.tool_results != "off" and CONTEXT_TAG in node:
        return _INLINE_CONTEXT.sub(lambda found: _hider(policy.tool_results)(found[0]), node)
    if not isinstance(node, dict):
        return node
    kind = str(node.get("role") or node.get("type"))
    if kind == "toolResult" and policy.tool_results != "off":
        return _hide_result(node, policy.tool_results)
    private: dict[str, Mode] = {}
    if kind == "bashExecution":
        private = {"output": policy.tool_results}
    elif kind == "image":
        private = {"data": policy.tool_results}
    elif kind == "context_edit":
        private = {"replacement": policy.tool_results}
    elif node.get("customType") == _CONTEXT_TYPE:
        private = {"content": policy.tool_results}
    elif str(node.get("name")).lower().replace("_", "-") in _FILE_TOOLS:
        private = dict.fromkeys(("arguments", "input", "partialArgs"), policy.file_contents)
    keeps = _FILE_TOOL_KEEPS if "arguments" in private else _RESULT_KEEPS
    return {
        key: _strip(value, policy)
        if private.get(key, "off") == "off"
        else _hide_text(value, private[key], keeps)
        for key, value in node.items()
    }


def _hide_result(message: dict[str, Any], mode: Mode) -> dict[str, Any]:
    hidden = dict(message)
    for key, value in message.items():
        if key == "content":
            hidden[key] = _hide_text(value, mode, _RESULT_KEEPS)
        elif key not in _RESULT_KEEPS and value and isinstance(value, str | dict | list):
            # Structured details go whole: their numbers and keys can be data too.
            hidden[key] = _hider(mode)(str(value))
    return hidden


def _hide_text(node: Any, mode: Mode, keeps: set[str]) -> Any:
    if isinstance(node, str):
        return _hider(mode)(node)
    if isinstance(node, list):
        return [_hide_text(item, mode, keeps) for item in node]
    if isinstance(node, dict):
        return {k: v if k in keeps else _hide_text(v, mode, keeps) for k, v in node.items()}
    return node


def _hider(mode: Mode) -> Hide:
    def hide(text: str) -> str:
        if not text or PLACEHOLDER.fullmatch(text):
            return text
        if mode == "hash":
            return "sha256:" + text_digest(text)[:16]
        return "***" if mode == "mask" else "[redacted]"

    return hide
