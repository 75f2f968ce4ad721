"""One try at a question, live or replayed, with all that it works with.

A turn's inputs are the things that it read, such as files and variables. Their fingerprints tell a
later replay whether they have changed. The collector takes the answer, if that must be of a type.
A question's `output` is the name of the variable that is to get the answer, if any.
"""

from collections.abc import Callable, Sequence, Set
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from ..changes.stack import Keeper
from ..changes.taken_back import TakenBack
from ..changes.trash import Bin
from ..jobs.job import Cancelled, Job
from ..recordings.ownership import Owner
from ..text import some_of
from ..tools.answers import AnswerCollector, answer_tool
from ..tools.approval import preview_of
from ..tools.arguments import as_meant
from ..tools.effects import TurnEffects
from ..tools.inputs import Input
from ..tools.policy import Consents, Decision, decide
from ..tools.runner import start_call
from ..tools.tool import Outcome
from ..tools.workspace import Briefing, Workspace
from ..turns.actions import FileChange, Other
from ..turns.dialogs import Preview, Verdict
from ..turns.turn import Aside, Notice, ToolCall, WhatChanged
from ..turns.values import shown_value
from .question import Question

T = TypeVar("T")
_MAX_CHANGES_NAMED = 8


@dataclass(frozen=True)
class Setting:
    """What every try at one question shares."""

    job: Job
    question: Question
    workspace: Workspace
    owner: Owner  # Whose the turn's recording is.
    briefing: Briefing  # What the model is told of the notebook.
    consents: Consents  # What the user has allowed for good.
    keeper: Keeper | None  # It keeps the copies for undo. Without one, nothing can be undone.


