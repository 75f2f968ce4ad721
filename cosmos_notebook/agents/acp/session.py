"""One session of an agent: what it has been told, and the choices that it offers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...errors import SetupError, UsageError
from ...jobs.job import Job
from ...turns.transcript import Transcript
from ..models import ModelInfo, find_model
from .connection import AcpConnection, Message, Refused
from .dialects import Dialect

DEADLINE = 120
_RETOLD = (
    "This conversation has begun before this session. Here it is so far. What you did in it is "
    "done, so do not do it again."
)


@dataclass(eq=False)
class AcpSession:
    """A session that an agent has opened. The agent's running job owns it."""

    dialect: Dialect
    connection: AcpConnection
    opened: Message  # The reply to `session/new`.
    settings: object  # The settings that it was opened with. If they change, another is opened.
    # The turns that it has taken, or that were put in `preamble`.
    known_turns: list[Transcript] = field(default_factory=list)
    # Texts still to be sent, before the next prompt.
    preamble: list[str] = field(default_factory=list)
    cost: float = 0.0  # The dollars that it has reported so far.
    model: str = ""  # The id of the model in use. Empty if the agent does not say.

    def __post_init__(self) -> None:
        # An agent tells of its models in a `model` option, or else in a `models` field.
        option = self._option("model")
        listed = self.opened.get("models") or {}
        self._usual_model = str(option.get("currentValue") or listed.get("currentModelId") or "")
        self.model = self._usual_model
        self._thinking = ""  # The level that the user has chosen, if any.
        self._usual_thinking = ""  # The one that it had before that.

    @property
    def id(self) -> str:
        return str(self.opened.get("sessionId"))

    @property
    def models(self) -> list[ModelInfo]:
        """The models on offer: the values of the `model` option, or else the `models` field's."""
        listed = (self.opened.get("models") or {}).get("availableModels") or []
        ids = list(_values_of(self._option("model"))) or [str(model["modelId"]) for model in listed]
        dialect = self.dialect
        return [ModelInfo(dialect.name, model_id, priced=dialect.has_cost) for model_id in ids]

    @property
    def is_behind(self) -> bool:
        """Whether earlier turns are waiting in `preamble`, which may also hold instructions."""
        return bool(self.preamble and self.known_turns)

    def can_go_on(self, history: Sequence[Transcript], settings: object) -> bool:
        """Whether `history` begins with the turns that it knows, and it has these settings."""
        history_start = list(history[: len(self.known_turns)])
        return history_start == self.known_turns and self.settings == settings

    def queue_missed_turns(self, transcripts: Sequence[Transcript]) -> None:
        """Put the turns that it has missed in the preamble, since ACP cannot add to a history."""
        missed = transcripts[len(self.known_turns) :]
        speeches = [speech for transcript in missed for speech in transcript.retold()]
        if speeches:
            turns = "\n\n".join(f"[{speech.speaker}]\n{speech.text}" for speech in speeches)
            self.preamble.append(f"<earlier-turns>\n{_RETOLD}\n\n{turns}\n</earlier-turns>")
        self.known_turns = list(transcripts)

    def make_it_ask(self, job: Job) -> None:
        """Switch to the mode in which the agent asks for permission, if it has such a mode."""
        if mode := self.dialect.asking_mode:
            try:
                self._request(job, "session/set_mode", modeId=mode)
            except Refused as refusal:
                raise SetupError(
                    f"{self.dialect.title} refused the mode in which it asks ({refusal}), so "
                    f"it was not run. `%auggie install {self.dialect.name}` gets a tested version."
                ) from None

    def choose(self, job: Job, model: str, thinking: str) -> None:
        """Set the model and the level of thinking, where they differ from the session's.

        Where one is empty, the agent's usual choice is meant.
        """
        wanted = find_model(self.models, model).id if model else self._usual_model
        if wanted != self.model:
            if option := self._option("model"):
                self._set(job, option, wanted)
            else:
                self._request(job, "session/set_model", modelId=wanted)
            self.model = wanted
        if thinking != self._thinking:
            self._choose_thinking(job, thinking)

    def _choose_thinking(self, job: Job, thinking: str) -> None:
        """Set this level, or with an empty one go back to the level before the user's choice."""
        option = self._option("thought_level")
        levels = list(_values_of(option))
        if thinking and thinking not in levels:
            has = f"only {', '.join(levels)}" if levels else "none that we can set"
            raise UsageError(f"Of thinking levels, {self.dialect.title} has {has}.")
        if not self._thinking:  # The user has made no choice, so the level is the agent's own.
            self._usual_thinking = str(option.get("currentValue"))
        level = thinking or self._usual_thinking
        if level in levels:  # Another model may since have been chosen, with other levels.
            self._set(job, option, level)
        self._thinking = thinking

    def _set(self, job: Job, option: Message, value: str) -> None:
        """Set an option, and keep the options that the agent offers after that."""
        reply = self._request(job, "session/set_config_option", configId=option["id"], value=value)
        if "configOptions" in reply:
            self.opened["configOptions"] = reply["configOptions"]

    def _option(self, category: str) -> Message:
        """Return the session's option of this category, or an empty one if it has none."""
        options = self.opened.get("configOptions") or []
        return next((option for option in options if option.get("category") == category), {})

    def _request(self, job: Job, method: str, **params: str) -> Message:
        return job.wait(self.connection.request(method, sessionId=self.id, **params), DEADLINE)


def _values_of(option: Message) -> Iterator[str]:
    """Yield the values that an option can take, including those inside groups."""
    for choice in option.get("options") or []:
        if "options" in choice:
            yield from _values_of(choice)
        else:
            yield str(choice["value"])
