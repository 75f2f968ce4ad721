"""One question over many rows."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from ..agents.interface import Agent
from ..agents.profile import Profile
from ..agents.secrets import masker_for
from ..conversation.question import Question
from ..errors import NewerFormat, UsageError
from ..masking.patterns import mask_secrets
from ..modes import REPLAY_MODES, TOOL_SETS, checked_mode, mode_from_environment
from ..recordings.map_results import drop_result, keep_result
from ..recordings.store import RecordingStore
from ..tools.workspace import Origin
from .columns import AnswerColumns
from .elsewhere import Elsewhere
from .engine import Engine
from .items import Table, pandas_dtype
from .ledger import Ledger
from .pace import Pace
from .progress import Progress
from .requests import MAX_REQUESTS, Requests
from .run import MapRun
from .workers import MAX_AGENTS, Workers


class Pool:
    """Each item is `template` with another prompt. Answers are recorded in `folder`.

    Plain requests go through the `borrowed` agent, and results to `result_file`, if given.
    Text from rows passes `mask`, and an answer that it would change is not stored.
    The file in which it counts its spend is added to `ledgers`.
    """

    def __init__(
        self,
        workers: int,
        template: Question,
        folder: Path,
        borrowed: Agent | None = None,
        result_file: Path | None = None,
        mask: Callable[[str], str] = mask_secrets,
        ledgers: list[Path] | None = None,
    ) -> None:
        if not isinstance(workers, int) or not 1 <= workers <= MAX_REQUESTS:
            raise UsageError(f"workers is {workers!r}. Give a number from 1 to {MAX_REQUESTS}.")
        if template.approve not in ("auto", "read-only"):
            raise UsageError("Nobody can approve a worker's calls. Use read-only or auto.")
        store = None if template.replay == "off" else RecordingStore(folder)
        self._size = workers
        self._template = replace(template, prompt="", store=store, origin=Origin())
        self._workers = Workers(workers)
        self._result_file = result_file if store else None
        self._requests = Requests(workers, template.profile, borrowed)
        self._mask = mask
        self._ledger = Ledger(template.profile.folder)
        if ledgers is not None:
            ledgers.append(self._ledger.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End every agent process."""
        self._workers.close()
        self._requests.close()

    def map(
        self,
        prompts: Iterable[str] | str,
        *,
        returns: Any = None,
        max_cost: float | None = None,
        fresh: bool = False,
        executor: Executor | None = None,
        progress: bool = True,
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
        """The answers in order: a list, or for a pandas Series or a frame a Series of its library.

        Each item is a plain request, unless `tools` gives it an agent. With `rows`, `prompts` is
        one template with `{column}` fields, and the default is `unique`. With `columns` it returns
        the rows, with a column for each field of `returns`. With `missing="ask"`, a row with a
        missing field is asked too.
        Raises MapFailed, with the partial results, if an item fails or the whole map passes
        `max_cost`. With `errors="keep"` it returns those results.
        """
        keeps = checked_mode(errors, ("raise", "keep"), "errors") == "keep"
        for limit in (requests_per_minute, tokens_per_minute):
            if limit is not None and not (isinstance(limit, int | float) and limit > 0):
                raise UsageError(f"A limit for a minute is {limit!r}. Give a number above 0.")
        template = self._question(
            checked_mode(tools or "none", TOOL_SETS, "tools"), returns, max_cost, fresh
        )
        if max_tokens is not None and not (type(max_tokens) is int and max_tokens > 0):
            raise UsageError(f"max_tokens is {max_tokens!r}. Give a whole number above 0.")
        template = replace(template, max_tokens=max_tokens)
        engine = self._engine(template, executor)
        if not isinstance(columns, bool) or (columns and rows is None):
            raise UsageError("columns=True adds the answers' fields to rows=. Give just that.")
        unique = rows is not None if unique is None else unique
        asks_with_gaps = checked_mode(missing, ("skip", "ask"), "missing") == "ask"
        table = Table.of(
            prompts, rows, images, unique=unique, mask=self._mask, asks_with_gaps=asks_with_gaps
        )
        if columns:
            table.columns = AnswerColumns(returns, table.fields)
        limit_name = "the setting Auggie.max_cost" if max_cost is None else "max_cost"
        state = Progress(table, template.max_cost, limit_name, shown=progress, ledger=self._ledger)
        run = MapRun(engine, template, state, self._mask)
        self._drop_result()
        run.answer(table.items, Pace(requests_per_minute, tokens_per_minute))
        failure = state.failure(run.advice)
        for note in filter(
            None, [*run.notes, state.missing(), state.masked(), self._ledger.problem]
        ):
            print(note)
        if failure and not keeps:
            raise failure
        if failure:
            print(failure.args[0])
        values = state.by_row()
        if self._result_file:
            result = table.result(values)
            if not result.plain:
                result.values = [run.for_freezing(row) for row in table.rows]
            keep_result(self._result_file, result, self._mask)
        return table.shaped(values, pandas_dtype(values))

    def _drop_result(self) -> None:
        try:
            if self._result_file:
                drop_result(self._result_file)
        except NewerFormat as newer:
            print(newer)

    def _question(self, tools: str, returns: Any, max_cost: float | None, fresh: bool) -> Question:
        base = self._template
        question = replace(
            base,
            returns=returns,
            tools=tools,
            options={**base.options} if tools == "all" else {**base.options, "tools": tools},
            fresh=fresh,
            max_cost=base.max_cost if max_cost is None else max_cost,
        )
        _ = question.answer_type  # Refuses a type that cannot be validated.
        return question

    def _engine(self, template: Question, executor: Executor | None) -> Engine:
        plain = template.tools == "none"
        if executor is not None and not isinstance(executor, Executor):
            raise UsageError("executor must be an Executor. For Dask, use client.get_executor().")
        if self._size > MAX_AGENTS and not plain:
            raise UsageError(
                f"workers is {self._size}, and each would be an agent. Give a number from 1 to "
                f'{MAX_AGENTS}, or add tools="none".'
            )
        if executor:
            return Elsewhere(executor, self._size, plain=plain)
        return self._requests if plain else self._workers


class AgentPool(Pool):
    """Agent processes that answer prompts side by side, each in a clean conversation.

    They stay warm from one `map` to the next, until `close`. Nobody can approve their tool calls,
    so `approve` is `read-only` or `auto`. Answers are recorded in `cwd`.
    """

    def __init__(
        self,
        workers: int = 4,
        *,
        model: str = "",
        thinking: str = "",
        approve: str = "read-only",
        cwd: str | os.PathLike[str] = "",
    ) -> None:
        profile = Profile(cwd=os.fspath(cwd), model=model, thinking=thinking)
        replay = mode_from_environment("COSMOS_REPLAY", REPLAY_MODES)
        options = {name: v for name, v in (("model", model), ("thinking", thinking)) if v}
        template = Question("", profile, approve=approve, replay=replay, options=options)
        super().__init__(workers, template, profile.folder, mask=masker_for(profile))
