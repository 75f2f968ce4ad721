"""The recordings that might answer a question, each judged against the present.

A recording is in a file, or is carried in its cell's metadata. It is settled if its turn changed
cells or was undone. It holds if nothing has changed that would have it asked again.
"""

import math
from collections.abc import Set
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path

from ..digests import file_fingerprint
from ..recordings.carried import IN_THE_CELL, read_carried
from ..recordings.judgement import Present, judge
from ..recordings.mends import Mends, work_of
from ..recordings.ownership import Kinship
from ..recordings.recording import Recording
from ..recordings.store import Listing, RecordingStore, Stored, read_recording
from ..recordings.upgrading import Translated, former_question, translated
from ..tools.inputs import APPROVAL_MODE, Input, InputKind
from ..tools.workspace import Comparison
from .attempt import Attempt
from .history import History


@dataclass(frozen=True)
class Candidate:
    """A recording of the same question, and how it compares with the present."""

    stored: Stored  # As it was read.
    translated: Translated  # With today's kind of fingerprints, if it is of an earlier format.
    kinship: Kinship  # How surely it is the asking cell's.
    comparison: Comparison  # What has changed since.

    @property
    def is_carried(self) -> bool:
        """Whether it came from the cell's metadata, and not from a file."""
        return self.stored.path == IN_THE_CELL

    @property
    def recording(self) -> Recording:
        return self.translated.recording

    @property
    def holds(self) -> bool:
        """Whether nothing has changed that would have it asked again."""
        return not any(each.decisive for each in self.comparison.differences)


