"""Writes the frozen copy, in which each turn's recorded code and answer replace the agent.

A `cell` is our own view of a cell, and its `node` is the same cell in nbformat's form.
"""

import ast
from collections import Counter
from collections.abc import Sequence, Set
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
from ..recordings.store import RecordingStore
from ..text import fenced, neutralised
from ..turns.turn import Mark
from .code import AuggieCall, Cutter, agent_calls, showing_no_value, without_set_up
from .libraries import libraries_for
from .recorded_turns import check_it_can_be_kept, markdown_of
from .shown import Recordings, Shown, without_turns
from .steps import Step, left_out_of, steps_of
from .values import NotFrozen, Values, named_rows

AGENT_ONLY = "agent-only"


def freeze(
    notebook: Any,
    file: Path,
    target: Path,
    *,
    force: bool,
    clean: bool = False,
    used: Sequence[Path] = (),
    marked: Set[Path] = frozenset(),
) -> list[str]:
    """Write a frozen copy of `notebook`, which lives at `file`. Returns lines for the user.

    A `clean` copy leaves out the prompts and the agent's words. `used` are the recordings of this
    kernel's turns, in order, and `marked` are those of them that may be out of date.
    """
    if target.suffix.lower() != ".ipynb":
        raise UsageError("Give a path that ends in .ipynb, as in `%auggie freeze frozen.ipynb`.")
    if target.resolve() == file.resolve():
        raise UsageError("That is the notebook itself. Give another path for the copy.")
    cells = cells_in(notebook)
    recordings = Recordings(RecordingStore(file.parent), file.name, cells, used, marked)
    freezer = _Freezer(recordings, Values(f"{target.stem}-data"), clean=clean)
    frozen = []
    for position, (cell, node) in enumerate(zip(cells, notebook.cells, strict=True), 1):
        frozen += freezer.cells_for(cell, node, position)
    report = [f"Wrote {target}."]
    if libraries := libraries_for(freezer.own_code_in(frozen), file.parent):
        frozen.append(_list_cell("Libraries that this notebook needs", libraries))
    if freezer.left_out:
        listed = [f"{each}." for each in freezer.left_out]
        report += ["Not frozen, by cell of this notebook:", *(f"- {each}" for each in listed)]
        if not clean:
            frozen.append(_list_cell("Not frozen", listed))
    files = {target.parent / name: text for name, text in freezer.values.files.items()}
    files[target] = _text_of_copy(notebook, frozen)
    if not force:
        _refuse_to_replace(files)
    _write(files)
    return report


def _text_of_copy(notebook: Any, cells: list[Any]) -> str:
    """Return the file of a notebook with these cells, and the original's metadata less widgets."""
    metadata = {key: value for key, value in notebook.metadata.items() if key != "widgets"}
    copy = nbformat.v4.new_notebook(metadata=metadata)
    copy.cells = cells
    text: str = nbformat.v4.writes(copy)
    return text + "\n"


def _list_cell(title: str, items: list[str]) -> Any:
    lines = [f"**{title}**\n", *(f"- {each}" for each in items)]
    return new_markdown_cell(neutralised("\n".join(lines)))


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

    call: AuggieCall
    steps: list[Step]  # Cells that go before the statement that holds the call.
    checks: list[str]  # Statements that go before it.
    value: str  # The expression for its answer.
    words: list[Any]  # Markdown cells that go above.


