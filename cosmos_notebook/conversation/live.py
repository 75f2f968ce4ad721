"""Drives the agent through one live turn."""

from __future__ import annotations

import json
import time
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from ..agent.process import BRIDGE_TITLE, NO_MODEL, Agent
from ..client.commands import message_fields
from ..client.turn import Image, Notice
from ..errors import AgentExited, AgentTimeout, CommandRefused, CosmosError, TurnFailed
from ..protocol.events import Event, MessageEnd, MessageUpdate
from ..protocol.ui import DialogRequest
from ..sessions.redaction import CONTEXT_TAG
from ..text import dollars, well_formed
from .answers import MAX_ATTEMPTS
from .dialog import Dialog, Reply, Verdict
from .gate import Gate, bridge_message, no_valid_answer
from .job import Cancelled, Job
from .question import Rules
from .steering import Steering

_MENTION_SILENCE = 10
_CHECK_PULSE = 15
_PULSE_DEADLINE = 30
_ABORT_DEADLINE = 3
_START_DEADLINE = 5


class LiveTurn:
    """`take` hears the agent's events, on the job's thread, from before `run` until it ends."""

    def __init__(self, job: Job, gate: Gate, rules: Rules) -> None:
        self.sent = False
        self.briefed = False
        self.left_steers_behind = False
        self._job = job
        self._gate = gate
        self._rules = rules
        self._fold = gate.fold
        self._steering = Steering(job, gate.fold, gate.ledger)
        self._context = ""
        self._heard = time.monotonic()
        self._activity = ""
        self._pulse: tuple[Future[Any], float] | None = None
        self._run_to_come: Future[None] | None = None
        self._streamed = False
        self._stopping = False

    def run(self, agent: Agent, prompt: str, images: list[Image], context: str) -> None:
        """Raises Cancelled or a CosmosError, but only once the agent has stopped."""
        self._agent, self._context, self._heard = agent, context, time.monotonic()
        if context and not agent.bridged and not prompt.startswith("/"):
            prompt, self.briefed = f"{context}\n\n{prompt}", True
        self._job.on_tick = self._watch_silence
        try:
            self._prompt(prompt, images)
            self._insist_on_answer()
        except BaseException:
            self._stop()
            raise
        finally:
            self._job.on_tick = lambda: None
            self.left_steers_behind = self._steering.end()

    def take(self, agent: Agent, event: Event, received: float) -> None:
        self._heard, turn = time.monotonic(), self._job.turn
        if self._activity:
            turn.activity, self._activity = self._activity, ""
        if isinstance(event, DialogRequest):
            self._take_dialog(agent, event, received)
            return
        self._fold.apply(event)
        if isinstance(event, MessageUpdate):
            if not self._streamed and event.assistant_message_event.delta:
                self._streamed = True
                self._job.paint_soon()
        elif event.type == "agent_start":
            if self._run_to_come:
                self._run_to_come.set_result(None)
                self._run_to_come = None
            if self._stopping:  # The first abort came before there was a run.
                agent.connection.request({"type": "abort"})
        elif isinstance(event, MessageEnd) and not self._stopping:
            limit = self._rules.max_cost
            if limit is not None and (turn.cost or 0) > limit:
                raise TurnFailed(
                    f"The turn was stopped at {dollars(turn.cost)}, past its limit of "
                    f"{dollars(limit)}. Raise --max-cost, or the max_cost setting, to go on."
                )

    def _prompt(self, prompt: str, images: list[Image]) -> None:
        job, connection = self._job, self._agent.connection
        command = {"type": "prompt", **message_fields(well_formed(prompt), images)}
        self.sent = True
        try:
            job.wait(connection.request(command))
        except CommandRefused as refusal:
            raise TurnFailed(refusal.reason if self._agent.model else NO_MODEL) from None
        self._steering.begin(connection)
        job.wait(connection.idle())
        if self._run_to_come:  # One that a /command starts looks idle while we prepare it.
            with suppress(AgentTimeout):
                job.wait(self._run_to_come, _START_DEADLINE)
            job.wait(connection.idle())
        while job.dialogs:  # An extension need not wait for the dialog that it opens.
            job.wait(job.dialogs[0].answer)
            job.wait(connection.idle())

    def _insist_on_answer(self) -> None:
        delivery, job = self._gate.delivery, self._job
        while delivery and not delivery.delivered and not self._fold.error:
            if job.wait(job.errand(lambda: delivery.take_text(job.turn.text))):
                return
            if len(delivery.failures) >= MAX_ATTEMPTS:
                raise no_valid_answer(delivery)
            self._context = ""
            self._prompt(delivery.instructions(with_tool=self._agent.bridged), [])

    def _take_dialog(self, agent: Agent, request: DialogRequest, received: float) -> None:
        def send(reply: dict[str, Any]) -> None:
            agent.connection.answer(request.id, json.dumps(reply))

        message = bridge_message(request.get("placeholder"))
        if self._stopping:
            agent.connection.answer(request.id, None)
        elif request.title != BRIDGE_TITLE:
            self._gate.ledger.cannot_repeat("asked you a question")
            relay_dialog(self._job, agent, request, received)
        elif message.get("op") == "prepare":
            self._run_to_come = self._run_to_come or Future()
            tools = [tool.to_wire() for tool in self._gate.tools.values()]
            system, self.briefed = self._gate.workspace.system_prompt, True
            send({"tools": tools, "system": system, "context": well_formed(self._context)})
        elif message.get("op") == "gate":
            self._gate.decide(message, send)
        else:
            self._gate.run(message, send)

    def _watch_silence(self) -> None:
        now, turn = time.monotonic(), self._job.turn
        if self._job.dialogs or self._gate.calls_under_way or self._stopping:
            self._heard, self._pulse = now, None
        silence = now - self._heard
        if self._pulse and not self._pulse[0].done() and now - self._pulse[1] > _PULSE_DEADLINE:
            raise AgentTimeout("The agent froze, and was ended. The next turn restarts it.")
        if silence > _CHECK_PULSE and (not self._pulse or self._pulse[0].done()):
            self._pulse = (self._agent.connection.request({"type": "get_state"}), now)
        if silence < _MENTION_SILENCE:
            return
        self._activity = self._activity or turn.activity
        turn.activity = f"{self._activity} (silent for {silence:.0f} s)"
        in_a_tool = any(call.status == "running" for call in turn.tool_calls)
        if silence > self._rules.silence_limit and not in_a_tool:
            raise AgentTimeout(
                f"The model's provider was silent for {silence:.0f} s. Run the cell again, or "
                "raise the silence_limit setting."
            )

    def _stop(self) -> None:
        """Abort the run, and end an agent that will not stop."""
        job, connection = self._job, self._agent.connection
        self._stopping = True
        job.drop_dialogs()
        for call in job.turn.tool_calls:
            if call.status in ("running", "waiting"):
                call.status = "stopped"
        connection.request({"type": "abort"})
        with suppress(AgentExited):
            try:
                job.wait(connection.idle(), _ABORT_DEADLINE, firm=True)
            except (CosmosError, Cancelled):
                self._agent.close()


def relay_dialog(job: Job, agent: Agent, request: DialogRequest, received: float) -> None:
    """Put an extension's dialog to the user, and leave a line about it in the transcript."""
    dialog = Dialog.of(request, received)

    def send(answer: Future[Reply]) -> None:
        reply = answer.result()
        agent.connection.answer(request.id, None if isinstance(reply, Verdict) else reply)

    job.then(dialog.answer, lambda _: job.turn.blocks.append(Notice(dialog.summary())))
    dialog.answer.add_done_callback(send)
    job.open(dialog)


def as_context(*sections: str) -> str:
    body = "\n\n".join(filter(None, sections)).replace(f"</{CONTEXT_TAG}", f"</ {CONTEXT_TAG}")
    return f"<{CONTEXT_TAG}>\n{body}\n</{CONTEXT_TAG}>" if body else ""
