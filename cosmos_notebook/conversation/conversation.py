"""A conversation: each question replays or goes live, and is remembered."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..agents.interface import Agent, TurnReport
from ..agents.profile import Profile
from ..changes.change import Moved, Side
from ..changes.stack import Keeper
from ..digests import digest
from ..errors import SetupError, TurnFailed
from ..jobs.job import Cancelled, Job
from ..jobs.main_thread import MainThreadExecutor
from ..jobs.queue import JobQueue
from ..recordings.ownership import Owner
from ..recordings.recording import Recording
from ..text import count
from ..threads import settle
from ..tools.policy import Consents
from ..tools.workspace import Difference, Origin, Workspace
from ..turns.transcript import Transcript
from ..turns.turn import Mark, Notice, Text, Turn
from . import recorder
from .attempt import Attempt, Setting
from .candidates import Candidate, Candidates
from .history import History, PastTurn
from .live import LiveTurn, check_whole
from .question import Question
from .replay import NoReplay, Replay, out_of_date
from .rewound import RewoundEffects
from .undoing import Undoing

MAIN = "main"


class Conversation:
    """Turns with one agent. The running job of its `queue` owns all its state, but for `model` and
    `thinking`. Those are the user's choices, and the main thread owns them.
    """

    def __init__(
        self,
        agent: Agent,
        consents: Consents | None = None,
        name: str = MAIN,
        main_thread: MainThreadExecutor | None = None,
        keeper: Keeper | None = None,
    ) -> None:
        self.agent = agent
        self.name = name
        self.main_thread = main_thread or MainThreadExecutor()
        self.queue = JobQueue()
        self.model = ""
        self.thinking = ""
        self.last: Turn | None = None
        self._consents = consents or Consents()
        self._history = History()
        self._rewound = RewoundEffects()
        self._keeper = keeper  # Without one, as for a map's item, nothing can be undone.
        self.undoing = Undoing(keeper) if keeper else None
        self._ways_to_accept: dict[PastTurn, Callable[[], None]] = {}
        self._ran_here: set[str] = set()  # The recordings that this kernel has made or replayed.

    @property
    def turns(self) -> list[PastTurn]:
        return self._history.turns

    @property
    def marked(self) -> list[PastTurn]:
        """The turns that may be out of date."""
        return [each for each in self.turns if each in self._ways_to_accept]

    @property
    def latest(self) -> PastTurn | None:
        turns = self.turns
        return turns[-1] if turns else None

    def origin_of(self, turn: PastTurn) -> Origin:
        return self._history.origin_of(turn)

    def close(self) -> None:
        for job in list(self.queue.jobs):
            job.cancel()
        self.agent.close()

    def start_afresh(self) -> None:
        self.agent.begin_conversation(None if self.name == MAIN else self.name)
        self.continue_from()

    def continue_from(self, said: Transcript | None = None) -> None:
        """Forget every turn, and remember this instead."""
        self._history = History()
        self._ways_to_accept.clear()
        self._rewound.drop_news()
        if said:
            self._history.add(PastTurn(said, digest=digest(said.messages)))

    def start_agent(self, job: Job, profile: Profile) -> None:
        """So that it runs, and remembers what this conversation does."""
        self.agent.start(job, profile)
        self._remind_agent(job)

    def note_compaction(self) -> None:
        self._history.forget_told()

    def answer(self, job: Job, question: Question, workspace: Workspace) -> PastTurn:
        """Fill the job's turn. Raises Cancelled, or a CosmosError, unless it completes."""
        self.last = job.turn
        self._catch_up()
        setting = job.wait(job.on_main(partial(self._find_place, job, question, workspace)))
        replaying = Attempt(setting)
        candidates = Candidates(replaying, self._history, self._rewound.variables)
        may_replay = question.replay == "only" or (question.store and not question.fresh)
        if not may_replay:
            return self._ask(Attempt(setting), candidates)
        try:
            return self._replay(replaying, candidates)
        except NoReplay as why:
            if question.replay == "only":
                raise TurnFailed(why.refusal) from None
            reason = str(why)
        return self._ask_again(Attempt(setting), candidates, reason)

    def move(self, job: Job, to: Side) -> tuple[PastTurn, Moved]:
        """Undo the latest turn that stands, or redo the one that was undone last."""
        assert self.undoing
        return self.undoing.move(job, to, self._history, self._rewound)

    def accept(self, turns: list[PastTurn]) -> None:
        """Take these answers for current, from now on."""
        for each in turns:
            if accept := self._ways_to_accept.pop(each, None):
                accept()

    def _remind_agent(self, job: Job) -> None:
        self._catch_up()
        self.agent.set_history(job, [each.transcript for each in self.turns])

    def _catch_up(self) -> None:
        for transcript in self.agent.take_unseen():
            if transcript:
                self._history.add(PastTurn(transcript))
            else:
                self.continue_from()

    def _find_place(self, job: Job, question: Question, workspace: Workspace) -> Setting:
        """On the main thread, while the job waits: make the history what the notebook shows."""
        history = self._history
        origin = question.origin
        notes = job.turn.footnotes
        departed = history.relocate(workspace.locate(history.origins))
        if departed:
            notes.append(f"Forgot {count(len(departed), 'turn')} that left the notebook.")
        own = sum(each.cell == origin.cell for each in history.origins)
        rewound = history.rewind(origin) if origin.cell and not question.append else []
        if len(rewound) > own:
            notes.append(f"Set aside {count(len(rewound) - own, 'later turn')}.")
        notes += self._rewound.from_set_aside([*departed, *rewound])
        for each in [*departed, *rewound]:
            self._ways_to_accept.pop(each, None)
        past = history.before(origin)
        briefing = workspace.briefing(past, with_tools=question.tools != "none")
        owner = Owner(workspace.notebook, origin.cell, past.occurrence)
        return Setting(job, question, workspace, owner, briefing, self._consents, self._keeper)

    def _replay(self, attempt: Attempt, candidates: Candidates) -> PastTurn:
        if not (candidate := candidates.best):
            raise NoReplay(candidates.why_none())
        recording = candidate.recording
        turn = attempt.job.turn
        try:
            messages = self.agent.messages_in(recording.transcript)
        except ValueError:
            raise NoReplay("its recording is damaged") from None
        replay = Replay(attempt, candidate, ran_here=recording.recorded in self._ran_here)
        try:
            replay.run()
        except BaseException:
            attempt.abandon()
            turn.footnotes += self._rewound.from_abandoned_replay(attempt.effects.changes)
            raise
        turn.messages = messages
        attempt.conclude()
        self._ran_here.add(recording.recorded)
        self._history.forget_told()
        as_replayed = replay.as_replayed(self._history.earlier)
        path = recorder.note_use(attempt, candidate, as_replayed)
        past = self._remember(attempt, _recorded_turn(attempt, as_replayed, path))
        if Mark.OUT_OF_DATE in turn.marks:
            self._ways_to_accept[past] = partial(_accept, attempt, candidate, as_replayed)
        return past

    def _ask_again(self, attempt: Attempt, candidates: Candidates, reason: str) -> PastTurn:
        if not reason:
            return self._ask(attempt, candidates)
        turn = attempt.job.turn
        note = f"Asked again: {reason}."
        turn.footnotes.append(note)
        try:
            return self._ask(attempt, candidates)
        except SetupError as error:
            if not (best := candidates.best):
                raise
            # Someone with no agent or model still gets to read the answer.
            differences = best.found.differences or [Difference(reason)]
            turn.footnotes.remove(note)
            turn.blocks.append(out_of_date(differences, "Nothing of it was run."))
            turn.blocks.append(Text(best.recording.text))
            raise SetupError(f"This turn cannot replay: {reason}. {error}") from None

    def _ask(self, attempt: Attempt, candidates: Candidates) -> PastTurn:
        job = attempt.job
        settle(job.gone_live, None)
        live = LiveTurn(attempt, self.agent.start(job, attempt.question.profile))
        self._remind_agent(job)
        report = self.agent.run(job, live.prompt(self._rewound.news), live)
        if report.briefed:
            self._rewound.drop_news()
            self._history.note_told({} if report.forgot else attempt.briefing.told)
        if report.unrepeatable:
            attempt.effects.cannot_repeat(report.unrepeatable)
        attempt.conclude()
        if job.turn.status == "completed" and not job.turn.cut_off:
            recording = recorder.recording_of(attempt, report, live.repeats, self._history.earlier)
            self._ran_here.add(recording.recorded)
            job.turn.recorded = recording.recorded
            path = recorder.save(attempt, recording, candidates.superseded())
            past = _recorded_turn(attempt, recording, path)
        else:
            past = _unrecorded_turn(attempt)
        # After a /command that started no run, the next turn has the notebook's news instead.
        mark = past.mark if report.briefed else self._history.mark
        past = self._remember(attempt, replace(past, transcript=report.transcript, mark=mark))
        _raise_unless_answered(attempt, report)
        return past

    def _remember(self, attempt: Attempt, past: PastTurn) -> PastTurn:
        changes = attempt.effects.changes
        self._history.add(past, attempt.question.origin)
        if self.undoing:
            self.undoing.push(past, attempt.question.origin, attempt.job.view, changes)
        self._rewound.set_anew(changes.bound)
        if past.output and past.turn.status == "completed":
            self._rewound.set_anew([past.output])
        return past


