"""A turn that the agent answers: our tools and the typed answer.

The attempt's collector takes the answer, if that must be of a type. An agent is gated if it can be
made to ask before each call. A call's place is its index among the turn's blocks.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..agents.interface import Abilities, Prompt
from ..errors import SetupError, TurnFailed, UsageError
from ..jobs.job import Cancelled
from ..replies import written_call
from ..sessions.redaction import CONTEXT_TAG
from ..tools.approval import approval_dialog, consent_dialog
from ..tools.policy import NOBODY_TO_APPROVE
from ..tools.tool import Outcome
from ..turns.actions import Answers
from ..turns.dialogs import Preview, Verdict
from ..turns.refusal import Refusal
from ..turns.turn import ToolCall, Turn
from .attempt import Attempt
from .gate import Gate, ReplyToAgent

_LEFTOVERS = "An earlier run of this prompt added this, and the new answer has its own cells."
_NO_BRIDGE = (
    "This agent cannot load the notebook's bridge, so it will run commands and change files "
    "without asking, and cannot use the kernel."
)
_AGENTS_OWN_TOOLS = ("bash", "read", "edit", "write")
_MAX_WRITTEN_CALLS = 3
BARE_PROMPT = "Answer briefly and directly."
CUT_OFF = (
    "The answer was cut off by the model's limit on output tokens. Ask for less, or raise that "
    "limit, as with `%auggie connect URL --max-tokens N`."
)


@dataclass
class Repeats:
    """The calls that a replay runs again, by their places in the turn."""

    results: dict[int, str] = field(default_factory=dict)  # A digest of each one's result.
    # The calls with side effects, such as running a program. By default a replay skips them.
    acted: list[int] = field(default_factory=list)
    # Like `results`, for the calls that ran cells. They join it once a repeated call follows.
    _cells_run: dict[int, str] = field(default_factory=dict)

    def note(self, place: int, outcome: Outcome) -> None:
        """Note whether a replay must run this finished call again, and with what result.

        Run All runs each cell anyway, so a cell's run is repeated only if a repeated call follows.
        """
        if outcome.acted:
            self.acted.append(place)
        if outcome.repeats_if_a_later_call_does:  # It ran a cell.
            self._cells_run[place] = outcome.digest
        elif outcome.repeats:
            self.results |= self._cells_run | {place: outcome.digest}


class LiveTurn:
    """Our side of a turn that the agent answers: the `Host` of agents/interface.py.

    It lives on its job's thread.
    """

    def __init__(self, attempt: Attempt, abilities: Abilities) -> None:
        self.repeats = Repeats()
        self._written_calls = 0
        self._gate = Gate(attempt)
        self._attempt = attempt
        self._job = attempt.job
        self._question = attempt.question
        self._tool_set = self._question.tools
        self._check_limits_can_be_kept(abilities)
        self._get_consent_to_caveat(abilities)
        # An agent that is not gated may lack our tools for another reason: it has no bridge.
        model_lacks_tools = abilities.gated and not abilities.tools
        if model_lacks_tools and self._tool_set != "none":
            self._tool_set = "none"
            self._job.turn.footnotes.append("No tools: the server says that this model has none.")
        self._has_tools = abilities.tools and self._tool_set != "none"

    def prompt(self, news: Sequence[str]) -> Prompt:
        """All that the agent is sent. `news` says what has changed behind the model's back."""
        attempt = self._attempt
        question = self._question
        collector = attempt.collector
        is_bare = self._tool_set == "none"
        return Prompt(
            text=question.prompt,
            images=question.attached.images,
            context=self._context(news),
            context_images=attempt.workspace.pictures(),
            system=BARE_PROMPT if is_bare else attempt.workspace.system_prompt,
            tool_set=self._tool_set,
            tools=[] if is_bare else [tool.to_wire() for tool in attempt.tools.values()],
            # With no `answer` tool to call, a typed answer is asked for as structured output.
            schema=collector.wanted.format if collector and is_bare else None,
            max_cost=question.max_cost,
            silence_limit=question.silence_limit,
        )

    def _context(self, news: Sequence[str]) -> str:
        """The text that goes with the user's words, in a tag that tells it apart from them."""
        attempt = self._attempt
        parts = [attempt.workspace.mask(each) for each in news]
        parts += [attempt.briefing.text, self._question.attached.text]
        if attempt.collector:
            parts.append(attempt.collector.instructions(with_tool=self._has_tools))
        body = "\n\n".join(filter(None, parts))
        body = body.replace(f"</{CONTEXT_TAG}", f"</ {CONTEXT_TAG}")  # No cell may end the tag.
        return f"<{CONTEXT_TAG}>\n{body}\n</{CONTEXT_TAG}>" if body else ""

    def permit(self, call: ToolCall, later: Sequence[ToolCall], reply: ReplyToAgent) -> None:
        self._gate.permit(call, later, reply)

    def run(self, call: ToolCall, reply: Callable[[bool], None]) -> None:
        """Run one of our tools, and then reply whether it was `answer`, which may end the turn."""

        def report(done: Future[Outcome]) -> None:
            if isinstance(done.exception(), Cancelled):
                return
            outcome = done.result()
            blocks = self._job.turn.blocks
            place = next(at for at, block in enumerate(blocks) if block is call)
            self.repeats.note(place, outcome)
            if outcome.proposal:
                blocks.append(outcome.proposal)
            collector = self._attempt.collector if isinstance(call.action, Answers) else None
            if collector and outcome.failed:
                collector.check_attempts()  # Raises after too many invalid answers.
            reply(collector is not None)

        self._job.then(self._attempt.start(call), report)

    def offer_to_delete_leftovers(self) -> None:
        """Offer to delete the cells that an earlier run added, if this one has added others."""
        attempt = self._attempt
        previews = {}  # By the call's id. A deletion that would be refused has none.
        deletions = {call.id: call for call in attempt.workspace.leftovers()}
        for call in deletions.values():
            with suppress(Refusal):
                if preview := attempt.preview(call):
                    previews[call.id] = preview
        with suppress(Cancelled):
            allowed_indexes = self._approve_deletions(list(previews.values()))
            for index, call_id in enumerate(previews):
                if index in allowed_indexes:
                    self._job.wait(attempt.start(deletions[call_id]))

    def _approve_deletions(self, previews: list[Preview]) -> set[int]:
        """Return the indexes of the deletions that are allowed, asking the user if need be.

        The set is empty unless the policy allows them all, or would ask about them all.
        """
        decisions = {self._attempt.decide(each) for each in previews}
        all_indexes = set(range(len(previews)))
        if decisions == {"allow"}:
            return all_indexes
        if decisions != {"ask"} or not self._job.view.attended:
            return set()
        verdict = self._job.ask(approval_dialog(previews, _LEFTOVERS))
        if not (isinstance(verdict, Verdict) and verdict.allowed):
            return set()
        self._attempt.grant(verdict, previews)  # Remembers a yes for good, or for the whole turn.
        return all_indexes - verdict.left_out

    def expect(self, call: ToolCall) -> None:
        self._gate.expect(call)

    def note_unasked(self, call: ToolCall) -> None:
        self._gate.note_unasked(call)

    def here(self) -> Path:
        return self._attempt.effects.here

    def mask(self, data: Any) -> Any:
        return self._attempt.workspace.mask.data(data)

    def follow_up(self) -> str | None:
        """What to tell a model that stopped without a usable answer. None lets the turn end."""
        collector = self._attempt.collector
        job = self._job
        if collector and collector.delivered:
            return None
        if collector:
            raise_if_cut_off(job.turn)
        correction = self._correct_a_written_call() if self._has_tools else None
        if correction:
            return correction
        if not collector:
            return None
        took_value_from_text = job.wait(job.on_main(lambda: collector.take_text(job.turn.text)))
        if took_value_from_text:
            return None
        collector.check_attempts()  # Raises after too many invalid answers.
        return f"{collector.failures[-1]}\n{collector.instructions(with_tool=self._has_tools)}"

    def _correct_a_written_call(self) -> str | None:
        """If the answer is a tool call written as text, drop it, and return a correction."""
        turn = self._job.turn
        tool = written_call(turn.text, [*self._attempt.tools, *_AGENTS_OWN_TOOLS])
        if not tool:
            return None
        turn.text = ""
        self._written_calls += 1
        if self._written_calls >= _MAX_WRITTEN_CALLS:
            raise TurnFailed(
                f"The model keeps writing its call of {tool} as text, so that was not run. "
                "Add `--tools none`, check the server's chat template, or choose another model "
                "with `%auggie model`."
            )
        return (
            f"You wrote a call of {tool} as text, so it did not run. "
            "Make a real tool call, or answer without one."
        )

    def _check_limits_can_be_kept(self, abilities: Abilities) -> None:
        """Refuse a turn whose limit on cost or tools this agent and model could not hold to."""
        question = self._question
        if question.max_cost is not None and abilities.model and not abilities.model.priced:
            raise UsageError(
                f"{abilities.model.full_name} has no price, so a cost limit cannot be kept. "
                "Choose another model, or drop the limit."
            )
        limits_tools = question.approve == "read-only" or question.tools != "all"
        if limits_tools and not abilities.gated:
            limit = "read-only" if question.tools == "all" else "--tools"
            raise SetupError(f"This agent cannot be made to ask, so {limit} cannot be enforced.")

    def _get_consent_to_caveat(self, abilities: Abilities) -> None:
        """Have the user agree, once, to an agent that acts without asking. Raises if not."""
        consents = self._attempt.consents
        caveat = abilities.caveat  # In words, what it does without asking.
        if not caveat and not abilities.gated:
            caveat = _NO_BRIDGE
        if not caveat or self._question.approve == "auto" or caveat in consents.caveats:
            return
        if not self._job.view.attended:
            raise TurnFailed(f"{caveat} {NOBODY_TO_APPROVE.format(what='That')}")
        if self._job.ask(consent_dialog(caveat, asks=abilities.gated)) is not True:
            raise TurnFailed(
                "The agent was not run, because it cannot ask for approval of all it does."
            )
        consents.agree_to(caveat)


def raise_if_cut_off(turn: Turn) -> None:
    """Raise if the model's limit on output cut the answer short."""
    if turn.cut_off:
        raise TurnFailed(CUT_OFF)
