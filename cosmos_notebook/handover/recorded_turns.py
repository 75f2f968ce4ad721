"""A cell's recorded turns: which they are, their words, and their Python."""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass
from pathlib import Path

from ..display.math import in_jupyters_markdown
from ..document.cells import Cell
from ..outputs.collecting import Output, text_of
from ..recordings.ownership import Owner
from ..recordings.recording import Recording
from ..recordings.rule import AskAgain, Circumstances, rule
from ..recordings.store import RecordingStore, Stored, read_recording
from ..recordings.upgrading import shows_out_of_date
from ..text import fenced, neutralised, one_line
from ..turns.actions import Harmless, OnACell, RunsPython
from ..turns.subjects import call_subject
from ..turns.turn import Mark, Proposal, Text, ToolCall
from .values import NotFrozen


@dataclass
class Recordings:
    """Those of one notebook."""

    store: RecordingStore
    name: str  # The notebook's.
    cells: list[Cell]
    shown: Set[Path]  # The files that its kernel last used.
    marked: Set[Path]  # Those of them that may be out of date.

    def of(self, cell: Cell, prompt: str | None, occurrence: int = 0) -> Stored:
        """With no `prompt`, the cell works it out as it runs."""
        owner = Owner(self.name, cell.lasting_id, occurrence)
        paths = self.store.of_prompt(prompt) if prompt else self.store.of_owner(owner)
        rivals = {c.id for c in self.cells if c is not cell and prompt and prompt in c.source}
        found = [
            stored
            for path in (paths if prompt or owner.cell else ())
            if (stored := read_recording(path, lambda _: None))
            if owner.kinship(stored.recording, self.store.folder, rivals) is not None
        ]
        if not found:
            raise NotFrozen("it has no recording: it has not run, or was undone")
        on_page = "\n".join(map(text_of, cell.outputs or []))

        def likelihood(stored: Stored) -> tuple[object, ...]:
            path = stored.path
            said = stored.recording.text
            is_own = self.store.is_of(path, owner)
            return path in self.shown, is_own, bool(said) and said in on_page, path.stat().st_mtime

        return max(found, key=likelihood)

    def is_marked(self, cell: Cell, stored: Stored) -> bool:
        if stored.path in self.shown:
            return stored.path in self.marked
        return any(map(_is_out_of_date, cell.outputs or []))


def _is_out_of_date(output: Output) -> bool:
    marks = output.get("metadata", {}).get("auggie", {}).get("marks")
    return shows_out_of_date(output) if marks is None else Mark.OUT_OF_DATE.name in marks


def check_it_can_be_kept(recording: Recording, *, binds: bool) -> None:
    """A frozen notebook is one that only ever replays."""
    ruling = rule(recording, Circumstances("only", binds))
    if isinstance(ruling, AskAgain):
        raise NotFrozen(ruling.reason)


def markdown_of(prompt: str, recording: Recording | None) -> str:
    parts = ["\n".join(f"> {line}" for line in neutralised(prompt).replace("$`", "`").split("\n"))]
    for block in recording.blocks if recording else ():
        if isinstance(block, Text) and block.kind == "text":
            parts.append(neutralised(block.text))
        elif isinstance(block, Proposal):
            parts.append(neutralised(fenced(block.code, block.language)))
    if recording:
        parts.append(neutralised(f"*Answered by {recording.model} on {recording.recorded[:10]}.*"))
    return "\n\n".join(map(in_jupyters_markdown, parts))


def figures_of(recording: Recording) -> list[dict[str, str]]:
    return [{image.mime_type: image.data} for call in _kept(recording) for image in call.images]


def python_of(recording: Recording) -> list[str]:
    return [_source_of(call).strip("\n") for call in _kept(recording)]


def left_out_of(stored: Stored) -> Iterator[str]:
    """What the turn did that its Python does not do again."""
    recording = stored.recording
    for at, call in enumerate(recording.blocks):
        if not isinstance(call, ToolCall) or isinstance(call.action, Harmless | OnACell):
            continue
        if call.status == "done" and at not in recording.results:
            yield f"its {call.name} call is not repeated: {call_subject(call)}"
        elif (
            call.status == "failed"
            and isinstance(call.action, RunsPython)
            and _sets_something(call)
        ):
            yield f"a call that failed is left out, with what it set first: {call_subject(call)}"
    if not stored.signed and python_of(recording):
        yield "its code comes from a recording that was not made here. Read it before you run it"


def _kept(recording: Recording) -> list[ToolCall]:
    """The calls that become code."""
    done = [call for call in recording.calls.values() if call.status == "done"]
    return [call for call in done if not isinstance(call.action, Harmless)]


def _source_of(call: ToolCall) -> str:
    if isinstance(call.action, RunsPython):
        return call.action.code
    if not all(name.isidentifier() for name in (call.name, *call.arguments)):
        raise NotFrozen(f"its call of {one_line(call.name)} has no form in Python")
    return f"{call.name}({', '.join(f'{k}={v!r}' for k, v in call.arguments.items())})"


def _sets_something(call: ToolCall) -> bool:
    return bool(re.search(r"(?:^\s*import |\w\]? *=(?!=)).*[\n;]\s*\S", _source_of(call), re.M))