class _Freezer:
    """Freezes the cells of one notebook, one at a time and from the top."""

    def __init__(self, recordings: Recordings, values: Values, *, clean: bool) -> None:
        self.values = values
        self.left_out = list[str]()  # For the user: what could not be frozen, and why.
        self._recordings = recordings
        self._clean = clean
        self._position = 0  # Of the cell being frozen, from 1.

    def cells_for(self, cell: Cell, node: Any, position: int) -> list[Any]:
        """Return the cells that take this one's place in the copy.

        It may change and reuse `node`.
        """
        self._position = position
        node.metadata.pop("auggie", None)
        node.metadata.pop("auggie_turns", None)
        node["id"] = cell.lasting_id or f"cell-{position}"
        if cell.kind != "code":
            return [node]
        if AGENT_ONLY in node.metadata.get("tags", ()):
            fate = "left out" if self._clean else "kept as text"
            self._note_left_out(f"it is tagged {AGENT_ONLY}, so it is {fate}")
            return self._markdown_unless_clean(fenced(cell.source, "python"))
        if self._clean:
            node.outputs = without_turns(node.outputs)
        try:
            return (
                self._freeze_prompt_cell(cell)
                if cell.is_prompt
                else self._freeze_code_cell(cell, node)
            )
        except NotFrozen as why:
            self._note_left_out(str(why))
            self.values.drop_imports()
            return self._markdown_unless_clean(fenced(cell.source)) if cell.is_prompt else [node]

    def own_code_in(self, nodes: list[Any]) -> list[str]:
        """Return the code cells' sources, without the helper functions that we copied into them.

        Those import a library only when they are given its table, so the notebook may not need it.
        """
        sources = [node.source for node in nodes if node.cell_type == "code"]
        for function in self.values.defined:
            sources = [source.replace(function.strip(), "") for source in sources]
        return sources

    def _freeze_prompt_cell(self, cell: Cell) -> list[Any]:
        """Turn a `%%auggie` cell into its words, the code that it ran, and its answer's value."""
        line, _, prompt = cell.source.lstrip().removeprefix("%%auggie").partition("\n")
        try:
            flags = cell_parser().read(split(line))
            ast.parse(flags.returns or "")
        except (UsageError, SyntaxError):
            raise NotFrozen("its flags are wrong") from None
        prompt = tidy_prompt(prompt)
        shown = self._recordings.shown_by(cell, prompt)
        recording = shown.stored.recording
        check_it_can_be_kept(recording, binds=bool(flags.output or flags.returns))
        code = [*map(_cell_of, self._steps_of(shown))]
        if flags.output or (flags.returns and not self._clean):
            value = self.values.of_turn(recording, flags.returns)
            binding = self._binding(flags.output, value, in_background=flags.bg)
            code.append(new_code_cell(self._with_imports(binding)))
        return [*self._words_of(prompt, shown), *code]

    def _binding(self, name: str | None, value: str, *, in_background: bool) -> str:
        """Return code that assigns `value` to `name`, or only shows it if there is no name."""
        if not name:
            return value
        if in_background:
            return self.values.finished_future(name, value)
        return f"{name} = {value}"

    def _freeze_code_cell(self, cell: Cell, node: Any) -> list[Any]:
        """Remove our set-up from a code cell, and put recorded answers in place of its calls."""
        source = without_set_up(cell.source)
        frozen = self._freeze_calls(cell, source)
        if cell.source.strip() and not source.strip():
            return []  # It only set us up.
        if not frozen and source == cell.source.strip("\n"):
            return [node]
        if frozen or self._clean:
            node.outputs = []
            node.execution_count = None
        *earlier, last = _rewritten(source, frozen)
        code = [*map(_cell_of, earlier), node]
        node.source = last.source
        if imports := self.values.take_imports():
            if code[0].source.startswith("%%"):  # A cell magic must stay on the first line.
                code.insert(0, new_code_cell())
            code[0].source = "\n".join([*imports, code[0].source])
        return [*(words for each in frozen for words in each.words), *code]

    def _freeze_calls(self, cell: Cell, source: str) -> list[_FrozenCall]:
        frozen = []
        earlier_calls = Counter[str]()
        for call in agent_calls(source):
            freeze_call = self._freeze_map if call.kind == "map" else self._freeze_ask
            frozen.append(freeze_call(cell, call, earlier_calls[call.kind]))
            earlier_calls[call.kind] += 1
        return frozen

    def _freeze_ask(self, cell: Cell, call: AuggieCall, number: int) -> _FrozenCall:
        """Work out what replaces a call of `ask`. `number` counts the cell's earlier ones."""
        given = call.argument("", "prompt")
        prompt = tidy_prompt(str(given.value)) if isinstance(given, ast.Constant) else None
        shown = self._recordings.shown_by(cell, prompt, number)
        recording = shown.stored.recording
        check_it_can_be_kept(recording, binds=True)
        steps = self._steps_of(shown)
        if steps and cell.source.lstrip().startswith("%%"):
            raise NotFrozen("its turn ran code inside a cell magic. Ask in a cell of its own")
        value = self.values.of_turn(recording, _type_of(call))
        if self._clean and call.is_the_whole_statement:
            value = "pass"
        return _FrozenCall(call, steps, [], value, self._words_of(recording.prompt, shown))

    def _freeze_map(self, cell: Cell, call: AuggieCall, number: int) -> _FrozenCall:
        """Work out what replaces a call of `map`. `number` counts the cell's earlier ones."""
        result = self._result_of_map(cell, number)
        if any(each.source.split() == cell.source.split() for each in self._below):
            self._note_left_out(
                "a later cell is the same, and both get the answers of the last to run"
            )
        given = _source_of(call.argument("rows", "", "prompts")) or ""
        rows, binding = named_rows(result, given)
        checks = [*binding, *self.values.checks_of(result, rows)]
        value = self.values.of_map(result, _type_of(call), rows)
        template = call.argument("", "prompts")
        words = []
        if isinstance(template, ast.Constant):
            words = self._markdown_unless_clean(markdown_of(str(template.value), None))
        return _FrozenCall(call, [], checks, value, words)

    def _result_of_map(self, cell: Cell, number: int) -> MapResult:
        store = self._recordings.store
        for notebook in (self._recordings.name, ""):  # Some runners give no name.
            try:
                result = read_result(result_file(store, notebook, cell.source, number))
            except NewerFormat as newer:
                raise NotFrozen(str(newer).removesuffix(".")) from None
            if result:
                return result
        raise NotFrozen(
            "its map has no recorded result. Run it, and freeze again. None is recorded while an "
            "answer looks like a secret"
        )

    @property
    def _below(self) -> list[Cell]:
        return self._recordings.cells[self._position :]

    def _steps_of(self, shown: Shown) -> list[Step]:
        """Return the code that repeats a turn's calls, and note what that leaves out."""
        above = self._recordings.cells[: self._position]
        steps = steps_of(shown.stored.recording, above, self._below)
        if self._clean:
            steps = [step for step in steps if not step.only_looks]
        for each in left_out_of(shown.stored):
            self._note_left_out(each)
        if steps and not shown.stored.signed:
            self._note_left_out(
                "its code comes from a recording that was not made here. Read it before you run it"
            )
        return steps

    def _words_of(self, prompt: str, shown: Shown) -> list[Any]:
        """Return a turn's prompt and answer as a Markdown cell, with any out-of-date warning."""
        words = markdown_of(prompt, shown.stored.recording)
        if not shown.out_of_date:
            return self._markdown_unless_clean(words)
        if self._clean:
            self._note_left_out("its work may be out of date, and the copy does not say so")
        return self._markdown_unless_clean(f"**{Mark.OUT_OF_DATE}**\n\n{words}")

    def _markdown_unless_clean(self, markdown: str) -> list[Any]:
        return [] if self._clean else [new_markdown_cell(markdown)]

    def _with_imports(self, source: str) -> str:
        return "\n".join([*self.values.take_imports(), source])

    def _note_left_out(self, why: str) -> None:
        self.left_out.append(f"Cell {self._position}: {why}")


def _rewritten(source: str, frozen: list[_FrozenCall]) -> list[Step]:
    """Put each call's frozen value into the source, and return the cells that this makes.

    The source is split wherever a turn ran code, whose steps go in between.
    """
    cutter = Cutter(source)
    parts = []
    text = ""
    for each in frozen:
        text += cutter.up_to(each.call.statement)
        if each.steps:
            if text.strip():
                parts.append(Step(showing_no_value(text)))
            parts += each.steps
            text = ""
        text += "".join(f"{check}\n" for check in each.checks)
        text += cutter.up_to(each.call.node) + each.value
        cutter.skip(each.call.node)
    return [*parts, Step(text + cutter.rest())]


def _cell_of(step: Step) -> Any:
    outputs = [new_output("display_data", data) for data in step.displays]
    return new_code_cell(step.source, outputs=outputs)


def _type_of(call: AuggieCall) -> str | None:
    """Return the source of a call's `returns` argument, or None if it asks for no type."""
    typed = _source_of(call.argument("returns"))
    return None if typed == "None" else typed


def _source_of(node: ast.expr | None) -> str | None:
    return ast.unparse(node) if node else None
