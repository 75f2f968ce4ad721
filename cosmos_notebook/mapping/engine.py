"""What a map needs of whatever answers its items."""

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

MAP_TITLE = "auggie.map"


@dataclass(slots=True)
class ItemAnswer:
    """What is recorded."""

    model: str
    said: dict[str, Any]  # The model's `text`, or the `value` that it gave the answer tool.
    inputs: Mapping[Input, str] = field(default_factory=dict)  # Fingerprints of what it read.
    # Whether `inputs` are all that it read. None for a stored line that does not say.
    checkable: bool | None = True


@dataclass(slots=True)
class Result:
    """Of one try."""

    answer: ItemAnswer | None = None
    error: str = ""  # Why there is no answer.
    kind: FailureKind = FailureKind.OTHER
    usage: Usage = field(default_factory=Usage)
    retry_after: float | None = None
    model: str = ""  # The one that a plain request was sent to.
    charges: list[Charge] = field(default_factory=list)  # For the requests of an agent's turn.

    @classmethod
    def failed(cls, error: CosmosError, usage: Usage | None = None) -> "Result":
        return cls(None, str(error), error.kind, usage or Usage(), error.retry_after)


class Engine(Protocol):
    """`patience` is how many seconds a first answer may take before more items are sent."""

    patience: float

    def model(self, template: Question) -> str | None:
        """The one that would answer, if it can be known here. Raises SetupError or UsageError."""

    def shape(self, items: int) -> tuple[int, int]:
        """How many items go in a batch, and how many batches may be under way."""

    def ask(self, template: Question, batch: list[Item]) -> Future[list[Result]]: ...

    def interrupt(self) -> None: ...
