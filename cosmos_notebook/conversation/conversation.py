"""A conversation: each question replays or goes live, and is remembered."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

from ..agent.interface import Agent, Exchange
from ..client.connection import settle
from ..client.turn import Notice, Text, Turn
from ..errors import SetupError, TurnFailed, UsageError
from ..jobs.job import Cancelled, Job
from ..jobs.main_thread import MainThreadExecutor
from ..jobs.queue import JobQueue
from ..recordings.ownership import Owner
from ..recordings.store import remove
from ..text import count, one_line, some_of
from ..tools.policy import Consents
from ..tools.undo import Undone, note_files, undo
from ..tools.workspace import Briefing, Difference
from . import recorder
from .candidates import Candidate, Candidates
from .history import History, PastTurn
from .live import LiveTurn, check_whole
from .question import Attempt, Question
from .replay import NoReplay, Replay, out_of_date
from .rewound import RewoundEffects

MAIN = "main"
A = TypeVar("A", bound=Agent)


@dataclass(eq=False)
class Conversation(Generic[A]):
    """Turns with one agent. The running job of its `queue` owns all its state, but for `model` and
    `thinking`, the user's choices, which the main thread owns.

    `marked` has, for each turn that may be out of date, the way to accept it.
    """

    agent: A
    consents: Consents = field(default_factory=Consents)
    name: str = MAIN
    main_thread: MainThreadExecutor = field(default_factory=MainThreadExecutor)

    def __post_init__(self) -> None:
        self.model = self.thinking = ""
        self.queue = JobQueue()
        self.history = History()
        self.rewound = RewoundEffects()
        self.last: Turn | None = None
        self.marked: dict[PastTurn, Callable[[], None]] = {}
        self.latest: tuple[PastTurn, Attempt] | None = None
        self._ran: set[str] = set()

    def close(self) -> None:
        for job in list(self.queue.jobs):
            job.cancel()
        self.agent.close()

    def continue_with(self, *turns: PastTurn) -> None:
        self.history = History(list(turns))
        self.latest = None
        self.rewound.news.clear()

    def remind_agent(self, job: Job) -> None:
        self._catch_up()
        self.agent.set_history(job, [each.exchange for each in self.history.turns])

    def answer(self, job: Job, question: Question) -> Turn:
        """Fill the job's turn. Raises Cancelled, or a CosmosError, unless it completes."""
        if self.latest:  # Or a turn that is marked would hold its copies for good.
            self.latest[1].effects.undo.clear()
        self.last = job.turn
        self.latest = None
        self._catch_up()
        owner, briefing = job.wait(job.on_main(partial(self._find_place, question, job.turn)))
        attempt = partial(Attempt, job, question, owner, briefing, self.consents)
        candidates = Candidates(replaying := attempt(), self.history, self.rewound.variables)
        best = next(iter(candidates.ranked), None)
        reason = ""
        if question.replay == "only" or (question.store and not question.fresh):
            try:
                if not (best and best.holds):
                    raise NoReplay(candidates.why_none())
                return self._replay(replaying, best)
            except NoReplay as why:
                if question.replay == "only":
                    raise TurnFailed(why.refusal) from None
                reason = str(why)
        job.turn.footnotes += (note := [f"Asked again: {reason}."] * bool(reason))
        try:
            self._ask(attempt(), candidates)
        except SetupError as error:
            if not (best and reason):
                raise
            job.turn.footnotes.remove(note[0])
            _show_saved_answer(job.turn, best, reason)
            raise SetupError(f"This turn cannot replay: {reason}. {error}") from None
        return job.turn

    def undo(self, job: Job) -> Undone:
        """Take back the latest turn."""
        if not self.latest:
            raise UsageError("There is no turn to undo. Only the latest can be, and only once.")
        (past, attempt) = self.latest
        self.latest = None
        undone = job.wait(job.on_main(partial(undo, attempt.effects)))
        self.history.drop([past])
        self.marked.pop(past, None)
        remove(filter(None, [past.recording]))
        if left := [*undone.kept, *undone.lasting]:
            self.rewound.news.append(f"The user undid a turn. Not restored: {some_of(left, 50)}.")
        turn = attempt.job.turn
        words = [
            "This turn was undone.",
            *undone.lines(),
            "Delete its cell, or Run All asks again.",
        ]
        turn.blocks.insert(0, Notice(" ".join(words), "warning"))
        attempt.job.view.amend(turn)
        return undone

    def accept(self, turns: list[PastTurn]) -> None:
        """Take these answers for current, from now on."""
        try:
            for each in [each for each in turns if each in self.marked]:
                self.marked.pop(each)()
        except OSError as error:
            raise UsageError(f"Cannot write the recording: {error}.") from None

    def _catch_up(self) -> None:
        for exchange in self.agent.take_unseen():
            if exchange:
                self.history.turns.append(PastTurn(exchange))
            else:
                self.continue_with()

    def _find_place(self, question: Question, turn: Turn) -> tuple[Owner, Briefing]:
        """On the main thread, while the job waits: make the history what the notebook shows."""
        history = self.history
        workspace = question.workspace
        origin = question.origin
        set_aside = history.relocate(workspace.locate([each.origin for each in history.turns]))
        if set_aside:
            turn.footnotes.append(f"Forgot {count(len(set_aside), 'turn')} that left the notebook.")
        rewound = history.rewind(origin) if origin.cell and not question.append else []
        if later := sum(each.origin.cell != origin.cell for each in rewound):
            turn.footnotes.append(f"Set aside {count(later, 'later turn')}.")
        turn.footnotes += self.rewound.from_set_aside([*set_aside, *rewound])
        for each in [*set_aside, *rewound]:
            self.marked.pop(each, None)
        past = history.before(origin)
        briefing = workspace.briefing(past, with_tools=question.tools != "none")
        return Owner(workspace.notebook, origin.cell, past.occurrence), briefing

    def _replay(self, attempt: Attempt, candidate: Candidate) -> Turn:
        replay = Replay(attempt, candidate, self._ran)
        turn = attempt.job.turn
        try:
            replay.run()
        except BaseException:
            turn.footnotes += self.rewound.from_abandoned_replay(attempt.effects)
            raise
        recording = candidate.stored.recording
        history = [d for d, _ in self.history.digests]
        self._ran.add(recording.recorded)
        past = self._remember(attempt, Exchange(recording.messages))
        self.history.told = {}
        past.digest = recording.digest
        past.variables = {*recording.bound, *recording.mutated}
        past.seen = candidate.found.seen or past.seen
        past.recording = recorder.note_use(attempt, candidate)
        if mark := replay.mark:
            now = {"history": history, "seen": past.seen, "results": replay.results}

            def accept() -> None:
                recorder.accept(
                    attempt, recording.model_copy(update=vars(attempt.owner)), past.recording, now
                )
                turn.blocks.remove(mark)
                attempt.job.view.amend(turn)

            self.marked[past] = accept
        return turn

    def _ask(self, attempt: Attempt, candidates: Candidates) -> None:
        job = attempt.job
        question = attempt.question
        briefing = attempt.briefing
        turn = job.turn
        effects = attempt.effects
        settle(job.gone_live, None)
        live = LiveTurn(attempt, self.agent.start(job, question.profile))
        self.remind_agent(job)
        turn.context_images = attempt.workspace.pictures()
        prompt = live.prompt(self.rewound.news)
        history = [d for d, _ in self.history.digests]
        report = self.agent.run(job, prompt, live)
        if report.briefed:
            self.rewound.news.clear()
            turn.context = prompt.context
            self.history.told = {} if report.forgot else briefing.told
        else:  # A /command that started no run: the next turn has the news instead.
            briefing.mark = self.history.mark
            turn.context_images = []
        effects.unrepeatable = effects.unrepeatable or report.unrepeatable
        past = self._remember(attempt, report.exchange)
        if turn.status != "completed":
            raise TurnFailed(attempt.workspace.mask(turn.error)) if turn.error else Cancelled
        if turn.cut_off:  # Half an answer is neither recorded nor bound.
            return check_whole(turn) if question.binds else None
        recording = recorder.recording_of(attempt, live, history, past.seen)
        self._ran.add(recording.recorded)
        past.digest = recording.digest
        past.recording = recorder.save(attempt, recording, candidates.superseded())
        return None

    def _remember(self, attempt: Attempt, exchange: Exchange) -> PastTurn:
        question = attempt.question
        effects = attempt.effects
        job = attempt.job
        turn = attempt.job.turn
        past = PastTurn(exchange, prompt=one_line(question.prompt, 80), origin=question.origin)
        past.mark = attempt.briefing.mark
        past.output = question.output
        past.variables = effects.changed
        past.files = effects.written
        past.turn = turn
        cell_calls = [c.arguments for c in turn.tool_calls if c.name in ("add_cell", "edit_cell")]
        past.proposed = {str(each.get("code") or each.get("source")).strip() for each in cell_calls}
        self.history.turns.append(past)
        self.latest = (past, attempt)
        self.rewound.variables -= effects.bound
        if turn.status == "completed":
            self.rewound.variables.discard(question.output or "")
            turn.value = attempt.collector.value if attempt.collector else None
            if question.output and attempt.collector:
                turn.footnotes.append(f"The answer is in `{question.output}`.")
        if turn.tool_calls:
            self._conclude(attempt)
        past.seen = attempt.workspace.seen()
        if effects.changes:
            changes = some_of(effects.changes, 8)
            job.turn.footnotes.append(f"This turn {changes}.")
        return past

    def _conclude(self, attempt: Attempt) -> None:
        """A turn that was stopped must not wait for the main thread, which may have moved on."""
        job = attempt.job
        turn = attempt.job.turn
        live = turn.status == "completed" and not turn.replayed_from
        conclude = partial(attempt.workspace.conclude, attempt.effects, answered_live=live)
        for warning in conclude() if job.cancelled else job.wait(job.on_main(conclude)):
            attempt.warn(warning)
        note_files(attempt.effects)


def _show_saved_answer(turn: Turn, best: Candidate, reason: str) -> None:
    """Someone with no agent or model still gets to read the answer, and why it did not replay."""
    mark = out_of_date(best.found.differences or [Difference(reason)], "Nothing of it was run.")
    turn.blocks += [mark, Text(best.stored.recording.text)]
