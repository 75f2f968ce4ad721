"""All that is known of how earlier releases stored a turn.

Reading gives any recording today's shape. Its fingerprints can only be translated against a live
kernel, which happens when it is first used. `app/workspaces/former` takes them as then.

Format 2 has no agent, digest, actions or cell edits, and takes its fingerprints in another way.
Format 1 also lacks the owner and the cells that were seen, has a third way, and counts the history
as part of the question.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..agents.pi.calls import action_of
from ..agents.pi.transcripts import KIND as PI
from ..digests import ABSENT, digest
from ..tools.inputs import Input, InputKind
from ..tools.noise import Likeness, likeness
from ..tools.tool import Outcome
from ..tools.workspace import CellEdit, FormerFingerprints
from ..turns.actions import Action, Answers, ChangesCell, Inspects, ReadsCells, RunsCell, RunsPython
from ..turns.turn import Mark, ToolCall
from .judgement import Present, tags_of
from .recording import FORMAT, Recording, digest_of_turn

LISTING = Input(InputKind.FORMER, "list of variables")
TRACEBACK = Input(InputKind.FORMER, "traceback")
_CHANGED = "changed before the upgrade"
_NOT_IN_FORMAT_1: dict[str, Any] = {
    "notebook": "",
    "occurrence": 0,
    "place": "",
    "seen": None,
    "written": [],
    "acted": [],
    "context_images": [],
}


@dataclass(frozen=True)
class Translated:
    """A recording whose fingerprints can be compared with today's."""

    recording: Recording
    # Compares a replayed call's outcome with the recorded one at that place in the turn.
    likeness_at: Callable[[int, Outcome], Likeness]


def in_todays_shape(content: dict[str, Any]) -> Recording:
    """Make a Recording from stored data of any format, and fill in what that format lacks.

    Its `format` still says how its fingerprints were taken. Raises ValueError.
    """
    if content["format"] == FORMAT:
        return Recording.model_validate(content)
    history = " ".join(content.get("history", []))  # Format 2 has a list, and format 1 has none.
    todays = {"agent": PI, "digest": "", "history": history}
    recording = Recording.model_validate(_NOT_IN_FORMAT_1 | content | todays)
    recording.digest = _digest_of(recording)
    for at, block in enumerate(recording.blocks):
        if isinstance(block, ToolCall):
            block.action = _action_of(block)
            # A replay runs each call in `results` again, and must not repeat a mere cell edit.
            ran_the_cell = bool(block.code)
            if isinstance(block.action, ChangesCell) and not ran_the_cell:
                recording.results.pop(at, None)
    recording.cell_edits = list(_cell_edits_of(recording))
    return recording


def former_question(identity: tuple[Any, ...], previous_digest: str) -> str:
    """Return a question's digest as format 1 took it, chained to the turn before."""
    return digest(previous_digest, *identity)


def translated(
    recording: Recording, question: str, now: Present, former: FormerFingerprints
) -> Translated:
    """Bring a recording's fingerprints to today's format, so that it can be judged.

    Each input that is unchanged by its old fingerprint gets today's. The others keep one that will
    not match. `question` is today's digest of the question, and `former` takes fingerprints of the
    present in the recording's old way.
    """
    if recording.format == FORMAT:
        return Translated(
            recording, lambda place, outcome: likeness(recording.results[place], outcome.digest)
        )
    new_fields: dict[str, Any] = {"format": FORMAT}
    if recording.format == 2:
        new_fields["inputs"] = dict(_inputs_of_format_2(recording, now, former))
        new_fields["seen"] = former.of_cells(recording.seen) if recording.seen else None
    else:
        new_fields["inputs"] = dict(_inputs_of_format_1(recording, now, former))
        new_fields["question"] = question
        new_fields["history"] = tags_of(now.history)
    # Format 1 had the list of variables as an input, and it was yielded above only if it changed.
    # Today that list is a call's result, so `likeness_at` reports the change instead.
    listing_changed = new_fields["inputs"].pop(LISTING, None) is not None

    def likeness_at(place: int, outcome: Outcome) -> Likeness:
        """Compare a replayed call's outcome with the old result at this place in the turn."""
        call = recording.blocks[place]
        assert isinstance(call, ToolCall)
        if recording.format > 1 or not isinstance(call.action, Inspects):
            return former.likeness_of(recording.results[place], call.output, outcome)
        # Format 1 worded `inspect` results otherwise, so their texts cannot be compared. A change
        # to an inspected variable still shows, because that variable is one of the inputs.
        lists_all_variables = not call.action.name
        return Likeness.DIFFERENT if listing_changed and lists_all_variables else Likeness.SAME

    return Translated(recording.model_copy(update=new_fields), likeness_at)


