"""A conversation: each question replays or goes live, and is remembered.

A briefing tells the model about the notebook, leaving out what it has already been told. A shelf
is where a turn's recording is kept. To compact is to replace the agent's history with a summary.
An attempt is one try at answering, by replay or live. A mend is a turn's change to a cell.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..agents.choice import new_agent
from ..agents.interface import Abilities, Agent, Permits, TurnReport
from ..agents.naming import acp_choice
from ..agents.optional import KeepsSessions, OpensSessions
from ..agents.profile import Profile
from ..changes.change import MoveReport, Side
from ..changes.stack import Keeper
from ..digests import digest
from ..errors import SetupError, TurnFailed
from ..jobs.job import Job
from ..jobs.main_thread import MainThreadExecutor
from ..jobs.queue import JobQueue
from ..recordings.ownership import Owner
from ..recordings.recording import Recording
from ..recordings.shelf import Shelf
from ..recordings.store import Stored
from ..sessions.charges import Charge, charges_of
from ..text import count
from ..threads import settle
from ..tools.policy import Consents
from ..tools.workspace import Difference, Origin, Workspace
from ..turns.transcript import Transcript
from ..turns.turn import Aside, Mark, Text, Turn
from ..turns.usage import Usage
from . import recorder
from .attempt import Attempt, Setting
from .candidates import Candidate, Candidates
from .endings import (
    account_for_mends,
    raise_unless_answered,
    record,
    recorded_turn,
    unrecorded_turn,
)
from .history import History
from .live import LiveTurn
from .marked import MarkedTurn
from .notices import out_of_date
from .past_turn import PastTurn
from .placing import place
from .question import Question
from .replay import NoReplay, Replay
from .rewound import RewoundEffects
from .undoing import Undoing

MAIN = "main"


class Conversation:
    """A series of turns with one agent.

    The running job of its `queue` owns all its state, except `model` and `thinking`. Those are the
    user's choices, and the main thread owns them.

    `consents` holds what the user has allowed for good, and is consulted during turns. `permits`
    decides the tool calls that come between turns, and is given to any agent that `follow` makes.
    """

    def __init__(
        self,
        agent: Agent,
        consents: Consents | None = None,
        name: str = MAIN,
        main_thread: MainThreadExecutor | None = None,
        keeper: Keeper | None = None,
        permits: Permits = lambda *_: False,
    ) -> None:
        self.agent = agent
        self._choice = ""  # The ACP agent that `follow` has changed to, or "" for pi.
        self._permits = permits
        self.name = name
        self.main_thread = main_thread or MainThreadExecutor()
        self.queue = JobQueue()
        self.model = ""
        self.thinking = ""
        self.last: Turn | None = None  # The turn that began last, however it ended.
        self._consents = consents or Consents()
        self._history = History()
        self._rewound = RewoundEffects()  # What forgotten turns have left in the kernel.
        self._keeper = keeper  # Without one, as for a map's item, nothing can be undone.
        self.undoing = Undoing(keeper) if keeper else None
        self.latest: PastTurn | None = None  # The turn remembered last, even if since undone.
        self.spent: list[Usage] = []  # What each turn and compaction used, even if since forgotten.
        self.charges: list[Charge] = []  # The paid requests of its live turns.
        self.ledgers: list[Path] = []  # The files that list what its maps have spent.
        self.marked: list[MarkedTurn] = []  # The answers that may be out of date.

    @property
    def turns(self) -> list[PastTurn]:
        return self._history.turns

    @property
    def is_just_compacted(self) -> bool:
        return self._history.is_just_compacted

    def origin_of(self, turn: PastTurn) -> Origin:
        return self._history.origin_of(turn)

    def close(self) -> None:
        """Cancel the jobs and end the agent's process. A later turn goes on from here."""
        for job in list(self.queue.jobs):
            job.cancel()
        self.agent.close()

    def discard(self) -> None:
        """Close for good, and free the agent's file so that it can be resumed or deleted."""
        self.close()
        self.agent.begin_conversation(None)

    def follow(self, profile: Profile) -> Agent:
        """Return the agent that the profile names, replacing the present one if it is another.

        A new agent is given the history before its first turn.
        """
        choice = acp_choice(profile.agent)
        if choice != self._choice:
            successor = new_agent(self._permits, choice)
            self.agent.close()
            self.agent.begin_conversation(None)  # This frees its file.
            self.agent = successor
            self._begin_in_agent()
            self._choice = choice
            self._history.forget_told()
        return self.agent

    def start_afresh(self) -> None:
        self._begin_in_agent()
        self.continue_from()

    def _begin_in_agent(self) -> None:
        """Have the agent start a new conversation, titled unless it is the main one."""
        title = None if self.name == MAIN else self.name
        self.agent.begin_conversation(title)

    def continue_from(self, said: Transcript | None = None) -> None:
        """Forget every turn, and what it cost. The history then holds only `said`, if given."""
        self._history = History()
        self.latest = None
        self.spent = []
        self.charges = []
        self.ledgers = []
        self.marked = []
        self._rewound.drop_news()
        if said:
            self._history.add(PastTurn(said, digest=digest(said.messages)))

    def recall(self, recordings: Iterable[Stored]) -> None:
        """Put back in the history the panel's turns from before this kernel started.

        An undone turn is left out, but its cost counts too.
        """
        for stored in recordings:
            recording = stored.recording
            turn = Turn(recording.prompt, status="completed")
            recording.fill(turn)  # Copies the recorded answer and usage into it.
            self.spent.append(turn.usage)
            for compaction in recording.compaction:
                self.spent.append(Usage.model_validate(compaction.get("usage") or {}))
            if recording.undone:
                continue
            # `carry` copies a recording into its cell's metadata, and a panel's turn has no cell.
            shelf = Shelf(recording, stored.path, stored.signed, carry=lambda _: None)
            past = PastTurn(recording.transcript, turn, shelf=shelf)
            self._history.add(past, Origin(recording.cell))
            self._add_compaction_of(recording)

    def look_at_agent(self, job: Job, profile: Profile) -> Abilities:
        """Start the agent far enough that it can list its models and commands."""
        agent = self.follow(profile)
        abilities = agent.start(job, profile)
        if isinstance(agent, OpensSessions):
            agent.ensure_session(job)
        return abilities

    def start_agent(self, job: Job, profile: Profile) -> None:
        """Start the agent, and give it this conversation's history."""
        self.follow(profile).start(job, profile)
        self._remind_agent(job)

    def charges_of(self, turn: Turn) -> list[Charge]:
        """A turn's paid requests: one for each message where the agent keeps a session file."""
        return charges_of(turn, by_message=isinstance(self.agent, KeepsSessions))

    def note_compaction(self, compaction: Transcript, used: Usage) -> None:
        """Count a compaction's cost, and keep its summary with the turn that it follows."""
        self.spent.append(used)
        turns = self.turns
        if not turns:
            return
        self._history.add_compaction(compaction)
        if shelf := turns[-1].shelf:
            with suppress(OSError):  # A replay will then use the uncompacted history.
                shelf.amend(compaction=list(compaction.messages))

    def answer(self, job: Job, question: Question, workspace: Workspace) -> PastTurn:
        """Fill the job's turn, from a recording if one may replay and otherwise from the agent.

        Raises Cancelled, or a CosmosError, unless the turn completes.
        """
        self.last = job.turn
        self.follow(question.profile)
        self._add_outside_turns()
        setting = job.wait(job.on_main(partial(self._prepare, job, question, workspace)))
        replaying = Attempt(setting)  # A live turn gets a new one, free of this one's effects.
        if question.rerun.adopts:
            return self._adopt(replaying, question.rerun.adopts)
        candidates = Candidates(replaying, self._history, left_behind=self._rewound.variables)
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

    def move(self, job: Job, to: Side) -> tuple[PastTurn, MoveReport]:
        """Undo the latest turn (`to` is BEFORE), or redo the one undone last (AFTER)."""
        assert self.undoing
        past, moved = self.undoing.move(job, to, self._history, self._rewound)
        self.marked = [each for each in self.marked if each.past is not past]
        if isinstance(self.agent, KeepsSessions):  # Another kernel may resume the conversation.
            self.agent.save(self._history.transcripts)
        return past, moved

    def accept(self, turns: list[MarkedTurn]) -> None:
        """Store as current those of these answers that are still marked as out of date."""
        for each in turns:
            if each in self.marked:
                each.accept(self._history)
                self.marked.remove(each)

    def _remind_agent(self, job: Job) -> None:
        """Make the agent remember exactly the turns of our history."""
        self._add_outside_turns()
        self.agent.set_history(job, self._history.transcripts)

    def _add_outside_turns(self) -> None:
        """Take in what the agent did outside our turns, as when its client was used directly."""
        for transcript in self.agent.take_outside_turns():
            if transcript:
                self._history.add(PastTurn(transcript))
            else:  # The agent has moved to another session, so our turns are forgotten.
                self.continue_from(said=None)

    def _prepare(self, job: Job, question: Question, workspace: Workspace) -> Setting:
        """Bring the history into line with the notebook, and gather what the question starts from.

        It runs on the main thread, while the job waits.
        """
        origin = question.origin
        # This sorts the turns, and drops those whose cells are gone or that a rerun sets aside.
        placed = place(question, workspace, self._history, self._rewound)
        job.turn.footnotes += placed.footnotes
        self.marked = [each for each in self.marked if each.past not in placed.departed]
        if origin.cell:  # The cell's new answer replaces any that was marked.
            self.marked = [each for each in self.marked if each.cell != origin.cell]
        past = self._history.before(origin)
        briefing = workspace.briefing(past, with_tools=question.tools != "none")
        owner = Owner(workspace.notebook, origin.cell, past.occurrence)
        return Setting(
            job=job,
            question=question,
            workspace=workspace,
            owner=owner,
            briefing=briefing,
            consents=self._consents,
            keeper=self._keeper,
        )

    def _replay(self, attempt: Attempt, candidates: Candidates) -> PastTurn:
        """Answer from the best recording, or raise NoReplay.

        A replay that is given up has its changes to variables undone. Files stay as it left them.
        """
        candidate = candidates.best
        if not candidate:
            raise NoReplay(candidates.why_none())
        turn = attempt.job.turn
        messages = self._messages_of(candidate.recording)
        find_mends = partial(candidates.mends_since, candidate.recording)
        replay = Replay(attempt, candidate, find_mends)
        try:
            replay.run()
        except BaseException:
            taken_back = attempt.abandon().names
            turn.footnotes += self._rewound.note_abandoned_replay(
                attempt.effects.changes, taken_back
            )
            raise
        turn.messages = messages
        attempt.conclude()
        replay.report()
        return self._remember_replay(attempt, candidate, replay)

    def _messages_of(self, recording: Recording) -> list[Any]:
        """Parse the agent's own messages in a recording. Raises NoReplay if they are damaged."""
        try:
            return self.agent.messages_in(recording.transcript)
        except ValueError:
            raise NoReplay("its recording is damaged") from None

    def _remember_replay(self, attempt: Attempt, candidate: Candidate, replay: Replay) -> PastTurn:
        """Make a replayed turn part of the history, unless it is one that the user had undone."""
        history = self._history
        history.forget_told()  # The model was sent no briefing.
        as_replayed = replay.as_replayed(history.tags)  # The recording, as if it were made now.
        is_current = not (replay.differences or as_replayed.undone)
        # Only a current one may be saved to upgrade its format.
        savable = as_replayed if is_current else None
        shelf = recorder.keep_after_replay(attempt, candidate, savable)
        past = recorded_turn(attempt, as_replayed, shelf)
        past = replace(past, mended=replay.mended, skipped_deeds=replay.has_skipped_deeds)
        if Mark.OUT_OF_DATE in past.turn.marks:
            marked = MarkedTurn(past, attempt, candidate.stored, as_replayed, history.by_cell)
            self.marked.append(marked)
        self._remember(attempt, past)  # Even an undone turn goes on the undo stack.
        if as_replayed.undone:
            history.drop([past])
        else:
            self._add_compaction_of(as_replayed)
        return past

    def _add_compaction_of(self, recording: Recording) -> None:
        if recording.compaction:
            self._history.add_compaction(Transcript((), recording.agent, recording.compaction))

    def _adopt(self, attempt: Attempt, stored: Stored) -> PastTurn:
        """Move a panel's turn into the asking cell. Nothing runs, since the panel has run it."""
        history = self._history
        history.drop([each for each in history.turns if each.recording == stored.path])
        recording, shelf = recorder.adopt(attempt, stored, history.tags)
        recording.fill(attempt.job.turn)
        attempt.job.turn.status = "completed"
        self.latest = recorded_turn(attempt, recording, shelf)
        history.add(self.latest, attempt.question.origin)
        return self.latest

    def _ask_again(self, attempt: Attempt, candidates: Candidates, reason: str) -> PastTurn:
        """Ask the agent, and tell the user the `reason` why no recording was replayed, if any."""
        if not reason:
            return self._ask(attempt, candidates)
        turn = attempt.job.turn
        note = f"Asked again: {reason}."
        turn.footnotes.append(note)
        try:
            return self._ask(attempt, candidates)
        except SetupError as error:
            best = candidates.best
            if not best:
                raise
            # Someone with no agent or model still gets to read the answer.
            differences = best.comparison.differences or [Difference(reason)]
            turn.footnotes.remove(note)
            turn.blocks.append(out_of_date(differences, advice="Nothing of it was run."))
            turn.blocks.append(Text(best.recording.text))
            raise SetupError(f"This turn cannot replay: {reason}. {error}") from None

    def _ask(self, attempt: Attempt, candidates: Candidates) -> PastTurn:
        """Put the question to the agent. The turn is remembered even if it fails or is stopped."""
        job = attempt.job
        history = self._history
        settle(job.gone_live, None)  # Tells whoever waits that this is no replay.
        abilities = self.agent.start(job, attempt.question.profile)
        live = LiveTurn(attempt, abilities)
        self._remind_agent(job)
        if below := history.count_below:
            job.turn.footnotes.append(Aside(f"Not sent: {count(below, 'turn')} below this cell."))
        # If code uses the answer, this also makes the variables read up to a mend its inputs.
        fingerprints_after_mend = account_for_mends(attempt, history)

        report = self._run_agent(attempt, live)
        attempt.note_taken_back()  # A rerun may have begun by undoing its last run's variables.
        attempt.conclude()

        if job.turn.status == "completed" and not job.turn.cut_off:
            recording = recorder.recording_of(attempt, report, live.repeats, history.tags)
            past = record(attempt, recording, history, fingerprints_after_mend, candidates)
        else:
            past = unrecorded_turn(attempt)
        # If the briefing did not reach the model, as after a /command, the next must cover it.
        last_execution = past.last_execution if report.briefed else history.last_execution
        past = replace(past, transcript=report.transcript, last_execution=last_execution)
        self._remember(attempt, past)
        raise_unless_answered(attempt, report)
        return past

    def _run_agent(self, attempt: Attempt, live: LiveTurn) -> TurnReport:
        """Send the prompt, and note what that has cost and what the model now knows."""
        job = attempt.job
        prompt = live.prompt([*self._history.news, *self._rewound.news])
        try:
            report = self.agent.run(job, prompt, live)
        finally:
            self.spent.append(job.turn.usage)
            self.charges += self.charges_of(job.turn)
        if job.turn.status == "completed":
            live.offer_to_delete_leftovers()
        if report.briefed:
            self._rewound.drop_news()
            if report.forgot:  # The model no longer sees all the earlier turns.
                self._history.forget_told()
            else:
                self._history.note_told(attempt.briefing.told)
        if report.unrepeatable:
            attempt.effects.cannot_repeat(report.unrepeatable)
        return report

    def _remember(self, attempt: Attempt, past: PastTurn) -> None:
        """Add a finished turn to the history, and make it the next to be undone."""
        changes = attempt.effects.changes
        self._history.add(past, attempt.question.origin)
        self.latest = past
        if self.undoing:
            self.undoing.push(past, attempt.question.origin, attempt.job.view, changes)
        # The variables that this turn has assigned no longer count as left by forgotten turns.
        self._rewound.note_set_anew(changes.bound)
        answer_variable = past.output
        if answer_variable and past.turn.status == "completed":
            self._rewound.note_set_anew([answer_variable])
