"""The recordings that might answer a question, each judged against the present."""

from collections.abc import Set
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

from ..recordings.judgement import Present, judge
from ..recordings.ownership import Kinship
from ..recordings.store import Stored, read_recording
from ..text import some_of
from ..tools.effects import ABSENT, READ_ONLY_INPUT, file_fingerprint
from ..tools.workspace import Comparison
from .history import History
from .question import Attempt


@dataclass
class Candidate:
    stored: Stored
    kinship: Kinship
    found: Comparison

    @property
    def holds(self) -> bool:
        return not any(each.decisive for each in self.found.differences)

    @property
    def changes(self) -> str:
        return some_of(d.what for d in self.found.differences if d.decisive or self.holds)


class Candidates:
    """It lives on its job's thread. `rewound` are the variables that set-aside turns have left."""

    def __init__(self, attempt: Attempt, history: History, rewound: Set[str]) -> None:
        self._attempt = attempt
        self._question = attempt.question
        self._store = attempt.question.store
        self._used = {each.recording for each in history.turns}
        self._keys = [
            self._question.key_after(),
            self._question.key_after(history.turns[-1].digest if history.turns else ""),
        ]
        self._old_inputs = cache(self._question.old_inputs)
        self._present = Present(
            self._question.inputs.keys(),
            cache(self._fingerprint),
            attempt.workspace.compare,
            history.digests,
            set(rewound),
            never_live=self._question.replay == "only",
        )

    @cached_property
    def ranked(self) -> list[Candidate]:
        """The best first. A cell that has answers of its own takes no other cell's."""
        if not (store := self._store):
            return []
        paths = [
            p for p in store.of_prompt(self._question.prompt, *self._keys) if p not in self._used
        ]
        own = [path for path in paths if store.is_of(path, self._attempt.owner)]
        found = self._judged(own)
        if not any(each.holds and not each.found.differences for each in found):
            found += self._judged([path for path in paths if path not in own])
        if self._attempt.owner.cell and any(each.kinship == Kinship.OWN for each in found):
            found = [each for each in found if each.kinship == Kinship.OWN]
        found.sort(key=lambda each: each.stored.recording.recorded, reverse=True)
        return sorted(found, key=lambda each: (not each.holds, len(each.found.differences)))

    def why_none(self) -> str:
        """Empty for a question that is new."""
        store = self._store
        owner = self._attempt.owner
        prompt = self._question.prompt
        if self.ranked:
            return self.ranked[0].changes
        if not store:
            return ""
        alike = store.of_cell(prompt, owner.cell) if owner.cell else store.of_prompt(prompt)
        if set(alike) - self._used:
            return "an option, or the conversation before it, changed"
        return (
            "the prompt changed" if owner.cell and set(store.of_owner(owner)) - self._used else ""
        )

    def superseded(self) -> set[Path]:
        """What a new answer replaces, or one that was turned down could come back."""
        owner = self._attempt.owner
        fresh = self._question.fresh
        paths = {
            each.stored.path
            for each in self.ranked
            if each.kinship == Kinship.OWN and each.stored.recording.occurrence == owner.occurrence
            if each.holds or (fresh and owner.cell)
        }
        best = self.ranked[0] if self.ranked else None
        if best and best.kinship == Kinship.MOVED and owner.cell and (best.holds or fresh):
            paths.add(best.stored.path)
        return paths

    def _judged(self, paths: list[Path]) -> list[Candidate]:
        attempt = self._attempt
        store = self._store
        read = [s for path in paths if (s := read_recording(path, attempt.warn))]
        if not (store and read):
            return []

        def judge_one(stored: Stored, rivals: Set[str]) -> Candidate | None:
            kinship = attempt.owner.kinship(stored.recording, store.folder, rivals)
            if kinship is None or stored.recording.question not in self._keys:
                return None
            found = judge(stored.recording, self._present)
            return (
                Candidate(stored, kinship, found)
                if kinship < Kinship.UNSURE or found.familiar
                else None
            )

        def judge_all() -> list[Candidate]:
            rivals = attempt.workspace.other_cells_with(self._question.prompt)
            return list(filter(None, map(partial(judge_one, rivals=rivals), read)))

        return attempt.job.wait(attempt.job.on_main(judge_all))

    def _fingerprint(self, key: str, recording_format: int) -> str:
        question = self._question
        if key in question.inputs:
            return (self._old_inputs() if recording_format == 1 else question.inputs)[key]
        if key == READ_ONLY_INPUT:
            return question.approve
        if key.startswith("file "):
            return file_fingerprint(self._attempt.folder / key.removeprefix("file "))
        if key.startswith(("reference ", "image ")):
            return ABSENT
        return self._attempt.workspace.fingerprint(key, recording_format)