def _unrecorded_turn(attempt: Attempt) -> PastTurn:
    changes = attempt.effects.changes
    return PastTurn(
        Transcript(),
        attempt.job.turn,
        mark=attempt.briefing.mark,
        seen=attempt.workspace.seen(),
        inputs=attempt.effects.inputs.fingerprints,
        variables=changes.bound | changes.mutated,
        files=set(changes.written),
        output=attempt.question.output,
    )


def _recorded_turn(attempt: Attempt, recording: Recording, path: Path | None) -> PastTurn:
    return PastTurn(
        recording.transcript,
        attempt.job.turn,
        digest=recording.digest,
        mark=attempt.briefing.mark,
        seen=recording.seen,
        inputs=recording.inputs,
        variables={*recording.bound, *recording.mutated},
        files=set(attempt.effects.changes.written),
        output=attempt.question.output,
        recording=path,
    )


def _raise_unless_answered(attempt: Attempt, report: TurnReport) -> None:
    turn = attempt.job.turn
    if turn.error:
        failure = report.failure or TurnFailed()
        said = attempt.workspace.mask(turn.error)
        raise TurnFailed(said, kind=failure.kind, retry_after=failure.retry_after)
    if turn.status != "completed":
        raise Cancelled
    if attempt.question.binds:
        check_whole(turn)


def _accept(attempt: Attempt, candidate: Candidate, as_replayed: Recording) -> None:
    recorder.accept(attempt, candidate, as_replayed)
    turn = attempt.job.turn
    turn.blocks = [
        block
        for block in turn.blocks
        if not (isinstance(block, Notice) and block.mark == Mark.OUT_OF_DATE)
    ]
    attempt.job.view.amend(turn)
