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

Permits = Callable[[ToolCall, Path], bool]  # Whether a call may run unasked, in this folder.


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
    source: str  # Where it comes from, such as an extension or a skill.
    description: str


@dataclass(frozen=True)
class Description:
    """An agent at one moment. One that has ended still has what it last knew."""

    state: Literal["not running", "starting", "running"] = "not running"
    process_id: int | None = None
    command: Sequence[str] = ()  # The command line that started it.
    abilities: Abilities = Abilities()
    model_problem: CosmosError | None = None  # Why it has no model.
    models: Sequence[ModelInfo] = ()
    commands: Sequence[AgentCommand] = ()  # Its /commands.
    log: str = ""


@dataclass(frozen=True)
class Prompt:
    """All that an agent is given for one turn."""

    text: str
    images: Sequence[Image]
    context: str  # What we tell the model along with the user's text.
    context_images: Sequence[Image]
    system: str  # The system prompt.
    tool_set: str  # Limits the agent's own tools: "all", "kernel" (only reading) or "none".
    tools: list[dict[str, Any]]  # The name, description and parameters of each of our tools.
    schema: dict[str, Any] | None  # Asks the server for structured output.
    max_cost: float | None  # In dollars.
    silence_limit: float  # The seconds of silence after which the turn fails.


@dataclass(frozen=True)
class Permission:
    """The host's decision on one tool call."""

    allowed: bool
    words: str | None = None  # The reason for a refusal, or a note to add to the call's result.
    result: str | None = None  # To be sent in place of that result.
    change: FileChange | None = None  # To be written in place of what the model gave.


@dataclass(frozen=True)
class TurnReport:
    """What an agent tells of a turn that has ended, beyond the Turn itself."""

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
        """Decide whether a call may run, and give the decision to `reply`, now or later.

        The adapter has set the `action` of each call of the agent's own tools. `later` are the
        calls that follow this one in the same message of the model.
        """

    def run(self, call: ToolCall, reply: Callable[[bool], None]) -> None:
        """Run one of our tools, fill in the call, and reply whether that ends the turn."""

    def expect(self, call: ToolCall) -> None:
        """Prepare for a call of the agent's own that has begun, and that might never ask."""

    def note_unasked(self, call: ToolCall) -> None:
        """Take note that a call of the agent's own has ended without having asked."""

    def here(self) -> Path:
        """Return where relative paths start. After a %cd, that is not the agent's folder."""

    def mask(self, data: Any) -> Any:
        """Return JSON data that the agent has gathered for the model, without its secrets."""

    def follow_up(self) -> str | None:
        """Return what to tell a model that has finished too soon, or None if it is done."""


class Agent(Protocol):
    """One conversation's agent. What takes a job is called on that job's thread, after `start`."""

    kind: str  # Recordings name it.

    def prepare(self, profile: Profile) -> None:
        """Begin to start, and return at once. Raises SetupError where there is nothing to start."""

    def start(self, job: Job, profile: Profile) -> Abilities:
        """Wait until the agent runs with this profile, starting it if need be."""

    def describe(self) -> Description:
        """Return the agent's present state. Any thread may ask, and it never waits."""

    def begin_conversation(self, title: str | None) -> None:
        """Leave the present conversation for an empty one, and free any file that held it."""

    def set_history(self, job: Job, transcripts: Sequence[Transcript]) -> None:
        """Make the model remember these turns and no others."""

    def run(self, job: Job, prompt: Prompt, host: Host) -> TurnReport:
        """Fill the job's turn to its end. `job.cancel` stops it, and `job.steer` steers it."""

    def take_outside_turns(self) -> Sequence[Transcript | None]:
        """Return the turns that the agent took outside any job of ours since the last call.

        None stands where it left its conversation for another.
        """

    def messages_in(self, transcript: Transcript) -> list[Any]:
        """Return a transcript's messages as `Turn.messages` had them.

        Raises ValueError if they are damaged.
        """

    def abort(self) -> None:
        """Stop a turn that no job started."""

    def close(self) -> None:
        """End its process. The next `start` goes on with the same conversation."""