def former_map_folder(root: Path) -> Path | None:
    """Return the folder where format 1 kept a recording for each prompt of a map, if it exists."""
    return root / "map" if (root / "map").is_dir() else None


def shows_out_of_date(output: dict[str, Any]) -> bool:
    """Tell whether an earlier release's output is marked out of date, which only its text says."""
    return Mark.OUT_OF_DATE in str(output.get("data", {}).get("text/plain"))


def _cell_edits_of(recording: Recording) -> Iterator[CellEdit]:
    """Work out an old recording's cell edits, without the sources from before them.

    Its `seen` has each edited cell as the turn left it.
    """
    calls = [each for each in recording.blocks if isinstance(each, ToolCall)]
    edited = {each.cell for each in calls if isinstance(each.action, ChangesCell) and each.cell}
    seen_cells = recording.seen.cells if recording.seen else []
    for seen in seen_cells:
        if seen.id in edited:
            yield CellEdit(before="unknown", after=seen.source, cell=seen.id)


def _inputs_of_format_2(
    recording: Recording, now: Present, former: FormerFingerprints
) -> Iterator[tuple[Input, str]]:
    """Yield each input with today's fingerprint if it is unchanged, or else the recorded one."""
    for read, then in recording.inputs.items():
        is_a_value = read.kind in (InputKind.VARIABLE, InputKind.TOOL, InputKind.REFERENCE)
        # Only the fingerprints of values were taken in another way.
        if is_a_value and then != now.fingerprint(read) and then == former.of_input(read):
            yield read, now.fingerprint(read)
        else:
            yield read, then


def _inputs_of_format_1(
    recording: Recording, now: Present, former: FormerFingerprints
) -> Iterator[tuple[Input, str]]:
    """Yield each input with a fingerprint that matches today's only if it is unchanged.

    Files, images and the approval mode have the same fingerprints as today. An input that today's
    format lacks is yielded only if it has changed.
    """
    for read in recording.inputs.keys() | now.given | {TRACEBACK}:
        then = recording.inputs.get(read, ABSENT)
        if read.kind in (InputKind.FILE, InputKind.APPROVAL, InputKind.IMAGE):
            # Format 1 has a file as it was before the turn's own commands, which may have changed
            # it. So all files are left out if the turn ran any, and it cannot be asked again.
            skips_commands = bool(recording.unrepeatable) and now.never_live
            if not (read.kind == InputKind.FILE and skips_commands):
                yield read, then
        elif read.kind == InputKind.VARIABLE and then == ABSENT:  # ABSENT is alike in all formats.
            yield read, then
        elif then != former.of_input(read):
            yield read, _CHANGED
        elif read.kind != InputKind.FORMER:  # It is unchanged, and today's format has it.
            yield read, now.fingerprint(read)


def _digest_of(recording: Recording) -> str:
    """Work out the `digest` field, which earlier formats did not store."""
    if recording.format > 1:
        return digest_of_turn(recording.question, recording.text, recording.blocks)
    # Format 1 chained the next turn's question to this digest, so it is taken just as it was then.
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
    """Work out a call's action from its tool's name, since earlier formats stored none."""

    def given(name: str) -> str:
        return str(call.arguments.get(name) or "")

    actions_of_our_tools: dict[str, Action] = {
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
    # Any other tool is pi's, the only agent that those releases had.
    return actions_of_our_tools.get(call.name) or action_of(call.name, call.arguments, Path())
