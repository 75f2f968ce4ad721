"""One finished turn as it is stored."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, Field

from ..client.turn import Block, ToolCall, Turn
from ..protocol.messages import Message, Usage
from ..sessions.secrets import mask_values
from ..text import well_formed
from ..tools.effects import TurnEffects, digest

FORMAT = 1


class Recording(BaseModel):
    """`question` is a digest. `results` has one for each call to run again, by its place
    in `blocks`. `masked` names the parts that lost a secret: `answer` and `calls`.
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

    @classmethod
    def of(
        cls,
        turn: Turn,
        question: str,
        cell: str | None,
        effects: TurnEffects,
        results: dict[int, str],
    ) -> Recording:
        plain = cls.model_construct(
            recorded=datetime.now(UTC).isoformat(timespec="milliseconds"),
            prompt=well_formed(turn.prompt),
            question=question,
            cell=cell,
            inputs={},
            unrepeatable=effects.unrepeatable,
            masked=[],
            bound=sorted(effects.bound),
            mutated=sorted(effects.mutated),
            text=turn.text,
            model=turn.model,
            usage=turn.usage.to_wire(),
            seconds=round(turn.seconds, 3),
            context=turn.context,
            blocks=turn.blocks,
            results={},
            messages=[m.to_wire() for m in turn.messages if m.role != "system"],
        ).model_dump()
        safe = mask_values(plain)
        if safe["text"] != plain["text"]:
            safe["masked"].append("answer")
        if any(
            safe["blocks"][at]["arguments"] != plain["blocks"][at]["arguments"] for at in results
        ):
            safe["masked"].append("calls")
        # Fingerprints go in after masking, which would take `variable token` for a secret's name.
        return cls.model_validate(safe | {"inputs": effects.inputs, "results": results})

    @property
    def digest(self) -> str:
        """All that the next turn can have learnt from this one."""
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
        """The calls that a replay runs again."""
        return {
            at: block
            for at, block in enumerate(self.blocks)
            if at in self.results and isinstance(block, ToolCall)
            if block.status in ("done", "failed")
        }

    def fill(self, turn: Turn) -> None:
        turn.blocks = list(self.model_copy(deep=True).blocks)
        turn.messages = [Message.model_validate(message) for message in self.messages]
        turn.text, turn.model, turn.context = self.text, self.model, self.context
        turn.usage, turn.seconds = Usage.model_validate(self.usage), self.seconds
        turn.replayed_from = self.recorded
