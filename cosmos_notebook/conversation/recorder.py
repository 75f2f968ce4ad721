"""Writes a conversation's turns to their store.

A shelf is the two places of a recording: its file, and a copy carried in its cell's metadata. A
recording is signed if it was made here and has not been altered.
"""

from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from ..agents.interface import TurnReport
from ..digests import file_fingerprint
from ..errors import UsageError
from ..modes import is_in_a_check
from ..recordings.ownership import is_gone, place_of
from ..recordings.recording import Recording, digest_of_turn
from ..recordings.shelf import Shelf
from ..recordings.store import Stored, copy_for, remove, write_recording
from ..text import well_formed
from ..tools.inputs import Input, InputKind
from ..tools.noise import noise_free_part
from ..tools.workspace import Seen
from ..turns.masked import masked_turn
from ..turns.turn import ToolCall, Turn
from .attempt import Attempt
from .candidates import Candidate
from .live import Repeats


def recording_of(attempt: Attempt, report: TurnReport, repeats: Repeats, history: str) -> Recording:
    """A completed live turn in the form that is stored, with its secrets masked.

    `repeats` has the calls that a replay must run again, and `history` the earlier turns' tags.
    """
    mask = attempt.workspace.mask
    original = attempt.job.turn
    turn = masked_turn(original, mask)
    changes = attempt.effects.changes
    inputs = _inputs_of(attempt)
    seen = attempt.workspace.seen()
    # With its words, what the model learnt makes up the digest that later turns rest on.
    learnt = [sorted(inputs.items()), _results_shown(seen, repeats)]
    return Recording(
        recorded=datetime.now(UTC).isoformat(timespec="milliseconds"),
        agent=report.transcript.agent,
        question=attempt.question.key,
        **asdict(attempt.owner),
        place=place_of(attempt.folder),
        inputs=inputs,
        history=history,
        seen=seen,
        digest=digest_of_turn(attempt.question.key, turn.text, turn.blocks, learnt),
        prompt=well_formed(turn.prompt),
        context=mask(turn.context),
        context_images=turn.context_images,
        text=turn.text,
        blocks=turn.blocks,
        messages=mask.data(report.transcript.messages),
        model=turn.model,
        usage=turn.usage.to_wire(),
        seconds=round(turn.seconds, 3),
        masked=list(_masked_parts(original, turn, repeats)),
        results=repeats.results,
        acted=repeats.acted,
        unrepeatable=attempt.effects.unrepeatable,
        bound=sorted(changes.bound),
        mutated=sorted(changes.mutated),
        written=sorted(
            name for name in attempt.effects.written if (attempt.folder / name).exists()
        ),
        cell_edits=attempt.workspace.cell_edits(),
    )


def _results_shown(seen: Seen | None, repeats: Repeats) -> list[str]:
    """Digests of the cells' outputs and the calls' results that the model saw, less their noise."""
    cells = seen.cells if seen else []
    # A cell's `output` is two digests, "shown/errors". Only the first counts.
    outputs = [cell.output.partition("/")[0] for cell in cells if cell.output]
    return [noise_free_part(each) for each in [*outputs, *repeats.results.values()]]


def save(
    attempt: Attempt, recording: Recording, replaced: Set[Path], *, signed: bool = True
) -> Path | None:
    """Write a recording, and remove those that it replaces. Returns None if it was not written."""
    store = attempt.question.store
    if not store:
        return None
    path = store.save(attempt.question.prompt, recording, attempt.warn, signed=signed)
    if path:
        remove(replaced - {path})
    return path


def shelve(
    attempt: Attempt, recording: Recording, path: Path | None, *, signed: bool = True
) -> Shelf:
    """Return where a recording is kept, having updated its copy in the prompt's cell."""
    # A question has no store when recording is off, and then the cell gets no copy either.
    write_to_cell = attempt.workspace.carrier() if attempt.question.store else lambda _: None
    shelf = Shelf(recording, path, signed, carry=write_to_cell)
    shelf.update_cell()
    return shelf


