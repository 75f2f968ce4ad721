"""A conversation: its jobs run one after another, and each question replays or goes live."""

from __future__ import annotations

import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..agent.process import NO_MODEL, Agent
from ..client.connection import settle
from ..client.transport import spawn
from ..client.turn import Notice, Turn
from ..errors import AgentExited, CosmosError, SetupError, TurnFailed, UsageError
from ..text import count
from .answers import Delivery
from .approval import NOBODY_TO_APPROVE, consent_dialog
from .gate import Gate, stale_module_note
from .history import Exchange, History
from .job import Cancelled, Job
from .ledger import ABSENT, Ledger, digest
from .link import Link
from .live import LiveTurn, as_context
from .question import Question, Rules
from .recording import Recording
from .replay import NoReplay, Replay
from .workspace import Briefing, Workspace

_EXTENSIONS_OFF = (
    "This folder has agent extensions of its own, so none were loaded. "
    "To run them: %config Auggie.trust_folder = True"
)


@dataclass
class Consents:
    """What the user has agreed to for the life of the kernel."""

    tools: set[str] = field(default_factory=set)
    ungated: bool = False


class Conversation:
    def __init__(
        self, workspace: Workspace | None = None, consents: Consents | None = None
    ) -> None:
        self.link = Link()
        self.jobs: list[Job] = []
        self.last: Turn | None = None
        self.last_recording: Path | None = None
        self.last_used = time.monotonic()
        self._workspace = workspace or Workspace()
        self._consents = consents or Consents()
        self._queueing = threading.Lock()
        self._leftovers: set[str] = set()
        self._untold: list[str] = []
        self._warned_about: Agent | None = None

    def submit(self, job: Job, work: Callable[[], Any]) -> None:
        """Run `work` on a thread of its own, after the jobs before it, and settle `job.done`."""

        def run() -> None:
            try:
                for earlier in ahead:
                    job.turn.activity = "Waiting for an earlier turn of this conversation"
                    job.wait(_when_over(earlier))
                outcome = work()
            except BaseException as error:
                outcome = error
            job.drop_dialogs()
            self.last_used = time.monotonic()
            with self._queueing:
                self.jobs.remove(job)
            settle(job.done, outcome)

        with self._queueing:
            ahead = list(self.jobs)
            self.jobs.append(job)
        spawn(run, "turn")

    def close(self) -> None:
        for job in list(self.jobs):
            job.cancel()
        self.link.slot.close()

    def continue_with(self, history: History) -> None:
        self.link.history, self.last_recording = history, None
        self._untold.clear()

    def start_clean(self) -> None:
        """Forget every turn and its effects, but stay in the same session file."""
        self.link.history.cut(0)
        self._untold.clear()

    def answer(self, job: Job, question: Question) -> Turn:
        """Fill the job's turn. Raises Cancelled, or a CosmosError, unless it completes."""
        self.last = turn = job.turn
        history = self.link.history
        if question.cell and not question.append:
            self._tell_of(history.rewind(question.cell, question.execution), question, turn)
        briefing = job.wait(
            job.errand(lambda: self._workspace.briefing(question.prompt, history.mark))
        )
        if question.output in self._leftovers:  # The last answer to this very cell is no input.
            briefing.inputs.pop(f"variable {question.output}", None)
        self.last_recording = None
        key = question_key(question, history.digest)
        if question.rules.replay == "only" or (question.rules.shelf and not question.fresh):
            try:
                return self._replay(job, question, briefing, key)
            except NoReplay as why:
                if question.rules.replay == "only":
                    raise TurnFailed(no_recording(why)) from None
                if str(why):
                    turn.footnotes.append(f"Asked again: {why}.")
        return self._ask(job, question, briefing, key)

    def recall(self, job: Job, question: Question) -> Turn:
        """Replay a first turn that needs no kernel, or raise NoReplay."""
        return self._replay(job, question, Briefing(), question_key(question, ""))

    def _gate_for(self, job: Job, question: Question) -> Gate:
        tools = job.wait(job.errand(self._workspace.tools))
        delivery = Delivery(question.returns, self._workspace) if question.returns else None
        tools += [delivery.tool()] if delivery else []
        ledger, mode = Ledger(question.rules.profile.folder), question.rules.approve
        return Gate(job, self._workspace, tools, ledger, mode, self._consents.tools, delivery)

    def _replay(self, job: Job, question: Question, briefing: Briefing, key: str) -> Turn:
        gate, turn = self._gate_for(job, question), job.turn
        inputs = briefing.inputs | question.inputs
        try:
            stored = Replay(job, gate, question, inputs, self._leftovers).run(key)
        except BaseException:
            self._leftovers |= gate.ledger.bound
            if gate.ledger.bound:
                names = ", ".join(sorted(gate.ledger.bound))
                self._untold.append(f"An abandoned replay of this turn has already set: {names}.")
            raise
        recording, self.last_recording = stored.recording, stored.path
        turn.status, turn.value = "completed", gate.delivery.value if gate.delivery else None
        exchange = Exchange(recording.digest, recording.messages, question.cell, question.execution)
        exchange.mark, exchange.variables = briefing.mark, {*recording.bound, *recording.mutated}
        exchange.output = question.output
        self.link.history.add(exchange)
        self._leftovers -= {*gate.ledger.bound, question.output or ""}
        return turn

    def _ask(self, job: Job, question: Question, briefing: Briefing, key: str) -> Turn:
        gate, turn, history = self._gate_for(job, question), job.turn, self.link.history
        live = LiveTurn(job, gate, question.rules)
        began, offset = time.time(), 0
        settle(job.gone_live, None)
        try:
            with self.link.heard_by(job, live.take):
                agent = self.link.agent_for(job, question.rules.profile)
                self._check(job, agent, question)
                offset = history.file_size
                wanted = gate.delivery and gate.delivery.instructions(with_tool=agent.bridged)
                turn.context = as_context(
                    *self._untold, briefing.text, question.attached, wanted or ""
                )
                prompt = _as_command(question.prompt, agent, gate.ledger)
                live.run(agent, prompt, question.images, turn.context)
            gate.fold.finish()
        except Cancelled:
            gate.fold.finish(aborted=True)
        except AgentExited as death:
            gate.fold.finish(error=f"{death}\nThe next turn restarts it on the same conversation.")
        except CosmosError as error:
            if not live.sent:
                raise
            gate.fold.finish(error=str(error))
        if live.briefed:
            self._untold.clear()
        else:  # A /command that started no run: the next turn has the news instead.
            turn.context, briefing.mark = "", history.mark
        if live.sent:
            self._conclude(job, question, briefing, key, gate, offset, began)
        if turn.status == "aborted":
            raise Cancelled
        if turn.error:
            raise TurnFailed(turn.error)
        return turn

    def _check(self, job: Job, agent: Agent, question: Question) -> None:
        rules = question.rules
        if not agent.model and not question.prompt.startswith("/"):
            raise SetupError(NO_MODEL)
        if rules.max_cost is not None and agent.model and not agent.model.has_price:
            raise UsageError(
                f"{agent.model.full_name} has no price, so a cost limit cannot be kept. "
                "Choose another model, or drop the limit."
            )
        if agent.launch.extensions_off and self._warned_about is not agent:
            self._warned_about = agent
            job.turn.blocks.append(Notice(_EXTENSIONS_OFF, "warning"))
        if not agent.bridged:
            self._get_consent(job, rules)

    def _get_consent(self, job: Job, rules: Rules) -> None:
        if rules.approve == "read-only":
            raise SetupError("This agent cannot load the bridge, so read-only cannot be enforced.")
        if rules.approve == "auto" or self._consents.ungated:
            return
        if not job.audience.attended:
            raise TurnFailed(NOBODY_TO_APPROVE.format(what="An agent without the bridge"))
        if job.ask(consent_dialog()) is not True:
            raise TurnFailed("The agent was not run, because it cannot ask for approval.")
        self._consents.ungated = True

    def _conclude(
        self,
        job: Job,
        question: Question,
        briefing: Briefing,
        key: str,
        gate: Gate,
        offset: int,
        began: float,
    ) -> None:
        """Remember a live turn, and record it if it completed."""
        turn, ledger, history = job.turn, gate.ledger, self.link.history
        messages = [message.to_wire() for message in turn.messages]
        exchange = Exchange(uuid.uuid4().hex, messages, question.cell, question.execution)
        exchange.mark, exchange.offset, exchange.output = briefing.mark, offset, question.output
        exchange.variables, exchange.files = ledger.bound | ledger.mutated, ledger.written
        history.add(exchange)
        if gate.fold.queued_messages:
            history.agrees = False  # Or the agent would add the steer to the next prompt.
            turn.blocks.append(Notice("The turn ended before your message reached it.", "warning"))
        if ledger.unrepeatable and (modules := self._workspace.modules_edited_since(began)):
            self._untold.append(stale_module_note(modules))
            turn.blocks.append(Notice(stale_module_note(modules), "warning"))
        remade = {f"variable {name}" for name in self._leftovers & ledger.bound}
        self._leftovers -= ledger.bound
        if turn.status != "completed":
            return
        self._leftovers.discard(question.output or "")
        turn.value = gate.delivery.value if gate.delivery else None
        if any(c.status != "denied" for c in turn.tool_calls) and not gate.has_gated:
            ledger.cannot_repeat("used tools that we could not watch")
        shown = {k: v for k, v in briefing.inputs.items() if k not in remade and v != ABSENT}
        ledger.inputs |= shown | question.inputs
        recording = Recording.of(turn, key, question.cell, ledger, gate.results)
        exchange.digest = recording.digest
        if shelf := question.rules.shelf:
            self.last_recording = shelf.save(
                question.prompt, recording, lambda text: turn.blocks.append(Notice(text, "warning"))
            )

    def _tell_of(self, set_aside: list[Exchange], question: Question, turn: Turn) -> None:
        variables = {name for each in set_aside for name in each.variables}
        files = {name for each in set_aside for name in each.files}
        self._leftovers |= variables | {each.output for each in set_aside if each.output}
        if later := sum(each.cell != question.cell for each in set_aside):
            turn.footnotes.append(f"Set aside {count(later, 'later turn')}.")
        if changed := ", ".join([*sorted(variables), *sorted(files)][:50]):
            turn.footnotes.append(f"Still changed by turns that were set aside: {changed}.")
            self._untold.append(
                f"Turns that you no longer see changed these variables and files: {changed}."
            )


def question_key(question: Question, before: str) -> str:
    wanted = question.returns and (question.returns.name, question.returns.schema)
    return digest(before, question.prompt, question.options, wanted)


def no_recording(why: NoReplay) -> str:
    return (
        f"COSMOS_REPLAY=only, and this turn cannot replay: {str(why) or 'it has no recording'}. "
        "Run it with a model, and keep the .auggie folder with the notebook."
    )


def _as_command(prompt: str, agent: Agent, ledger: Ledger) -> str:
    """The agent ends a command's name only at a space, and people also end it with a line."""
    first, *rest = prompt.split(None, 1)
    if not any(first == f"/{command.name}" for command in agent.slash_commands):
        return prompt
    ledger.cannot_repeat("ran one of the agent's /commands")
    return " ".join([first, *rest])


def _when_over(job: Job) -> Future[None]:
    over: Future[None] = Future()
    job.done.add_done_callback(lambda _: over.set_result(None))
    return over