class Candidates:
    """Finds and ranks one question's recordings, on its job's thread.

    `left_behind` are the variables that set-aside turns have left in the kernel.
    """

    def __init__(self, attempt: Attempt, history: History, left_behind: Set[str]) -> None:
        self._attempt = attempt
        self._question = attempt.question
        self._owner = attempt.owner
        self._earlier_turns = history.turns
        earlier = history.earlier
        previous = earlier[-1].digest if earlier else ""
        # An earlier format's key for a question took in the turn before it.
        self._keys = [self._question.key, former_question(self._question.identity, previous)]
        self._present = Present(
            given=self._question.attached.inputs.keys(),
            fingerprint=cache(self._fingerprint),
            compare=attempt.workspace.compare,
            history=earlier,
            left_behind=set(left_behind),
            never_live=self._question.replay == "only",
            binds=self._question.binds,
        )

    @property
    def best(self) -> Candidate | None:
        return self._ranked[0] if self._ranked else None

    @cached_property
    def files(self) -> Listing | None:
        """The stored recordings, or None if recording is off. A turn lists them only once."""
        return self._question.store.listing() if self._question.store else None

    def mends_since(self, recording: Recording) -> Mends:
        """The changes to cells that this recording's turn and later ones have made.

        They are read from the files, and from the recordings that any cell carries.
        """
        workspace = self._attempt.workspace
        store = self._question.store
        texts = workspace.carried(by_any_cell=True)
        carried = [read_carried(text, warn=lambda _: None) for text in texts]
        work_of_turns = [work_of(stored.recording) for stored in carried if stored]
        if store:
            work_of_turns += store.work()
        return Mends(work_of_turns, recording, workspace.code_above())

    def why_none(self) -> str:
        """Why no recording fits, in words for the user. It is empty for a question that is new."""
        files = self.files
        if not files:
            return ""
        prompt = self._question.prompt
        cell = self._owner.cell
        of_the_prompt = files.of_cell(prompt, cell) if cell else files.of_prompt(prompt)
        if self._unused(of_the_prompt):
            return "an option, or the conversation before it, changed"
        if cell and self._unused(files.of_owner(self._owner)):
            return "the prompt changed"
        return ""

    def superseded(self) -> set[Path]:
        """The files that a new answer replaces. If kept, they might replay in its place."""
        paths = {each.stored.path for each in self._ranked if self._is_replaced_own(each)}
        best = self.best
        if best and self._is_replaced_moved(best):
            paths.add(best.stored.path)
        return paths - {IN_THE_CELL}  # That stands for a carried recording, which has no file.

    def _is_replaced_own(self, candidate: Candidate) -> bool:
        """Whether it is of this very turn of the asking cell, and a new answer replaces it.

        One that holds or is settled could replay in the new answer's place. Any other is kept in
        case its inputs return, unless a cell is asked afresh.
        """
        recording = candidate.recording
        if candidate.kinship != Kinship.OWN or recording.occurrence != self._owner.occurrence:
            return False
        is_asked_afresh = self._question.fresh and bool(self._owner.cell)
        return candidate.holds or recording.is_settled or is_asked_afresh

    def _is_replaced_moved(self, candidate: Candidate) -> bool:
        """Whether it is the asking cell's under a former id, and a new answer replaces it."""
        if candidate.kinship != Kinship.MOVED or not self._owner.cell:
            return False
        return candidate.holds or self._question.fresh

    def _unused(self, paths: list[Path]) -> set[Path]:
        """Those of these recordings that do not already answer an earlier turn."""
        return {path for path in paths if path not in self._used_paths}

    @cached_property
    def _used_paths(self) -> set[Path | None]:
        return {each.recording for each in self._earlier_turns}

    @cached_property
    def _used_times(self) -> set[str | None]:
        """When the earlier turns were recorded. That identifies a recording in any copy."""
        return {each.turn.recorded for each in self._earlier_turns}

    @cached_property
    def _ranked(self) -> list[Candidate]:
        """The candidates, with the best first."""
        store = self._question.store
        candidates = self._gather(store, self.files) if store and self.files else []
        own = [each for each in candidates if each.kinship == Kinship.OWN]
        if self._owner.cell and own:  # A cell that has answers of its own takes no other cell's.
            candidates = own
        newest_first = sorted(candidates, key=lambda each: each.recording.recorded, reverse=True)
        if newest_first and newest_first[0].recording.is_settled:
            return newest_first  # An older recording must not override an edit or an undo.
        return sorted(newest_first, key=_distance)

    def _gather(self, store: RecordingStore, files: Listing) -> list[Candidate]:
        """Read and judge the recordings of this question that no earlier turn has used.

        Other cells' files are read only if none of the cell's own fits exactly. Carried recordings
        are added unless they are copies of those files.
        """
        paths = self._unused(files.of_prompt(self._question.prompt, *self._keys))
        own_paths = {path for path in paths if store.is_of(path, self._owner)}
        candidates = self._judged(self._read(own_paths), store)
        if all(each.comparison.differences for each in candidates):
            candidates += self._judged(self._read(paths - own_paths), store)
        times_of_files = {each.recording.recorded for each in candidates}
        only_in_the_cell = [
            each for each in self._carried if each.recording.recorded not in times_of_files
        ]
        return candidates + self._judged(only_in_the_cell, store)

    @cached_property
    def _carried(self) -> list[Stored]:
        """The recordings in the asking cell's metadata."""
        read = (
            read_carried(each, self._attempt.warn) for each in self._attempt.workspace.carried()
        )
        return [each for each in read if each]

    def _read(self, paths: set[Path]) -> list[Stored]:
        read = (read_recording(path, self._attempt.warn) for path in paths)
        return [each for each in read if each]

    def _judged(self, read: list[Stored], store: RecordingStore) -> list[Candidate]:
        """Make candidates of the unused recordings of this question that may be this cell's.

        They are compared with the present on the main thread.
        """
        of_the_question = [
            each
            for each in read
            if each.recording.question in self._keys
            if each.recording.recorded not in self._used_times
        ]
        if not of_the_question:
            return []

        def judge_all() -> list[Candidate]:
            rivals = self._attempt.workspace.other_cells_with(self._question.prompt)
            judged = (self._candidate(each, store, rivals) for each in of_the_question)
            return [each for each in judged if each]

        job = self._attempt.job
        return job.wait(job.on_main(judge_all))

    def _candidate(
        self, stored: Stored, store: RecordingStore, rivals: Set[str]
    ) -> Candidate | None:
        """Judge one recording. Returns None if it is probably not the asking cell's.

        `rivals` are the other cells that have the same prompt.
        """
        kinship = self._kinship_of(stored.recording, store, rivals)
        if kinship is None:
            return None
        today = self._with_todays_fingerprints(stored.recording)
        candidate = Candidate(stored, today, kinship, judge(today.recording, self._present))
        has_familiar_cells = candidate.comparison.familiar  # Some code that it saw is unchanged.
        if kinship == Kinship.UNSURE and not has_familiar_cells:
            return None
        return None if self._may_be_another_cells(candidate) else candidate

    def _kinship_of(
        self, recording: Recording, store: RecordingStore, rivals: Set[str]
    ) -> Kinship | None:
        """How a recording is related to the asking cell, or None if it is not.

        One that the cell carries is its own, unless a rival made it or the notebook is a copy.
        """
        kinship = self._owner.kinship(recording, store.folder, rivals)
        is_carried = recording.recorded in {each.recording.recorded for each in self._carried}
        if is_carried and recording.cell not in rivals and kinship != Kinship.COPIED:
            return Kinship.OWN
        return kinship

    def _with_todays_fingerprints(self, recording: Recording) -> Translated:
        """Make a recording comparable with the present, even if it is of an earlier format."""
        day = datetime.fromisoformat(recording.recorded).astimezone().date()
        workspace = self._attempt.workspace
        former = workspace.former_fingerprints(self._question.attached, recording.format, day)
        return translated(recording, self._question.key, self._present, former)

    def _may_be_another_cells(self, candidate: Candidate) -> bool:
        """Whether a recording made under another cell id is too doubtful to be replayed here.

        The cell may have been cut and pasted, but the same words may also be a new request.
        """
        has_moved = candidate.kinship in (Kinship.MOVED, Kinship.UNSURE)
        if not (has_moved and self._owner.cell and candidate.recording.cell):
            return False
        # A pasted cell would have brought a settled turn along in its metadata.
        is_settled = candidate.recording.is_settled and candidate.stored.is_in_current_format
        return is_settled or not candidate.holds

    def _fingerprint(self, read: Input) -> str:
        """The present fingerprint of something that a recorded turn read."""
        if read == APPROVAL_MODE:
            return self._question.approve
        if read.kind == InputKind.FILE:
            return file_fingerprint(self._attempt.folder / read.name)
        return self._question.attached.inputs.get(read) or self._attempt.workspace.fingerprint(read)


def _distance(candidate: Candidate) -> float:
    """How far a recording is from the present. One that no longer holds comes last."""
    return len(candidate.comparison.differences) if candidate.holds else math.inf
