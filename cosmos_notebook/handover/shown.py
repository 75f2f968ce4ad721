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
    stored: Stored
    out_of_date: bool


@dataclass
class Recordings:
    """Those of one notebook."""

    store: RecordingStore
    name: str  # The notebook's.
    cells: list[Cell]
    used: Sequence[Path]  # The files of its kernel's turns, in order. They are newer than a save.
    marked: Set[Path]  # Those of them that may be out of date.

    def shown_by(self, cell: Cell, prompt: str | None, occurrence: int = 0) -> Shown:
        """With no `prompt`, the cell works it out as it runs."""
        shown = self._find(cell, prompt, occurrence)
        if shown.stored.recording.undone:
            raise NotFrozen(_UNDONE)
        return shown

    def _find(self, cell: Cell, prompt: str | None, occurrence: int) -> Shown:
        owner = Owner(self.name, cell.lasting_id, occurrence)
        every = self._read(owner, prompt)
        rivals = {c.id for c in self.cells if c is not cell and prompt and prompt in c.source}
        folder = self.store.folder
        kin = [s for s in every if owner.kinship(s.recording, folder, rivals) is not None]
        if used := [each for each in kin if each.path in self.used]:
            stored = max(self._closest(used, owner), key=lambda each: self.used.index(each.path))
            return Shown(stored, stored.path in self.marked)
        outputs = cell.outputs or []
        if stamped := [each for each in outputs if "recorded" in _about(each)]:
            return _named_by(stamped, every, occurrence)
        _refuse_if_undone(outputs)
        if not kin:
            raise NotFrozen("it has no recording: it has not run")
        fitting = self._closest(_fitting(kin, outputs), owner)
        if not fitting:
            raise NotFrozen(f"the answer that it shows has no recording. {_NEXT_STEP}")
        if any(_work_of(each.recording) != _work_of(fitting[0].recording) for each in fitting):
            raise NotFrozen(f"it has several answers, and does not show which holds. {_NEXT_STEP}")
        return Shown(fitting[0], any(map(_is_out_of_date, outputs)))

    def _read(self, owner: Owner, prompt: str | None) -> list[Stored]:
        if not prompt and not owner.cell:
            return []
        paths = self.store.of_prompt(prompt) if prompt else self.store.of_owner(owner)
        found = [read_recording(path, lambda _: None) for path in sorted(paths)]
        return [each for each in found if each]

    def _closest(self, found: list[Stored], owner: Owner) -> list[Stored]:
        found = _preferring(found, lambda each: each.recording.occurrence == owner.occurrence)
        return _preferring(found, lambda each: self.store.is_of(each.path, owner))


def without_turns(outputs: list[Output]) -> list[Output]:
    return [each for each in outputs if "auggie" not in each.get("metadata", {})]


def _named_by(outputs: list[Output], found: list[Stored], occurrence: int) -> Shown:
    by_stamp = {each.recording.recorded: each for each in found}
    # Its own output is at `occurrence`, or later if a function that the cell called has asked too.
    for output in outputs[occurrence:]:
        if stored := by_stamp.get(_about(output)["recorded"]):
            _refuse_if_undone([output])
            return Shown(stored, _is_out_of_date(output))
    _refuse_if_undone(outputs)
    raise NotFrozen(f"the answer that it shows has no recording. {_NEXT_STEP}")


def _fitting(found: list[Stored], outputs: list[Output]) -> list[Stored]:
    """For outputs of earlier releases, which name no recording."""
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
    """With a break at each end, so that "1" is not found in "12"."""
    lines = [line.strip() for line in without_controls(text).split("\n")]
    return "\n" + "".join(f"{line}\n" for line in lines if line)


def _unspaced(text: str) -> str:
    return "".join(without_controls(text).split())


def _work_of(recording: Recording) -> tuple[str, list[Any]]:
    calls = [(call.name, call.arguments, call.status) for call in _calls_of(recording)]
    return recording.text, calls


def _calls_of(recording: Recording) -> list[ToolCall]:
    return [block for block in recording.blocks if isinstance(block, ToolCall)]


def _preferring(found: list[Stored], fits: Callable[[Stored], bool]) -> list[Stored]:
    return [each for each in found if fits(each)] or found


def _about(output: Output) -> dict[str, Any]:
    about = output.get("metadata", {}).get("auggie")
    return about if isinstance(about, dict) else {}


def _refuse_if_undone(outputs: list[Output]) -> None:
    if any(Mark.UNDONE.name in _about(each).get("marks", ()) for each in outputs):
        raise NotFrozen(_UNDONE)


def _is_out_of_date(output: Output) -> bool:
    marks = _about(output).get("marks")
    return shows_out_of_date(output) if marks is None else Mark.OUT_OF_DATE.name in marks
