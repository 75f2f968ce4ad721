"""A map's entry point: it checks the arguments, chooses an engine and returns the answers.

An item is answered by a *plain request*, which is one call of a model with no tools, or by an
agent's turn. A `template` is the Question with the settings that all items share.
"""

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
    """Runs maps, with up to `workers` items at once. Answers are recorded in `folder`.

    Plain requests go through the `borrowed` agent, if given, which is left running. The latest
    result is kept in `result_file`, if given, so that its cell can be frozen. Text from rows
    passes `mask`, and an answer that the mask would change is not stored. The path of the file
    in which the pool counts its spend is appended to `ledgers`.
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
        keeps_partial_results = checked_mode(errors, ("raise", "keep"), "errors") == "keep"
        pace = _checked_pace(requests_per_minute, tokens_per_minute)
        template = self._template_for(
            tools=tools, returns=returns, max_cost=max_cost, fresh=fresh, max_tokens=max_tokens
        )
        engine = self._engine(template, executor)
        if not isinstance(columns, bool) or (columns and rows is None):
            raise UsageError("columns=True adds the answers' fields to rows=. Give just that.")
        if unique is None:
            unique = rows is not None
        asks_with_gaps = checked_mode(missing, ("skip", "ask"), "missing") == "ask"
        table = Table.of(
            prompts, rows, images, unique=unique, mask=self._mask, asks_with_gaps=asks_with_gaps
        )
        table.returns = returns
        if columns:
            table.columns = AnswerColumns(returns, inputs=table.fields)

        limit_name = "the setting Auggie.max_cost" if max_cost is None else "max_cost"
        tracker = Progress(
            table, template.max_cost, limit_name, shown=progress, ledger=self._ledger
        )
        run = MapRun(engine, template, tracker, self._mask)
        self._drop_result()
        run.answer(table.items, pace)
        self._report(run, tracker, keeps_partial_results=keeps_partial_results)
        values = tracker.by_row()
        self._keep_result(run, table, values)
        return table.shaped(values, pandas_dtype(values))

    def _report(self, run: MapRun, progress: Progress, *, keeps_partial_results: bool) -> None:
        """Print the notes on a map that has ended. If items failed, raise that or print it too."""
        failure = progress.failure(run.advice)
        notes = [*run.notes, progress.missing_note(), progress.masked_note(), self._ledger.problem]
        for note in filter(None, notes):
            print(note)
        if not failure:
            return
        if not keeps_partial_results:
            raise failure
        print(failure.args[0])  # Its `str` also speaks of an error object, which nobody gets.

    def _drop_result(self) -> None:
        """Delete the last run's result, so that it is not frozen if this run fails."""
        try:
            if self._result_file:
                drop_result(self._result_file)
        except NewerFormat as newer:
            print(newer)

    def _keep_result(self, run: MapRun, table: Table, values: list[Any]) -> None:
        """Save each row's value for freezing, if the pool has a file for that."""
        if not self._result_file:
            return
        result = table.result(values)
        if not result.plain:  # The frozen notebook will make the values from the model's JSON.
            result.values = [run.for_freezing(item) for item in table.rows]
        keep_result(self._result_file, result, self._mask)

    def _template_for(
        self,
        *,
        tools: str | None,
        returns: Any,
        max_cost: float | None,
        fresh: bool,
        max_tokens: int | None,
    ) -> Question:
        """Return the pool's template with one map's settings. Raises UsageError for a bad one."""
        tools = checked_mode(tools or "none", TOOL_SETS, "tools")
        options = dict(self._template.options)  # These decide which recorded answers fit.
        if tools != "all":
            options["tools"] = tools
        template = replace(
            self._template,
            returns=returns,
            tools=tools,
            options=options,
            fresh=fresh,
            max_cost=self._template.max_cost if max_cost is None else max_cost,
        )
        _ = template.answer_type  # Refuses a type that cannot be validated.
        if max_tokens is not None and not (type(max_tokens) is int and max_tokens > 0):
            raise UsageError(f"max_tokens is {max_tokens!r}. Give a whole number above 0.")
        return replace(template, max_tokens=max_tokens)

    def _engine(self, template: Question, executor: Executor | None) -> Engine:
        """Choose what answers the items: the user's executor, plain requests, or agents."""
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
        settings = {"model": model, "thinking": thinking}
        options = {name: value for name, value in settings.items() if value}
        template = Question(
            prompt="", profile=profile, approve=approve, replay=replay, options=options
        )
        super().__init__(workers, template, profile.folder, mask=masker_for(profile))


def _checked_pace(requests_per_minute: float | None, tokens_per_minute: float | None) -> Pace:
    for limit in (requests_per_minute, tokens_per_minute):
        if limit is not None and not (isinstance(limit, int | float) and limit > 0):
            raise UsageError(f"A limit for a minute is {limit!r}. Give a number above 0.")
    return Pace(requests_per_minute, tokens_per_minute)
