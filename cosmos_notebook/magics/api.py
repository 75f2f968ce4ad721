"""The notebook's agent, from Python."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from typing import Any, TypeVar, overload

from ..client.blocking import AgentClient
from ..client.turn import Turn
from ..conversation.pool import Pool
from ..errors import UsageError
from ..kernel.references import references_in
from ..kernel.user_tools import UserTool
from .cell import SCRIPTED, Request, take_turn
from .notebook import current_notebook

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class _Auggie:
    """The same conversations as `%%auggie`. It also works in a plain script."""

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
        request = Request(
            prompt,
            returns=returns,
            images=images,
            model=model,
            thinking=thinking,
            session=session,
            approve=approve,
            max_cost=max_cost,
            fresh=fresh,
            append=append,
            tools=tools,
        )
        return take_turn(current_notebook(), request)

    def map(
        self,
        prompts: Iterable[str],
        *,
        returns: Any = None,
        workers: int = 4,
        executor: Executor | None = None,
        model: str | None = None,
        thinking: str | None = None,
        approve: str = "read-only",
        max_cost: float | None = None,
        fresh: bool = False,
    ) -> Any:
        """Answer each prompt in a clean conversation. See `AgentPool.map`."""
        notebook = current_notebook()
        if isinstance(prompts, Iterator):
            prompts = list(prompts)
        if any(isinstance(each, str) and references_in(each) for each in prompts):
            raise UsageError("Workers cannot see variables, so put the value in place of $`…`.")
        profile = notebook.profile(notebook.seat(), model, thinking)
        rules = notebook.rules(profile, approve, max_cost, many=True)
        scripted = notebook.on_stand_in(model=model)
        options = {"model": model, "thinking": thinking, "scripted": scripted}
        if scripted:
            print(SCRIPTED)
        with Pool(workers, rules, options) as pool:
            return pool.map(
                prompts, returns=returns, max_cost=rules.max_cost, fresh=fresh, executor=executor
            )

    @overload
    def tool(self, function: F, /) -> F: ...
    @overload
    def tool(self, /, *, safe: bool = False) -> Callable[[F], F]: ...
    def tool(self, function: F | None = None, /, *, safe: bool = False) -> F | Callable[[F], F]:
        """Offer a function to the agent. With `safe=True` it needs no approval."""

        def offer(function: F) -> F:
            tool = UserTool.of(function, safe=safe)
            current_notebook().workspace.kernel_tools.user_tools[function.__name__] = tool
            return function

        return offer if function is None else offer(function)

    @property
    def last(self) -> Turn | None:
        """The latest turn, whether it completed or not."""
        return current_notebook().last

    @property
    def client(self) -> AgentClient:
        """The client of the main conversation's agent, which is started if need be."""
        notebook = current_notebook()
        return notebook.agent(notebook.seat())

    def __repr__(self) -> str:
        return "<auggie: ask, map, tool, last, client>"


auggie = _Auggie()
