"""Gets the user's yes for a live turn's calls. Those of one message share a dialog.

The agent's own tools run outside the kernel, so the gate also notes their effects for undo and
replay. An input is something that the turn read, which a replay checks for changes.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ..agents.interface import Permission
from ..digests import is_opaque
from ..errors import TurnFailed
from ..masking.files import learn_from_file, masked_from_line
from ..text import one_line
from ..tools.approval import approval_dialog
from ..tools.inputs import APPROVAL_MODE
from ..tools.policy import NOBODY_TO_APPROVE, rights_needed
from ..tools.previews import check_encoding, check_is_there, with_secrets_restored
from ..turns.actions import Edits, FileChange, Harmless, Reads, RunsCommand, Searches, Writes
from ..turns.dialogs import DialogReply, Preview, Verdict
from ..turns.refusal import Refusal
from ..turns.turn import ToolCall
from .attempt import Attempt

ReplyToAgent = Callable[[Permission], None]
_CHANGED = "What this would do has changed since you allowed it."
_LEFT_OUT = "Not done: the user left this call out of those that they allowed."
_REPLAYED_TOO = "If you allow it, it will also run whenever this turn is replayed."


@dataclass(frozen=True)
class _Shown:
    """A call, as a dialog shows it."""

    call: ToolCall
    preview: Preview


@dataclass(frozen=True)
class _Judged:
    """The user's answer about a call that has yet to run."""

    shown: _Shown
    verdict: DialogReply

    def holds_for(self, call: ToolCall, preview: Preview) -> bool:
        """Whether the answer still applies. A yes lapses if the preview changes. A no does not."""
        is_a_yes = isinstance(self.verdict, Verdict) and self.verdict.allowed
        return self.shown.call.name == call.name and (preview == self.shown.preview or not is_a_yes)


