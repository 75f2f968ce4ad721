"""Writes the frozen copy."""

import ast
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from ..app.flags import cell_parser, split
from ..conversation.question import tidy_prompt
from ..document.cells import Cell
from ..document.saved import cells_in
from ..errors import NewerFormat, UsageError
from ..files import write_atomically
from ..recordings.map_results import MapResult, read_result, result_file
from ..recordings.store import RecordingStore, Stored
from ..text import fenced, neutralised
from ..turns.turn import Mark
from .code import AgentCall, agent_calls, without_set_up
from .recorded_turns import (
    Recordings,
    check_it_can_be_kept,
    figures_of,
    left_out_of,
    markdown_of,
    python_of,
)
from .values import NotFrozen, Values

AGENT_ONLY = "agent-only"


def freeze(
    notebook: Any,
    file: Path,
    target: Path,
    *,
    force: bool,
    shown: Set[Path] = frozenset(),
    marked: Set[Path] = frozenset(),
) -> list[str]:
    """Write `notebook`, which lives at `file`, to `target`. Returns lines for the user."""
    if target.suffix.lower() != ".ipynb":
        raise UsageError("Give a path that ends in .ipynb, as in `%auggie freeze frozen.ipynb`.")
    if target.resolve() == file.resolve():
        raise UsageError("That is the notebook itself. Give another path for the copy.")
    cells = cells_in(notebook)
    recordings = Recordings(RecordingStore(file.parent), file.name, cells, shown, marked)
    freezer = _Freezer(recordings, Values(f"{target.stem}-data"))
    frozen = []
    for position, (cell, node) in enumerate(zip(cells, notebook.cells, strict=True), 1):
        frozen += freezer.cells_for(cell, node, position)
    said = [f"Wrote {target}."]
    if freezer.left_out:
        listed = [f"- {each}." for each in freezer.left_out]
        frozen.append(new_markdown_cell(neutralised("\n".join(["**Not frozen**\n", *listed]))))
        said += ["Not frozen, by cell of this notebook:", *listed]
    metadata = {key: value for key, value in notebook.metadata.items() if key != "widgets"}
    copy = nbformat.v4.new_notebook(metadata=metadata)
    copy.cells = frozen
    files = {target.parent / name: text for name, text in freezer.values.files.items()}
    files[target] = nbformat.v4.writes(copy) + "\n"
    if not force:
        _refuse_to_replace(files)
    _write(files)
    return said


def _refuse_to_replace(files: dict[Path, str]) -> None:
    for path in reversed(files):  # The notebook is last, and is the one to name.
        if path.exists():
            raise UsageError(f"{path} exists. Give another path, or add --force to replace it.")


def _write(files: dict[Path, str]) -> None:
    for path, text in files.items():
        try:
            write_atomically(path, text)
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}. Give another path.") from None


@dataclass
class _FrozenCall:
    """What takes the place of one call of `ask` or `map`."""

    call: AgentCall
    before: list[str]  # Statements that go before the one that holds the call.
    value: str  # The expression for its answer.
    markdown: str | None  # For a cell above. None where a map works out its prompts.


