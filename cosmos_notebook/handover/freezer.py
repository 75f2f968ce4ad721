"""Writes the frozen copy."""

import ast
from collections import Counter
from collections.abc import Set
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
from ..recordings.map_results import read_result, result_file
from ..recordings.store import RecordingStore, Stored
from ..text import fenced, neutralised
from ..turns.turn import Mark
from .code import AgentCall, agent_calls, without_set_up
from .turns import Recordings, check_it_can_be_kept, figures_of, left_out_of, markdown_of, python_of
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
    frozen = [
        each
        for at, (cell, node) in enumerate(zip(cells, notebook.cells, strict=True), 1)
        for each in freezer.cells_for(cell, node, at)
    ]
    listed = [f"- {each}." for each in freezer.left_out]
    frozen += [new_markdown_cell(neutralised("\n".join(["**Not frozen**\n", *listed])))] * bool(
        listed
    )
    metadata = {key: value for key, value in notebook.metadata.items() if key != "widgets"}
    copy = nbformat.v4.new_notebook(metadata=metadata)
    copy.cells = frozen
    files = {target.parent / name: text for name, text in freezer.values.files.items()}
    _write(files | {target: nbformat.v4.writes(copy) + "\n"}, force)
    return [f"Wrote {target}.", *["Not frozen, by cell of this notebook:"] * bool(listed), *listed]


def _write(files: dict[Path, str], force: bool) -> None:
    if not force and (taken := next((path for path in reversed(files) if path.exists()), None)):
        raise UsageError(f"{taken} exists. Give another path, or add --force to replace it.")
    for path, text in files.items():
        try:
            write_atomically(path, text)
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}. Give another path.") from None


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
        stored = self._recordings.of(cell, prompt := tidy_prompt(prompt))
        check_it_can_be_kept(stored.recording, binds=bool(flags.output or flags.returns))
        sources = self._python_of(stored)
        name = flags.output
        if name or flags.returns:
            value = self.values.of_turn(stored.recording, flags.returns)
            binding = f"{name} = {value}" if name else value
            sources.append(
                self.values.finished_future(name, value) if name and flags.bg else binding
            )
        words = new_markdown_cell(markdown_of(prompt, stored.recording))
        if self._recordings.is_marked(cell, stored):
            words.source = f"**{Mark.OUT_OF_DATE}**\n\n{words.source}"
        code = [*map(new_code_cell, _as_cells([*self.values.take_imports(), *sources]))]
        if code:
            code[-1].outputs = [new_output("display_data", d) for d in figures_of(stored.recording)]
        return [words, *code]

    def _code(self, cell: Cell, node: Any) -> list[Any]:
        source = without_set_up(cell.source)
        words = []
        edits = []
        numbers = Counter[str]()
        for call in agent_calls(source):
            number = numbers[call.kind]
            typed = _source_of(call.argument("returns"))
            numbers[call.kind] += 1
            if call.kind == "map":
                if isinstance(template := call.argument("", "prompts"), ast.Constant):
                    words.append(new_markdown_cell(markdown_of(str(template.value), None)))
                edits.append((call, *self._mapped(cell, call, number, typed)))
                continue
            given = call.argument("", "prompt")
            prompt = tidy_prompt(str(given.value)) if isinstance(given, ast.Constant) else None
            stored = self._recordings.of(cell, prompt, number)
            check_it_can_be_kept(stored.recording, binds=True)
            words.append(new_markdown_cell(markdown_of(stored.recording.prompt, stored.recording)))
            edits.append(
                (call, self._python_of(stored), self.values.of_turn(stored.recording, typed))
            )
        lines = source.encode().split(b"\n")
        for call, before, value in reversed(edits):
            call.replace_in(lines, before, value)
        if edits:
            node.outputs = []
            node.execution_count = None
        if edits or source != cell.source.strip("\n"):
            node.source = "\n".join([*self.values.take_imports(), b"\n".join(lines).decode()])
        return [*words, node] if source.strip() or not cell.source.strip() else []

    def _mapped(
        self, cell: Cell, call: AgentCall, number: int, typed: str | None
    ) -> tuple[list[str], str]:
        """The statements that go before the call, and what takes its place."""
        store = self._recordings.store
        names = (self._recordings.name, "")  # Some runners give none.
        results = (read_result(result_file(store, name, cell.source, number)) for name in names)
        try:
            result = next(filter(None, results), None)
        except NewerFormat as newer:
            raise NotFrozen(str(newer).removesuffix(".")) from None
        if not result:
            raise NotFrozen("its map has no recorded result. Run it, and freeze again")
        rows = _source_of(call.argument("rows", "", "prompts")) or ""
        return [*self.values.checks_of(result, rows)], self.values.of_map(result, typed, rows)

    def _python_of(self, stored: Stored) -> list[str]:
        for each in left_out_of(stored):
            self._note(each)
        return python_of(stored.recording)

    def _note(self, why: str) -> None:
        self.left_out.append(f"Cell {self._position}: {why}")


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
