"""The one model of a turn. Every view, result and recording is read from it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from ..text import one_line
from .actions import Action, Other
from .usage import Usage


@dataclass(frozen=True)
class Image:
    """A picture, in base64."""

    data: str
    mime_type: str = "image/png"

    def to_wire(self) -> dict[str, str]:
        return {"type": "image", "data": self.data, "mimeType": self.mime_type}


@dataclass
class Text:
    """The model's markdown: part of its answer, or its thinking."""

    text: str = ""
    kind: Literal["text", "thinking"] = "text"


@dataclass
class ToolCall:
    """One use of a tool, with its result."""

    id: str
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    status: Literal["running", "waiting", "done", "failed", "denied", "stopped"] = "running"
    output: str = ""
    images: list[Image] = field(default_factory=list)
    html: list[str] = field(default_factory=list)  # Rich results, for the user's eyes.
    diff: str | None = None
    decision: str | None = None  # A few words on its approval, such as "always allowed".
    kind: Literal["tool"] = "tool"
    # What its code showed, by MIME type.
    displays: list[dict[str, Any]] = field(default_factory=list)
    cell: str | None = None  # The id of the cell that it changed.
    code: str | None = None  # The source of a cell that it ran.
    action: Action = field(default_factory=Other)


class Mark(StrEnum):
    """What a turn that was not asked again says of itself."""

    OUT_OF_DATE = "May be out of date"
    NOT_REPEATED = "Not repeated"
    ALREADY_DONE = "Already done"
    UNDONE = "Undone"
    ONLY_TIMES = "Differs only in times"
    LATER_TURNS = "Asked before later turns changed the cells"


@dataclass
class Notice:
    """One line about the turn: a retry, an answered dialog, a steer. It opens to `detail`."""

    text: str
    level: Literal["info", "warning", "error"] = "info"
    kind: Literal["notice"] = "notice"
    detail: str = ""
    mark: Mark | None = None


@dataclass
class Proposal:
    """A cell that is offered to the user. `place` says where it is meant to go."""

    code: str
    kind: Literal["proposal"] = "proposal"
    language: str = "python"
    place: str = ""


Block = Text | ToolCall | Notice | Proposal


class Aside(str):
    """A footnote that warns of nothing, and so may wait behind the footer."""


class WhatChanged(str):
    """The footnote that says what the turn changed. It has a line of its own."""


@dataclass(frozen=True)
class ShownValue:
    """A typed answer as a notebook shows it. Its HTML has yet to be sanitized."""

    text: str
    html: str = ""


@dataclass(repr=False)
class Turn:
    """One prompt and all that followed from it.

    `text` is the last thing that the model said, and `value` the typed answer, if one was asked
    for. `status` is running, completed, failed or aborted; `error` says why it failed. `blocks`
    is the whole transcript in order.
    """

    prompt: str = ""
    text: str = ""
    value: Any = None
    status: Literal["running", "completed", "failed", "aborted"] = "running"
    error: str | None = None
    blocks: list[Block] = field(default_factory=list)
    messages: list[Any] = field(default_factory=list)  # The agent's own, if it has such.
    model: str | None = None
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    activity: str = "Working"  # What it is doing now, for the live view.
    panels: dict[str, str] = field(default_factory=dict)  # Passing texts, such as a plan, by slot.
    context: str = ""  # What we told the model along with the prompt.
    footnotes: list[str] = field(default_factory=list)
    replayed_from: str | None = None  # When its recording was made, if it is a replay.
    recorded: str | None = None  # The `recorded` time of the recording that holds it.
    context_images: list[Image] = field(default_factory=list)
    cut_off: bool = False  # The model's last message ended at its limit on output tokens.
    gone_quiet: bool = False  # The agent has sent nothing for a while.
    shown_value: ShownValue | None = None  # Only where nothing else would show `value`.

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [block for block in self.blocks if isinstance(block, ToolCall)]

    @property
    def has_done_work(self) -> bool:
        """Whether it has completed, or at least made a call before it failed or was stopped."""
        return self.status == "completed" or bool(self.tool_calls)

    @property
    def cost(self) -> float | None:
        """US dollars, or None for a model with no price."""
        return self.usage.dollars

    @property
    def marks(self) -> list[Mark]:
        return [block.mark for block in self.blocks if isinstance(block, Notice) and block.mark]

    def __repr__(self) -> str:
        return f"<Turn {self.status}: {one_line(self.error or self.text, 60)!r}>"
