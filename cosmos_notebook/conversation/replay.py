"""Answers a question from its recording, where that is still the same answer."""

from functools import cache, cached_property, partial

from ..client.turn import ToolCall
from ..errors import TurnFailed
from ..jobs.dialog import Dialog, Verdict
from ..jobs.job import Cancelled
from ..recordings.judgement import changed_inputs
from ..recordings.recording import Recording
from ..recordings.store import Stored
from ..tools.approval import approval_dialog
from ..tools.effects import READ_ONLY_INPUT, file_fingerprint
from ..tools.policy import NOBODY_TO_APPROVE
from ..tools.wording import call_subject
from .question import Attempt

_KEEP, _ASK_AGAIN = "Keep the recorded answer", "Ask again"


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
    """It lives on its job's thread. `rewound` are the variables that set-aside turns have left."""

    def __init__(self, attempt: Attempt, rewound: set[str]) -> None:
        self.attempt, self._job, self._question = attempt, attempt.job, attempt.question
        self._inputs = attempt.briefing.inputs | self._question.inputs
        self._rewound = rewound
        self._only = self._question.replay == "only"
        self._fingerprint = cache(self._fingerprint_now)

    @property
    def matches(self) -> list[Stored]:
        """The recordings of this question on the present inputs, newest first."""
        return [stored for stored, changed in self._candidates if not changed]

    def run(self) -> Stored:
        """Fill the job's turn from a recording, or raise NoReplay."""
        job, turn = self._job, self._job.turn
        stored = self._match()
        recording = stored.recording
        self._check_repeatable(recording)
        self._approve(stored)
        before = dict(vars(turn))
        try:
            recording.fill(turn)
            turn.activity = "Replaying"
            turn.blocks += before["blocks"]
            self._run_calls(recording)
            collector = self.attempt.collector
            if collector and not job.wait(job.on_main(partial(collector.take_text, turn.text))):
                raise NoReplay(f"the recorded answer is no longer a valid {collector.wanted.name}")
        except BaseException:
            vars(turn).update(before)  # A half-checked answer must not stay on screen.
            raise
        if recording.unrepeatable:
            turn.footnotes.append(
                f"Not repeated: when recorded, this turn {recording.unrepeatable}."
            )
            if unset := ", ".join(sorted({*recording.bound} - self.attempt.effects.bound)):
                turn.footnotes.append(f"So these variables were not set: {unset}.")
        if not stored.signed:
            turn.footnotes.append("The recording was not made here, or has been altered.")
        turn.status = "completed"
        return stored

    @cached_property
    def _candidates(self) -> list[tuple[Stored, list[str]]]:
        question, job, attempt = self._question, self._job, self.attempt
        store, now = (
            question.store,
            (self._inputs.keys(), self._fingerprint, self._rewound, self._only),
        )
        found = (
            store.find(question.prompt, attempt.key, question.cell, attempt.warn) if store else []
        )
        return [
            (s, job.wait(job.on_main(partial(changed_inputs, s.recording, *now)))) for s in found
        ]

    def _match(self) -> Stored:
        if self.matches:
            return self.matches[0]
        if not self._candidates:
            question = self._question
            known = question.store and question.store.knows_prompt(question.prompt, question.cell)
            raise NoReplay("the conversation before it, or an option, changed" if known else "")
        nearest = min((changed for _, changed in self._candidates), key=len)
        more = f" and {len(nearest) - 5} more" if len(nearest) > 5 else ""
        raise NoReplay(f"{', '.join(nearest[:5])}{more} changed")

    def _fingerprint_now(self, key: str) -> str:
        if known := self._inputs.get(key) or self.attempt.briefing.possible_inputs.get(key):
            return known
        if key == READ_ONLY_INPUT:
            return self._question.approve
        if key.startswith("file "):
            return file_fingerprint(self.attempt.folder / key.removeprefix("file "))
        return self.attempt.workspace.fingerprint(key)

    def _check_repeatable(self, recording: Recording) -> None:
        if recording.unrepeatable and not self._only:
            raise NoReplay(f"last time it {recording.unrepeatable}")
        if "calls" in recording.masked or ("answer" in recording.masked and self._question.binds):
            raise NoReplay("a secret in it was masked when it was recorded")
        if missing := {call.name for call in recording.calls.values()} - self.attempt.tools.keys():
            raise NoReplay(f"the tool {min(missing)} is not available")

    def _approve(self, stored: Stored) -> None:
        """Ask about every call before the first one runs."""
        attempt, job = self.attempt, self._job
        for call in stored.recording.calls.values():
            if (decision := attempt.decide(call)) == "deny":
                raise NoReplay("its recording runs code, and this turn is read-only")
            if decision == "allow" or stored.signed:
                continue
            if not job.view.attended:
                what = "Code in a recording that was not made here, or has been altered,"
                advice = " `%auggie trust` shows the code and signs it."
                raise TurnFailed(NOBODY_TO_APPROVE.format(what=what) + advice)
            dialog = approval_dialog(call, attempt.folder, ours=False)
            dialog.message = "This comes from a recording that was not made here, or was altered."
            verdict = job.ask(dialog)
            if not isinstance(verdict, Verdict) or not verdict.allowed:
                raise NoReplay("you denied the code in its recording")
            if verdict.always:
                attempt.consents.rights.add(call.name)

    def _run_calls(self, recording: Recording) -> None:
        job, kept = self._job, False
        for place in recording.calls:
            call = job.turn.blocks[place]
            assert isinstance(call, ToolCall)
            if job.wait(self.attempt.start(call)).digest != recording.results[place] and not kept:
                if call.name == "answer":
                    raise NoReplay("the recorded answer is validated differently now")
                self._ask_to_keep(call)
                kept = True

    def _ask_to_keep(self, call: ToolCall) -> None:
        problem = (
            f"A replayed {call.name} call gave a different result, so the answer may be stale: "
            f"{call_subject(call)}"
        )
        if not self._job.view.attended:
            raise TurnFailed(
                f"{problem}\nAdd --fresh to ask again. If it is random, ask for a seed."
            )
        changed = ", ".join(sorted(self.attempt.effects.mutated))
        caution = (
            changed and f"It has changed {changed} in place, which asking again does not undo."
        )
        reply = self._job.ask(Dialog("select", problem, caution, [_ASK_AGAIN, _KEEP]))
        if reply is None:
            raise Cancelled
        if reply != _KEEP:
            raise NoReplay(f"a replayed {call.name} call gave a different result")
        self._job.turn.footnotes.append("You kept this answer, although a result has changed.")
