"""A turn as a conversation remembers it. A mend is a turn that changed cells."""

import uuid
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..changes.turn import TurnChanges
from ..recordings.judgement import EarlierTurn
from ..recordings.recording import Drift
from ..recordings.shelf import Shelf
from ..text import one_line
from ..tools.inputs import Input, InputKind
from ..tools.workspace import Seen
from ..turns.actions import ChangesCell
from ..turns.transcript import Transcript
from ..turns.turn import Turn


@dataclass(frozen=True, eq=False)
class PastTurn:
    """A finished turn, with what later turns, undo and replay need to know of it."""

    transcript: Transcript
    turn: Turn = field(default_factory=Turn)
    digest: str = field(default_factory=lambda: uuid.uuid4().hex)  # Stands for what was said.
    last_execution: int = 0  # The last execution that the model has been told of.
    seen: Seen | None = None  # The cells that it was shown.
    inputs: Mapping[Input, str] = field(default_factory=dict)  # Fingerprints of what it read.
    variables: Set[str] = frozenset()  # Those that it changed.
    files: Set[str] = frozenset()  # Those that it wrote.
    output: str | None = None  # The variable that holds its answer.
    changes: TurnChanges = field(default_factory=TurnChanges)
    shelf: Shelf | None = None  # Where its recording is kept.
    drift: Drift = field(default_factory=Drift)  # How what it saw has changed since it answered.
    mended: str = ""  # The time of the latest mend that may explain its drift. See EarlierTurn.
    skipped_deeds: bool = False  # It was replayed without some of its Python.
    news: str = ""  # What has changed since it answered, in words for the model.

    @property
    def recording(self) -> Path | None:
        return self.shelf.path if self.shelf else None

    @property
    def is_a_mend(self) -> bool:
        return bool(self.shelf and self.shelf.changed_cells)

    @cached_property
    def as_earlier(self) -> EarlierTurn:
        return EarlierTurn(self.digest, self.prompt, self.drift, self.mended)

    @cached_property
    def prompt(self) -> str:
        return one_line(self.turn.prompt, 80) or "a turn from outside the notebook"

    @cached_property
    def proposed(self) -> set[str]:
        """The sources that it gave cells."""
        actions = [call.action for call in self.turn.tool_calls]
        return {each.source.strip() for each in actions if isinstance(each, ChangesCell)}


def variables_read_by(turns: Iterable[Mapping[Input, str]]) -> set[Input]:
    """Given each turn's inputs, the variables behind them, such as `df` for $`df.head()`."""
    names = {name for inputs in turns for read in inputs for name in read.variables}
    return {Input(InputKind.VARIABLE, name) for name in names}
