"""The turns that a conversation remembers."""

import uuid
from dataclasses import dataclass, field

from ..agent.interface import Exchange


@dataclass
class PastTurn:
    """A finished turn. With no `digest` of what was said, no later turn can replay."""

    exchange: Exchange
    digest: str = field(default_factory=lambda: uuid.uuid4().hex)
    cell: str | None = None
    execution: object = None
    mark: int = 0
    variables: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)
    output: str | None = None


@dataclass
class History:
    """`told` is what the model knows of the variables. The conversation's running job owns this."""

    turns: list[PastTurn] = field(default_factory=list)
    told: dict[str, object] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        return self.turns[-1].digest if self.turns else ""

    @property
    def mark(self) -> int:
        return self.turns[-1].mark if self.turns else 0

    def rewind(self, cell: str, execution: object) -> list[PastTurn]:
        """Set aside what earlier executions of a cell asked, and all that came after."""
        own = [at for at, each in enumerate(self.turns) if each.cell == cell]
        if not own or any(self.turns[at].execution == execution for at in own):
            return []
        self.turns, set_aside, self.told = self.turns[: own[0]], self.turns[own[0] :], {}
        return set_aside
