"""A notebook's cells at one moment, wherever they were read from."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal

from ..digests import text_digest
from ..outputs.collecting import Output

_REMEMBERED = 4096  # Each turn goes through all of the cells several times.
# How the ids that we make up begin. No real one has a space.
_RUN_ID = "run "
_SAVED_ID = "saved "
_OUR_MAGICS = (
    "%auggie",
    "%load_ext cosmos_notebook",
    "%reload_ext cosmos_notebook",
    "%config Auggie",
)


@dataclass(eq=False)
class Cell:
    """One cell of a notebook."""

    id: str
    kind: str
    source: str
    count: int | None = None
    failed: bool = False
    origin: Any = None  # Set on a cell that a turn added.
    outputs: list[Output] | None = None  # None until they have been fetched.
    mark: int = 0  # When this kernel ran it, or 0 if it has not.
    editable: bool = True
    deletable: bool = True
    turns: dict[str, str] = field(default_factory=dict)  # Recordings that travel with a prompt.
    edited: bool = False  # This kernel ran it with another source.

    @property
    def is_prompt(self) -> bool:
        return self.kind == "code" and self.source.lstrip().startswith("%%auggie")

    @property
    def says_nothing(self) -> bool:
        """It is empty, or only sets us up."""
        return _says_nothing(self.source)

    @property
    def digest(self) -> str:
        return _digest(self.source)

    @property
    def lasting_id(self) -> str | None:
        """The ids that we make up mean nothing to another kernel."""
        return None if self.id.startswith((_RUN_ID, _SAVED_ID)) else self.id

    @property
    def has_run(self) -> bool:
        return bool(self.mark or self.count or self.outputs)


@dataclass
class Snapshot:
    """A notebook's cells, in order."""

    source: Literal["page", "file", "kernel"]
    name: str
    cells: list[Cell] = field(default_factory=list)
    here: Cell | None = None  # The cell whose turn it is.
    selected: Cell | None = None  # For a turn of the panel, which has no cell.
    saved: str = ""  # The time of a file's last save.

    @property
    def is_whole(self) -> bool:
        """The kernel's log has no Markdown, and no cell that has not run."""
        return self.source != "kernel"

    @property
    def above(self) -> list[Cell]:
        return self.cells[: self.cells.index(self.here)] if self.here else self.cells

    def with_id(self, cell_id: str | None) -> Cell | None:
        return self._by_id.get(cell_id or "")

    def position(self, cell: Cell) -> int:
        return self._positions[cell]

    def handle(self, cell: Cell) -> str:
        """Short, and the same for as long as the cell lives."""
        short = _short(cell.id)
        return short if self._handle_counts[short] == 1 else cell.id

    def find(self, handle: str) -> Cell | None:
        """By anything that its label shows."""

        def names(cell: Cell) -> tuple[str, ...]:
            return self.handle(cell), f"#{self.position(cell)}", f"In[{cell.count}]"

        if by_id := self.with_id(handle):
            return by_id
        word = handle.partition(" ")[0]
        found = [cell for cell in self.cells if word in names(cell)]
        return found[0] if len(found) == 1 else None

    def put(self, cell: Cell, after: Cell | None) -> None:
        self.cells.insert(self.cells.index(after) + 1 if after else 0, cell)
        self._forget_places()

    def drop(self, cell: Cell) -> None:
        self.cells.remove(cell)
        self._forget_places()

    def _forget_places(self) -> None:
        for name in ("_by_id", "_positions", "_handle_counts"):
            vars(self).pop(name, None)

    @cached_property
    def _by_id(self) -> dict[str, Cell]:
        return {cell.id: cell for cell in self.cells}

    @cached_property
    def _positions(self) -> dict[Cell, int]:
        return {cell: at for at, cell in enumerate(self.cells, 1)}

    @cached_property
    def _handle_counts(self) -> Counter[str]:
        return Counter(_short(cell.id) for cell in self.cells)


def id_for_run(number: int) -> str:
    """For a cell whose front end sends no id."""
    return f"{_RUN_ID}{number}"


def id_for_saved(position: int) -> str:
    """For a cell of a file whose format has no ids."""
    return f"{_SAVED_ID}{position}"


def same_source(one: str, other: str) -> bool:
    return one.strip() == other.strip()


@lru_cache(_REMEMBERED)
def _says_nothing(source: str) -> bool:
    lines = source.strip().splitlines()
    return all(line.lstrip().startswith(_OUR_MAGICS) or not line.strip() for line in lines)


@lru_cache(_REMEMBERED)
def _digest(source: str) -> str:
    lines = map(str.rstrip, source.strip().splitlines())
    return text_digest("\n".join(lines))[:16]


@lru_cache(_REMEMBERED)
def _short(cell_id: str) -> str:
    return "c" + text_digest(cell_id)[:5]


def turns_in(metadata: object) -> dict[str, str]:
    """What a cell has under `auggie_turns`, which anyone may have edited."""
    items = metadata.items() if isinstance(metadata, dict) else ()
    return {key: text for key, text in items if isinstance(text, str)}
