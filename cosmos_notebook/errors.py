"""Every error that the package raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import StrEnum, auto
from typing import Any


class FailureKind(StrEnum):
    """An error's `kind`: what went wrong, for code that decides whether to try again."""

    KEY = auto()
    MODEL = auto()
    BALANCE = auto()
    QUOTA = auto()
    RATE = auto()
    TOO_LARGE = auto()
    CUT_OFF = auto()
    LENGTH = auto()
    REQUEST = auto()
    CONNECTION = auto()
    OVERLOAD = auto()
    SILENCE = auto()
    DIED = auto()
    SETUP = auto()
    OTHER = auto()


class CosmosError(Exception):
    """The base of our errors. The message names the cause and the next step.

    `retry_after` is the seconds to wait, where a provider has said so.
    """

    kind = FailureKind.OTHER

    def __init__(
        self, *args: object, kind: FailureKind | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(*args)
        self.kind = kind or self.kind
        self.retry_after = retry_after

    def _render_traceback_(self) -> list[str]:
        # IPython shows these lines in place of a traceback through our own code.
        return [f"{type(self).__name__}: {self}"]


class SetupError(CosmosError):
    """The agent, Node, a model or an extra is missing or unusable."""

    kind = FailureKind.SETUP


class AgentMissing(SetupError):
    """`%auggie install` would mend it."""


class UsageError(CosmosError, ValueError):
    """A flag, a setting, a reference or an argument is wrong."""

    kind = FailureKind.SETUP


class NewerFormat(SetupError):
    """A later release has stored something. It is left as it is."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} was written by a newer cosmos-notebook, and is left as it is. "
            "To use it, upgrade."
        )


class ProtocolError(CosmosError):
    """The agent said something that this client cannot work with."""


class CommandRefused(CosmosError):
    """The agent answered a command with a failure."""

    def __init__(self, command: str, reason: str) -> None:
        super().__init__(command, reason)
        self.command = command
        self.reason = reason

    def __str__(self) -> str:
        return f"The agent refused {self.command}: {self.reason}"


class AgentExited(CosmosError):
    """The agent's process ended, or the client was closed."""

    kind = FailureKind.DIED

    def __init__(self, exit_code: int | None, stderr: str = "") -> None:
        super().__init__(exit_code, stderr)
        self.exit_code = exit_code
        self.stderr = stderr

    def __str__(self) -> str:
        if self.exit_code is None:
            return "The client is closed. Start a new one."
        last_words = f" Its last output:\n{self.stderr}" if self.stderr else ""
        return f"The agent exited with code {self.exit_code}.{last_words}"


class AgentTimeout(CosmosError, TimeoutError):
    """A wait ran out of time."""


class TurnFailed(CosmosError):
    """A turn ended without an answer. `auggie.last` holds what it did."""


class SessionError(CosmosError, ValueError):
    """A file is not a session, or cannot be read."""


class ExportError(CosmosError):
    """A sink could not store a batch. Trying again is safe."""


class MapFailed(CosmosError):
    """Some items have no answer. `results` has None for those. `failures` says why, by index.

    If the index has a label twice, every key of `failures` is a pair of label and position.
    """

    def __init__(self, message: str, results: Any, failures: dict[Any, str]) -> None:
        super().__init__(message, results, failures)
        self.results = results
        self.failures = failures

    def __str__(self) -> str:
        return f"{self.args[0]}\nThe error's `results` has the answers, and `failures` each reason."


class Interrupted(KeyboardInterrupt):
    """An interrupt that stopped a turn, shown without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [f"KeyboardInterrupt: {self}"]


def suggest(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or nothing."""
    nearest = get_close_matches(typed.lower(), list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""
