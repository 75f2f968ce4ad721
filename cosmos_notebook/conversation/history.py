"""The turns that a conversation remembers."""

import uuid
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ..recordings.judgement import EarlierTurn
from ..text import one_line
from ..tools.inputs import Input
from ..tools.workspace import Origin, Past, Seen
from ..turns.actions import ChangesCell
from ..turns.transcript import Transcript
from ..turns.turn import Turn


@dataclass(frozen=True, eq=False)
class PastTurn:
    transcript: Transcript
    turn: Turn = field(default_factory=Turn)
    digest: str = field(default_factory=lambda: uuid.uuid4().hex)  # Stands for what was said.
    mark: int = 0  # The last execution that the model has been told of.
    seen: Seen | None = None
    inputs: Mapping[Input, str] = field(default_factory=dict)
    variables: Set[str] = frozenset()  # Those that it changed.
    files: Set[str] = frozenset()
    output: str | None = None
    recording: Path | None = None

    @cached_property
    def prompt(self) -> str:
        return one_line(self.turn.prompt, 80) or "a turn from outside the notebook"

    @cached_property
    def proposed(self) -> set[str]:
        """The sources that it gave cells."""
        actions = [call.action for call in self.turn.tool_calls]
        return {each.source.strip() for each in actions if isinstance(each, ChangesCell)}


class History:
    """The conversation's running job owns this."""

    def __init__(self) -> None:
        self._origins: dict[PastTurn, Origin] = {}  # In the order of the turns.
        self._told: dict[str, Any] = {}  # What the model knows of the notebook.

    @property
    def turns(self) -> list[PastTurn]:
        return list(self._origins)

    @property
    def origins(self) -> list[Origin]:
        return list(self._origins.values())

    @property
    def mark(self) -> int:
        return self.turns[-1].mark if self._origins else 0

    @property
    def earlier(self) -> list[EarlierTurn]:
        return [EarlierTurn(each.digest, each.prompt) for each in self._origins]

    def origin_of(self, turn: PastTurn) -> Origin:
        return self._origins[turn]

    def add(self, turn: PastTurn, origin: Origin | None = None) -> None:
        self._origins[turn] = origin or Origin()

    def has(self, turn: PastTurn) -> bool:
        return turn in self._origins

    def note_told(self, told: dict[str, Any]) -> None:
        self._told = told

    def forget_told(self) -> None:
        self._told = {}

    def before(self, origin: Origin) -> Past:
        past = Past(mark=self.mark, told=self._told)
        for turn, place in self._origins.items():
            past.cells.add(place.cell or f"run {place.execution}")
            if origin.cell and place == origin:
                past.occurrence += 1
            past.proposed |= turn.proposed
            past.seen |= {cell.id: cell for cell in turn.seen.cells} if turn.seen else {}
        return past

    def relocate(self, origins: Sequence[Origin | None]) -> list[PastTurn]:
        """Take each turn's present place, and set aside those that have none."""
        places = dict(zip(self.turns, origins, strict=True))
        self._origins |= {turn: origin for turn, origin in places.items() if origin}
        return self.drop([turn for turn, origin in places.items() if not origin])

    def rewind(self, origin: Origin) -> list[PastTurn]:
        """Set aside what earlier executions of a cell asked, and all that came after."""
        origins = self.origins
        own = [at for at, each in enumerate(origins) if each.cell == origin.cell]
        if not own or any(origins[at].execution == origin.execution for at in own):
            return []
        return self.drop(self.turns[own[0] :])

    def drop(self, turns: list[PastTurn]) -> list[PastTurn]:
        for each in turns:
            del self._origins[each]
            self.forget_told()
        return turns
