"""What a map needs of whatever answers its items.

An item is answered by a *plain request*, which is one call of a model with no tools, or by an
agent's turn. A `template` is the Question with the settings that all items share.
"""

from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Protocol

from ..conversation.question import Question
from ..errors import CosmosError, FailureKind
from ..sessions.charges import Charge
from ..tools.inputs import Input
from ..turns.usage import Usage
from .items import Item

MAP_TITLE = "auggie.map"  # The name of a map's session files and ledgers.


@dataclass(slots=True)
class ItemAnswer:
    """An item's answer before validation, as it is recorded."""

    model: str
    said: dict[str, Any]  # The model's `text`, or the `value` that it gave the answer tool.
    inputs: Mapping[Input, str] = field(default_factory=dict)  # Fingerprints of what it read.
    # Whether `inputs` are all that it read. None for a stored line that does not say.
    checkable: bool | None = True


@dataclass(slots=True)
class Result:
    """The outcome of one try at one item: an answer or an error, and what it cost."""

    answer: ItemAnswer | None = None
    error: str = ""  # Why there is no answer.
    kind: FailureKind = FailureKind.OTHER  # Of the error.
    usage: Usage = field(default_factory=Usage)
    retry_after: float | None = None  # The seconds that the provider asked us to wait.
    model: str = ""  # The one that a plain request was sent to.
    charges: list[Charge] = field(default_factory=list)  # For the requests of an agent's turn.

    @classmethod
    def failed(cls, error: CosmosError, usage: Usage | None = None) -> "Result":
        return cls(
            error=str(error), kind=error.kind, usage=usage or Usage(), retry_after=error.retry_after
        )


class Engine(Protocol):
    """Whatever answers items: `Requests`, `Workers` or `Elsewhere`."""

    patience: float  # How many seconds a first answer may take before more items are sent.

    def model(self, template: Question) -> str | None:
        """Name the model that would answer, if that is known. Raises SetupError or UsageError."""

    def shape(self, items: int) -> tuple[int, int]:
        """Return how many items go in a batch, and how many batches may be under way."""

    def ask(self, template: Question, batch: list[Item]) -> Future[list[Result]]:
        """Start on a batch. The future gets a result for each item, in order."""

    def interrupt(self) -> None:
        """Stop the batches that are under way, where that can be done."""
