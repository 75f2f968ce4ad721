"""Takes back what a turn changed."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..text import some_of
from .effects import ABSENT, ChangedSince, Refusal, TurnEffects, file_fingerprint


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


def note_files(effects: TurnEffects) -> None:
    """At the end of a turn."""
    kept = set()
    originals = effects.originals
    effects.originals = {}
    if effects.lost_a_file:  # Any of the others may now hold the only copy of it.
        originals = {}
    for path, original in originals.items():
        kept.add(name := effects.name_of(path))
        if (now := file_fingerprint(path)) != ABSENT or original is not None:
            effects.undo.append((f"`{name}`", partial(_restore, path, original, now)))
            effects.changes.append(f"{'deleted' if now == ABSENT else 'wrote'} `{name}`")
    for name in sorted(effects.written - kept):
        effects.lasting.append(f"the file `{name}`")
        effects.changes.append(f"wrote `{name}`")


def undo(effects: TurnEffects) -> Undone:
    """On the main thread."""
    undone = Undone(lasting=list(effects.lasting))
    while effects.undo:
        what, step = effects.undo.pop()
        try:
            step()
            undone.restored[:0] = filter(None, [what])
        except Refusal as refusal:
            (undone.kept if isinstance(refusal, ChangedSince) else undone.lasting).insert(0, what)
        except Exception as error:  # The user's own objects may raise anything.
            undone.lasting.append(f"{what} ({type(error).__name__})")
    return undone


def _restore(path: Path, original: bytes | None, left_as: str) -> None:
    if file_fingerprint(path) != left_as:
        raise ChangedSince
    if original is None:
        path.unlink()
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(original)