def adopt(attempt: Attempt, stored: Stored, history: str) -> tuple[Recording, Shelf]:
    """Move a panel turn's recording to the asking cell, as if it had asked after `history`."""
    now = {"history": history, "seen": attempt.workspace.seen()}
    recording = stored.recording.model_copy(update=now | asdict(attempt.owner))
    path = save(attempt, recording, replaced={stored.path}, signed=stored.signed)
    return recording, shelve(attempt, recording, path, signed=stored.signed)


def keep_after_replay(
    attempt: Attempt, candidate: Candidate, as_current: Recording | None
) -> Shelf:
    """After a replay, keep the recording from being pruned, and return where it is kept.

    `as_current` is the recording as if made now. It is None if anything differed.
    """
    stored = candidate.stored
    if candidate.is_carried:  # It came from the cell's metadata, and not from a file.
        path = None
    elif is_in_a_check():  # A check leaves the recordings exactly as they are.
        path = stored.path
    else:
        path = _own_file(attempt, stored)
        if path:
            path = _renew(attempt, stored, path, as_current)
    return shelve(attempt, candidate.recording, path, signed=stored.signed)


def _own_file(attempt: Attempt, stored: Stored) -> Path | None:
    """Return a file of the recording that this notebook may change, or None if none can be made.

    A copied notebook takes a copy, so that each keeps its own answers from then on. A renamed one
    takes the file over, so that its later copies do not take that for their own.
    """
    store = attempt.question.store
    if not (store and attempt.owner.has_another_name(stored.recording)):
        return stored.path
    was_renamed = is_gone(stored.recording, store.folder)
    if was_renamed and attempt.question.replay == "only":
        return stored.path
    try:
        path = copy_for(attempt.owner.notebook, stored)
    except OSError:
        return None
    if was_renamed:
        remove([stored.path])
    return path


def _renew(attempt: Attempt, stored: Stored, path: Path, as_current: Recording | None) -> Path:
    """Note that the file at `path` is in use, and return where it is now.

    One of an earlier format is upgraded, unless the user has asked for replays only.
    """
    if as_current and not stored.is_in_current_format and attempt.question.replay != "only":
        return save(attempt, as_current, replaced={path}, signed=stored.signed) or path
    with suppress(OSError):
        path.touch()  # Pruning goes by this time.
    return path


def _inputs_of(attempt: Attempt) -> dict[Input, str]:
    """The fingerprints of all that the turn read or was given."""
    effects = attempt.effects
    inputs = {**effects.inputs.fingerprints, **attempt.question.attached.inputs}
    if effects.unrepeatable:
        # The turn did something that a replay does not do again. So the files that the turn changed
        # are no inputs, and the others count as the turn left them.
        for file in [each for each in inputs if each.kind == InputKind.FILE]:
            if file.name in effects.changes.written:
                del inputs[file]
            else:
                inputs[file] = file_fingerprint(attempt.folder / file.name)
    return inputs


def _masked_parts(original: Turn, masked: Turn, repeats: Repeats) -> Iterator[str]:
    """The parts that lost a secret, and so cannot be replayed as they are stored."""
    if masked.text != original.text:
        yield "answer"
    if any(_what_runs(masked, at) != _what_runs(original, at) for at in repeats.results):
        yield "calls"


def _what_runs(turn: Turn, place: int) -> object:
    """The arguments and code of the call at this index of the turn's blocks, to be compared."""
    call = turn.blocks[place]
    return (call.arguments, call.code) if isinstance(call, ToolCall) else None


def accept(attempt: Attempt, stored: Stored, shelf: Shelf, as_replayed: Recording) -> None:
    """Store `as_replayed`, the recording as if made now, so that it is no longer out of date."""
    since_the_replay = {"compaction": shelf.recording.compaction}
    accepted = as_replayed.model_copy(update=since_the_replay)
    if shelf.path and not shelf.path.exists():  # The user has had it forgotten.
        return
    if shelf.path and stored.is_in_current_format:
        try:
            write_recording(shelf.path, accepted, signed=shelf.signed)
        except OSError as error:
            raise UsageError(f"Cannot write the recording: {error}.") from None
    else:
        replaced = {shelf.path} if shelf.path else set()
        shelf.path = save(attempt, accepted, replaced, signed=shelf.signed) or shelf.path
    shelf.recording = accepted
