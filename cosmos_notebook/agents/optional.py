"""What only some agents can do. Each is called after the agent has started."""

from collections.abc import Sequence, Set
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from ..errors import CosmosError
from ..jobs.job import Job
from ..sessions.reading import Session
from ..turns.transcript import Transcript
from ..turns.turn import Image, Turn
from ..turns.usage import Usage
from .models import ModelInfo
from .profile import Profile
from .saved import SavedConversation


@runtime_checkable
class Compacts(Protocol):
    def compact(self, job: Job, instructions: str) -> tuple[Transcript, Usage | None]:
        """Have the agent summarise the conversation.

        Returns the transcript that stands for the compaction in a history, and its usage if known.
        """


@runtime_checkable
class LogsIn(Protocol):
    """It uses the keys that `%auggie login` saves, and the servers of `%auggie connect`."""

    def providers(self) -> Sequence[str]:
        """Return the providers that take a key. There are none until the agent has started."""

    def key_in_use(self) -> str:
        """Say in words which key the model uses, and where it comes from."""

    def ping(self, job: Job) -> None:
        """Make the cheapest request there is. Raises TurnFailed."""


@dataclass(frozen=True)
class SessionPlace:
    """Where a conversation is saved."""

    title: str | None
    path: Path | None  # None until it has a file.
    paths: Set[Path]  # That file, and the conversation's earlier ones.


@runtime_checkable
class KeepsSessions(Protocol):
    """An agent that saves its conversations in session files which we can read."""

    def place(self) -> SessionPlace:
        """Return where the present conversation is saved. The agent need not have started."""

    def rename(self, job: Job, title: str) -> None:
        """Give the present conversation a title. The agent need not have started."""

    def save(self, transcripts: Sequence[Transcript]) -> None:
        """Make its saved file, if it has one, end in these turns. The agent need not be running."""

    def saved(self) -> list[SavedConversation]:
        """Return the saved conversations of the agent's working folder, newest first."""

    def resume(self, saved: SavedConversation, *, copy: bool) -> Transcript | None:
        """Go on in a saved conversation, or in a copy of it, and return what was said there.

        Returns None if another conversation has it open.
        """

    def delete(self, path: Path) -> bool:
        """Delete a saved conversation. Returns False if it is in use."""

    def turns_in(self, session: Session) -> list[Turn]: ...


@runtime_checkable
class OpensSessions(Protocol):
    """It tells of its models, its commands and its sign-in only once it has a session."""

    def ensure_session(self, job: Job) -> None:
        """Open a session if there is none, so that `describe` has these things to tell."""

    def check_tools(self, job: Job) -> None:
        """Raise SetupError unless the agent takes our tools."""


@runtime_checkable
class HasClient(Protocol):
    def client(self) -> Any:
        """Return the typed client of the agent's protocol."""


@dataclass(frozen=True)
class PlainRequest:
    """One request to a model, with no tools."""

    system: str
    turns: tuple[str, ...]  # The user's and the model's messages, alternating.
    images: list[Image]  # They go with the first turn.
    schema: dict[str, Any] | None  # Asks the server for structured output.
    seconds: float  # How long to wait for the reply.
    max_tokens: int  # For the answer. Thinking gets more, and the model's own limit holds.


@dataclass(frozen=True)
class PlainReply:
    text: str = ""
    cut_off: bool = False  # The answer ended at a limit on tokens.
    usage: Usage = field(default_factory=Usage)
    failure: CosmosError | None = None
    could_be_longer: bool = False  # It was cut off by the request's limit, not the model's.


class PlainSender(Protocol):
    """Requests with no tools and no agent loop, many at once. One thread sends."""

    def start(self) -> ModelInfo:
        """Start the agent, and return the model that will answer.

        Raises SetupError or UsageError where there is no agent or no such model.
        """

    def send(self, request: PlainRequest) -> Future[PlainReply]: ...

    def cancel(self) -> None:
        """Abort every request that is under way."""


@runtime_checkable
class SendsPlainRequests(Protocol):
    def plain_sender(self, profile: Profile) -> PlainSender:
        """Return a sender that uses this profile. The agent need not have started."""
