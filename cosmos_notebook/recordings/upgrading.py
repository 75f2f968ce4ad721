"""All that is known of how earlier releases stored a turn.

Reading gives any recording today's shape. Its fingerprints can only be translated against a live
kernel, which happens when it is first used. `app/former_fingerprints.py` takes them the old way.

Format 2 has no agent, digest or actions. Format 1 also lacks the owner and the cells that were
seen, takes its fingerprints in another way, and counts the history as part of the question.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..agents.pi.calls import action_of
from ..agents.pi.transcripts import KIND as PI
from ..digests import ABSENT, digest
from ..tools.inputs import Input, InputKind
from ..tools.tool import Outcome
from ..tools.workspace import FormerFingerprints
from ..turns.actions import Action, Answers, ChangesCell, Inspects, ReadsCells, RunsCell, RunsPython
from ..turns.turn import Mark, ToolCall
from .judgement import Present
from .recording import FORMAT, Recording, digest_of_turn

LISTING = Input(InputKind.FORMER, "list of variables")
TRACEBACK = Input(InputKind.FORMER, "traceback")
_CHANGED = "changed before the upgrade"
_SAME = "not compared"
_NOT_IN_FORMAT_1: dict[str, Any] = {
    "notebook": "",
    "occurrence": 0,
    "place": "",
    "seen": None,
    "history": [],
    "written": [],
    "acted": [],
    "context_images": [],
}


@dataclass(frozen=True)
class Translated:
    """`digest_of` a replayed call's outcome can be compared with the recording's `results`."""

    recording: Recording
    digest_of: Callable[[ToolCall, Outcome], str] = lambda _, outcome: outcome.digest


def in_todays_shape(content: dict[str, Any]) -> Recording:
    """Its `format` still says how its fingerprints were taken. Raises ValueError."""
    if content["format"] == FORMAT:
        return Recording.model_validate(content)
    recording = Recording.model_validate(_NOT_IN_FORMAT_1 | content | {"agent": PI, "digest": ""})
    recording.digest = _digest_of(recording)
    for at, block in enumerate(recording.blocks):
        if isinstance(block, ToolCall):
            block.action = _action_of(block)
            if isinstance(block.action, ChangesCell) and not block.code:
                recording.results.pop(at, None)
    return recording


def former_question(identity: tuple[Any, ...], previous_digest: str) -> str:
    return digest(previous_digest, *identity)


def translated(
    recording: Recording, question: str, now: Present, former: FormerFingerprints
) -> Translated:
    """With today's fingerprint for each input that is still the same."""
    if recording.format > 1:
        return Translated(recording.model_copy(update={"format": FORMAT}))
    inputs = dict(_translated_inputs(recording, now, former))
    listing_changed = inputs.pop(LISTING, None) is not None

    def digest_of(call: ToolCall, outcome: Outcome) -> str:
        if not isinstance(call.action, Inspects):
            return former.of_outcome(outcome)
        # These are worded otherwise now, and what they describe is among the inputs.
        return _CHANGED if listing_changed and not call.action.name else _SAME

    inspections = [at for at, c in recording.calls.items() if isinstance(c.action, Inspects)]
    today = {
        "format": FORMAT,
        "question": question,
        "inputs": inputs,
        "history": [each.tag for each in now.history],
        "results": recording.results | dict.fromkeys(inspections, _SAME),
    }
    return Translated(recording.model_copy(update=today), digest_of)


def former_map_folder(root: Path) -> Path | None:
    """Format 1 has a recording for each of a map's prompts, under the start of its digest."""
    return root / "map" if (root / "map").is_dir() else None


def shows_out_of_date(output: dict[str, Any]) -> bool:
    """Saved output had its marks in its words alone."""
    return Mark.OUT_OF_DATE in str(output.get("data", {}).get("text/plain"))


def _translated_inputs(
    recording: Recording, now: Present, former: FormerFingerprints
) -> Iterator[tuple[Input, str]]:
    for read in recording.inputs.keys() | now.given | {TRACEBACK}:
        then = recording.inputs.get(read, ABSENT)
        if read.kind in (InputKind.FILE, InputKind.APPROVAL, InputKind.IMAGE):
            # It has a file as that was before the turn's own commands.
            if not (read.kind == InputKind.FILE and recording.unrepeatable and now.never_live):
                yield read, then
        elif read.kind == InputKind.VARIABLE and then == ABSENT:
            yield read, then
        elif then != former.of_input(read):
            yield read, _CHANGED
        elif read.kind != InputKind.FORMER:
            yield read, now.fingerprint(read)


def _digest_of(recording: Recording) -> str:
    if recording.format > 1:
        return digest_of_turn(recording.question, recording.text, recording.blocks)
    said: list[Any] = []
    for at, block in enumerate(recording.blocks):
        if isinstance(block, ToolCall):
            result = recording.results.get(at, block.output)
            said.append((block.name, block.arguments, block.status, result))
        elif block.kind == "text":
            said.append(block.text)
    inputs = {str(key): value for key, value in recording.inputs.items()}
    return digest(recording.question, inputs, recording.text, said)


def _action_of(call: ToolCall) -> Action:
    def given(name: str) -> str:
        return str(call.arguments.get(name) or "")

    ours: dict[str, Action] = {
        "python": RunsPython(given("code")),
        "inspect": Inspects(given("name").strip()),
        "answer": Answers(given("variable")),
        "read_cells": ReadsCells(),
        "add_cell": ChangesCell(
            given("code"), "markdown" if given("kind") == "markdown" else "python"
        ),
        "edit_cell": ChangesCell(given("source")),
        "delete_cell": ChangesCell(),
        "run_cell": RunsCell(),
    }
    return ours.get(call.name) or action_of(call.name, call.arguments, Path())
