"""A conversation: each question replays or goes live, and is remembered."""

from __future__ import annotations

import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..agent.process import Agent
from ..client.connection import settle
from ..client.turn import Notice, Turn
from ..errors import AgentExited, CosmosError, SetupError, TurnFailed, UsageError
from ..text import count
from .answers import Delivery, answer_tool
from .approval import NOBODY_TO_APPROVE, consent_dialog
from .gate import Gate, stale_module_note
from .history import Exchange, History
from .job import Cancelled, Job
from .job_queue import JobQueue
from .ledger import ABSENT, Ledger, digest
from .leftovers import Leftovers
from .link import Link
from .live import LiveTurn, as_context
from .question import Question, Rules
from .recording import Recording
from .replay import NoReplay, Replay
from .workspace import Briefing, Workspace

_DISTRUSTED = "This folder's own {} were not used. To use them: %config Auggie.trust_folder = True"


@dataclass
class Consents:
    """What the user has agreed to for the life of the kernel."""

    tools: set[str] = field(default_factory=set)
    ungated: bool = False


class Conversation(JobQueue):
    def __init__(
        self, workspace: Workspace | None = None, consents: Consents | None = None
    ) -> None:
        super().__init__()
        self.link = Link()
        self.last: Turn | None = None
        self.last_recording: Path | None = None
        self._workspace = workspace or Workspace()
        self._consents = consents or Consents()
        self._leftovers = Leftovers()
        self._warned_about: Agent | None = None

    def close(self) -> None:
        for job in list(self.jobs):
            job.cancel()
        self.link.slot.close()

    def continue_with(self, history: History) -> None:
        self.link.history, self.last_recording = history, None
        self._leftovers.news.clear()

    def start_clean(self) -> None:
        """Forget every turn and its effects, but stay in the same session file."""
        self.link.history.cut(0)
        self._leftovers.news.clear()

    def answer(self, job: Job, question: Question) -> Turn:
        """Fill the job's turn. Raises Cancelled, or a CosmosError, unless it completes."""
        self.last = turn = job.turn
        history = self.link.history
        if question.cell and not question.append:
            self._rewind(question.cell, question.execution, turn)
        briefing = job.wait(
            job.errand(
                lambda: self._workspace.briefing(
                    question.prompt, history.mark, question.cell, history.variables_told
                )
            )
        )
        # The last answer to this very cell is no input.
        if question.output in self._leftovers.variables:
            briefing.inputs.pop(f"variable {question.output}", None)
        self.last_recording = None
        key = _key_of(question, history.digest)
        replay = self._replay_of(job, question, briefing, key)
        if question.rules.replay == "only" or (question.rules.shelf and not question.fresh):
            try:
                return self._replay(job, question, briefing, replay)
            except NoReplay as why:
                if question.rules.replay == "only":
                    raise TurnFailed(no_recording(why)) from None
                if str(why):
                    turn.footnotes.append(f"Asked again: {why}.")
        superseded = [each.path for each in replay.matches if each.recording.cell == question.cell]
        self._ask(job, question, briefing, key)
        # Or an answer that the user has turned down could come back when an input changes.
        for path in set(superseded) - {self.last_recording}:
            with suppress(OSError):
                path.unlink()
        return turn

    def recall(self, job: Job, question: Question) -> Turn:
        """Replay a first turn that needs no kernel, or raise NoReplay."""
        replay = self._replay_of(job, question, Briefing(), _key_of(question, ""))
        return self._replay(job, question, Briefing(), replay)

    def _gate_for(self, job: Job, question: Question) -> Gate:
        tools = job.wait(job.errand(self._workspace.tools))
        delivery = Delivery(question.returns, self._workspace) if question.returns else None
        tools.append(answer_tool(delivery))
        ledger, mode = Ledger(question.rules.profile.folder), question.rules.approve
        return Gate(job, self._workspace, tools, ledger, mode, self._consents.tools, delivery)

    def _replay_of(self, job: Job, question: Question, briefing: Briefing, key: str) -> Replay:
        gate = self._gate_for(job, question)
        return Replay(job, gate, question, key, briefing, self._leftovers.variables)

    def _replay(self, job: Job, question: Question, briefing: Briefing, replay: Replay) -> Turn:
        gate, turn = replay.gate, job.turn
        try:
            stored = replay.run()
        except BaseException:
            if note := self._leftovers.from_abandoned_replay(gate.ledger):
                turn.footnotes.append(note)
            raise
        recording, self.last_recording = stored.recording, stored.path
        turn.status, turn.value = "completed", gate.delivery.value if gate.delivery else None
        exchange = Exchange(recording.digest, recording.messages, question.cell, question.execution)
        exchange.mark, exchange.variables = briefing.mark, {*recording.bound, *recording.mutated}
        exchange.output = question.output
        self.link.history.add(exchange)
        self.link.history.variables_told = {}
        self._leftovers.variables -= {*gate.ledger.bound, question.output or ""}
        return turn

    def _ask(self, job: Job, question: Question, briefing: Briefing, key: str) -> None:
        gate, turn, history = self._gate_for(job, question), job.turn, self.link.history
        live = LiveTurn(job, gate, question.rules)
        began, offset = time.time(), 0
        settle(job.gone_live, None)
        try:
            with self.link.heard_by(job, live.take):
                agent = self.link.agent_for(job, question.rules.profile)
                self._check(job, agent, question)
                offset = history.file_size
                live.choose_tools(agent)
                wanted = gate.delivery and gate.delivery.instructions(with_tool=live.has_tools)
                turn.context = as_context(
                    *self._leftovers.news, briefing.text, question.attached, wanted or ""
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
            self._leftovers.news.clear()
            history.variables_told = {} if live.forgot else briefing.variables_told
        else:  # A /command that started no run: the next turn has the news instead.
            turn.context, briefing.mark = "", history.mark
        if live.sent:
            self._conclude(job, question, briefing, key, gate, offset, began)
        if live.left_steers_behind:
            history.agrees = False  # Or the agent would add them to the next prompt.
        if turn.status == "aborted":
            raise Cancelled
        if turn.error:
            raise TurnFailed(turn.error)

    def _check(self, job: Job, agent: Agent, question: Question) -> None:
        rules = question.rules
        if not agent.model and not question.prompt.startswith("/"):
            raise agent.model_problem
        if rules.tools != "all" and not agent.bridged:
            raise SetupError("This agent cannot load the bridge, so its tools cannot be chosen.")
        if rules.max_cost is not None and agent.model and not agent.model.has_price:
            raise UsageError(
                f"{agent.model.full_name} has no price, so a cost limit cannot be kept. "
                "Choose another model, or drop the limit."
            )
        if self._warned_about is not agent and (unused := agent.unused_from_folder()):
            job.turn.blocks.append(Notice(_DISTRUSTED.format(" and ".join(unused)), "warning"))
        self._warned_about = agent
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
        exchange.variables, exchange.files = ledger.changed, ledger.written
        history.add(exchange)
        if ledger.unrepeatable and (modules := self._workspace.modules_edited_since(began)):
            self._leftovers.news.append(stale_module_note(modules))
            turn.blocks.append(Notice(stale_module_note(modules), "warning"))
        remade = {f"variable {name}" for name in self._leftovers.variables & ledger.bound}
        self._leftovers.variables -= ledger.bound
        if turn.status != "completed":
            return
        self._leftovers.variables.discard(question.output or "")
        turn.value = gate.delivery.value if gate.delivery else None
        if any(c.status != "denied" for c in turn.tool_calls) and not gate.has_gated:
            ledger.cannot_repeat("used tools that we could not watch")
        shown = {k: v for k, v in briefing.inputs.items() if k not in remade and v != ABSENT}
        ledger.inputs |= shown | question.inputs
        if set(ledger.inputs.values()) <= {ABSENT}:
            ledger.inputs |= briefing.possible_inputs
        recording = Recording.of(turn, key, question.cell, ledger, gate.results)
        exchange.digest = recording.digest
        if shelf := question.rules.shelf:
            self.last_recording = shelf.save(
                question.prompt, recording, lambda text: turn.blocks.append(Notice(text, "warning"))
            )

    def _rewind(self, cell: str, execution: object, turn: Turn) -> None:
        set_aside = self.link.history.rewind(cell, execution)
        if later := sum(each.cell != cell for each in set_aside):
            turn.footnotes.append(f"Set aside {count(later, 'later turn')}.")
        if note := self._leftovers.from_set_aside(set_aside):
            turn.footnotes.append(note)


def _key_of(question: Question, before: str) -> str:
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
