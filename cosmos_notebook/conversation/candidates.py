"""The recordings that might answer a question, each judged against the present."""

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
from ..recordings.store import RecordingStore, Stored, read_recording
from ..recordings.upgrading import Translated, former_question, translated
from ..tools.inputs import APPROVAL_MODE, Input, InputKind
from ..tools.workspace import Comparison
from .attempt import Attempt
from .history import History


@dataclass(frozen=True)
class Candidate:
    stored: Stored
    translated: Translated
    kinship: Kinship
    found: Comparison

    @property
    def is_carried(self) -> bool:
        return self.stored.path == IN_THE_CELL

    @property
    def recording(self) -> Recording:
        return self.translated.recording

    @property
    def holds(self) -> bool:
        return not any(each.decisive for each in self.found.differences)


class Candidates:
    """It lives on its job's thread. `left_behind` are the variables of set-aside turns."""

    def __init__(self, attempt: Attempt, history: History, left_behind: Set[str]) -> None:
        self._attempt = attempt
        self._question = attempt.question
        self._owner = attempt.owner
        self._used = {each.recording for each in history.turns}
        self._used_stamps = {each.turn.recorded for each in history.turns}
        earlier = history.earlier
        previous = earlier[-1].digest if earlier else ""
        self._keys = [self._question.key, former_question(self._question.identity, previous)]
        self._present = Present(
            self._question.attached.inputs.keys(),
            cache(self._fingerprint),
            attempt.workspace.compare,
            earlier,
            set(left_behind),
            never_live=self._question.replay == "only",
            binds=self._question.binds,
        )

    @property
    def best(self) -> Candidate | None:
        return self._ranked[0] if self._ranked else None

    def mends_since(self, recording: Recording) -> Mends:
        workspace = self._attempt.workspace
        store = self._question.store
        carried = (
            read_carried(each, lambda _: None) for each in workspace.carried(by_any_cell=True)
        )
        work = [work_of(each.recording) for each in carried if each]
        work += store.work() if store else []
        return Mends(work, recording, workspace.code_above())

    def why_none(self) -> str:
        """Empty for a question that is new."""
        store = self._question.store
        if not store:
            return ""
        prompt = self._question.prompt
        cell = self._owner.cell
        alike = store.of_cell(prompt, cell) if cell else store.of_prompt(prompt)
        if set(alike) - self._used:
            return "an option, or the conversation before it, changed"
        if cell and set(store.of_owner(self._owner)) - self._used:
            return "the prompt changed"
        return ""

    def superseded(self) -> set[Path]:
        """What a new answer replaces, or one that was turned down could come back."""
        fresh = self._question.fresh
        cell = self._owner.cell
        paths = {
            each.stored.path
            for each in self._ranked
            if each.kinship == Kinship.OWN and each.recording.occurrence == self._owner.occurrence
            if each.holds or each.recording.is_settled or (fresh and cell)
        }
        best = self.best
        if best and best.kinship == Kinship.MOVED and cell and (best.holds or fresh):
            paths.add(best.stored.path)
        return paths - {IN_THE_CELL}

    @cached_property
    def _ranked(self) -> list[Candidate]:
        """The best first. A cell that has answers of its own takes no other cell's."""
        if not (store := self._question.store):
            return []
        paths = set(store.of_prompt(self._question.prompt, *self._keys)) - self._used
        own = {path for path in paths if store.is_of(path, self._owner)}
        found = self._judged(self._read(own), store)
        if all(each.found.differences for each in found):
            found += self._judged(self._read(paths - own), store)
        known = {each.recording.recorded for each in found} | self._used_stamps
        found += self._judged(
            [s for s in self._carried if s.recording.recorded not in known], store
        )
        if self._owner.cell and any(each.kinship == Kinship.OWN for each in found):
            found = [each for each in found if each.kinship == Kinship.OWN]
        found.sort(key=lambda each: each.recording.recorded, reverse=True)
        if found and found[0].recording.is_settled:
            return found
        return sorted(found, key=_distance)

    @cached_property
    def _carried(self) -> list[Stored]:
        read = (
            read_carried(each, self._attempt.warn) for each in self._attempt.workspace.carried()
        )
        return [each for each in read if each]

    def _read(self, paths: set[Path]) -> list[Stored]:
        read = (read_recording(path, self._attempt.warn) for path in paths)
        return [each for each in read if each]

    def _judged(self, read: list[Stored], store: RecordingStore) -> list[Candidate]:
        def judge_all() -> list[Candidate]:
            rivals = self._attempt.workspace.other_cells_with(self._question.prompt)
            judged = (self._candidate(each, store, rivals) for each in of_the_question)
            return [each for each in judged if each]

        of_the_question = [each for each in read if each.recording.question in self._keys]
        job = self._attempt.job
        return job.wait(job.on_main(judge_all)) if of_the_question else []

    def _candidate(
        self, stored: Stored, store: RecordingStore, rivals: Set[str]
    ) -> Candidate | None:
        recording = stored.recording
        kinship = self._owner.kinship(recording, store.folder, rivals)
        in_this_cell = recording.recorded in {each.recording.recorded for each in self._carried}
        if in_this_cell and recording.cell not in rivals and kinship != Kinship.COPIED:
            kinship = Kinship.OWN
        if kinship is None:
            return None
        day = datetime.fromisoformat(recording.recorded).astimezone().date()
        workspace = self._attempt.workspace
        former = workspace.former_fingerprints(self._question.attached, recording.format, day)
        today = translated(recording, self._question.key, self._present, former)
        candidate = Candidate(stored, today, kinship, judge(today.recording, self._present))
        if kinship == Kinship.UNSURE and not candidate.found.familiar:
            return None
        return None if self._may_be_another_cells(candidate) else candidate

    def _may_be_another_cells(self, candidate: Candidate) -> bool:
        """The same words, typed into a new cell, may be a new request."""
        has_moved = candidate.kinship in (Kinship.MOVED, Kinship.UNSURE)
        if not (has_moved and self._owner.cell and candidate.recording.cell):
            return False
        # It would have travelled with its cell.
        is_settled = candidate.recording.is_settled and candidate.stored.is_of_today
        return is_settled or not candidate.holds

    def _fingerprint(self, read: Input) -> str:
        if read == APPROVAL_MODE:
            return self._question.approve
        if read.kind == InputKind.FILE:
            return file_fingerprint(self._attempt.folder / read.name)
        return self._question.attached.inputs.get(read) or self._attempt.workspace.fingerprint(read)


def _distance(candidate: Candidate) -> float:
    return len(candidate.found.differences) if candidate.holds else math.inf
