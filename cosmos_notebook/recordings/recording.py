"""One finished turn as it is stored."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, Field

from ..client.turn import Block, Image, ToolCall, Turn
from ..masking.known import Masker
from ..protocol.messages import Message, Usage
from ..text import well_formed
from ..tools.effects import FORMAT, TurnEffects, digest
from ..tools.workspace import Seen


class Recording(BaseModel):
    """`question` is a digest. `results` has one for each call to run again, by its place
    in `blocks`. `masked` names the parts that lost a secret: `answer` and `calls`.

    Format 1 has none of the fields from `notebook` on, and its `question` covers the history.
    `occurrence` counts the turns of one execution. `history` has a digest of each earlier turn, and
    `place` one of the machine and folder. The calls in `acted` wrote files or ran programs.
    """

    format: int = FORMAT
    recorded: str
    prompt: str
    question: str
    cell: str | None
    inputs: dict[str, str]
    unrepeatable: str | None
    masked: list[str]
    bound: list[str]
    mutated: list[str]
    text: str
    model: str | None
    usage: dict[str, Any]
    seconds: float
    context: str
    blocks: list[Annotated[Block, Field(discriminator="kind")]]
    results: dict[int, str]
    messages: list[dict[str, Any]]
    notebook: str = ""
    occurrence: int = 0
    history: list[str] = []
    seen: Seen | None = None
    place: str = ""
    written: list[str] = []
    acted: list[int] = []
    context_images: list[Image] = []

    @classmethod
    def of(
        cls, turn: Turn, effects: TurnEffects, results: dict[int, str], mask: Masker, **rest: Any
    ) -> Recording:
        plain = cls.model_construct(
            recorded=datetime.now(UTC).isoformat(timespec="milliseconds"),
            prompt=well_formed(turn.prompt),
            unrepeatable=effects.unrepeatable,
            masked=[],
            bound=sorted(effects.bound),
            mutated=sorted(effects.mutated),
            text=turn.text,
            model=turn.model,
            usage=turn.usage.to_wire(),
            seconds=round(turn.seconds, 3),
            context=turn.context,
            context_images=turn.context_images,
            blocks=turn.blocks,
            messages=[m.to_wire() for m in turn.messages if m.role != "system"],
        ).model_dump()
        safe = mask.data(plain)
        if safe["text"] != plain["text"]:
            safe["masked"].append("answer")
        run_again = [(safe["blocks"][at], plain["blocks"][at]) for at in results]
        if any(a[part] != b[part] for a, b in run_again for part in ("arguments", "code")):
            safe["masked"].append("calls")
        # Fingerprints go in after masking, which would take `variable token` for a secret's name.
        return cls.model_validate(safe | {"inputs": effects.inputs, "results": results, **rest})

    @property
    def digest(self) -> str:
        """What the next turn can have learnt from this one."""
        if self.format > 1:
            calls = [(b.name, b.arguments) for b in self.blocks if isinstance(b, ToolCall)]
            return digest(self.question, self.text, calls)
        said = [
            (block.name, block.arguments, block.status, self.results.get(at, block.output))
            if isinstance(block, ToolCall)
            else block.text
            for at, block in enumerate(self.blocks)
            if isinstance(block, ToolCall) or block.kind == "text"
        ]
        return digest(self.question, self.inputs, self.text, said)

    @property
    def calls(self) -> dict[int, ToolCall]:
        """The calls that a replay runs again. A cell that was run becomes a call of `python`."""
        return {
            at: ToolCall(block.id, "python", {"code": block.code}) if block.code else block
            for at, block in enumerate(self.blocks)
            if at in self.results and isinstance(block, ToolCall)
            if block.status in ("done", "failed") and block.name != "add_cell"
        }

    def fill(self, turn: Turn) -> None:
        turn.blocks = list(self.model_copy(deep=True).blocks)
        turn.messages = [Message.model_validate(message) for message in self.messages]
        turn.text = self.text
        turn.model = self.model
        turn.context = self.context
        turn.usage = Usage.model_validate(self.usage)
        turn.seconds = self.seconds
        turn.replayed_from = self.recorded
        turn.context_images = self.context_images
        for call in turn.tool_calls:  # Whoever reads a replay has made no such choice.
            call.decision = call.decision if call.status == "denied" else None