class _Freezer:
    def __init__(self, recordings: Recordings, values: Values) -> None:
        self.values = values
        self.left_out = list[str]()
        self._recordings = recordings
        self._position = 0

    def cells_for(self, cell: Cell, node: Any, position: int) -> list[Any]:
        self._position = position
        node.metadata.pop("auggie", None)
        node["id"] = cell.lasting_id or f"cell-{position}"
        if cell.kind != "code":
            return [node]
        if AGENT_ONLY in node.metadata.get("tags", ()):
            self._note(f"it is tagged {AGENT_ONLY}, so it is kept as text")
            return [new_markdown_cell(fenced(cell.source, "python"))]
        try:
            return self._turn(cell) if cell.is_prompt else self._code(cell, node)
        except NotFrozen as why:
            self._note(str(why))
            self.values.take_imports()
            return [new_markdown_cell(fenced(cell.source)) if cell.is_prompt else node]

    def _turn(self, cell: Cell) -> list[Any]:
        line, _, prompt = cell.source.lstrip().removeprefix("%%auggie").partition("\n")
        try:
            flags = cell_parser().read(split(line))
            ast.parse(flags.returns or "")
        except (UsageError, SyntaxError):
            raise NotFrozen("its flags are wrong") from None
        prompt = tidy_prompt(prompt)
        stored = self._recordings.of(cell, prompt)
        check_it_can_be_kept(stored.recording, binds=bool(flags.output or flags.returns))
        sources = self._python_of(stored)
        if flags.output or flags.returns:
            value = self.values.of_turn(stored.recording, flags.returns)
            sources.append(self._binding(flags.output, value, in_background=flags.bg))
        words = new_markdown_cell(markdown_of(prompt, stored.recording))
        if self._recordings.is_marked(cell, stored):
            words.source = f"**{Mark.OUT_OF_DATE}**\n\n{words.source}"
        code = [*map(new_code_cell, _as_cells([*self.values.take_imports(), *sources]))]
        if code:
            code[-1].outputs = [new_output("display_data", d) for d in figures_of(stored.recording)]
        return [words, *code]

    def _binding(self, name: str | None, value: str, *, in_background: bool) -> str:
        if not name:
            return value
        if in_background:
            return self.values.finished_future(name, value)
        return f"{name} = {value}"

    def _code(self, cell: Cell, node: Any) -> list[Any]:
        source = without_set_up(cell.source)
        frozen = []
        numbers = Counter[str]()
        for call in agent_calls(source):
            freeze_call = self._map if call.kind == "map" else self._ask
            frozen.append(freeze_call(cell, call, numbers[call.kind]))
            numbers[call.kind] += 1
        if frozen:
            node.outputs = []
            node.execution_count = None
        if frozen or source != cell.source.strip("\n"):
            node.source = "\n".join([*self.values.take_imports(), _rewritten(source, frozen)])
        if cell.source.strip() and not source.strip():
            return []  # It only set us up.
        words = [new_markdown_cell(each.markdown) for each in frozen if each.markdown is not None]
        return [*words, node]

    def _ask(self, cell: Cell, call: AgentCall, number: int) -> _FrozenCall:
        """`number` counts the cell's earlier calls of `ask`."""
        given = call.argument("", "prompt")
        prompt = tidy_prompt(str(given.value)) if isinstance(given, ast.Constant) else None
        stored = self._recordings.of(cell, prompt, number)
        recording = stored.recording
        check_it_can_be_kept(recording, binds=True)
        before = self._python_of(stored)
        value = self.values.of_turn(recording, _source_of(call.argument("returns")))
        return _FrozenCall(call, before, value, markdown_of(recording.prompt, recording))

    def _map(self, cell: Cell, call: AgentCall, number: int) -> _FrozenCall:
        """`number` counts the cell's earlier calls of `map`."""
        result = self._result_of_map(cell, number)
        rows = _source_of(call.argument("rows", "", "prompts")) or ""
        checks = list(self.values.checks_of(result, rows))
        value = self.values.of_map(result, _source_of(call.argument("returns")), rows)
        template = call.argument("", "prompts")
        markdown = None
        if isinstance(template, ast.Constant):
            markdown = markdown_of(str(template.value), None)
        return _FrozenCall(call, checks, value, markdown)

    def _result_of_map(self, cell: Cell, number: int) -> MapResult:
        store = self._recordings.store
        for notebook in (self._recordings.name, ""):  # Some runners give no name.
            try:
                result = read_result(result_file(store, notebook, cell.source, number))
            except NewerFormat as newer:
                raise NotFrozen(str(newer).removesuffix(".")) from None
            if result:
                return result
        raise NotFrozen("its map has no recorded result. Run it, and freeze again")

    def _python_of(self, stored: Stored) -> list[str]:
        for each in left_out_of(stored):
            self._note(each)
        return python_of(stored.recording)

    def _note(self, why: str) -> None:
        self.left_out.append(f"Cell {self._position}: {why}")


def _rewritten(source: str, frozen: list[_FrozenCall]) -> str:
    lines = source.encode().split(b"\n")  # A syntax tree counts columns in bytes.
    for each in reversed(frozen):  # So that the earlier calls stay where the tree has them.
        each.call.replace_in(lines, each.before, each.value)
    return b"\n".join(lines).decode()


def _source_of(node: ast.expr | None) -> str | None:
    return ast.unparse(node) if node else None


def _as_cells(sources: list[str]) -> list[str]:
    """One cell, but a cell magic needs its own."""
    cells: list[str] = []
    for source in sources:
        if cells and not any(each.lstrip().startswith("%%") for each in (cells[-1], source)):
            cells[-1] += f"\n{source}"
        else:
            cells.append(source)
    return cells
