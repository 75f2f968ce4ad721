"""Where sessions are exported to."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol, runtime_checkable

from .entries import Entry
from .reading import Session

Entries = Session | Iterable[Entry | Mapping[str, Any]]


@runtime_checkable
class SessionSink(Protocol):
    """Takes a session whole or in batches. Writing an entry twice must store it once."""

    def write(self, entries: Entries) -> None: ...

    def flush(self) -> None: ...
