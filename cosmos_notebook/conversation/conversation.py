"""A conversation: each question replays or goes live, and is remembered."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from ..agent.interface import Agent, Exchange
from ..client.connection import settle
from ..client.turn import Turn
from ..errors import TurnFailed
from ..jobs.job import Cancelled, Job
from ..jobs.main_thread import MainThreadExecutor
from ..jobs.queue import JobQueue
from ..recordings.recording import Recording
from ..text import count
from ..tools.effects import ABSENT
from ..tools.policy import Consents
from ..tools.tool import Briefing, Workspace, stale_module_note
from .history import History, PastTurn
from .live import LiveTurn
from .question import Attempt, Question
from .replay import NoReplay, Replay
from .rewound import RewoundEffects

MAIN = "main"
A = TypeVar("A", bound=Agent)


@dataclass(eq=False)
class Conversation(Generic[A]):
    """Turns with one agent. The running job of its `queue` owns all its state, but for `model` and
    `thinking`, the user's choices, which the main thread owns.
    """

    agent: A
    workspace: Workspace = field(default_factory=Workspace)
    consents: Consents = field(default_factory=Consents)
    name: str = MAIN
    main_thread: MainThreadExecutor = field(default_factory=MainThreadExecutor)

    def __post_init__(self) -> None:
        self.model = self.thinking = ""
        self.queue, self.history, self.rewound = JobQueue(), History(), RewoundEffects()
        self.last: Turn | None = None
        self.recording: Recording | None = None
        self.last_recording: Path | None = None

    def close(self) -> None:
        for job in list(self.queue.jobs):
            job.cancel()
        self.agent.close()

    def continue_with(self, *turns: PastTurn) -> None:
        self.history, self.last_recording = History(list(turns)), None
        self.rewound.news.clear()

    def remind_agent(self, job: Job) -> None:
        self._catch_up()
        self.agent.set_history(job, [each.exchange for each in self.history.turns])

    def answer(self, job: Job, question: Question) -> Turn:
        """Fill the job's turn. Raises Cancelled, or a CosmosError, unless it completes."""
        self.last, self.last_recording, history = job.turn, None, self.history
        self._catch_up()
        if question.cell and not question.append:
            self._rewind(question.cell, question.execution, job.turn)
        since = (question.prompt, history.mark, question.cell, history.told)
        briefing = job.wait(job.on_main(lambda: self.workspace.briefing(*since)))
        if question.output in self.rewound.variables:  # This very cell's last answer is no input.
            briefing.inputs.pop(f"variable {question.output}", None)
        replay = Replay(self._attempt(job, question, briefing), self.rewound.variables)
        if question.replay == "only" or (question.store and not question.fresh):
            try:
                return self._replay(replay)
            except NoReplay as why:
                if question.replay == "only":
                    raise TurnFailed(why.refusal) from None
                if str(why):
                    job.turn.footnotes.append(f"Asked again: {why}.")
        superseded = [each.path for each in replay.matches if each.recording.cell == question.cell]
        self._ask(self._attempt(job, question, briefing))
        # Or an answer that the user has turned down could come back when an input changes.
        for path in set(superseded) - {self.last_recording}:
            with suppress(OSError):
                path.unlink()
        return job.turn

    def _attempt(self, job: Job, question: Question, briefing: Briefing) -> Attempt:
        key = question.key_after(self.history.digest)
        return Attempt(job, question, key, briefing, self.workspace, self.consents)

    def _catch_up(self) -> None:
        self.history.turns += [PastTurn(each) for each in self.agent.take_unseen()]

    def _rewind(self, cell: str, execution: object, turn: Turn) -> None:
        set_aside = self.history.rewind(cell, execution)
        if later := sum(each.cell != cell for each in set_aside):
            turn.footnotes.append(f"Set aside {count(later, 'later turn')}.")
        turn.footnotes += self.rewound.from_set_aside(set_aside)

    def _replay(self, replay: Replay) -> Turn:
        attempt, turn = replay.attempt, replay.attempt.job.turn
        try:
            stored = replay.run()
        except BaseException:
            turn.footnotes += self.rewound.from_abandoned_replay(attempt.effects)
            raise
        recording, self.last_recording, self.history.told = stored.recording, stored.path, {}
        past = self._remember(attempt, Exchange(recording.messages))
        past.digest, past.variables = recording.digest, {*recording.bound, *recording.mutated}
        return turn

    def _ask(self, attempt: Attempt) -> None:
        job, question, briefing, turn = (
            attempt.job,
            attempt.question,
            attempt.briefing,
            attempt.job.turn,
        )
        began, effects = time.time(), attempt.effects
        settle(job.gone_live, None)
        live = LiveTurn(attempt, self.agent.start(job, question.profile))
        self.remind_agent(job)
        prompt = live.prompt(self.rewound.news)
        report = self.agent.run(job, prompt, live)
        if report.briefed:
            self.rewound.news.clear()
            turn.context, self.history.told = prompt.context, {} if report.forgot else briefing.told
        else:  # A /command that started no run: the next turn has the news instead.
            briefing.mark = self.history.mark
        effects.unrepeatable = effects.unrepeatable or report.unrepeatable
        if effects.unrepeatable and (modules := self.workspace.modules_edited_since(began)):
            self.rewound.news.append(stale_module_note(modules))
            attempt.warn(stale_module_note(modules))
        remade = {f"variable {name}" for name in self.rewound.variables & effects.bound}
        past = self._remember(attempt, report.exchange)
        if turn.status != "completed":
            raise TurnFailed(turn.error) if turn.error else Cancelled
        shown = {k: v for k, v in briefing.inputs.items() if k not in remade and v != ABSENT}
        effects.inputs |= shown | question.inputs
        if set(effects.inputs.values()) <= {ABSENT}:
            effects.inputs |= briefing.possible_inputs
        recording = self.recording = Recording.of(
            turn, attempt.key, question.cell, effects, live.results
        )
        past.digest = recording.digest
        if question.store:
            self.last_recording = question.store.save(question.prompt, recording, attempt.warn)

    def _remember(self, attempt: Attempt, exchange: Exchange) -> PastTurn:
        question, effects, turn = attempt.question, attempt.effects, attempt.job.turn
        past = PastTurn(exchange, cell=question.cell, execution=question.execution)
        past.mark, past.output = attempt.briefing.mark, question.output
        past.variables, past.files = effects.changed, effects.written
        self.history.turns.append(past)
        self.rewound.variables -= effects.bound
        if turn.status == "completed":
            self.rewound.variables.discard(question.output or "")
            turn.value = attempt.collector.value if attempt.collector else None
        return past
