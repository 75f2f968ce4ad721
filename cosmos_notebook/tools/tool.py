"""A tool and its outcome."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..outputs.collecting import Output, Outputs
from ..turns.actions import Action, Other
from ..turns.dialogs import Preview
from ..turns.turn import Image, Proposal, ToolCall
from .arguments import aliases_in
from .effects import TurnEffects
from .noise import steady_digest


@dataclass
class Outcome:
    """A tool's result."""

    text: str  # What the model is told.
    failed: bool = False
    images: list[Image] = field(default_factory=list)
    html: list[str] = field(default_factory=list)
    displays: list[dict[str, Any]] = field(default_factory=list)  # Rich outputs, each by MIME type.
    outputs: Outputs | None = None  # As a cell would have them.
    proposal: Proposal | None = None  # A cell that is offered to the user.
    cell: str | None = None  # The id of the cell that it changed or ran.
    diff: str | None = None
    source: str = ""  # The Python that ran.
    ran_a_cell: bool = False
    acted: bool = False  # It ran a program, or did more to a file than write it whole.

    # How a replay treats the call.
    repeats: bool = True  # Whether a replay runs it again for its own sake.
    repeats_if_a_later_call_does: bool = False  # As the later one may rest on it.
    steady: str | None = None  # The part of the text that must be the same. By default all.
    # For recordings of earlier formats: gives that part before any redrawing, with each display
    # put into words by the function that it is passed.
    reworded: Callable[[Callable[[Output], str]], str] | None = None
    evidence: object = None  # What else must be the same, besides the text and the pictures.
    fetched: Sequence[str] | None = None  # The variables that it may have filled from a connection.

    @property
    def steady_text(self) -> str:
        return self.text if self.steady is None else self.steady

    @property
    def digest(self) -> str:
        """The digest by which a replay compares the result, both exactly and without its noise."""
        pictures = [each.data for each in self.images]
        rest = (self.failed, pictures, self.evidence)
        # `blank` takes noise, such as memory addresses, out of a text. It looks in `source` to see
        # whether the code reads a clock, since more of the text may then be a time.
        return steady_digest(lambda blank: (blank(self.steady_text, self.source), rest))


class Ours:
    """A base for our own objects in the user's namespace. Replay knows them by `label` alone."""

    label: str


OnProgress = Callable[[str], None]


@dataclass(frozen=True)
class Tool:
    """A tool that runs in Python. Its `run` and `preview` may raise Refusal."""

    name: str
    description: str
    parameters: dict[str, Any]
    run: Callable[[dict[str, Any], TurnEffects, OnProgress], Outcome]
    safe: bool = False  # It needs no approval.
    # Gets a call's arguments and the calls that will run before it. Returns None if there is
    # nothing to approve.
    preview: Callable[[dict[str, Any], Sequence[ToolCall]], Preview | None] | None = None
    # Says what a call does, from its arguments.
    action: Callable[[dict[str, Any]], Action] = lambda _: Other()

    def to_wire(self) -> dict[str, Any]:
        """Describe the tool for the agent, with the other names that its arguments may go by."""
        return {
            "name": self.name,
            "description": self.description,
            "parameters": self.parameters,
            "aliases": aliases_in(self.parameters),
        }


def schema(required: list[str], **properties: dict[str, Any]) -> dict[str, Any]:
    """Make the JSON Schema of an object, such as a tool's parameters."""
    return {"type": "object", "properties": properties, "required": required}
