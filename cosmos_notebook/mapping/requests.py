"""Answers items by plain requests, many at once through one agent process."""

import json
from concurrent.futures import Future

from ..agent.launch import Profile
from ..agent.plain import PlainReply, PlainRequest, PlainRequests
from ..agent.supervisor import AgentSupervisor
from ..client.connection import settle
from ..conversation.live import BARE_PROMPT, CUT_OFF
from ..conversation.question import Question
from ..errors import AgentExited, SetupError, UsageError
from ..images import picture_of
from ..protocol.messages import Usage
from .engine import MAP_TITLE, Answer, Result
from .items import Item

MAX_REQUESTS = 512


class Requests:
    """One thread asks. With `borrowed`, it uses that agent and leaves it running."""

    patience = 1.0

    def __init__(self, workers: int, profile: Profile, borrowed: AgentSupervisor | None) -> None:
        self._workers = workers
        self._borrowed = borrowed
        self._supervisor = borrowed or AgentSupervisor(lambda *_: None)
        self._plain = PlainRequests(self._supervisor, profile)

    def model(self, template: Question) -> str:
        return self._plain.start().full_name

    def shape(self, items: int) -> tuple[int, int]:
        return 1, self._workers

    def ask(self, template: Question, batch: list[Item]) -> Future[list[Result]]:
        def take(sent: Future[PlainReply]) -> None:
            error = sent.exception()
            kind = "died" if isinstance(error, AgentExited) else "other"
            result = Result(error=str(error), kind=kind) if error else _result(sent.result(), model)
            settle(done, [result])

        [item] = batch
        done = Future[list[Result]]()
        done.set_running_or_notify_cancel()
        try:
            model = self._model_for(template, item)
            self._plain.send(_request(template, item)).add_done_callback(take)
        except (SetupError, UsageError) as error:
            settle(done, [Result(error=str(error), kind="setup")])
        except (OSError, ValueError) as error:
            settle(done, [Result(error=f"Its image cannot be sent: {error}.")])
        return done

    def interrupt(self) -> None:
        self._plain.cancel()

    def note_spend(self, usage: Usage) -> None:
        self._plain.note_spend(MAP_TITLE, usage)

    def close(self) -> None:
        if not self._borrowed:
            self._supervisor.close()

    def _model_for(self, template: Question, item: Item) -> str:
        model = self._plain.start()
        if template.max_cost is not None and not model.has_price:
            raise UsageError(f"{model.full_name} has no price, so a cost limit cannot be kept.")
        if item.images and "image" not in model.get("input", ["image"]):
            raise UsageError(f"{model.full_name} cannot see images. Choose a model that can.")
        return model.full_name


def system_prompt(template: Question) -> str:
    """All that is the same for every row, so that a server's cache has it."""
    if not (wanted := template.answer_type):
        return BARE_PROMPT
    return (
        f"Reply with only JSON of this schema: {json.dumps(wanted.format, separators=(',', ':'))}"
    )


def _request(template: Question, item: Item) -> PlainRequest:
    wanted = None if item.without_schema else template.answer_type
    turns = (item.prompt, *item.corrections)
    images = [*map(picture_of, item.images)]
    schema = wanted.format if wanted else None
    return PlainRequest(system_prompt(template), turns, images, schema, template.silence_limit)


def _result(reply: PlainReply, model: str) -> Result:
    result = Result(usage=reply.usage, retry_after=reply.retry_after)
    if reply.failure:
        result.error = reply.failure.sentence
        result.kind = reply.failure.kind
    elif reply.cut_off or not reply.text.strip():
        result.error = CUT_OFF if reply.cut_off else f"{model} gave an empty answer."
    else:
        result.answer = Answer(model, {"text": reply.text})
    return result