class Gate:
    """Allows or denies each call of one live turn. It lives on its job's thread."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._judged: dict[str, _Judged] = {}  # By the call's id.
        self._rest_of_message: set[str] = set()  # The ids of the calls that are still to come.

    def permit(self, call: ToolCall, later: Sequence[ToolCall], reply: ReplyToAgent) -> None:
        """Reply whether a call may run. `later` are those after it in the model's message."""
        is_first_of_its_message = call.id not in self._rest_of_message
        if is_first_of_its_message:
            self._judged.clear()
            self._attempt.effects.calls_ended()  # Those of the previous message.
            self._attempt.workspace.begin_message()
        self._rest_of_message = {each.id for each in later}
        self._decide_or_fail(call, later, reply)

    def expect(self, call: ToolCall) -> None:
        """Copy, for undo, the files that a call names, when the agent may run it without asking.

        The call has begun, so this may already be too late.
        """
        if not isinstance(call.action, Harmless):
            paths = [call.action.path] if isinstance(call.action, FileChange) else []
            self._attempt.effects.may_write([*paths, *_text_arguments(call)])

    def note_unasked(self, call: ToolCall) -> None:
        """Take note of a call that the agent has run without asking, and warn of a changed file."""
        attempt = self._attempt
        needs_a_yes = rights_needed(call, attempt.folder)
        if needs_a_yes:
            call.decision = "not asked"
        if isinstance(call.action, FileChange):
            attempt.effects.acted("changed files")
            if call.status == "done":
                attempt.warn(f"The agent changed `{call.action.path}` without asking.")
        else:
            self._note_effects(call)

    def _decide_or_fail(
        self, call: ToolCall, later: Sequence[ToolCall], reply: ReplyToAgent
    ) -> None:
        """Decide on a call. One that cannot be made fails, and the model is told why."""
        try:
            self._decide(call, later, reply)
        except Refusal as refusal:
            call.status = "failed"
            reply(Permission(allowed=False, words=str(refusal)))

    def _decide(self, call: ToolCall, later: Sequence[ToolCall], reply: ReplyToAgent) -> None:
        """Follow the user's answer if one covers the call, and otherwise the policy."""
        attempt = self._attempt
        judged = self._judged.pop(call.id, None)
        preview = attempt.preview(call)  # None if the call needs no approval.
        decision = attempt.decide(preview)
        if preview and judged and judged.holds_for(call, preview):
            self._obey(call, judged.verdict, reply)
        elif decision == "allow" or not preview:
            self._allow(call, reply)
        elif decision == "deny":
            # The denial shapes the answer, so a replay must notice another approval mode.
            attempt.effects.inputs.depend(APPROVAL_MODE, lambda: attempt.question.approve)
            _deny(call, reply, decision="read-only", reason="Denied: this turn is read-only.")
        elif attempt.job.view.attended:
            self._ask(_Shown(call, preview), later, reply, again=judged is not None)
        else:
            _deny(
                call,
                reply,
                decision="nobody here",
                reason="Denied: nobody is there to approve this.",
            )
            raise TurnFailed(NOBODY_TO_APPROVE.format(what=f"The agent's {call.name} call"))

    def _also_to_ask(self, call: ToolCall, later: Sequence[ToolCall]) -> list[_Shown]:
        """The later calls that need a yes too, each previewed as if those before it had run."""
        to_ask = []
        for at, each in enumerate(later):
            with suppress(Refusal):
                preview = self._attempt.preview(each, before=[call, *later[:at]])
                if preview and self._attempt.decide(preview) == "ask":
                    to_ask.append(_Shown(each, preview))
        return to_ask

    def _ask(
        self, first: _Shown, later: Sequence[ToolCall], reply: ReplyToAgent, *, again: bool
    ) -> None:
        """Open one dialog for this call and the later ones, and decide again once it is answered.

        With `again`, the call has changed since the user's yes, and it is shown alone.
        """
        attempt = self._attempt
        batch = [first] if again else [first, *self._also_to_ask(first.call, later)]
        previews = [self._with_note(each) for each in batch]

        def on_answer(verdict: DialogReply) -> None:
            if isinstance(verdict, Verdict):
                attempt.grant(verdict, previews)  # Only for a yes that covers future calls too.
            for at, each in enumerate(batch):
                self._judged[each.call.id] = _Judged(each, _verdict_on(at, verdict))
            self._decide_or_fail(first.call, later, reply)  # Its target may have changed meanwhile.

        dialog = approval_dialog(previews, _CHANGED if again else "")
        first.call.status = "waiting"
        attempt.job.then(dialog.answer, lambda done: on_answer(done.result()))
        attempt.job.open(dialog)

    def _with_note(self, shown: _Shown) -> Preview:
        """Return the call's preview, with a warning added if a replay will run the call too.

        A replay runs our tools, except those with a preview of their own, such as the cell tools.
        """
        tool = self._attempt.tools.get(shown.call.name)
        if not tool or tool.preview:
            return shown.preview
        return replace(shown.preview, message=f"{shown.preview.message} {_REPLAYED_TOO}".strip())

    def _obey(self, call: ToolCall, verdict: DialogReply, reply: ReplyToAgent) -> None:
        """Allow or deny a call as the user said. No answer means no."""
        if not isinstance(verdict, Verdict) or self._attempt.job.cancelled:
            call.status = "stopped"
            reply(Permission(allowed=False, words="Denied: the user gave no answer."))
        elif verdict.allowed:
            call.decision = "always allowed" if verdict.always else "allowed"
            self._allow(call, reply)
        else:
            self._attempt.effects.cannot_repeat("had a call denied")
            reason = f" Their reason: {verdict.reason}" if verdict.reason else ""
            if verdict.left_out:  # The user said yes to the dialog, but unticked this call.
                _deny(call, reply, decision="left out", reason=_LEFT_OUT + reason)
            else:
                decision = one_line(verdict.reason) or None
                _deny(call, reply, decision=decision, reason=f"Denied by the user.{reason}")

    def _allow(self, call: ToolCall, reply: ReplyToAgent) -> None:
        call.status = "running"
        is_ours = call.name in self._attempt.tools  # Those note their own effects.
        reply(Permission(allowed=True) if is_ours else self._note_effects(call))

    def _note_effects(self, call: ToolCall) -> Permission:
        """Note, for undo and replay, what one of the agent's own tools does.

        That is before the call runs, unless the agent did not ask. The permission that this returns
        may carry a result to use instead, or a corrected change.
        """
        effects = self._attempt.effects
        match action := call.action:
            case Reads():
                return self._note_read(action)
            case Writes() | Edits():
                return self._note_write(action)
            case Searches():
                effects.cannot_repeat("searched files")
            case RunsCommand():
                effects.ran_program()
                effects.may_write([action.command])
                for path in effects.may_read(action.command):
                    learn_from_file(path, self._attempt.workspace.mask)
            case _:
                effects.used_unknown_tool(call.name)
                effects.may_write(_text_arguments(call))
        # It notes the loaded modules, whose files the call may change.
        self._attempt.workspace.before_agents_call(writes=None)
        return Permission(allowed=True)

    def _note_read(self, action: Reads) -> Permission:
        """Make the file an input, learn its secrets, and allow the read.

        We supply the result for a notebook, and for a part whose secret only earlier lines reveal.
        """
        effects = self._attempt.effects
        workspace = self._attempt.workspace
        path = effects.folder / action.path
        fingerprint = effects.inputs.read_file(path)
        if is_opaque(fingerprint):  # It would not show a change to the file.
            effects.cannot_repeat("read a file that has no fingerprint")
        learn_from_file(path, workspace.mask)
        content = workspace.content_of(path, action.first_line)
        content = content or masked_from_line(path, action.first_line, workspace.mask)
        return Permission(allowed=True, result=content)

    def _note_write(self, action: Writes | Edits) -> Permission:
        """Copy the file for undo, and put back in the change the secrets that were masked."""
        effects = self._attempt.effects
        workspace = self._attempt.workspace
        path = effects.folder / action.path
        check_is_there(action, path)
        check_encoding(action, path)
        change = with_secrets_restored(action, path, workspace.mask)
        effects.will_write(path)
        note = workspace.before_agents_call(writes=path)  # To add to the call's result.
        return Permission(allowed=True, words=note, change=change if change != action else None)


def _text_arguments(call: ToolCall) -> list[str]:
    """The call's arguments that are strings, any of which may name a file."""
    return [each for each in call.arguments.values() if type(each) is str]


def _verdict_on(at: int, verdict: DialogReply) -> DialogReply:
    """What a dialog's answer means for its call number `at`, which may have been unticked."""
    if isinstance(verdict, Verdict) and at in verdict.left_out:
        return replace(verdict, allowed=False)
    return verdict


def _deny(call: ToolCall, reply: ReplyToAgent, *, decision: str | None, reason: str) -> None:
    """Deny a call. The user sees `decision` beside it, and the model is told `reason`."""
    call.status = "denied"
    call.decision = decision
    reply(Permission(allowed=False, words=reason))
