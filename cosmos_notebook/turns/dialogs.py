"""A question for the user, whoever asks it and however it is shown."""

from __future__ import annotations

import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Literal

from ..text import one_line
from ..threads import settle


@dataclass(frozen=True)
class Verdict:
    """The user's answer to an approval."""

    allowed: bool
    always: bool = False  # Grant the call's rights to later calls too.
    reason: str = ""  # The user's words for the model.
    for_turn: bool = False  # The turn asks no more.
    left_out: frozenset[int] = frozenset()  # The positions of previews that a yes does not cover.


@dataclass(frozen=True)
class CellChange:
    """A cell's source before and after a call, for a preview."""

    heading: str
    before: str
    after: str


@dataclass(frozen=True)
class Preview:
    """What a call would do. A yes holds for an equal preview."""

    rights: frozenset[str]  # The rights that the call needs.
    title: str = field(compare=False)  # Not compared, since it gives a cell's position.
    text: str  # The command, code or diff to show, which is in `language`.
    language: str
    message: str = ""
    target: str = ""  # What the call would act on.
    more: str = ""  # Python that it runs, which is shown folded.
    change: CellChange | None = field(default=None, compare=False)
    runs_cells: bool = False


DialogReply = str | bool | Verdict | None


@dataclass(eq=False)
class Dialog:
    """A question whose `answer` settles once: with the user's reply, or with None for no reply."""

    kind: Literal["approval", "confirm", "select", "input", "editor"]
    title: str
    message: str = ""
    options: Sequence[str] = ()
    text: str = ""  # What an editor starts with, or an input's placeholder.
    previews: Sequence[Preview] = ()
    deadline: float | None = None  # By `time.monotonic`.
    answer: Future[DialogReply] = field(default_factory=Future)
    why_unanswered: str = "cancelled"

    @property
    def seconds_left(self) -> float | None:
        return None if self.deadline is None else max(0, self.deadline - time.monotonic())

    def reply(self, reply: DialogReply) -> None:
        settle(self.answer, reply)

    def drop(self, why: str) -> None:
        """End the dialog with no reply, unless it has one. `why` goes into its summary."""
        if not self.answer.done():
            self.why_unanswered = why
            self.reply(None)

    def summary(self) -> str:
        """Return one line for the transcript. Typed text stays out of it: it may be a password."""
        reply = self.answer.result()
        if reply is None:
            outcome = self.why_unanswered
        elif isinstance(reply, bool):
            outcome = "Yes" if reply else "No"
        else:
            outcome = one_line(str(reply)) if self.kind == "select" else "answered"
        return f"{one_line(self.title)} → {outcome}"
