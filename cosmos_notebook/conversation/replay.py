"""Answers a question from its recording, as far as the replay rule lets it.

A turn's deeds are what it did outside the kernel, such as running a program. A mend is a later
turn's change to the cells. A call's place is its index among the turn's blocks. A question `binds`
if code uses its answer. A recording is signed if it was made here and has not been altered.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cache, cached_property, partial

from ..changes.trash import Bin
from ..digests import is_opaque
from ..errors import TurnFailed
from ..masking.files import learn_from_file
from ..modes import is_in_a_check
from ..recordings.judgement import drift_after
from ..recordings.mends import Mends
from ..recordings.ownership import place_of
from ..recordings.recording import Recording
from ..recordings.rule import (
    MASKED_CODE,
    AskAgain,
    Circumstances,
    Keep,
    calls_to_repeat,
    changed_result,
    rule,
)
from ..text import cut_middle, one_line
from ..tools.approval import approval_dialog
from ..tools.inputs import InputKind
from ..tools.noise import Likeness
from ..tools.policy import NOBODY_TO_APPROVE
from ..tools.workspace import Difference
from ..turns.actions import RunsPython
from ..turns.dialogs import Preview, Verdict
from ..turns.turn import Mark, ToolCall
from .attempt import Attempt
from .candidates import Candidate
from .notices import Account, in_detail, notice_of, notice_of_python

_OPENED_FILE = re.compile(r"\bopen\(.*\) as (\w+)\b")
_MAX_NEWS = 4000
_NEWS = (
    "The notebook has been run again since you answered “{prompt}”. The results in that turn are "
    "today's, but your words there are not. This has changed:\n{changes}"
)
_NOBODY = "it was not recorded here, and nobody is here to allow it"
_UNSIGNED = "This comes from a recording that was not made here, or was altered."


class NoReplay(Exception):
    """The turn must be live. The message says why, unless the question is new."""

    @property
    def refusal(self) -> str:
        """The error to show where the model may not be asked either."""
        why = str(self) or "it has no recording"
        if is_in_a_check():
            return f"It would ask the model, since {why}."
        return (
            f"COSMOS_REPLAY=only, and this turn cannot replay: {why}. "
            "Run it with a model, and keep the .auggie folder with the notebook."
        )


class Replay:
    """Shows a recorded turn, and runs its Python again. It lives on its job's thread."""

    def __init__(
        self, attempt: Attempt, candidate: Candidate, find_mends: Callable[[], Mends]
    ) -> None:
        question = attempt.question
        self._attempt = attempt
        self._job = attempt.job
        self._question = question
        self._candidate = candidate
        self._recording = candidate.recording
        self._mends = cache(find_mends)  # It reads many files, so only on demand.
        # The calls to run again, by place.
        self._calls = calls_to_repeat(
            self._recording, binds=question.binds, with_side_effects=question.with_side_effects
        )
        # Before any is excused. Results that differ are added to it.
        self._raw_differences = list(candidate.comparison.differences)
        self._results: dict[int, str] = {}  # Today's digests, by each call's place in the turn.
        self._revised: dict[int, ToolCall] = {}  # The calls whose results differ, likewise.
        self._account = Account()

    @property
    def differences(self) -> list[Difference]:
        """How the present differs from the recording, as far as the replay has come."""
        if self._recording.undone:  # Nothing rests on it, so only a changed question counts.
            return [each for each in self._with_excuses() if each.in_question]
        return self._with_excuses()

    @property
    def mended(self) -> str:
        """The time of the latest mend that may explain the differences.

        It is empty if nothing differs, or if what the turn read cannot be checked.
        """
        can_be_checked = not any(map(is_opaque, self._recording.inputs.values()))
        if self._raw_differences and can_be_checked:
            return self._mends().latest
        return ""

    @property
    def has_skipped_deeds(self) -> bool:
        return bool(self._account.skipped)

    def run(self) -> None:
        """Fill the job's turn, or raise NoReplay."""
        turn = self._job.turn
        self._get_permission(self._apply_rule())
        fields_before = dict(vars(turn))
        try:
            self._recording.fill(turn)  # Replaces its blocks with the recorded ones.
            turn.activity = "Replaying"
            turn.blocks += fields_before["blocks"]  # Such as a warning of an unreadable recording.
            self._learn_secrets()
            for place, call in self._calls.items():
                if not self._account.failed:  # Later calls count on the earlier ones.
                    self._repeat(place, call)
            self._take_answer()
        except BaseException:
            vars(turn).update(fields_before)  # A half-checked answer must not stay on screen.
            raise
        turn.status = "completed"

    def report(self) -> None:
        """Put the marks and notices on the turn. Call it once the attempt has concluded."""
        turn = self._job.turn
        recording = self._recording
        marks = self._apply_rule().marks
        notices = [
            notice_of(mark, self.differences, deeds=recording.unrepeatable) for mark in marks
        ]
        if not recording.undone:
            python_notice = notice_of_python(self._finished_account())
            if python_notice:
                notices.append(python_notice)
        turn.blocks = [*notices, *turn.blocks]
        if not self._candidate.stored.signed:
            turn.footnotes.append("The recording was not made here, or has been altered.")
        if recording.changed_cells or recording.unrepeatable:
            earlier_work = "what it did to cells and files when it was first asked"
            # An undo will warn that it may not restore that.
            self._attempt.effects.changes.cannot_vouch_for(earlier_work)

    def as_replayed(self, history: str) -> Recording:
        """The recording, as if it had been made here and now, after the turns that `history` tags.

        Its `drift` sums up the differences that it was kept despite, for later turns to compare.
        """
        recording = self._recording
        comparison = self._candidate.comparison
        mask = self._attempt.workspace.mask
        blocks = [self._revised.get(place, block) for place, block in enumerate(recording.blocks)]
        revised_ids = {call.id for call in self._revised.values()}
        now = {
            "history": history,
            "seen": comparison.seen or self._attempt.workspace.seen(),
            "inputs": recording.inputs | comparison.inputs,
            "results": recording.results | self._results,
            "blocks": blocks,
            "revised": sorted({*recording.revised, *revised_ids}),
            "drift": drift_after(recording.drift, self.differences),
            "news": mask(self._news()) or recording.news,
        }
        return recording.model_copy(update=now | asdict(self._attempt.owner))

    def _with_excuses(self) -> list[Difference]:
        """The differences, with an excuse on those that mends explain, unless the turn binds."""
        if not self._raw_differences or self._question.binds:
            return self._raw_differences
        return self._mends().excused(self._raw_differences)

    def _news(self) -> str:
        """What to tell the model later of how this turn's results have changed, if they have."""
        # A difference has a `now` only if the answer could rest on what has changed.
        relevant = [each for each in self.differences if each.now]
        changes = in_detail(relevant)
        if not changes:
            return ""
        prompt = one_line(self._recording.prompt, 80)
        return _NEWS.format(prompt=prompt, changes=cut_middle(changes, _MAX_NEWS))

    def _apply_rule(self) -> Keep:
        """Apply the replay rule to the differences so far. Raises NoReplay to ask again."""
        now = Circumstances(
            self._question.replay,
            self._question.binds,
            self.differences,
            attended=self._job.view.attended,
            by_hand_again=self._question.rerun.by_hand,
            deeds_stand=self._deeds_are_in_place,
            in_a_check=is_in_a_check(),
        )
        ruling = rule(self._recording, now)
        if isinstance(ruling, AskAgain):
            raise NoReplay(ruling.reason)
        return ruling

    @cached_property
    def _deeds_are_in_place(self) -> bool:
        """Whether the user ran the turn in this very folder, and its files are still there."""
        folder = self._attempt.folder
        return (
            self._candidate.stored.signed
            and self._recording.place == place_of(folder)  # Here a place is a machine and a folder.
            and all((folder / name).exists() for name in self._recording.written)
        )

    def _get_permission(self, ruling: Keep) -> None:
        """Make sure that the calls may run again, or raise.

        If they may not, a turn whose cell changes are already done replays without its calls,
        since to ask the model again would make those changes twice.
        """
        try:
            has_lost_a_secret = "calls" in self._recording.masked
            if self._calls and has_lost_a_secret:
                raise NoReplay(MASKED_CODE)
            self._check_and_approve_calls()
        except (NoReplay, TurnFailed) as why:
            if Mark.ALREADY_DONE not in ruling.marks:
                raise
            self._calls = {}
            self._account.refused = str(why) if isinstance(why, NoReplay) else _NOBODY

    def _check_and_approve_calls(self) -> None:
        """Check every call before the first one runs. Only an unsigned recording needs a yes."""
        attempt = self._attempt
        if missing := {call.name for call in self._calls.values()} - attempt.tools.keys():
            raise NoReplay(f"the tool {min(missing)} is not available")
        previews = [attempt.preview(call) for call in self._calls.values()]
        needing_rights = [each for each in previews if each and each.rights]
        decisions = {attempt.decide(each) for each in needing_rights}
        if "deny" in decisions:
            raise NoReplay("its recording runs code, and this turn is read-only")
        if self._candidate.stored.signed or not needing_rights:
            return
        # Ask even under `--approve auto`: the flag is the author's, who may not be the one here.
        if self._job.view.attended:
            self._ask_about_unsigned(needing_rights)
        elif "ask" in decisions:
            what = "Code in a recording that was not made here, or has been altered,"
            advice = " `%auggie trust` shows the code and signs it."
            raise TurnFailed(NOBODY_TO_APPROVE.format(what=what) + advice)

    def _ask_about_unsigned(self, previews: list[Preview]) -> None:
        """Show the user an unsigned recording's calls. Raises NoReplay unless all are allowed."""
        verdict = self._job.ask(approval_dialog(previews, _UNSIGNED))
        if not isinstance(verdict, Verdict) or not verdict.allowed:
            raise NoReplay("you denied the code in its recording")
        if verdict.left_out:
            raise NoReplay("you left out some of the code in its recording")
        self._attempt.grant(verdict, previews)

    def _learn_secrets(self) -> None:
        """Learn the secrets in the files that the turn read, since its code may print them."""
        if not self._calls:
            return
        for read in self._recording.inputs:
            if read.kind == InputKind.FILE:
                learn_from_file(self._attempt.folder / read.name, self._attempt.workspace.mask)

    def _repeat(self, place: int, recorded: ToolCall) -> None:
        """Run one call again. A different result is a difference, and may end the replay."""
        job = self._job
        shown = job.turn.blocks[place]
        assert isinstance(shown, ToolCall)
        then = replace(shown)  # A copy, since running a call overwrites its result.
        # A call with `code` ran a cell. Its block stays as it is, and `recorded` runs that code.
        call = replace(recorded) if shown.code else shown
        outcome = job.wait(self._attempt.start(call))
        self._results[place] = outcome.digest
        # `translated` can compare with a recording of any format.
        compare_with_recorded = partial(self._candidate.translated.likeness_at, place, outcome)
        likeness = job.wait(job.on_main(compare_with_recorded))
        if likeness == Likeness.SAME:
            return
        newly_fails = outcome.failed and then.status == "done"
        self._account.failed = newly_fails
        if self._follows_what_was_skipped(place):
            self._account.failed_after_skip = newly_fails
            return
        self._revised[place] = replace(
            then, status=call.status, output=call.output, images=call.images
        )
        difference = changed_result(then, call, likeness, outcome.digest, self._question.replay)
        self._raw_differences.append(difference)
        self._apply_rule()  # Raises NoReplay if the turn must now be asked again.

    def _follows_what_was_skipped(self, place: int) -> bool:
        """Whether an earlier call was left out, so that a changed result here proves nothing.

        For a turn that binds a value, every changed result counts.
        """
        skipped = self._recording.calls.keys() - self._calls.keys()
        return not self._question.binds and any(each < place for each in skipped)

    def _take_answer(self) -> None:
        """Read the typed value from the recorded words, as the type is defined today."""
        job = self._job
        collector = self._attempt.collector
        if not collector:
            return
        is_valid = job.wait(job.on_main(partial(collector.take_text, job.turn.text)))
        if not is_valid:
            raise NoReplay(f"the recorded answer is no longer a valid {collector.wanted.name}")

    def _finished_account(self) -> Account:
        """Add to the account what was skipped, what was left unset and what was written."""
        recording = self._recording
        account = self._account
        cell_runs = recording.cell_runs
        python_calls = {at: call for at, call in recording.calls.items() if at not in cell_runs}
        if not account.refused:
            account.skipped = len(python_calls.keys() - self._calls.keys())
        account.unset = self._variables_left_unset(list(python_calls.values()))
        account.written = sorted(self._attempt.effects.written)
        store = self._question.store
        changed_files = self._attempt.effects.changes.written  # Not those that stayed the same.
        if store and changed_files:
            account.trash = self._trash_replaced_files(Bin(store.folder))
        return account

    def _variables_left_unset(self, calls: Sequence[ToolCall]) -> list[str]:
        """The public variables that these calls changed when recorded, and did not now."""
        recording = self._recording
        changes = self._attempt.effects.changes
        unset = {*recording.bound, *recording.mutated} - changes.bound - changes.mutated
        if recording.cell_runs:
            only_lacked_a_cell = self._account.failed_after_skip and not self._account.skipped
            if only_lacked_a_cell:
                return []
            # Run All sets the cells' own variables, so only those that the calls name count.
            words_in_calls = re.findall(r"\w+", str([call.arguments for call in calls]))
            unset &= set(words_in_calls)
        code = "\n".join(call.action.code for call in calls if isinstance(call.action, RunsPython))
        unset -= set(_OPENED_FILE.findall(code))  # A closed file is no loss.
        return sorted(name for name in unset if not name.startswith("_"))

    def _trash_replaced_files(self, trash: Bin) -> str:
        """Put in the trash what the replay overwrote, and return the name of its folder."""
        try:
            self._attempt.effects.changes.trash_replaced_files(trash)
        except OSError as error:
            self._attempt.warn(f"The trash cannot be written ({error.strerror}). Undo has a copy.")
        return trash.name
