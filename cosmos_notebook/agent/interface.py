"""What a conversation needs of an agent, in the product's words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ..client.turn import Image, ToolCall
from ..jobs.job import Job
from ..turns.actions import FileChange
from .launch import Profile


@dataclass(eq=False)
class Exchange:
    """One turn's messages. Only the agent reads them."""

    messages: list[dict[str, Any]] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Abilities:
    """What a started agent can do. One that is not `gated` runs its tools without asking us."""

    model: str = ""
    priced: bool = True
    gated: bool = True
    tools: bool = True


@dataclass(frozen=True)
class Prompt:
    """`tool_set` limits the agent's own tools, and `tools` describes ours. `schema` asks the
    server for structured output.
    """

    text: str
    images: list[Image]
    context: str
    context_images: list[Image]
    system: str
    tool_set: str
    tools: list[dict[str, Any]]
    schema: dict[str, Any] | None
    max_cost: float | None
    silence_limit: float


@dataclass(frozen=True)
class Permission:
    """`words` are the reason for a refusal, or a note to add to the call's result. `result` takes
    that result's place, and `change` that of what the call would have written.
    """

    allowed: bool
    words: str | None = None
    result: str | None = None
    change: FileChange | None = None


@dataclass
class Report:
    """`briefed`: the context reached the model. `forgot`: it no longer sees all earlier turns."""

    exchange: Exchange = field(default_factory=Exchange)
    briefed: bool = False
    forgot: bool = False
    unrepeatable: str | None = None


class Host(Protocol):
    """Our side of a running turn. Each is called on the job's thread, and may raise to end it."""

    def permit(
        self, call: ToolCall, later: Sequence[ToolCall], reply: Callable[[Permission], None]
    ) -> None:
        """`later` are the calls that follow this one in the same message of the model."""

    def run(self, call: ToolCall, reply: Callable[[bool], None]) -> None:
        """Run one of our tools, fill in the call, and reply whether that ends the turn."""

    def mask(self, data: Any) -> Any:
        """JSON data that the agent has gathered for the model, without its secrets."""

    def follow_up(self) -> str | None:
        """What to tell a model that has finished too soon."""


class Agent(Protocol):
    def start(self, job: Job, profile: Profile) -> Abilities: ...

    def set_history(self, job: Job, exchanges: Sequence[Exchange]) -> None:
        """Make the model remember these turns and no others."""

    def run(self, job: Job, prompt: Prompt, host: Host) -> Report:
        """Fill the job's turn to its end. `job.cancel` stops it, and `job.steer` steers it."""

    def take_unseen(self) -> Sequence[Exchange | None]:
        """The turns that it has taken since the last call, outside any conversation's job.

        None stands where it left its conversation for another.
        """

    def close(self) -> None: ...