class Attempt:
    """The tools, approval and effects of one try. A replay that is given up leads to a second.

    It lives on its job's thread, and lends `effects` to the main thread while a tool runs.
    """

    def __init__(self, setting: Setting) -> None:
        self.job = setting.job
        self.question = setting.question
        self.workspace = setting.workspace
        self.owner = setting.owner
        self.briefing = setting.briefing
        self.consents = setting.consents
        self.folder = self.question.profile.folder
        changes = setting.keeper.begin_turn(self.folder) if setting.keeper else None
        self.effects = TurnEffects(self.folder, changes)
        wanted = self.question.answer_type
        self.collector = AnswerCollector(wanted, self.workspace) if wanted else None
        offered = [*self.workspace.tools(self.effects), answer_tool(self.collector)]
        self.tools = {tool.name: tool for tool in offered}
        self._approve = self.question.approve

    def preview(self, call: ToolCall, before: Sequence[ToolCall] = ()) -> Preview | None:
        """What the user must be shown to approve a call, or None if it needs no approval.

        For a tool of ours, this also corrects the call's arguments and sets its `action`.
        `before` are the calls that will run first. Raises Refusal for a call that cannot be made.
        """
        tool = self.tools.get(call.name)
        if tool:
            call.arguments = as_meant(call.arguments, tool.parameters)
            call.action = tool.action(call.arguments)
            if tool.preview:
                return tool.preview(call.arguments, before)
            if tool.safe:
                return None
        self._check_files_are_writable(call)
        return preview_of(call, self.folder, self.workspace.mask)

    def _check_files_are_writable(self, call: ToolCall) -> None:
        """Raise Refusal if the call may write a file that the workspace protects."""
        if isinstance(call.action, FileChange):
            self.workspace.check_writable(self.folder / call.action.path)
        elif isinstance(call.action, Other) and call.name not in self.tools:
            # An unknown tool may be the agent's own editor of notebooks.
            for argument in call.arguments.values():
                if isinstance(argument, str) and argument.endswith(".ipynb"):
                    self.workspace.check_writable(self.folder / argument)

    def decide(self, preview: Preview | None) -> Decision:
        """Whether the policy allows the previewed call, denies it, or asks the user."""
        rights_needed = preview.rights if preview else set()
        return decide(rights_needed, self._approve, self.consents.rights)

    def grant(self, verdict: Verdict, previews: Sequence[Preview]) -> None:
        """Remember a yes that reaches past these calls: for good, or for the rest of the turn."""
        if verdict.always:
            ticked = [each for at, each in enumerate(previews) if at not in verdict.left_out]
            self.consents.grant(right for each in ticked for right in each.rights)
        if verdict.for_turn:
            self._approve = "auto"

    def start(self, call: ToolCall) -> Future[Outcome]:
        """Begin to run an allowed call of one of our tools."""
        return start_call(self.job, self.tools[call.name], call, self.effects, self.workspace.mask)

    def depend_on(self, reads: Set[Input]) -> None:
        """Count these among the turn's inputs, as they are now. Call it on the main thread."""
        for read in reads:
            self.effects.inputs.depend(read, partial(self.workspace.fingerprint, read))

    def fingerprints_of(self, reads: Set[Input]) -> dict[str, str]:
        """The present fingerprint of each input, by its name."""
        if not reads:
            return {}
        return self.run_on_main(lambda: {r.name: self.workspace.fingerprint(r) for r in reads})

    def warn(self, text: str) -> None:
        self.job.turn.blocks.append(Notice(text, "warning"))

    def note_taken_back(self) -> None:
        """Tell the user if this rerun began by undoing what the cell's last run did to variables.

        That counts as this turn's first change, so that an undo reverses it too. For a turn that
        has done no work there is nothing to tell, because the caller redoes the last run's changes.
        """
        taken_back = self.question.rerun.taken_back
        turn = self.job.turn
        if taken_back.names and turn.has_done_work:
            self.effects.changes.add_first(taken_back)
            names = some_of(f"`{name}`" for name in sorted(taken_back.names))
            turn.footnotes.append(f"First took back what its last run did to {names}.")

    def conclude(self) -> None:
        """Hand over the answer, say what the turn changed, and make that ready to be undone."""
        turn = self.job.turn
        if turn.status == "completed" and self.collector:
            self._deliver_value(self.collector.value)
        if turn.tool_calls or self.question.output:
            for warning in self.run_on_main(self._conclude_work):
                self.warn(warning)
        turn.footnotes += self.workspace.footnotes()
        changed = self.effects.changes.in_words  # Phrases such as "edited cell 3".
        if changed:
            turn.footnotes.append(WhatChanged(f"This turn {some_of(changed, _MAX_CHANGES_NAMED)}."))

    def _deliver_value(self, value: object) -> None:
        """Give the turn its typed value, and draw it unless it is returned to be shown."""
        turn = self.job.turn
        turn.value = value
        if self.question.output:
            turn.footnotes.append(Aside(f"The answer is in `{self.question.output}`."))
        is_returned = not (self.question.output or self.job.in_background)
        if is_returned or self.job.cancelled:  # The cell or the caller shows what is returned.
            return
        draw = partial(shown_value, value, self.workspace.mask)
        with suppress(Cancelled):
            turn.shown_value = self.job.wait(self.job.on_main(draw))

    def abandon(self) -> TakenBack:
        """Give up a replay: restore the variables that it changed, and return that restoration."""
        self.run_on_main(self._conclude_work)
        # The constructor of TakenBack undoes the changes that it is given.
        taken_back = self.run_on_main(lambda: TakenBack(self.effects.changes.of_variables))
        self.run_on_main(self._keep_replaced_files)
        self.effects.changes.release()  # Frees the copies that were kept for undo.
        return taken_back

    def _keep_replaced_files(self) -> None:
        """Put in the trash what the replay overwrote, since no undo will reach it."""
        if store := self.question.store:
            with suppress(OSError):
                self.effects.changes.trash_replaced_files(Bin(store.folder))

    def _conclude_work(self) -> list[str]:
        """Stop watching for changes, and put the answer in its variable. Returns warnings."""
        turn = self.job.turn
        completed = turn.status == "completed"
        warnings = self.workspace.conclude(self.effects)
        self.effects.conclude()
        has_whole_answer = completed and not (turn.cut_off or self.job.cancelled)
        if self.question.output and has_whole_answer:
            answer = turn.value if self.collector else turn.text
            self.workspace.bind(self.question.output, answer, self.effects.changes)
        return warnings

    def run_on_main(self, work: Callable[[], T]) -> T:
        """Do the work on the main thread, and return its result.

        A turn that was stopped does it on this thread, because the main one may have moved on.
        """
        if not self.job.cancelled:
            with suppress(Cancelled):
                return self.job.wait(self.job.on_main(work))
        return work()
