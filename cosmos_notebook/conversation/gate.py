"""Gets the user's yes for a live turn's calls. Those of one message share a dialog."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..agent.interface import Permission
from ..client.turn import ToolCall
from ..errors import TurnFailed
from ..jobs.dialog import Preview, Reply, Verdict
from ..text import one_line
from ..tools.approval import approval_dialog
from ..tools.effects import OPAQUE, READ_ONLY_INPUT, Refusal
from ..tools.policy import NOBODY_TO_APPROVE, READING_TOOLS, WRITING_TOOLS, likely_path
from .question import Attempt

Answer = Callable[[Permission], None]
_REPLAYED_TOO = "If you allow it, it will also run whenever this turn is replayed."


@dataclass
class _Judged:
    call: ToolCall
    preview: Preview
    verdict: Reply = None

    def covers(self, call: ToolCall, preview: Preview) -> bool:
        same = self.call.arguments == call.arguments or self.preview == preview
        return same and (self.call.name, self.preview.code) == (call.name, preview.code)


class Gate:
    """It lives on its job's thread."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._judged: dict[str, _Judged] = {}

    def permit(self, call: ToolCall, later: Sequence[ToolCall], reply: Answer) -> None:
        attempt, job, judged = self._attempt, self._attempt.job, self._judged.pop(call.id, None)
        try:
            preview = attempt.preview(call)
        except Refusal as refusal:
            call.status = "failed"
            return reply(Permission(False, str(refusal)))
        if preview and judged and judged.covers(call, preview):
            return self._obey(call, judged.verdict, reply)
        if (decision := attempt.decide(preview)) == "allow" or not preview:
            return self._allow(call, reply)
        if decision == "deny":
            attempt.effects.inputs[READ_ONLY_INPUT] = attempt.question.approve
            return _deny(call, reply, "read-only", "Denied: this turn is read-only.")
        if not job.view.attended:
            _deny(call, reply, "nobody here", "Denied: nobody is there to approve this.")
            raise TurnFailed(NOBODY_TO_APPROVE.format(what=f"The agent's {call.name} call"))
        return self._ask([_Judged(call, preview), *self._also_to_ask(call, later)], reply)

    def _also_to_ask(self, call: ToolCall, later: Sequence[ToolCall]) -> list[_Judged]:
        found = []
        for at, each in enumerate(later):
            with suppress(Refusal):
                preview = self._attempt.preview(each, [call, *later[:at]])
                if preview and self._attempt.decide(preview) == "ask":
                    found.append(_Judged(each, preview))
        return found

    def _ask(self, batch: list[_Judged], reply: Answer) -> None:
        def take(verdict: Reply) -> None:
            if isinstance(verdict, Verdict):
                attempt.grant(verdict, previews)
            self._judged = {
                each.call.id: _Judged(each.call, each.preview, verdict) for each in batch[1:]
            }
            self._obey(batch[0].call, verdict, reply)

        attempt, previews = self._attempt, [each.preview for each in batch]
        tools = [attempt.tools.get(each.call.name) for each in batch]
        dialog = approval_dialog(previews, _REPLAYED_TOO * any(t and not t.preview for t in tools))
        batch[0].call.status = "waiting"
        attempt.job.then(dialog.answer, lambda done: take(done.result()))
        attempt.job.open(dialog)

    def _obey(self, call: ToolCall, verdict: Reply, reply: Answer) -> None:
        if not isinstance(verdict, Verdict) or self._attempt.job.cancelled:
            call.status = "stopped"
            reply(Permission(False, "Denied: the user gave no answer."))
        elif verdict.allowed:
            call.decision = "always allowed" if verdict.always else "allowed"
            self._allow(call, reply)
        else:
            self._attempt.effects.cannot_repeat("had a call denied")
            reason = f" Their reason: {verdict.reason}" if verdict.reason else ""
            _deny(call, reply, one_line(verdict.reason) or None, f"Denied by the user.{reason}")

    def _allow(self, call: ToolCall, reply: Answer) -> None:
        call.status = "running"
        reply(Permission(True) if call.name in self._attempt.tools else self._watch(call))

    def _watch(self, call: ToolCall) -> Permission:
        """Take note of what one of the agent's own tools is about to do."""
        effects, workspace = self._attempt.effects, self._attempt.workspace
        path = likely_path(call.arguments, effects.folder)
        if call.name == "read":
            effects.read_file(path)
            if effects.inputs[f"file {effects.name_of(path)}"] == OPAQUE:
                effects.cannot_repeat("read a file that has no fingerprint")
            offset = call.arguments.get("offset")
            return Permission(
                True, result=workspace.content_of(path, offset if isinstance(offset, int) else 1)
            )
        if call.name in WRITING_TOOLS:
            effects.will_write(path)
        elif call.name in READING_TOOLS:
            effects.cannot_repeat("searched files")
        elif call.name == "bash":
            effects.ran_program()
        else:
            effects.used_unknown_tool(call.name)
        return Permission(True, workspace.before_agents_call(call, path))


def _deny(call: ToolCall, reply: Answer, decision: str | None, reason: str) -> None:
    call.status, call.decision = "denied", decision
    reply(Permission(False, reason))
