"""A notebook's cells at one moment, wherever they were read from."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal

from ..digests import text_digest
from ..outputs.collecting import Output

_CACHE_SIZE = 4096  # Each turn goes through all of the cells several times.
# How the ids that we make up begin. No real one has a space.
_RUN_ID = "run "
_SAVED_ID = "saved "
_OUR_MAGICS = (
    "%auggie",
    "%load_ext cosmos_notebook",
    "%reload_ext cosmos_notebook",
    "%config Auggie",
)


@dataclass(frozen=True)
class Names:
    """The global variables that a cell uses."""

    reads: frozenset[str] = frozenset()  # Before it has set them itself.
    sets: frozenset[str] = frozenset()
    changes: frozenset[str] = frozenset()  # In place.


NO_NAMES = Names()


@dataclass(eq=False, slots=True)
class Cell:
    """One cell of a notebook."""

    id: str
    kind: str  # "code", "markdown" or "raw".
    source: str
    count: int | None = None  # The n of In[n].
    failed: bool = False
    origin: Any = None  # On a cell that a turn added, its `auggie` metadata, which names the turn.
    outputs: list[Output] | None = None  # None until they have been fetched.
    execution: int = 0  # `CellLog.execution` when this kernel ran it, or 0 if it has not.
    editable: bool = True  # This and the next are False where the cell's metadata locks it.
    deletable: bool = True
    turns: tuple[str, ...] = ()  # The recordings that travel with a prompt.
    edited: bool = False  # This kernel ran it with another source.
    turn_names: Names = NO_NAMES  # For a prompt, as `CellRun` has them.

    @property
    def is_prompt(self) -> bool:
        return self.kind == "code" and self.source.lstrip().startswith("%%auggie")

    @property
    def is_empty_or_setup(self) -> bool:
        """Whether the cell is empty or holds only our own line magics, such as `%load_ext`."""
        return _is_empty_or_setup(self.source)

    @property
    def digest(self) -> str:
        """A digest of the source, which ignores space around it and at the ends of lines."""
        return _digest(self.source)

    @property
    def lasting_id(self) -> str | None:
        """The id, or None if we made it up, since then it means nothing to another kernel."""
        return None if self.id.startswith((_RUN_ID, _SAVED_ID)) else self.id

    @property
    def has_run(self) -> bool:
        """Whether it has run in this kernel, or shows a count or outputs from another."""
        return bool(self.execution or self.count or self.outputs)


@dataclass
class Snapshot:
    """A notebook's cells, in order."""

    source: Literal["page", "file", "kernel"]  # Where the cells were read from.
    name: str  # The notebook's file name, or "" if that is unknown.
    cells: list[Cell] = field(default_factory=list)
    here: Cell | None = None  # The cell whose turn it is.
    selected: Cell | None = None  # For a turn of the panel, which has no cell.
    saved: str = ""  # The time of a file's last save.

    @property
    def is_whole(self) -> bool:
        """Whether every cell is here. The kernel's log lacks Markdown and cells that never ran."""
        return self.source != "kernel"

    @property
    def above(self) -> list[Cell]:
        """The cells above the turn's own, or all of them if the turn has no cell."""
        return self.cells[: self.cells.index(self.here)] if self.here else self.cells

    def is_above(self, cell_id: str) -> bool:
        """Whether the cell with this id is one of `above`."""
        cell = self.with_id(cell_id)
        if cell is None:
            return False
        return self.here is None or self.position(cell) < self.position(self.here)

    def with_id(self, cell_id: str | None) -> Cell | None:
        return self._by_id.get(cell_id or "")

    def position(self, cell: Cell) -> int:
        """Return the cell's position, counted from 1."""
        return self._positions[cell]

    def handle(self, cell: Cell) -> str:
        """Return the model's name for a cell: a short digest of its id, or the id if two clash."""
        short = _short_handle(cell.id)
        return short if self._handle_counts[short] == 1 else cell.id

    def find(self, handle: str) -> Cell | None:
        """Find a cell by its id, its handle, `#position` or `In[n]`.

        The model may give a whole label, such as "c1a2b3 #4 In[7]", whose first word then decides.
        It returns None unless exactly one cell matches.
        """

        def names(cell: Cell) -> tuple[str, ...]:
            return self.handle(cell), f"#{self.position(cell)}", f"In[{cell.count}]"

        if by_id := self.with_id(handle):
            return by_id
        first_word = handle.partition(" ")[0]
        matches = [cell for cell in self.cells if first_word in names(cell)]
        return matches[0] if len(matches) == 1 else None

    def put(self, cell: Cell, after: Cell | None) -> None:
        """Insert a cell below `after`, or at the top if that is None."""
        self.cells.insert(self.cells.index(after) + 1 if after else 0, cell)
        self._clear_lookups()

    def drop(self, cell: Cell) -> None:
        self.cells.remove(cell)
        self._clear_lookups()

    def _clear_lookups(self) -> None:
        """Drop the cached properties, so that they are built again from the changed cells."""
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
        return Counter(map(_short_handle, self._by_id))


def id_for_run(number: int) -> str:
    """Make up an id for a cell whose front end sends none."""
    return f"{_RUN_ID}{number}"


def id_for_saved(position: int) -> str:
    """Make up an id for a cell of a file whose format has none."""
    return f"{_SAVED_ID}{position}"


def same_source(one: str, other: str) -> bool:
    return one.strip() == other.strip()


@lru_cache(_CACHE_SIZE)
def _is_empty_or_setup(source: str) -> bool:
    lines = source.strip().splitlines()
    return all(line.lstrip().startswith(_OUR_MAGICS) or not line.strip() for line in lines)


@lru_cache(_CACHE_SIZE)
def _digest(source: str) -> str:
    lines = map(str.rstrip, source.strip().splitlines())
    return text_digest("\n".join(lines))[:16]


@lru_cache(_CACHE_SIZE)
def _short_handle(cell_id: str) -> str:
    return "c" + text_digest(cell_id)[:5]


def turns_in(metadata: object) -> tuple[str, ...]:
    """Return the recordings in a cell's `auggie_turns`. Anyone may have edited that metadata."""
    if not isinstance(metadata, dict):
        return ()
    return tuple(text for text in metadata.values() if isinstance(text, str))
