"""One finished turn as it is stored, in today's format. `upgrading.py` knows the earlier ones."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, Field, field_serializer, field_validator

from ..digests import digest
from ..tools.inputs import Input
from ..tools.workspace import CellEdit, Seen
from ..turns.actions import ChangesCell, RunsPython
from ..turns.transcript import Transcript, entries_of
from ..turns.turn import Block, Image, Notice, ToolCall, Turn
from ..turns.usage import Usage

FORMAT = 3  # A change to any fingerprint needs a new one.


@dataclass(frozen=True)
class Drift:
    """How what a kept turn sees has moved on since it answered.

    Each field is a digest of the differences of one kind, or is empty if there have been none.
    """

    changed: str = ""  # Those that have no excuse.
    in_times: str = ""  # Those in dates, times, durations or paths alone.
    by_mends: str = ""  # Those that later turns made, by editing cells.
    rearranged: str = ""  # Code cells that the user has deleted or moved.


class Recording(BaseModel):
    format: int = FORMAT
    recorded: str  # When, which also tells it from every other.
    agent: str

    # Whose it is.
    question: str  # A digest of the prompt, its options and its type.
    notebook: str
    cell: str | None
    occurrence: int  # Counts the turns of one execution of the cell.
    place: str  # A digest of the machine and the folder.

    # What it rested on.
    inputs: dict[Input, str]
    history: str  # The `tag` of each earlier turn, with spaces between.
    seen: Seen | None

    # What was said.
    digest: str  # Stands for all that the next turn can have learnt from this one.
    prompt: str
    context: str  # What it was sent of the notebook.
    context_images: list[Image]
    text: str
    blocks: list[Annotated[Block, Field(discriminator="kind")]]
    messages: list[dict[str, Any]]  # The agent's own.
    model: str | None
    usage: dict[str, Any]
    seconds: float
    masked: list[str]  # The parts that lost a secret: `answer` and `calls`.

    # What it did.
    results: dict[int, str]  # A digest for each call to run again, by its place in `blocks`.
    acted: list[int]  # The calls that ran programs, or did more to a file than write it whole.
    unrepeatable: str | None  # The first thing that it did which a replay does not do.
    bound: list[str]  # The variables that it assigned.
    mutated: list[str]  # The variables that it changed in place.
    written: list[str]  # The files that it wrote.
    cell_edits: list[CellEdit] = []
    # Fingerprints of the variables that earlier turns read, as a mend of the cells has left them.
    standing: dict[str, str] = {}

    # What has become of it.
    undone: bool = False
    compaction: list[dict[str, Any]] = []  # The agent's own messages, for one that followed it.
    drift: Drift = Drift()  # All that the user has accepted.
    revised: list[str] = []  # The ids of the calls whose results are newer than its `messages`.
    news: str = ""  # What else has changed since, for the model.

    @field_validator("inputs", mode="before")
    @classmethod
    def _read_inputs(cls, stored: dict[Any, str]) -> dict[Input, str]:
        return {Input.stored_as(str(key)): value for key, value in dict(stored).items()}

    @field_serializer("inputs")
    def _write_inputs(self, inputs: dict[Input, str]) -> dict[str, str]:
        return {str(key): value for key, value in inputs.items()}

    @property
    def changed_cells(self) -> bool:
        """Whether a call set out to change a cell, and did so."""
        calls = (block for block in self.blocks if isinstance(block, ToolCall))
        # A call that did change a cell has that cell's id, or a diff, in its result.
        return any(call.cell or call.diff for call in calls if isinstance(call.action, ChangesCell))

    @property
    def is_settled(self) -> bool:
        """Whether the turn changed cells or was undone.

        Only the user has such a turn asked again.
        """
        return self.undone or self.changed_cells

    @property
    def cell_runs(self) -> list[int]:
        """The places in `blocks` of the calls that ran a cell."""
        return [at for at, b in enumerate(self.blocks) if isinstance(b, ToolCall) and b.code]

    @property
    def calls(self) -> dict[int, ToolCall]:
        """The calls that a replay runs again, by place. A cell's run becomes a call of `python`."""
        calls = {}
        for place, block in enumerate(self.blocks):
            if place not in self.results or not isinstance(block, ToolCall):
                continue
            if block.status in ("done", "failed"):
                cell_source = block.code  # Only a call that ran a cell has one.
                calls[place] = _as_python(block.id, cell_source) if cell_source else block
        return calls

    @property
    def transcript(self) -> Transcript:
        """The turn in the form from which an agent's memory of it is restored."""
        turn = Turn(self.prompt, blocks=self.blocks, context=self.context)
        revised = [call for call in turn.tool_calls if call.id in self.revised]
        return Transcript(
            entries_of([turn]), agent=self.agent, messages=self.messages, revised=revised
        )

    def fill(self, turn: Turn) -> None:
        """Copy what was recorded into `turn`, and mark that as a replay."""
        turn.blocks = deepcopy(self.blocks)
        for notice in (each for each in turn.blocks if isinstance(each, Notice)):
            notice.level = "info"  # What it warned of held then, and may not now.
        turn.text = self.text
        turn.model = self.model
        turn.context = self.context
        turn.context_images = self.context_images
        turn.usage = Usage.model_validate(self.usage)
        turn.seconds = self.seconds
        turn.replayed_from = self.recorded
        turn.recorded = self.recorded
        # Drop notes such as "always allowed": whoever reads a replay has approved nothing.
        for call in turn.tool_calls:
            if call.status != "denied":
                call.decision = None


def digest_of_turn(question: str, text: str, blocks: Sequence[Block], *learnt: object) -> str:
    """Digest a turn's question, words and calls, and whatever else it `learnt` by them."""
    calls = [(each.name, each.arguments) for each in blocks if isinstance(each, ToolCall)]
    return digest(question, text, calls, *learnt)


def _as_python(call_id: str, code: str) -> ToolCall:
    return ToolCall(call_id, "python", {"code": code}, action=RunsPython(code))
