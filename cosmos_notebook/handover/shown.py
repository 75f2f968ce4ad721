"""Which of a cell's recordings holds the answer that the notebook shows."""

import html
import json
import re
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..document.cells import Cell
from ..outputs.collecting import Output
from ..recordings.ownership import Owner
from ..recordings.recording import Recording
from ..recordings.store import RecordingStore, Stored, read_recording
from ..recordings.upgrading import shows_out_of_date
from ..text import without_controls
from ..turns.actions import Answers, RunsPython
from ..turns.turn import Mark, ToolCall
from .values import NotFrozen

_NEXT_STEP = "Run it, save the notebook, and freeze again"
_UNDONE = "its turn was undone, so its work is left out"
_FOOTER_DATE = re.compile(r"(\d{4}-\d\d-\d\d) (\d\d:\d\d) UTC")
_TAG = re.compile(r"<[^>]*>")
_SHOWN_UNCUT = 2000  # An output leaves out the middle of a long call.


@dataclass
class Shown:
    """The recording of the answer that a cell shows."""

    stored: Stored
    out_of_date: bool


@dataclass
class Recordings:
    """The recordings of one notebook."""

    store: RecordingStore
    name: str  # The notebook's.
    cells: list[Cell]
    used: Sequence[Path]  # The files of its kernel's turns, in order. They are newer than a save.
    marked: Set[Path]  # Those of them that may be out of date.

    def shown_by(self, cell: Cell, prompt: str | None, occurrence: int = 0) -> Shown:
        """Return the recording of the answer that a cell shows, or raise NotFrozen.

        `prompt` is None if the cell works it out as it runs. `occurrence` counts the cell's earlier
        turns.
        """
        shown = self._find(cell, prompt, occurrence)
        if shown.stored.recording.undone:
            raise NotFrozen(_UNDONE)
        return shown

    def _find(self, cell: Cell, prompt: str | None, occurrence: int) -> Shown:
        """Choose the recording that this kernel last used, or else the one that the outputs name.

        Failing both, choose the one whose words and calls match the outputs.
        """
        owner = Owner(self.name, cell.lasting_id, occurrence)
        candidates = self._read(owner, prompt)
        rivals = {c.id for c in self.cells if c is not cell and prompt and prompt in c.source}
        folder = self.store.folder
        related = [s for s in candidates if owner.kinship(s.recording, folder, rivals) is not None]
        if used := [each for each in related if each.path in self.used]:
            stored = max(self._closest(used, owner), key=lambda each: self.used.index(each.path))
            return Shown(stored, stored.path in self.marked)
        outputs = cell.outputs or []
        if stamped := [each for each in outputs if "recorded" in _our_metadata(each)]:
            return _named_in_outputs(stamped, candidates, occurrence)
        _refuse_if_undone(outputs)
        if not related:
            raise NotFrozen("it has no recording: it has not run")
        fitting = self._closest(_matching_outputs(related, outputs), owner)
        if not fitting:
            raise NotFrozen(f"the answer that it shows has no recording. {_NEXT_STEP}")
        if any(_work_of(each.recording) != _work_of(fitting[0].recording) for each in fitting):
            raise NotFrozen(f"it has several answers, and does not show which holds. {_NEXT_STEP}")
        return Shown(fitting[0], any(map(_is_out_of_date, outputs)))

    def _read(self, owner: Owner, prompt: str | None) -> list[Stored]:
        """Read the recordings of a prompt, or of the owner where the prompt is not known."""
        if not prompt and not owner.cell:
            return []
        paths = (
            self.store.listing().of_prompt(prompt)
            if prompt
            else self.store.listing().of_owner(owner)
        )
        found = [read_recording(path, lambda _: None) for path in sorted(paths)]
        return [each for each in found if each]

    def _closest(self, found: list[Stored], owner: Owner) -> list[Stored]:
        """Narrow recordings to those of the owner's occurrence, then to its own, where any are."""
        found = _preferring(found, lambda each: each.recording.occurrence == owner.occurrence)
        return _preferring(found, lambda each: self.store.is_of(each.path, owner))


