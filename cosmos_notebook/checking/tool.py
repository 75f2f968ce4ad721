"""The agent's tool for a check, and what the turn may then say of it."""

from collections.abc import Callable
from typing import Any

from ..document.cells import Snapshot
from ..document.sources import Document
from ..errors import SetupError
from ..masking.known import Masker
from ..text import cut_middle, without_controls
from ..tools.effects import TurnEffects
from ..tools.tool import OnProgress, Outcome, Tool, schema
from ..turns.actions import ChecksNotebook
from ..turns.dialogs import Preview
from ..turns.refusal import Refusal
from .causes import KernelHistory
from .check import check_open
from .report import footnote_of, report_of
from .running import DEFAULT_SECONDS

_NAME = "check_notebook"
_DESCRIPTION = (
    "Run the whole notebook in a new kernel, leaving the user's alone. Reports the first cell "
    "that fails and the results that differ."
)
_PREVIEW = Preview(
    frozenset({_NAME}),
    "Run the whole notebook in a new kernel?",
    "Every code cell, from the top.",
    "text",
    "Your kernel is left alone. Files that the cells write will be written again.",
)
_MAX_TEXT = 8000


class Checker:
    """One turn's check_notebook tool. The main thread owns it."""

    def __init__(
        self, document: Document, history: Callable[[], KernelHistory], mask: Masker
    ) -> None:
        self._document = document
        self._history = history
        self._mask = mask
        self._footnote = ""  # Empty unless the latest check passed.
        self._checked_state: object = None  # What `_state_of` gave when it passed.

    def tool(self) -> Tool:
        return Tool(
            _NAME,
            _DESCRIPTION,
            schema([]),
            self._run,
            preview=lambda *_: _PREVIEW,
            action=lambda _: ChecksNotebook(),
        )

    def footnotes(self, effects: TurnEffects) -> list[str]:
        """Return the footer's line on the latest check, if it passed and is not out of date."""
        if self._footnote and self._checked_state == _state_of(self._document.look(), effects):
            return [self._footnote]
        return []

    def _run(self, _: dict[str, Any], effects: TurnEffects, progress: OnProgress) -> Outcome:
        """Carry out check_notebook. If the check passes, keep a footnote and the state checked."""
        self._footnote = ""
        document = self._document
        sources = [cell.source for cell in document.look().cells if cell.kind == "code"]
        try:
            with effects.checking(sources, document.folder):
                check = check_open(
                    document, self._history(), DEFAULT_SECONDS, progress, in_a_turn=True
                )
        except SetupError as error:
            raise Refusal(str(error)) from None
        if not check.run.failure:
            self._footnote = footnote_of(check)
            self._checked_state = _state_of(check.snapshot, effects)
        lines = report_of(check, self._mask, with_handles=True).text
        text = cut_middle(without_controls("\n".join(lines)), _MAX_TEXT)
        return Outcome(text, failed=bool(check.run.failure), repeats=False)


def _state_of(snapshot: Snapshot, effects: TurnEffects) -> object:
    """Return a value that changes if code cells change, or the turn acts outside the kernel.

    A check's verdict holds only while this stays equal.
    """
    code = [cell.digest for cell in snapshot.cells if cell.kind == "code" and cell.source.strip()]
    return code, effects.deeds, effects.writes
