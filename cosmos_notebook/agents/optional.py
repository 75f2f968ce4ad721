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
        """Returns what stands for it in a history, and what it used if the agent says."""


@runtime_checkable
class LogsIn(Protocol):
    """It uses the keys that `%auggie login` saves, and the servers of `%auggie connect`."""

    def providers(self) -> Sequence[str]:
        """Those that take a key. Empty until it has started."""

    def key_in_use(self) -> str: ...

    def ping(self, job: Job) -> None:
        """Make the cheapest request there is. Raises TurnFailed."""


@dataclass(frozen=True)
class SessionPlace:
    """`paths` has the conversation's earlier files too."""

    title: str | None
    path: Path | None
    paths: Set[Path]


@runtime_checkable
class KeepsSessions(Protocol):
    def place(self) -> SessionPlace:
        """Of the present conversation. The agent need not have started."""

    def rename(self, job: Job, title: str) -> None:
        """The agent need not have started."""

    def save(self, transcripts: Sequence[Transcript]) -> None:
        """Make its saved file, if it has one, end in these turns. The agent need not be running."""

    def saved(self) -> list[SavedConversation]:
        """Those of its working folder, newest first."""

    def resume(self, saved: SavedConversation, *, copy: bool) -> Transcript | None:
        """Go on in that conversation, and return what was said. None if it is in use."""

    def delete(self, path: Path) -> bool:
        """Returns False if it is in use."""

    def turns_in(self, session: Session) -> list[Turn]: ...


@runtime_checkable
class OpensSessions(Protocol):
    """It tells of its models, its commands and its sign-in only once it has a session."""

    def look_around(self, job: Job) -> None: ...

    def check_tools(self, job: Job) -> None:
        """Raises SetupError unless it takes ours."""


@runtime_checkable
class HasClient(Protocol):
    def client(self) -> Any:
        """The typed client of its protocol."""


@dataclass(frozen=True)
class PlainRequest:
    """One request to a model, with no tools."""

    system: str
    turns: tuple[str, ...]  # The user's and the model's, by turns.
    images: list[Image]  # They go with the first turn.
    schema: dict[str, Any] | None
    seconds: float
    max_tokens: int  # For the answer. Thinking gets more, and the model's own limit holds.


@dataclass(frozen=True)
class PlainReply:
    text: str = ""
    cut_off: bool = False
    usage: Usage = field(default_factory=Usage)
    failure: CosmosError | None = None
    could_be_longer: bool = False  # It was cut off by the request's limit, not the model's.


class PlainSender(Protocol):
    """Requests with no tools and no agent loop, many at once. One thread sends."""

    def start(self) -> ModelInfo:
        """Raises SetupError or UsageError where there is no agent or no such model."""

    def send(self, request: PlainRequest) -> Future[PlainReply]: ...

    def cancel(self) -> None: ...


@runtime_checkable
class SendsPlainRequests(Protocol):
    def plain_sender(self, profile: Profile) -> PlainSender:
        """The agent need not have started."""
