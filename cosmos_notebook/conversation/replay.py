"""Answers a question from its recording, under a mark where that may not be current."""

from collections.abc import Set
from dataclasses import replace
from functools import partial

from ..client.turn import Notice, ToolCall
from ..errors import TurnFailed
from ..jobs.dialog import Verdict
from ..recordings.ownership import place_of
from ..recordings.recording import Recording
from ..text import cut_middle, some_of
from ..tools.approval import approval_dialog
from ..tools.policy import NOBODY_TO_APPROVE
from ..tools.previews import diff
from ..tools.wording import call_subject
from ..tools.workspace import Difference
from .candidates import Candidate
from .question import Attempt

OUT_OF_DATE = "May be out of date"
_ADVICE = "Add --fresh to ask again, or run %auggie accept to keep it as current."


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
    """It lives on its job's thread. `ran` has what this kernel has already answered.

    Afterwards `doubts` are the reasons for its `mark`, and `results` what its calls gave now.
    """

    def __init__(self, attempt: Attempt, candidate: Candidate, ran: Set[str]) -> None:
        self._attempt = attempt
        self._job = attempt.job
        self._question = attempt.question
        self._stored = candidate.stored
        self._recording = candidate.stored.recording
        self._ran = ran
        self._only = self._question.replay == "only"
        self._may_mark = not self._question.binds and self._question.replay != "strict"
        self.doubts = list(candidate.found.differences)
        self.results = dict(self._recording.results)
        self.mark: Notice | None = None
        # With no model to fall back on, nothing may be written or run that was so before.
        skipped = self._recording.acted if self._only else []
        self._calls = {at: c for at, c in self._recording.calls.items() if at not in skipped}

    def run(self) -> None:
        """Fill the job's turn, or raise NoReplay."""
        job = self._job
        turn = self._job.turn
        recording = self._recording
        self._check()
        self._approve()
        self._attempt.effects.recording_format = recording.format
        before = dict(vars(turn))
        try:
            recording.fill(turn)
            turn.activity = "Replaying"
            turn.blocks += before["blocks"]
            self._run_calls()
            collector = self._attempt.collector
            if collector and not job.wait(job.on_main(partial(collector.take_text, turn.text))):
                raise NoReplay(f"the recorded answer is no longer a valid {collector.wanted.name}")
        except BaseException:
            vars(turn).update(before)  # A half-checked answer must not stay on screen.
            raise
        if recording.unrepeatable:
            again = " Its Python ran again." * any(c.name == "python" for c in self._calls.values())
            again = "" if self._only else f"{again} Run the cell again to ask anew."
            words = f"Not repeated: when recorded, this turn {recording.unrepeatable}.{again}"
            turn.blocks.insert(0, Notice(words, "warning"))
            if self._only and (unset := {*recording.bound} - self._attempt.effects.bound):
                turn.footnotes.append(f"These variables were not set: {', '.join(sorted(unset))}.")
        if self.doubts:
            self.mark = out_of_date(self.doubts, _ADVICE)
            turn.blocks.insert(0, self.mark)
        if not self._stored.signed:
            turn.footnotes.append("The recording was not made here, or has been altered.")
        turn.status = "completed"

    def _check(self) -> None:
        recording = self._recording
        if recording.unrepeatable and not (self._only or self._may_keep_unrepeated(recording)):
            raise NoReplay(f"last time it {recording.unrepeatable}")
        if self.doubts and not self._may_mark:
            raise NoReplay(some_of(each.what for each in self.doubts))
        if "calls" in recording.masked or ("answer" in recording.masked and self._question.binds):
            raise NoReplay("a secret in it was masked when it was recorded")
        if missing := {call.name for call in self._calls.values()} - self._attempt.tools.keys():
            raise NoReplay(f"the tool {min(missing)} is not available")

    def _may_keep_unrepeated(self, recording: Recording) -> bool:
        folder = self._attempt.folder
        return (
            self._may_mark
            and self._job.view.attended
            and recording.recorded not in self._ran
            and self._stored.signed
            and recording.place == place_of(folder)
            and all((folder / name).exists() for name in recording.written)
        )

    def _approve(self) -> None:
        """Ask about every call before the first one runs."""
        attempt = self._attempt
        job = self._job
        previews = [p for call in self._calls.values() if (p := attempt.preview(call))]
        if any(attempt.decide(each) == "deny" for each in previews):
            raise NoReplay("its recording runs code, and this turn is read-only")
        # The cell's own flags are its author's, who may not be the one that runs it.
        to_be_shown = ("ask", "allow") if job.view.attended else ("ask",)
        previews = [p for p in previews if p.rights and attempt.decide(p) in to_be_shown]
        if self._stored.signed or not previews:
            return
        if not job.view.attended:
            what = "Code in a recording that was not made here, or has been altered,"
            advice = " `%auggie trust` shows the code and signs it."
            raise TurnFailed(NOBODY_TO_APPROVE.format(what=what) + advice)
        caution = "This comes from a recording that was not made here, or was altered."
        verdict = job.ask(approval_dialog(previews, caution))
        if not isinstance(verdict, Verdict) or not verdict.allowed:
            raise NoReplay("you denied the code in its recording")
        attempt.grant(verdict, previews)

    def _run_calls(self) -> None:
        job = self._job
        recording = self._recording
        for place, recorded in self._calls.items():
            shown = job.turn.blocks[place]
            assert isinstance(shown, ToolCall)
            call = replace(recorded) if shown.code else shown
            then = shown.output
            self.results[place] = job.wait(self._attempt.start(call)).digest(recording.format)
            # Format 1 has another wording of these, and the variable among its inputs.
            reworded = recording.format == 1 and call.name == "inspect"
            if self.results[place] == recording.results[place] or reworded:
                continue
            what = f"a replayed {call.name} call gave a different result"
            if call.name == "inspect" and not call.arguments.get("name"):
                what = "the list of variables changed"
            if call.status == "failed" and recorded.status == "done":  # Later calls count on it.
                raise NoReplay(f"a replayed {call.name} call failed")
            if not self._may_mark or (self._only and call.name != "inspect"):
                raise NoReplay(what)
            change = (
                "Its figure or its data differ." if then == call.output else diff(then, call.output)
            )
            detail = f"{call_subject(call)}\n{cut_middle(change, 2000)}".strip()
            self.doubts.append(Difference(what, False, detail))


def out_of_date(differences: list[Difference], advice: str) -> Notice:
    parts = [f"{d.what[0].upper()}{d.what[1:]}.\n{d.detail}".strip() for d in differences[:20]]
    why = some_of((each.what for each in differences), 2)
    return Notice(f"{OUT_OF_DATE}: {why}.", "warning", detail="\n\n".join([*parts, advice]))
