"""What the product needs of any agent. `optional.py` has what only some can do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from ..errors import CosmosError
from ..jobs.job import Job
from ..turns.actions import FileChange
from ..turns.transcript import Transcript
from ..turns.turn import Image, ToolCall
from .models import ModelInfo
from .profile import Profile

Permits = Callable[[ToolCall, Path], bool]


@dataclass(frozen=True)
class Abilities:
    """What a started agent can do."""

    model: ModelInfo | None = None
    gated: bool = True  # False if it runs its own tools without asking us.
    tools: bool = True  # Whether it can be offered ours.
    caveat: str = ""  # What it does unasked. The user must agree to that first.


@dataclass(frozen=True)
class AgentCommand:
    name: str
    source: str
    description: str


@dataclass(frozen=True)
class Description:
    """An agent at one moment. One that has ended still has what it last knew."""

    state: Literal["not running", "starting", "running"] = "not running"
    process_id: int | None = None
    command: Sequence[str] = ()
    abilities: Abilities = Abilities()
    model_problem: CosmosError | None = None  # Why it has no model.
    models: Sequence[ModelInfo] = ()
    commands: Sequence[AgentCommand] = ()
    log: str = ""


@dataclass(frozen=True)
class Prompt:
    text: str
    images: Sequence[Image]
    context: str
    context_images: Sequence[Image]
    system: str
    tool_set: str  # Limits the agent's own tools.
    tools: list[dict[str, Any]]  # Describes ours.
    schema: dict[str, Any] | None  # Asks the server for structured output.
    max_cost: float | None
    silence_limit: float


@dataclass(frozen=True)
class Permission:
    allowed: bool
    words: str | None = None  # The reason for a refusal, or a note to add to the call's result.
    result: str | None = None  # To be sent in place of that result.
    change: FileChange | None = None  # To be written in place of what the model gave.


@dataclass(frozen=True)
class TurnReport:
    transcript: Transcript
    failure: CosmosError | None = None
    briefed: bool = True  # False if the context did not reach the model.
    forgot: bool = False  # The model no longer sees all earlier turns.
    unrepeatable: str | None = None  # What happened that a replay could not do.


class Host(Protocol):
    """Our side of a running turn. Each is called on the job's thread, and may raise to end it."""

    def permit(
        self, call: ToolCall, later: Sequence[ToolCall], reply: Callable[[Permission], None]
    ) -> None:
        """The adapter has set the `action` of each call of the agent's own tools.

        `later` are the calls that follow this one in the same message of the model.
        """

    def run(self, call: ToolCall, reply: Callable[[bool], None]) -> None:
        """Run one of our tools, fill in the call, and reply whether that ends the turn."""

    def expect(self, call: ToolCall) -> None:
        """One of the agent's own calls has begun, and it may not ask."""

    def note_unasked(self, call: ToolCall) -> None:
        """Such a call has ended."""

    def here(self) -> Path:
        """Where relative paths start. After a %cd in the turn, that is not the agent's folder."""

    def mask(self, data: Any) -> Any:
        """JSON data that the agent has gathered for the model, without its secrets."""

    def follow_up(self) -> str | None:
        """What to tell a model that has finished too soon."""


class Agent(Protocol):
    """One conversation's agent. What takes a job is called on that job's thread, after `start`."""

    kind: str  # Recordings name it.

    def prepare(self, profile: Profile) -> None:
        """Begin to start, and return at once. Raises SetupError where there is nothing to start."""

    def start(self, job: Job, profile: Profile) -> Abilities: ...

    def describe(self) -> Description:
        """Any thread may ask, and it never waits."""

    def begin_conversation(self, title: str | None) -> None: ...

    def set_history(self, job: Job, transcripts: Sequence[Transcript]) -> None:
        """Make the model remember these turns and no others."""

    def run(self, job: Job, prompt: Prompt, host: Host) -> TurnReport:
        """Fill the job's turn to its end. `job.cancel` stops it, and `job.steer` steers it."""

    def take_unseen(self) -> Sequence[Transcript | None]:
        """The turns that it has taken since the last call, outside any conversation's job.

        None stands where it left its conversation for another.
        """

    def messages_in(self, transcript: Transcript) -> list[Any]:
        """As `Turn.messages` had them. Raises ValueError if they are damaged."""

    def abort(self) -> None:
        """Stop a turn that no job started."""

    def close(self) -> None:
        """End its process. The next `start` goes on with the same conversation."""
