"""A prompt with all its settings, and the turn in which it is answered."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..agent.launch import Profile
from ..client.turn import Image, Notice, ToolCall
from ..jobs.dialog import Preview, Verdict
from ..jobs.job import Job
from ..recordings.ownership import Owner
from ..recordings.store import RecordingStore
from ..tools.answers import AnswerCollector, AnswerType, answer_tool
from ..tools.approval import preview_of
from ..tools.effects import TurnEffects, digest
from ..tools.policy import Consents, Decision, decide
from ..tools.runner import start_call
from ..tools.tool import Outcome
from ..tools.workspace import Briefing, Origin, Workspace
from ..turns.actions import FileChange

MAX_PROMPT = 2_000_000


def tidy_prompt(typed: str) -> str:
    return typed.replace("\r\n", "\n").strip("\n").rstrip()


@dataclass
class Question:
    """A prompt and its settings. Its maker fills it in, and then its job only reads it.

    `options` are the explicit settings that make it a different question. `inputs` fingerprint the
    `attached` text and the `images`, and `old_inputs` does that for a recording of format 1. It
    `binds` if its answer flows into code.
    """

    prompt: str
    profile: Profile = field(default_factory=Profile)
    returns: Any = None
    approve: str = "ask"
    replay: str = "auto"
    tools: str = "all"
    max_cost: float | None = None
    silence_limit: float = 600
    store: RecordingStore | None = None
    options: dict[str, Any] = field(default_factory=dict)
    attached: str = ""
    images: list[Image] = field(default_factory=list)
    inputs: dict[str, str] = field(default_factory=dict)
    old_inputs: Callable[[], dict[str, str]] = dict
    origin: Origin = field(default_factory=Origin)
    workspace: Workspace = field(default_factory=Workspace)
    binds: bool = True
    output: str | None = None
    fresh: bool = False
    append: bool = False

    @cached_property
    def answer_type(self) -> AnswerType | None:
        return None if self.returns is None else AnswerType(self.returns)

    def key_after(self, history: str | None = None) -> str:
        """Format 1 counted the history as part of the question."""
        wanted = self.answer_type and (self.answer_type.name, self.answer_type.schema)
        return digest(history, self.prompt, self.options, wanted)


@dataclass
class Attempt:
    """One try at a question, live or replayed, with all that it works with.

    It lives on its job's thread, and lends `effects` to the main thread while a tool runs.
    """

    job: Job
    question: Question
    owner: Owner
    briefing: Briefing
    consents: Consents

    def __post_init__(self) -> None:
        wanted = self.question.answer_type
        self.folder = self.question.profile.folder
        self.workspace = self.question.workspace
        self.effects = TurnEffects(self.folder)
        self.collector = AnswerCollector(wanted, self.workspace) if wanted else None
        offered = [*self.workspace.tools(self.folder), answer_tool(self.collector)]
        self.tools = {tool.name: tool for tool in offered}
        self._approve = self.question.approve

    def preview(self, call: ToolCall, before: Sequence[ToolCall] = ()) -> Preview | None:
        """None for a call that needs no approval. Raises Refusal for one that cannot be made."""
        tool = self.tools.get(call.name)
        if tool:
            call.action = tool.action(call.arguments)
        if tool and (tool.safe or tool.preview):
            return tool.preview(call.arguments, before) if tool.preview else None
        if isinstance(call.action, FileChange):
            self.workspace.check_writable(self.folder / call.action.path)
        return preview_of(call, self.folder, self.workspace.mask)

    def decide(self, preview: Preview | None) -> Decision:
        return decide(preview.rights if preview else set(), self._approve, self.consents.rights)

    def grant(self, verdict: Verdict, previews: Sequence[Preview]) -> None:
        if verdict.always:
            self.consents.rights |= {right for each in previews for right in each.rights}
        if verdict.for_turn:
            self._approve = "auto"

    def start(self, call: ToolCall) -> Future[Outcome]:
        return start_call(self.job, self.tools[call.name], call, self.effects, self.workspace.mask)

    def warn(self, text: str) -> None:
        self.job.turn.blocks.append(Notice(text, "warning"))
