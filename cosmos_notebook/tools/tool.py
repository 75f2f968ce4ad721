"""A tool and its outcome."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..client.turn import Image, Proposal, ToolCall
from ..jobs.dialog import Preview
from ..noise import without_noise
from ..outputs import Outputs
from ..text import without_addresses
from ..turns.actions import Action, Other
from .effects import TurnEffects, digest


@dataclass
class Outcome:
    """A tool's result. A replay runs the call again if it `repeats`, and must then get the same
    `steady` text (by default all of it), pictures and `evidence`.

    It `acted` if it wrote a file or ran a program. `outputs` are as a cell would have them.
    `source` is the Python that ran, and `code` the same if it was a cell's. A call that is
    `needed_later` is run again only if a later one is.
    """

    text: str
    failed: bool = False
    images: list[Image] = field(default_factory=list)
    html: list[str] = field(default_factory=list)
    displays: list[dict[str, Any]] = field(default_factory=list)
    outputs: Outputs | None = None
    proposal: Proposal | None = None
    cell: str | None = None
    diff: str | None = None
    code: str | None = None
    source: str = ""
    steady: str | None = None
    evidence: object = None
    repeats: bool = True
    needed_later: bool = False
    acted: bool = False

    def digest(self, recording_format: int) -> str:
        text = self.text if self.steady is None else self.steady
        if recording_format == 1:
            return digest(without_addresses(text), self.failed)
        return digest(
            without_noise(text, self.source),
            self.failed,
            [i.data for i in self.images],
            self.evidence,
        )


class Ours:
    """A base for our own objects in the user's namespace. Replay knows them by `label` alone."""

    label: str


Progress = Callable[[str], None]


@dataclass(frozen=True)
class Tool:
    """A tool that runs in Python. A safe one needs no approval.

    `preview` gets a call's arguments and the calls that will run before it, and returns None if
    there is nothing to approve. It and `run` may raise Refusal.
    """

    name: str
    description: str
    parameters: dict[str, Any]
    run: Callable[[dict[str, Any], TurnEffects, Progress], Outcome]
    safe: bool = False
    preview: Callable[[dict[str, Any], Sequence[ToolCall]], Preview | None] | None = None
    action: Callable[[dict[str, Any]], Action] = lambda _: Other()

    def to_wire(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}


def schema(required: list[str], **properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}
