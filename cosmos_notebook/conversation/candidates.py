"""The recordings that might answer a question, each judged against the present."""

from collections.abc import Set
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from ..digests import file_fingerprint
from ..recordings.judgement import Present, judge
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
        )

    @property
    def best(self) -> Candidate | None:
        return self._ranked[0] if self._ranked else None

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
            if each.holds or (fresh and cell)
        }
        best = self.best
        if best and best.kinship == Kinship.MOVED and cell and (best.holds or fresh):
            paths.add(best.stored.path)
        return paths

    @cached_property
    def _ranked(self) -> list[Candidate]:
        """The best first. A cell that has answers of its own takes no other cell's."""
        if not (store := self._question.store):
            return []
        paths = set(store.of_prompt(self._question.prompt, *self._keys)) - self._used
        own = {path for path in paths if store.is_of(path, self._owner)}
        found = self._judged(own, store)
        if all(each.found.differences for each in found):
            found += self._judged(paths - own, store)
        if self._owner.cell and any(each.kinship == Kinship.OWN for each in found):
            found = [each for each in found if each.kinship == Kinship.OWN]
        found.sort(key=lambda each: each.recording.recorded, reverse=True)
        return sorted(found, key=lambda each: (not each.holds, len(each.found.differences)))

    def _judged(self, paths: set[Path], store: RecordingStore) -> list[Candidate]:
        def judge_all() -> list[Candidate]:
            rivals = self._attempt.workspace.other_cells_with(self._question.prompt)
            judged = (self._candidate(each, store, rivals) for each in readable)
            return [each for each in judged if each]

        read = (read_recording(path, self._attempt.warn) for path in paths)
        readable = [each for each in read if each and each.recording.question in self._keys]
        job = self._attempt.job
        return job.wait(job.on_main(judge_all)) if readable else []

    def _candidate(
        self, stored: Stored, store: RecordingStore, rivals: Set[str]
    ) -> Candidate | None:
        kinship = self._owner.kinship(stored.recording, store.folder, rivals)
        if kinship is None:
            return None
        former = self._attempt.workspace.former_fingerprints(self._question.attached)
        today = translated(stored.recording, self._question.key, self._present, former)
        found = judge(today.recording, self._present)
        if kinship == Kinship.UNSURE and not found.familiar:
            return None
        return Candidate(stored, today, kinship, found)

    def _fingerprint(self, read: Input) -> str:
        if read == APPROVAL_MODE:
            return self._question.approve
        if read.kind == InputKind.FILE:
            return file_fingerprint(self._attempt.folder / read.name)
        return self._question.attached.inputs.get(read) or self._attempt.workspace.fingerprint(read)
