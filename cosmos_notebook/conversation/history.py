"""The turns that a conversation remembers."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..agent.interface import Exchange
from ..client.turn import Turn
from ..tools.workspace import Origin, Past, Seen


@dataclass(eq=False)
class PastTurn:
    """A finished turn. `digest` stands for what was said. `proposed` are its cells' sources."""

    exchange: Exchange
    digest: str = field(default_factory=lambda: uuid.uuid4().hex)
    prompt: str = "a turn from outside the notebook"
    origin: Origin = field(default_factory=Origin)
    mark: int = 0
    variables: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)
    output: str | None = None
    seen: Seen | None = None
    proposed: set[str] = field(default_factory=set)
    recording: Path | None = None
    turn: Turn = field(default_factory=Turn)


@dataclass
class History:
    """`told` is what the model knows of the notebook. The conversation's running job owns this."""

    turns: list[PastTurn] = field(default_factory=list)
    told: dict[str, Any] = field(default_factory=dict)

    @property
    def mark(self) -> int:
        return self.turns[-1].mark if self.turns else 0

    @property
    def digests(self) -> list[tuple[str, str]]:
        return [(each.digest[:8], each.prompt) for each in self.turns]

    def before(self, origin: Origin) -> Past:
        past = Past(mark=self.mark, told=self.told)
        for each in self.turns:
            past.cells.add(each.origin.cell or f"run {each.origin.execution}")
            past.occurrence += bool(origin.cell) and each.origin == origin
            past.proposed |= each.proposed
            past.seen |= {cell.id: cell for cell in each.seen.cells} if each.seen else {}
        return past

    def relocate(self, origins: Sequence[Origin | None]) -> list[PastTurn]:
        """Take each turn's present place, and set aside those that have none."""
        for turn, origin in zip(self.turns, origins, strict=True):
            turn.origin = origin or turn.origin
        return self.drop([t for t, origin in zip(self.turns, origins, strict=True) if not origin])

    def rewind(self, origin: Origin) -> list[PastTurn]:
        """Set aside what earlier executions of a cell asked, and all that came after."""
        own = [at for at, each in enumerate(self.turns) if each.origin.cell == origin.cell]
        if not own or any(self.turns[at].origin.execution == origin.execution for at in own):
            return []
        return self.drop(self.turns[own[0] :])

    def drop(self, turns: list[PastTurn]) -> list[PastTurn]:
        if dropped := set(turns):
            self.turns = [each for each in self.turns if each not in dropped]
            self.told = {}
        return turns