def without_turns(outputs: list[Output]) -> list[Output]:
    return [each for each in outputs if "auggie" not in each.get("metadata", {})]


def _named_in_outputs(outputs: list[Output], found: list[Stored], occurrence: int) -> Shown:
    """Return the recording whose time is in an output's metadata, or raise NotFrozen."""
    by_stamp = {each.recording.recorded: each for each in found}
    # Its own output is at `occurrence`, or later if a function that the cell called has asked too.
    for output in outputs[occurrence:]:
        if stored := by_stamp.get(_our_metadata(output)["recorded"]):
            _refuse_if_undone([output])
            return Shown(stored, _is_out_of_date(output))
    _refuse_if_undone(outputs)
    raise NotFrozen(f"the answer that it shows has no recording. {_NEXT_STEP}")


def _matching_outputs(found: list[Stored], outputs: list[Output]) -> list[Stored]:
    """Return the recordings whose words and calls appear in the outputs, or all if none displays.

    This is for outputs of earlier releases, which name no recording. The date in a replay's footer
    decides between several.
    """
    forms = [each["data"] for each in outputs if each.get("output_type") == "display_data"]
    if not forms:
        return found
    texts = [str(each.get("text/plain", "")) for each in forms]
    lines = _as_lines("\n".join(texts))
    found = [each for each in found if _as_lines(each.recording.text) in lines]
    markup = "".join(str(each.get("text/html", "")) for each in forms)
    if page := _unspaced(html.unescape(_TAG.sub("", markup))):
        found = [each for each in found if _has_the_calls(page, each.recording)]
    footers = "\n".join(text.strip().rpartition("\n")[2] for text in texts)
    minutes = {f"{day}T{time}" for day, time in _FOOTER_DATE.findall(footers)}
    return _preferring(found, lambda each: each.recording.recorded[:16] in minutes)


def _has_the_calls(page: str, recording: Recording) -> bool:
    """Tell whether an output's text, without spaces, shows a recording's Python and its answer."""
    for call in _calls_of(recording):
        if isinstance(call.action, RunsPython):
            opened = call.action.code
        elif isinstance(call.action, Answers):
            opened = json.dumps(call.arguments, indent=1, ensure_ascii=False)
        else:
            continue
        if _unspaced(opened[:_SHOWN_UNCUT]) not in page:
            return False
    return True


def _as_lines(text: str) -> str:
    """Strip each line and drop blank ones. A break at each end keeps "1" from matching in "12"."""
    lines = [line.strip() for line in without_controls(text).split("\n")]
    return "\n" + "".join(f"{line}\n" for line in lines if line)


def _unspaced(text: str) -> str:
    return "".join(without_controls(text).split())


def _work_of(recording: Recording) -> tuple[str, list[Any]]:
    """Return what two recordings must share to count as the same answer: words and calls."""
    calls = [(call.name, call.arguments, call.status) for call in _calls_of(recording)]
    return recording.text, calls


def _calls_of(recording: Recording) -> list[ToolCall]:
    return [block for block in recording.blocks if isinstance(block, ToolCall)]


def _preferring(found: list[Stored], fits: Callable[[Stored], bool]) -> list[Stored]:
    """Return the recordings that fit, or all of them if none does."""
    return [each for each in found if fits(each)] or found


def _our_metadata(output: Output) -> dict[str, Any]:
    metadata = output.get("metadata", {}).get("auggie")
    return metadata if isinstance(metadata, dict) else {}


def _refuse_if_undone(outputs: list[Output]) -> None:
    if any(Mark.UNDONE.name in _our_metadata(each).get("marks", ()) for each in outputs):
        raise NotFrozen(_UNDONE)


def _is_out_of_date(output: Output) -> bool:
    marks = _our_metadata(output).get("marks")
    return shows_out_of_date(output) if marks is None else Mark.OUT_OF_DATE.name in marks
