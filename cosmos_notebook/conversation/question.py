"""A prompt with all its settings, and the turn in which it is answered."""

from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..agent.launch import Profile
from ..client.turn import Image, Notice, ToolCall
from ..jobs.job import Job
from ..recordings.store import RecordingStore
from ..tools.answers import AnswerCollector, AnswerType, answer_tool
from ..tools.effects import TurnEffects, digest
from ..tools.policy import Consents, Decision, decide, right_needed
from ..tools.runner import start_call
from ..tools.tool import Briefing, Outcome, Workspace


@dataclass
class Question:
    """A prompt and its settings. Its maker fills it in, and then its job only reads it.

    `options` are the explicit settings that make it a different question. `inputs` fingerprint the
    `attached` text and the `images`. Turns from one `execution` of a `cell` stand together.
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
    cell: str | None = None
    execution: object = None
    binds: bool = True
    output: str | None = None
    fresh: bool = False
    append: bool = False

    @cached_property
    def answer_type(self) -> AnswerType | None:
        return None if self.returns is None else AnswerType(self.returns)

    def key_after(self, history: str) -> str:
        wanted = self.answer_type and (self.answer_type.name, self.answer_type.schema)
        return digest(history, self.prompt, self.options, wanted)


@dataclass
class Attempt:
    """One try at a question, live or replayed, with all that it works with.

    It lives on its job's thread, and lends `effects` to the main thread while a tool runs.
    """

    job: Job
    question: Question
    key: str
    briefing: Briefing
    workspace: Workspace
    consents: Consents

    def __post_init__(self) -> None:
        wanted, self.folder = self.question.answer_type, self.question.profile.folder
        self.effects = TurnEffects(self.folder)
        self.collector = AnswerCollector(wanted, self.workspace) if wanted else None
        offered = [*self.workspace.tools(), answer_tool(self.collector)]
        self.tools = {tool.name: tool for tool in offered}

    def decide(self, call: ToolCall) -> Decision:
        safe = call.name in self.tools and self.tools[call.name].safe
        right = right_needed(call, self.folder, safe=safe)
        return decide(right, self.question.approve, self.consents.rights)

    def start(self, call: ToolCall) -> Future[Outcome]:
        return start_call(self.job, self.tools[call.name], call, self.effects)

    def warn(self, text: str) -> None:
        self.job.turn.blocks.append(Notice(text, "warning"))
