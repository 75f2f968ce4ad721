"""The notebook's agent, from Python."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, TypeVar, overload

from ..agents.optional import HasClient
from ..agents.profile import Profile
from ..app.app import App
from ..app.asking import SCRIPTED, take_turn
from ..app.questions import Flags, question_of
from ..client.blocking import AgentClient
from ..conversation.conversation import Conversation
from ..errors import UsageError
from ..kernel.references import references_in
from ..kernel.user_tools import UserTool
from ..mapping.pool import Pool
from ..recordings.map_results import result_file
from ..recordings.store import RecordingStore
from ..tools.tool import Ours
from ..turns.turn import Turn
from .current import current_app

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class _Auggie(Ours):
    """The same conversations as `%%auggie`. It also works in a plain script."""

    label = "cosmos_notebook._Auggie"

    def ask(
        self,
        prompt: str,
        *,
        returns: Any = None,
        images: Sequence[Any] = (),
        model: str | None = None,
        thinking: str | None = None,
        session: str | None = None,
        approve: str | None = None,
        max_cost: float | None = None,
        fresh: bool = False,
        append: bool = False,
        tools: str | None = None,
    ) -> Any:
        """Take one turn, and return its text, or with `returns` a validated value."""
        app = current_app()
        flags = Flags(
            returns=returns,
            images=list(images),
            model=model,
            thinking=thinking,
            approve=approve,
            tools=tools,
            max_cost=max_cost,
            fresh=fresh,
            append=append,
        )
        return take_turn(app, app.conversation(session), prompt, flags)

    def map(
        self,
        prompts: Iterable[str] | str,
        *,
        returns: Any = None,
        workers: int = 4,
        executor: Executor | None = None,
        model: str | None = None,
        thinking: str | None = None,
        approve: str = "read-only",
        max_cost: float | None = None,
        fresh: bool = False,
        rows: Any = None,
        images: Any = None,
        tools: str | None = None,
        unique: bool | None = None,
        requests_per_minute: float | None = None,
        tokens_per_minute: float | None = None,
        errors: str = "raise",
        columns: bool = False,
        max_tokens: int | None = None,
        missing: str = "skip",
    ) -> Any:
        """Answer each prompt, or a template for each of `rows`, by itself. See `AgentPool.map`."""
        app = current_app()
        if isinstance(prompts, Iterator):
            prompts = list(prompts)  # They are read twice.
        # With `rows`, `prompts` is a single template.
        is_a_collection = isinstance(prompts, Iterable) and rows is None
        _refuse_references(prompts if is_a_collection else [prompts])
        main = app.conversation()
        flags = Flags(model=model, thinking=thinking, approve=approve, max_cost=max_cost)
        # Each item is this question, with its own prompt in place of "map".
        template = question_of(app, main, prompt="map", flags=flags)
        borrowed = main.agent if _can_lend_agent(app, main, template.profile) else None
        mask = app.masker(template.profile)
        pool = Pool(
            workers,
            template,
            app.folder,
            borrowed=borrowed,
            result_file=_result_file(app),
            mask=mask,
            ledgers=main.ledgers,  # The map's spend then counts in `%auggie cost`.
        )
        with app.screen.quietly(), pool:
            if template.options.get("scripted"):  # Say so if the model is only a stand-in.
                print(SCRIPTED)
            return pool.map(
                prompts,
                returns=returns,
                # The template has the checked amount. None tells the pool that the setting applies.
                max_cost=None if max_cost is None else template.max_cost,
                fresh=fresh,
                executor=executor,
                rows=rows,
                images=images,
                tools=tools,
                unique=unique,
                requests_per_minute=requests_per_minute,
                tokens_per_minute=tokens_per_minute,
                errors=errors,
                columns=columns,
                max_tokens=max_tokens,
                missing=missing,
            )

    @overload
    def tool(self, function: F, /) -> F: ...
    @overload
    def tool(self, /, *, safe: bool = False) -> Callable[[F], F]: ...
    def tool(self, function: F | None = None, /, *, safe: bool = False) -> F | Callable[[F], F]:
        """Offer a function to the agent. With `safe=True` it needs no approval."""

        def offer(function: F) -> F:
            tool = UserTool.of(function, safe=safe)
            current_app().live_kernel.user_tools[function.__name__] = tool
            return function

        return offer if function is None else offer(function)

    @property
    def last(self) -> Turn | None:
        """The latest turn, whether it completed or not."""
        return current_app().last

    @property
    def client(self) -> AgentClient:
        """The client of the main conversation's agent, which is started if need be."""
        app = current_app()
        conversation = app.conversation()
        if not isinstance(conversation.agent, HasClient):
            raise UsageError("This agent speaks another protocol, so it has no client.")
        app.start_agent(conversation)
        client: AgentClient = conversation.agent.client()
        return client

    def __repr__(self) -> str:
        return "<auggie: ask, map, tool, last, client>"


def _refuse_references(prompts: Iterable[object]) -> None:
    """Raise UsageError if a map's prompt has a $`reference` to a Python value."""
    for prompt in prompts:
        if isinstance(prompt, str) and "$`" in prompt and references_in(prompt):
            raise UsageError("Workers cannot see variables, so put the value in place of $`…`.")


def _can_lend_agent(app: App, conversation: Conversation, wanted: Profile) -> bool:
    """Whether a map can use the conversation's agent, which saves starting one.

    The agent must be idle. A map on another thread could see a cell start a turn meanwhile.
    """
    is_suitable = wanted == app.profile(conversation)
    on_main = threading.current_thread() is threading.main_thread()
    return is_suitable and on_main and not conversation.queue.jobs


def _result_file(app: App) -> Path | None:
    """Count one more map in the running cell, and return the file for its results.

    Returns None in a script.
    """
    if not app.cell_log:
        return None
    run = app.cell_log.run
    earlier_maps = run.maps
    run.maps += 1
    notebook = app.document().look().name
    return result_file(RecordingStore(app.folder), notebook, run.source, earlier_maps)


auggie = _Auggie()
