"""Python's side of the bridge during a turn: it approves calls, and runs our own tools."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from ..client.fold import TurnFold
from ..client.turn import Proposal, ToolCall
from ..errors import TurnFailed
from ..text import one_line, well_formed, without_addresses
from .answers import MAX_ATTEMPTS, Delivery
from .approval import (
    NOBODY_TO_APPROVE,
    READING_TOOLS,
    WRITING_TOOLS,
    approval_dialog,
    only_reads_inside,
    plain_path,
)
from .dialog import Reply, Verdict
from .job import Cancelled, Job
from .ledger import OPAQUE, Ledger, digest
from .workspace import Outcome, Tool, Workspace

Send = Callable[[dict[str, Any]], None]
READ_ONLY_INPUT = "approval mode"


def result_digest(outcome: Outcome) -> str:
    steady = outcome.text if outcome.steady is None else outcome.steady
    return digest(without_addresses(steady), outcome.failed)


class Gate:
    """`results` holds a digest for each call that a replay runs again, by its place in the turn."""

    def __init__(
        self,
        job: Job,
        workspace: Workspace,
        tools: list[Tool],
        ledger: Ledger,
        mode: str,
        always_allowed: set[str],
        delivery: Delivery | None,
    ) -> None:
        self.fold = TurnFold(job.turn)
        self.results: dict[int, str] = {}
        self.calls_under_way = 0
        self.has_gated = False
        self.tools = {tool.name: tool for tool in tools}
        self.ledger = ledger
        self.mode = mode
        self.always_allowed = always_allowed
        self.delivery = delivery
        self.workspace = workspace
        self._job = job
        self._approved: dict[str, tuple[ToolCall, dict[str, Any]]] = {}

    def needs_approval(self, name: str, arguments: dict[str, Any]) -> bool:
        if name in self.tools and self.tools[name].safe:
            return False
        if only_reads_inside(name, arguments, self.ledger.folder):
            return False
        return self.mode == "read-only" or not (self.mode == "auto" or name in self.always_allowed)

    def decide(self, message: dict[str, Any], send: Send) -> None:
        name, arguments = str(message.get("name")), message.get("input")
        arguments = arguments if isinstance(arguments, dict) else {"input": arguments}
        self.has_gated = True
        call = self.fold.call(str(message.get("id")), name, arguments)
        if not self.needs_approval(name, arguments):
            self._allow(call, send)
        elif self.mode == "read-only":
            self.ledger.inputs[READ_ONLY_INPUT] = self.mode
            _deny(call, send, "read-only", "Denied: this turn is read-only.")
        elif not self._job.audience.attended:
            _deny(call, send, "nobody here", "Denied: nobody is there to approve this.")
            raise TurnFailed(NOBODY_TO_APPROVE.format(what=f"The agent's {name} call"))
        else:
            dialog = approval_dialog(name, arguments, self.ledger.folder, ours=name in self.tools)
            call.status = "waiting"
            self._job.then(dialog.answer, lambda done: self._obey(call, done.result(), send))
            self._job.open(dialog)

    def run(self, message: dict[str, Any], send: Send) -> None:
        """Run a call with the arguments that were approved, whatever this message says."""
        call, arguments = self._approved.pop(str(message.get("id")), (None, {}))
        if call is None or call.name not in self.tools:
            send({"error": "Denied: this call was not approved."})
            return

        def show_progress(text: str) -> None:
            self._job.post(lambda: None if outcome.done() else setattr(call, "output", text))

        def work() -> Outcome:
            actions = self.ledger.actions
            result = tool.run(arguments, self.ledger, show_progress)
            return replace(result, acted=self.ledger.actions > actions)

        tool = self.tools[call.name]
        self.calls_under_way += 1
        outcome = self._job.errand(work)
        self._job.then(outcome, lambda done: self._report(call, done, send))

    def _obey(self, call: ToolCall, reply: Reply, send: Send) -> None:
        if not isinstance(reply, Verdict) or self._job.cancelled:
            call.status = "stopped"
            send({"allow": False, "reason": "Denied: the user gave no answer."})
        elif reply.allowed:
            call.decision = "always allowed" if reply.always else "allowed"
            if reply.always:
                self.always_allowed.add(call.name)
            self._allow(call, send)
        else:
            reason = f" Their reason: {reply.reason}" if reply.reason else ""
            _deny(call, send, one_line(reply.reason) or None, f"Denied by the user.{reason}")

    def _allow(self, call: ToolCall, send: Send) -> None:
        call.status = "running"
        self._approved[call.id] = (call, call.arguments)
        note = None if call.name in self.tools else self._note_effects(call)
        send({"allow": True, "note": note})

    def _note_effects(self, call: ToolCall) -> str | None:
        """Enter one of the agent's own tools in the ledger. Returns a note for its result."""
        ledger = self.ledger
        path = plain_path(call.arguments, ledger.folder)
        if call.name in ("read", "ls") and path:
            ledger.read_file(path)
            if any(key.startswith("file ") and v == OPAQUE for key, v in ledger.inputs.items()):
                ledger.cannot_repeat("read a file that has no fingerprint")
        elif call.name in WRITING_TOOLS:
            path = path or ledger.folder / str(call.arguments.get("path"))
            ledger.wrote_file(path)
            if module := self.workspace.imported_from(path):
                return stale_module_note([module])
        elif call.name in READING_TOOLS:
            ledger.cannot_repeat("searched files")
        else:
            ledger.cannot_repeat(
                "ran shell commands" if call.name == "bash" else f"used {call.name}"
            )
        return None

    def _report(self, call: ToolCall, done: Future[Outcome], send: Send) -> None:
        self.calls_under_way -= 1
        if isinstance(done.exception(), Cancelled):
            call.status = "stopped"
            return
        outcome = done.result()
        outcome = replace(outcome, text=well_formed(outcome.text))
        blocks = self._job.turn.blocks
        place = next(at for at, block in enumerate(blocks) if block is call)
        if not outcome.acted:
            self.results[place] = result_digest(outcome)
        call.output, call.images, call.html = outcome.text, outcome.images, outcome.html
        if outcome.proposal:
            blocks.append(Proposal(outcome.proposal))
        delivery = self.delivery if call.name == "answer" else None
        if not outcome.failed:
            content = [{"type": "text", "text": outcome.text}]
            content += [image.to_wire() for image in outcome.images]
            send({"content": content, "terminate": delivery is not None})
        elif delivery and len(delivery.failures) >= MAX_ATTEMPTS:
            call.status = "failed"
            raise no_valid_answer(delivery)
        else:
            send({"error": outcome.text})


def no_valid_answer(delivery: Delivery) -> TurnFailed:
    return TurnFailed(
        f"The agent gave no valid {delivery.wanted.name} in {MAX_ATTEMPTS} attempts. The last: "
        f"{delivery.failures[-1]}\nReword the prompt, or loosen the type."
    )


def stale_module_note(modules: list[str]) -> str:
    return (
        f"The kernel still holds the old {', '.join(modules)}. Use importlib.reload, or restart "
        "the kernel, to get the edited code."
    )


def _deny(call: ToolCall, send: Send, decision: str | None, reason: str) -> None:
    call.status, call.decision = "denied", decision
    send({"allow": False, "reason": reason})
