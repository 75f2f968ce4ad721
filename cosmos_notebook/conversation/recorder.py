"""Writes a conversation's turns to their store."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ..recordings.ownership import Kinship, place_of
from ..recordings.pruning import prune
from ..recordings.recording import Recording
from ..recordings.store import read_recording, remove, write_recording
from ..tools.effects import FORMAT, file_fingerprint
from ..tools.workspace import Seen
from .candidates import Candidate
from .live import LiveTurn
from .question import Attempt


def recording_of(
    attempt: Attempt, live: LiveTurn, history: list[str], seen: Seen | None
) -> Recording:
    effects = attempt.effects
    folder = attempt.folder
    effects.inputs |= attempt.question.inputs
    if effects.unrepeatable:  # It is judged on the files as it left them.
        for key in [key for key in effects.inputs if key.startswith("file ")]:
            effects.inputs[key] = file_fingerprint(folder / key.removeprefix("file "))
        for name in effects.written:
            effects.inputs.pop(f"file {name}", None)
    return Recording.of(
        attempt.job.turn,
        effects,
        live.results,
        attempt.workspace.mask,
        question=attempt.question.key_after(),
        history=history,
        seen=seen,
        place=place_of(folder),
        written=sorted(name for name in effects.written if (folder / name).exists()),
        acted=live.acted,
        **vars(attempt.owner),
    )


def save(attempt: Attempt, recording: Recording, replaced: set[Path]) -> Path | None:
    store = attempt.question.store
    prompt = attempt.question.prompt
    if not store or not (path := store.save(prompt, recording, attempt.warn)):
        return None
    remove(replaced - {path})
    prune(store, attempt.owner, prompt)
    return path


def note_use(attempt: Attempt, candidate: Candidate) -> Path | None:
    """A copied notebook takes a copy, so that each keeps its own answers from then on."""
    stored = candidate.stored
    if candidate.kinship == Kinship.COPIED and stored.signed:
        return save(attempt, stored.recording.model_copy(update=vars(attempt.owner)), set())
    with suppress(OSError):
        stored.path.touch()
    return stored.path


def accept(attempt: Attempt, recording: Recording, path: Path | None, now: dict[str, Any]) -> None:
    """Make the present what a recording is judged against. It keeps its file."""
    if path and (stored := read_recording(path, attempt.warn)):
        if recording.format < FORMAT:
            inputs = {k: v for k, v in recording.inputs.items() if k != "the list of variables"}
            now = {"inputs": inputs, "results": now["results"]}
        write_recording(path, recording.model_copy(update=now), signed=stored.signed)
