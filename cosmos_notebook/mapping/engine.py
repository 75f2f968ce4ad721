"""What a map needs of whatever answers its items."""

from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Protocol

from ..conversation.question import Question
from ..protocol.messages import Usage
from .items import Item

MAP_TITLE = "auggie.map"


@dataclass(slots=True)
class Answer:
    """What is recorded. `said` is the model's `text`, or the `value` that it gave the answer tool.

    `inputs` has fingerprints of what it read.
    """

    model: str
    said: dict[str, Any]
    inputs: dict[str, str] = field(default_factory=dict)
    # Whether `inputs` are all that it read. None for a stored line that does not say.
    checkable: bool | None = True


@dataclass(slots=True)
class Result:
    """Of one try. With no `answer`, `error` says why, and `kind` is a provider's failure's, or:
    `setup` for what every item would meet, `died` for the agent's end, `stopped`, or `other`.
    """

    answer: Answer | None = None
    error: str = ""
    kind: str = "other"
    usage: Usage = field(default_factory=Usage)
    retry_after: float | None = None
    used_tools: bool = False


class Engine(Protocol):
    """`patience` is how many seconds a first answer may take before more items are sent."""

    patience: float

    def model(self, template: Question) -> str | None:
        """The one that would answer, if it can be known here. Raises SetupError or UsageError."""

    def shape(self, items: int) -> tuple[int, int]:
        """How many items go in a batch, and how many batches may be under way."""

    def ask(self, template: Question, batch: list[Item]) -> Future[list[Result]]: ...

    def interrupt(self) -> None: ...
