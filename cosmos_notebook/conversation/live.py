"""A turn that the agent answers: approval, our tools and the typed answer."""

from collections.abc import Callable
from concurrent.futures import Future

from ..agent.interface import Abilities, Permission, Prompt
from ..client.turn import Proposal, ToolCall
from ..errors import SetupError, TurnFailed, UsageError
from ..jobs.dialog import Reply, Verdict
from ..jobs.job import Cancelled
from ..sessions.redaction import CONTEXT_TAG
from ..text import one_line
from ..tools.approval import approval_dialog, consent_dialog
from ..tools.effects import OPAQUE, READ_ONLY_INPUT
from ..tools.policy import NOBODY_TO_APPROVE, READING_TOOLS, WRITING_TOOLS, plain_path
from ..tools.tool import Outcome, stale_module_note
from .question import Attempt

_BARE_PROMPT = "Answer briefly and directly."
Answer = Callable[[Permission], None]


class LiveTurn:
    """The agent's Host, on the job's thread.

    `results` holds a digest for each call that a replay runs again, by its place in the turn.
    """

    def __init__(self, attempt: Attempt, abilities: Abilities) -> None:
        self.results: dict[int, str] = {}
        self._attempt, self._job, self._question = attempt, attempt.job, attempt.question
        self._tool_set = self._question.tools
        self._check(abilities)
        if abilities.gated and not abilities.tools and self._tool_set != "none":
            self._tool_set = "none"
            self._job.turn.footnotes.append("No tools: the server says that this model has none.")
        self._has_tools = abilities.tools and self._tool_set != "none"

    def prompt(self, news: list[str]) -> Prompt:
        attempt, question, collector = self._attempt, self._question, self._attempt.collector
        wanted = collector.instructions(with_tool=self._has_tools) if collector else ""
        body = "\n\n".join(filter(None, [*news, attempt.briefing.text, question.attached, wanted]))
        body = body.replace(f"</{CONTEXT_TAG}", f"</ {CONTEXT_TAG}")
        bare = self._tool_set == "none"
        return Prompt(
            question.prompt,
            question.images,
            f"<{CONTEXT_TAG}>\n{body}\n</{CONTEXT_TAG}>" if body else "",
            _BARE_PROMPT if bare else attempt.workspace.system_prompt,
            self._tool_set,
            [] if bare else [tool.to_wire() for tool in attempt.tools.values()],
            collector.wanted.format if collector and bare else None,
            question.max_cost,
            question.silence_limit,
        )

    def permit(self, call: ToolCall, reply: Answer) -> None:
        attempt, job = self._attempt, self._job
        if (decision := attempt.decide(call)) == "allow":
            self._allow(call, reply)
        elif decision == "deny":
            attempt.effects.inputs[READ_ONLY_INPUT] = self._question.approve
            _deny(call, reply, "read-only", "Denied: this turn is read-only.")
        elif not job.view.attended:
            _deny(call, reply, "nobody here", "Denied: nobody is there to approve this.")
            raise TurnFailed(NOBODY_TO_APPROVE.format(what=f"The agent's {call.name} call"))
        else:
            dialog = approval_dialog(call, attempt.folder, ours=call.name in attempt.tools)
            call.status = "waiting"
            job.then(dialog.answer, lambda done: self._obey(call, done.result(), reply))
            job.open(dialog)

    def run(self, call: ToolCall, reply: Callable[[bool], None]) -> None:
        def report(done: Future[Outcome]) -> None:
            if isinstance(done.exception(), Cancelled):
                return
            outcome, blocks = done.result(), self._job.turn.blocks
            if not outcome.acted:
                self.results[next(at for at, b in enumerate(blocks) if b is call)] = outcome.digest
            if outcome.proposal:
                blocks.append(Proposal(outcome.proposal))
            collector = self._attempt.collector if call.name == "answer" else None
            if collector and outcome.failed:
                collector.check_attempts()
            reply(collector is not None)

        self._job.then(self._attempt.start(call), report)

    def follow_up(self) -> str | None:
        collector, job = self._attempt.collector, self._job
        if not collector or job.wait(job.on_main(lambda: collector.take_text(job.turn.text))):
            return None
        collector.check_attempts()
        return f"{collector.failures[-1]}\n{collector.instructions(with_tool=self._has_tools)}"

    def _check(self, abilities: Abilities) -> None:
        question, consents = self._question, self._attempt.consents
        if question.max_cost is not None and not abilities.priced:
            raise UsageError(
                f"{abilities.model} has no price, so a cost limit cannot be kept. "
                "Choose another model, or drop the limit."
            )
        if abilities.gated:
            return
        if question.approve == "read-only" or question.tools != "all":
            limit = "read-only" if question.tools == "all" else "--tools"
            raise SetupError(f"This agent cannot load the bridge, so {limit} cannot be enforced.")
        if question.approve == "auto" or consents.ungated:
            return
        if not self._job.view.attended:
            raise TurnFailed(NOBODY_TO_APPROVE.format(what="An agent without the bridge"))
        if self._job.ask(consent_dialog()) is not True:
            raise TurnFailed("The agent was not run, because it cannot ask for approval.")
        consents.ungated = True

    def _obey(self, call: ToolCall, verdict: Reply, reply: Answer) -> None:
        if not isinstance(verdict, Verdict) or self._job.cancelled:
            call.status = "stopped"
            reply(Permission(False, "Denied: the user gave no answer."))
        elif verdict.allowed:
            call.decision = "always allowed" if verdict.always else "allowed"
            if verdict.always:
                self._attempt.consents.rights.add(call.name)
            self._allow(call, reply)
        else:
            reason = f" Their reason: {verdict.reason}" if verdict.reason else ""
            _deny(call, reply, one_line(verdict.reason) or None, f"Denied by the user.{reason}")

    def _allow(self, call: ToolCall, reply: Answer) -> None:
        call.status = "running"
        reply(Permission(True, None if call.name in self._attempt.tools else self._note(call)))

    def _note(self, call: ToolCall) -> str | None:
        """Take note of what one of the agent's own tools does. Returns words for its result."""
        effects = self._attempt.effects
        path = plain_path(call.arguments, effects.folder)
        if call.name in ("read", "ls") and path:
            effects.read_file(path)
            if any(key.startswith("file ") and v == OPAQUE for key, v in effects.inputs.items()):
                effects.cannot_repeat("read a file that has no fingerprint")
        elif call.name in WRITING_TOOLS:
            effects.wrote_file(path := path or effects.folder / str(call.arguments.get("path")))
            if module := self._attempt.workspace.imported_from(path):
                return stale_module_note([module])
        elif call.name in READING_TOOLS:
            effects.cannot_repeat("searched files")
        else:
            effects.cannot_repeat(
                "ran shell commands" if call.name == "bash" else f"used {call.name}"
            )
        return None


def _deny(call: ToolCall, reply: Answer, decision: str | None, reason: str) -> None:
    call.status, call.decision = "denied", decision
    reply(Permission(False, reason))
