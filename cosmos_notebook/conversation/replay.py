"""Answers a question from its recording, as far as the replay rule lets it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial

from ..errors import TurnFailed
from ..masking.files import learn_from_file
from ..recordings.judgement import EarlierTurn
from ..recordings.ownership import place_of
from ..recordings.recording import Recording
from ..recordings.rule import AskAgain, Circumstances, Keep, calls_to_repeat, changed_result, rule
from ..text import some_of
from ..tools.approval import approval_dialog
from ..tools.inputs import InputKind
from ..tools.policy import NOBODY_TO_APPROVE
from ..tools.workspace import Difference
from ..turns.actions import RunsPython
from ..turns.dialogs import Verdict
from ..turns.turn import Mark, Notice, ToolCall
from .attempt import Attempt
from .candidates import Candidate

_ADVICE = "Add --fresh to ask again, or run %auggie accept to keep it as current."
_UNSIGNED = "This comes from a recording that was not made here, or was altered."


class NoReplay(Exception):
    """The turn must be live. The message says why, unless the question is new."""

    @property
    def refusal(self) -> str:
        why = str(self) or "it has no recording"
        return (
            f"COSMOS_REPLAY=only, and this turn cannot replay: {why}. "
            "Run it with a model, and keep the .auggie folder with the notebook."
        )


class Replay:
    """It lives on its job's thread."""

    def __init__(self, attempt: Attempt, candidate: Candidate, *, ran_here: bool) -> None:
        self._attempt = attempt
        self._job = attempt.job
        self._mode = attempt.question.replay
        self._candidate = candidate
        self._recording = candidate.recording
        self._ran_here = ran_here
        self._calls = calls_to_repeat(self._recording, self._mode)
        self._differences = list(candidate.found.differences)
        self._results: dict[int, str] = {}

    def run(self) -> None:
        """Fill the job's turn, or raise NoReplay."""
        turn = self._job.turn
        self._rule()
        self._approve()
        before = dict(vars(turn))
        try:
            self._recording.fill(turn)
            turn.activity = "Replaying"
            turn.blocks += before["blocks"]
            self._learn_secrets()
            for place, call in self._calls.items():
                self._repeat(place, call)
            self._take_answer()
        except BaseException:
            vars(turn).update(before)  # A half-checked answer must not stay on screen.
            raise
        turn.blocks = [*map(self._notice_of, self._rule().marks), *turn.blocks]
        turn.footnotes += self._footnotes()
        turn.status = "completed"

    def as_replayed(self, history: Sequence[EarlierTurn]) -> Recording:
        """The recording, as if it had been made here and now."""
        now = {
            "history": [each.tag for each in history],
            "seen": self._candidate.found.seen or self._attempt.workspace.seen(),
            "results": self._recording.results | self._results,
        }
        return self._recording.model_copy(update=now | asdict(self._attempt.owner))

    def _rule(self) -> Keep:
        binds = self._attempt.question.binds
        now = Circumstances(self._mode, binds, self._differences, self._deeds_stand)
        ruling = rule(self._recording, now)
        if isinstance(ruling, AskAgain):
            raise NoReplay(ruling.reason)
        return ruling

    @cached_property
    def _deeds_stand(self) -> bool:
        folder = self._attempt.folder
        return (
            self._job.view.attended
            and not self._ran_here
            and self._candidate.stored.signed
            and self._recording.place == place_of(folder)
            and all((folder / name).exists() for name in self._recording.written)
        )

    def _approve(self) -> None:
        """Ask about every call before the first one runs."""
        attempt = self._attempt
        if missing := {call.name for call in self._calls.values()} - attempt.tools.keys():
            raise NoReplay(f"the tool {min(missing)} is not available")
        previews = [attempt.preview(call) for call in self._calls.values()]
        needed = [each for each in previews if each and each.rights]
        decisions = {attempt.decide(each) for each in needed}
        if "deny" in decisions:
            raise NoReplay("its recording runs code, and this turn is read-only")
        if self._candidate.stored.signed or not needed:
            return
        # Even under `auto`, since a cell's flags are its author's, who may not be the one here.
        if self._job.view.attended:
            verdict = self._job.ask(approval_dialog(needed, _UNSIGNED))
            if not isinstance(verdict, Verdict) or not verdict.allowed:
                raise NoReplay("you denied the code in its recording")
            attempt.grant(verdict, needed)
        elif "ask" in decisions:
            what = "Code in a recording that was not made here, or has been altered,"
            advice = " `%auggie trust` shows the code and signs it."
            raise TurnFailed(NOBODY_TO_APPROVE.format(what=what) + advice)

    def _learn_secrets(self) -> None:
        """Those in the files that the turn read, since its code may print them again."""
        for read in self._recording.inputs if self._calls else ():
            if read.kind == InputKind.FILE:
                learn_from_file(self._attempt.folder / read.name, self._attempt.workspace.mask)

    def _repeat(self, place: int, recorded: ToolCall) -> None:
        job = self._job
        shown = job.turn.blocks[place]
        assert isinstance(shown, ToolCall)
        then = replace(shown)
        call = replace(recorded) if shown.code else shown  # A cell's run goes on showing as that.
        outcome = job.wait(self._attempt.start(call))
        self._results[place] = outcome.digest
        result = job.wait(job.on_main(lambda: self._candidate.translated.digest_of(call, outcome)))
        if result != self._recording.results[place]:
            self._differences.append(changed_result(then, call, self._mode))
            self._rule()

    def _take_answer(self) -> None:
        job = self._job
        collector = self._attempt.collector
        if collector and not job.wait(job.on_main(partial(collector.take_text, job.turn.text))):
            raise NoReplay(f"the recorded answer is no longer a valid {collector.wanted.name}")

    def _notice_of(self, mark: Mark) -> Notice:
        if mark == Mark.OUT_OF_DATE:
            return out_of_date(self._differences, _ADVICE)
        words = f"{mark}: when recorded, this turn {self._recording.unrepeatable}."
        if self._mode != "only":
            if any(isinstance(call.action, RunsPython) for call in self._calls.values()):
                words += " Its Python ran again."
            words += " Run the cell again to ask anew."
        return Notice(words, "warning", mark=mark)

    def _footnotes(self) -> Iterator[str]:
        unset = set(self._recording.bound) - self._attempt.effects.changes.bound
        if unset and self._recording.unrepeatable and self._mode == "only":
            yield f"These variables were not set: {', '.join(sorted(unset))}."
        if not self._candidate.stored.signed:
            yield "The recording was not made here, or has been altered."


def out_of_date(differences: Sequence[Difference], advice: str) -> Notice:
    parts = [f"{d.what[0].upper()}{d.what[1:]}.\n{d.detail}".strip() for d in differences[:20]]
    why = some_of((each.what for each in differences), 2)
    mark = Mark.OUT_OF_DATE
    return Notice(f"{mark}: {why}.", "warning", detail="\n\n".join([*parts, advice]), mark=mark)
