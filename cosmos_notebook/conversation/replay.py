"""Answers a question from its recording, where that is still the same answer."""

from __future__ import annotations

from functools import cache, cached_property, partial

from ..client.turn import Notice, ToolCall
from ..errors import TurnFailed
from ..text import one_line
from .approval import NOBODY_TO_APPROVE, approval_dialog
from .dialog import Dialog, Verdict
from .gate import READ_ONLY_INPUT, Gate, result_digest
from .job import Cancelled, Job
from .ledger import ABSENT, file_fingerprint
from .question import Question
from .recording import Recording
from .shelf import Stored
from .workspace import Briefing

_KEEP, _ASK_AGAIN = "Keep the recorded answer", "Ask again"


class NoReplay(Exception):
    """The turn must be live. The message says why, unless the question is new."""


class Replay:
    """`leftovers` are variables that turns which were set aside have left in the kernel."""

    def __init__(
        self,
        job: Job,
        gate: Gate,
        question: Question,
        key: str,
        briefing: Briefing,
        leftovers: set[str],
    ) -> None:
        self.gate = gate
        self._job = job
        self._question = question
        self._key = key
        self._inputs = briefing.inputs | question.inputs
        self._possible_inputs = briefing.possible_inputs
        self._leftovers = leftovers
        self._only = question.rules.replay == "only"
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
            delivery = self.gate.delivery
            if delivery and not delivery.delivered:
                job.wait(job.errand(lambda: delivery.take_text(recording.text)))
            if delivery and not delivery.delivered:
                raise NoReplay(f"the recorded answer is no longer a valid {delivery.wanted.name}")
        except BaseException:
            vars(turn).update(before)  # A half-checked answer must not stay on screen.
            raise
        if recording.unrepeatable:
            turn.footnotes.append(
                f"Not repeated: when recorded, this turn {recording.unrepeatable}."
            )
            if unset := ", ".join(sorted({*recording.bound} - self.gate.ledger.bound)):
                turn.footnotes.append(f"So these variables were not set: {unset}.")
        if not stored.signed:
            turn.footnotes.append("The recording was not made here, or has been altered.")
        return stored

    @cached_property
    def _candidates(self) -> list[tuple[Stored, list[str]]]:
        question, job = self._question, self._job

        def warn(text: str) -> None:
            job.turn.blocks.append(Notice(text, "warning"))

        shelf = question.rules.shelf
        found = shelf.find(question.prompt, self._key, question.cell, warn) if shelf else []
        return [(s, job.wait(job.errand(partial(self._changes, s.recording)))) for s in found]

    def _match(self) -> Stored:
        if self.matches:
            return self.matches[0]
        if not self._candidates:
            question, shelf = self._question, self._question.rules.shelf
            known = shelf and shelf.knows_prompt(question.prompt, question.cell)
            raise NoReplay("the conversation before it, or an option, changed" if known else "")
        nearest = min((changed for _, changed in self._candidates), key=len)
        more = f" and {len(nearest) - 5} more" if len(nearest) > 5 else ""
        raise NoReplay(f"{', '.join(nearest[:5])}{more} changed")

    def _changes(self, recording: Recording) -> list[str]:
        changed = []
        for key in sorted(recording.inputs.keys() | self._inputs.keys()):
            kind, _, name = key.partition(" ")
            then = recording.inputs.get(key, ABSENT)
            if kind == "file" and recording.unrepeatable and self._only:
                continue  # Its own commands may have made or changed the file.
            remade = kind == "variable" and name in self._leftovers and name in recording.bound
            if not (remade and then == ABSENT) and then != self._fingerprint(key):
                changed.append(key)
        return changed

    def _fingerprint_now(self, key: str) -> str:
        if known := self._inputs.get(key) or self._possible_inputs.get(key):
            return known
        if key == READ_ONLY_INPUT:
            return self.gate.mode
        if key.startswith("file "):
            return file_fingerprint(self.gate.ledger.folder / key.removeprefix("file "))
        return self.gate.workspace.fingerprint(key)

    def _check_repeatable(self, recording: Recording) -> None:
        if recording.unrepeatable and not self._only:
            raise NoReplay(f"last time it {recording.unrepeatable}")
        if "calls" in recording.masked or ("answer" in recording.masked and self._question.binds):
            raise NoReplay("a secret in it was masked when it was recorded")
        if missing := {call.name for call in recording.calls.values()} - self.gate.tools.keys():
            raise NoReplay(f"the tool {min(missing)} is not available")

    def _approve(self, stored: Stored) -> None:
        """Ask about every call before the first one runs."""
        gate, job = self.gate, self._job
        for call in stored.recording.calls.values():
            if not gate.needs_approval(call.name, call.arguments):
                continue
            if gate.mode == "read-only":
                raise NoReplay("its recording runs code, and this turn is read-only")
            if stored.signed:
                continue
            if not job.audience.attended:
                what = "Code in a recording that was not made here, or has been altered,"
                advice = " `%auggie trust` shows the code and signs it."
                raise TurnFailed(NOBODY_TO_APPROVE.format(what=what) + advice)
            dialog = approval_dialog(call.name, call.arguments, gate.ledger.folder, ours=False)
            dialog.message = "This comes from a recording that was not made here, or was altered."
            verdict = job.ask(dialog)
            if not isinstance(verdict, Verdict) or not verdict.allowed:
                raise NoReplay("you denied the code in its recording")
            if verdict.always:
                gate.always_allowed.add(call.name)

    def _run_calls(self, recording: Recording) -> None:
        gate, job = self.gate, self._job
        kept = False
        for place in recording.calls:
            call = job.turn.blocks[place]
            assert isinstance(call, ToolCall)
            run = partial(gate.tools[call.name].run, call.arguments, gate.ledger, lambda _: None)
            call.status = "running"
            outcome = job.wait(job.errand(run))
            call.status = "failed" if outcome.failed else "done"
            call.output, call.images, call.html = outcome.text, outcome.images, outcome.html
            if result_digest(outcome) != recording.results[place] and not kept:
                if call.name == "answer":
                    raise NoReplay("the recorded answer is validated differently now")
                self._ask_to_keep(call)
                kept = True

    def _ask_to_keep(self, call: ToolCall) -> None:
        subject = one_line(str(call.arguments.get("code", call.arguments)), 80)
        problem = (
            f"A replayed {call.name} call gave a different result, so the answer may be stale: "
            f"{subject}"
        )
        if not self._job.audience.attended:
            raise TurnFailed(
                f"{problem}\nAdd --fresh to ask again. If it is random, ask for a seed."
            )
        changed = ", ".join(sorted(self.gate.ledger.mutated))
        caution = (
            changed and f"It has changed {changed} in place, which asking again does not undo."
        )
        reply = self._job.ask(Dialog("select", problem, caution, [_ASK_AGAIN, _KEEP]))
        if reply is None:
            raise Cancelled
        if reply != _KEEP:
            raise NoReplay(f"a replayed {call.name} call gave a different result")
        self._job.turn.footnotes.append("You kept this answer, although a result has changed.")
