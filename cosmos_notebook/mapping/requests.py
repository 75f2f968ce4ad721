"""Answers items by plain requests, many at once through one agent process.

A *plain request* is one call of a model, with no tools. A `template` is the Question with the
settings that all items share.
"""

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
    """The `Engine` for plain requests, with up to `workers` at once. One thread asks.

    With `borrowed`, it uses that agent and leaves it running.
    """

    patience = 1.0

    def __init__(self, workers: int, profile: Profile, borrowed: Agent | None) -> None:
        self._workers = workers
        self._profile = profile
        self._borrowed = borrowed
        self._agent = borrowed or new_agent(choice=acp_choice(profile.agent))

    @cached_property
    def _sender(self) -> PlainSender:
        if not isinstance(self._agent, SendsPlainRequests):
            raise SetupError(
                'This agent sends no plain requests. Give the map tools="all", '
                "or run `%auggie agent pi`."
            )
        return self._agent.plain_sender(self._profile)

    def model(self, template: Question) -> str:
        return self._sender.start().full_name

    def shape(self, items: int) -> tuple[int, int]:
        return 1, self._workers

    def ask(self, template: Question, batch: list[Item]) -> Future[list[Result]]:
        """Send a batch of one item. A failure comes as the future's result, and is not raised."""
        [item] = batch
        done = Future[list[Result]]()
        done.set_running_or_notify_cancel()  # So that `cancel` cannot drop a paid answer.

        def finish(sent: Future[PlainReply]) -> None:
            error = sent.exception()
            if isinstance(error, CosmosError):
                result = Result.failed(error)
            elif error:
                result = Result(error=str(error))
            else:
                result = _result_of(sent.result(), model)
            result.model = model
            settle(done, [result])

        try:
            model = self._checked_model(template, item)
            self._sender.send(_request(template, item)).add_done_callback(finish)
        except (SetupError, UsageError) as error:
            settle(done, [Result.failed(error)])
        except (OSError, ValueError) as error:
            settle(done, [Result(error=f"Its image cannot be sent: {error}.")])
        return done

    def interrupt(self) -> None:
        self._sender.cancel()

    def close(self) -> None:
        if not self._borrowed:
            self._agent.close()

    def _checked_model(self, template: Question, item: Item) -> str:
        """Return the model's name, or raise UsageError if it cannot serve this item."""
        model = self._sender.start()
        if template.max_cost is not None and not model.priced:
            raise UsageError(f"{model.full_name} has no price, so a cost limit cannot be kept.")
        if item.images and not model.sees_images:
            raise UsageError(f"{model.full_name} cannot see images. Choose a model that can.")
        return model.full_name


def system_prompt(template: Question) -> str:
    """Return the system prompt. It is the same for every row, so that a server can cache it."""
    wanted = template.answer_type
    if not wanted:
        return BARE_PROMPT
    shape = json.dumps(wanted.format, separators=(",", ":"), ensure_ascii=False)
    return f"Reply with only JSON of this schema: {shape}"


def _request(template: Question, item: Item) -> PlainRequest:
    wanted = None if item.without_schema else template.answer_type
    return PlainRequest(
        system=system_prompt(template),
        turns=(item.prompt, *item.corrections),
        images=[picture_of(image) for image in item.images],
        schema=wanted.format if wanted else None,
        seconds=template.silence_limit,
        max_tokens=item.max_tokens,
    )


def _result_of(reply: PlainReply, model: str) -> Result:
    """Return a reply's text as an answer, or an error if it failed, was cut off or is empty."""
    if reply.failure:
        return Result.failed(reply.failure, reply.usage)
    if reply.cut_off:
        # The kind CUT_OFF has the item asked again with more tokens, so only where that can help.
        kind = FailureKind.CUT_OFF if reply.could_be_longer else FailureKind.OTHER
        return Result(error=CUT_OFF, kind=kind, usage=reply.usage)
    text = without_thinking(reply.text)
    if not text.strip():
        return Result(error=f"{model} gave an empty answer.", usage=reply.usage)
    return Result(ItemAnswer(model, {"text": text}), usage=reply.usage)
