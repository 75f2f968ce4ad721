"""One session of an agent: what it has been told, and the choices that it offers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...errors import SetupError, UsageError
from ...jobs.job import Job
from ...turns.transcript import Transcript
from ..models import ModelInfo, find_model
from .connection import Connection, Message, Refused
from .dialects import Dialect

DEADLINE = 120
_RETOLD = (
    "This conversation has begun before this session. Here it is so far. What you did in it is "
    "done, so do not do it again."
)


@dataclass(eq=False)
class Session:
    """Its agent's running job owns it."""

    dialect: Dialect
    connection: Connection
    opened: Message  # The reply to `session/new`.
    made_for: object  # If this changes, another is opened.
    told: list[Transcript] = field(default_factory=list)
    unsaid: list[str] = field(default_factory=list)  # What goes before its first prompt.
    cost: float = 0.0
    model: str = ""

    def __post_init__(self) -> None:
        option = self._option("model")
        listed = self.opened.get("models") or {}
        self._usual_model = str(option.get("currentValue") or listed.get("currentModelId") or "")
        self.model = self._usual_model
        self._thinking = ""

    @property
    def id(self) -> str:
        return str(self.opened.get("sessionId"))

    @property
    def models(self) -> list[ModelInfo]:
        listed = (self.opened.get("models") or {}).get("availableModels") or []
        ids = list(_values_of(self._option("model"))) or [str(each["modelId"]) for each in listed]
        return [ModelInfo(self.dialect.name, each, self.dialect.has_cost) for each in ids]

    @property
    def is_behind(self) -> bool:
        """It has yet to be told some earlier turns."""
        return bool(self.unsaid and self.told)

    def retell(self, transcripts: Sequence[Transcript]) -> None:
        """The protocol has no way to add turns to a history."""
        said = [each for one in transcripts[len(self.told) :] for each in one.retold()]
        if said:
            turns = "\n\n".join(f"[{each.speaker}]\n{each.text}" for each in said)
            self.unsaid.append(f"<earlier-turns>\n{_RETOLD}\n\n{turns}\n</earlier-turns>")
        self.told = list(transcripts)

    def make_it_ask(self, job: Job) -> None:
        if mode := self.dialect.asking_mode:
            try:
                self._request(job, "session/set_mode", modeId=mode)
            except Refused as refusal:
                raise SetupError(
                    f"{self.dialect.title} refused the mode in which it asks ({refusal}), so "
                    f"it was not run. `%auggie install {self.dialect.name}` gets a tested version."
                ) from None

    def choose(self, job: Job, model: str, thinking: str) -> None:
        wanted = find_model(self.models, model).id if model else self._usual_model
        if wanted != self.model:
            if option := self._option("model"):
                self._set(job, option, wanted)
            else:
                self._request(job, "session/set_model", modelId=wanted)
            self.model = wanted
        if thinking and thinking != self._thinking:
            option = self._option("thought_level")
            if thinking not in (levels := list(_values_of(option))):
                has = f"only {', '.join(levels)}" if levels else "none that we can set"
                raise UsageError(f"Of thinking levels, {self.dialect.title} has {has}.")
            self._set(job, option, thinking)
            self._thinking = thinking

    def _set(self, job: Job, option: Message, value: str) -> None:
        reply = self._request(job, "session/set_config_option", configId=option["id"], value=value)
        if "configOptions" in reply:
            self.opened["configOptions"] = reply["configOptions"]

    def _option(self, category: str) -> Message:
        options = self.opened.get("configOptions") or []
        return next((each for each in options if each.get("category") == category), {})

    def _request(self, job: Job, method: str, **params: str) -> Message:
        return job.wait(self.connection.request(method, sessionId=self.id, **params), DEADLINE)


def _values_of(option: Message) -> Iterator[str]:
    """They may come in groups."""
    for each in option.get("options") or []:
        yield from _values_of(each) if "options" in each else [str(each["value"])]
