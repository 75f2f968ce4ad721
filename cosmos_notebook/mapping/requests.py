"""Answers items by plain requests, many at once through one agent process."""

import json
from concurrent.futures import Future
from functools import cached_property

from ..agents.choice import new_agent
from ..agents.interface import Agent
from ..agents.naming import acp_choice
from ..agents.optional import PlainReply, PlainRequest, PlainSender, SendsPlainRequests
from ..agents.profile import Profile
from ..conversation.live import BARE_PROMPT, CUT_OFF
from ..conversation.question import Question
from ..errors import CosmosError, FailureKind, SetupError, UsageError
from ..replies import without_thinking
from ..threads import settle
from ..turns.images import picture_of
from .engine import ItemAnswer, Result
from .items import Item

MAX_REQUESTS = 512


class Requests:
    """One thread asks. With `borrowed`, it uses that agent and leaves it running."""

    patience = 1.0

    def __init__(self, workers: int, profile: Profile, borrowed: Agent | None) -> None:
        self._workers = workers
        self._profile = profile
        self._borrowed = borrowed
        self._agent = borrowed or new_agent(choice=acp_choice(profile.agent))

    @cached_property
    def _plain(self) -> PlainSender:
        if not isinstance(self._agent, SendsPlainRequests):
            raise SetupError(
                'This agent sends no plain requests. Give the map tools="all", '
                "or run `%auggie agent pi`."
            )
        return self._agent.plain_sender(self._profile)

    def model(self, template: Question) -> str:
        return self._plain.start().full_name

    def shape(self, items: int) -> tuple[int, int]:
        return 1, self._workers

    def ask(self, template: Question, batch: list[Item]) -> Future[list[Result]]:
        def take(sent: Future[PlainReply]) -> None:
            error = sent.exception()
            if isinstance(error, CosmosError):
                result = Result.failed(error)
            else:
                result = Result(error=str(error)) if error else _result(sent.result(), model)
            result.model = model
            settle(done, [result])

        [item] = batch
        done = Future[list[Result]]()
        done.set_running_or_notify_cancel()
        try:
            model = self._model_for(template, item)
            self._plain.send(_request(template, item)).add_done_callback(take)
        except (SetupError, UsageError) as error:
            settle(done, [Result.failed(error)])
        except (OSError, ValueError) as error:
            settle(done, [Result(error=f"Its image cannot be sent: {error}.")])
        return done

    def interrupt(self) -> None:
        self._plain.cancel()

    def close(self) -> None:
        if not self._borrowed:
            self._agent.close()

    def _model_for(self, template: Question, item: Item) -> str:
        model = self._plain.start()
        if template.max_cost is not None and not model.priced:
            raise UsageError(f"{model.full_name} has no price, so a cost limit cannot be kept.")
        if item.images and not model.sees_images:
            raise UsageError(f"{model.full_name} cannot see images. Choose a model that can.")
        return model.full_name


def system_prompt(template: Question) -> str:
    """All that is the same for every row, so that a server's cache has it."""
    if not (wanted := template.answer_type):
        return BARE_PROMPT
    shape = json.dumps(wanted.format, separators=(",", ":"), ensure_ascii=False)
    return f"Reply with only JSON of this schema: {shape}"


def _request(template: Question, item: Item) -> PlainRequest:
    wanted = None if item.without_schema else template.answer_type
    turns = (item.prompt, *item.corrections)
    images = [*map(picture_of, item.images)]
    schema = wanted.format if wanted else None
    return PlainRequest(
        system_prompt(template), turns, images, schema, template.silence_limit, item.max_tokens
    )


def _result(reply: PlainReply, model: str) -> Result:
    if reply.failure:
        return Result.failed(reply.failure, reply.usage)
    if reply.cut_off:
        kind = FailureKind.CUT_OFF if reply.could_be_longer else FailureKind.OTHER
        return Result(error=CUT_OFF, kind=kind, usage=reply.usage)
    text = without_thinking(reply.text)
    if not text.strip():
        return Result(error=f"{model} gave an empty answer.", usage=reply.usage)
    return Result(ItemAnswer(model, {"text": text}), usage=reply.usage)
