"""What one turn changed, and the steps that take it back."""

from collections.abc import Callable, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..digests import ABSENT, file_fingerprint
from ..text import some_of
from ..turns.paths import name_of
from ..turns.refusal import Refusal

MAX_KEPT_FILE_BYTES = 2**26


class ChangedSince(Refusal):
    """The user has changed the thing since the turn saw or left it."""


@dataclass
class Undone:
    restored: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    lasting: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        parts = {
            "Restored": self.restored,
            "Kept, because you have changed them since": self.kept,
            "Not restored": self.lasting,
        }
        return [f"{title}: {some_of(names, 50)}." for title, names in parts.items() if names]


class TurnChanges:
    """Its turn's job owns it, and lends it to the main thread while a tool runs."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._bound: set[str] = set()
        self._mutated: set[str] = set()
        self._written: set[str] = set()
        self._originals: dict[Path, bytes | None] = {}
        self._lost_a_file = False
        self._words: list[str] = []
        self._steps: list[tuple[str, Callable[[], object]]] = []
        self._lasting: list[str] = []

    @property
    def bound(self) -> Set[str]:
        return self._bound

    @property
    def mutated(self) -> Set[str]:
        return self._mutated

    @property
    def written(self) -> Set[str]:
        return self._written

    @property
    def in_words(self) -> Sequence[str]:
        return self._words

    @property
    def can_undo(self) -> bool:
        return bool(self._steps)

    def note_variables(self, bound: Set[str], mutated: Set[str]) -> None:
        self._mutated |= mutated - bound - self._bound
        self._bound |= bound

    def tell(self, words: str, *, first: bool = False) -> None:
        self._words.insert(0 if first else len(self._words), words)

    def add_step(self, what: str, step: Callable[[], object]) -> None:
        self._steps.append((what, step))

    def cannot_restore(self, what: str) -> None:
        self._lasting.append(what)

    def keep_copy(self, path: Path) -> None:
        """Before a file is written."""
        room = MAX_KEPT_FILE_BYTES - sum(len(each or b"") for each in self._originals.values())
        with suppress(OSError, ValueError):
            if name_of(path, self._folder) in self._written:
                return
            if not path.exists():
                self._originals[path] = None
            elif path.is_file() and path.stat().st_size <= room:
                self._originals[path] = path.read_bytes()
            elif path.is_file():
                self._lost_a_file = True

    def note_written(self, path: Path) -> None:
        self._written.add(name_of(path, self._folder))

    def conclude(self) -> None:
        # With one copy missing, any of the other files may now be the only copy of it.
        originals = {} if self._lost_a_file else self._originals
        for path, original in originals.items():
            name = name_of(path, self._folder)
            now = file_fingerprint(path)
            if now != ABSENT or original is not None:
                self.add_step(f"`{name}`", partial(_restore, path, original, now))
                self.tell(f"{'deleted' if now == ABSENT else 'wrote'} `{name}`")
        for name in sorted(self._written - {name_of(path, self._folder) for path in originals}):
            self.cannot_restore(f"the file `{name}`")
            self.tell(f"wrote `{name}`")
        self._originals = {}

    def undo(self) -> Undone:
        """On the main thread."""
        undone = Undone(lasting=list(self._lasting))
        while self._steps:
            what, step = self._steps.pop()
            try:
                step()
                undone.restored[:0] = filter(None, [what])
            except ChangedSince:
                undone.kept.insert(0, what)
            except Refusal:
                undone.lasting.insert(0, what)
            except Exception as error:  # The user's own objects may raise anything.
                undone.lasting.append(f"{what} ({type(error).__name__})")
        return undone

    def release(self) -> None:
        """Let the copies go."""
        self._steps.clear()


def _restore(path: Path, original: bytes | None, left_as: str) -> None:
    if file_fingerprint(path) != left_as:
        raise ChangedSince
    if original is None:
        path.unlink()
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(original)
