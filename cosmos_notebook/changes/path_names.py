"""Names changed paths as a person would: a folder that came or went stands for what is in it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..text import count
from ..turns.paths import name_of
from .change import Fate, Move
from .summary import Deed
from .versions import FileContent, PathChange


class PathNames:
    """`changes` are sorted by path."""

    def __init__(self, folder: Path, changes: Sequence[PathChange]) -> None:
        self._folder = folder
        parents = {each.path.parent for each in changes}
        # A folder goes without saying where something in it is named.
        self.leaves = [each for each in changes if each.path not in parents]
        whole = {each.path: each for each in changes if _came_or_went(each)}
        self._groups: dict[PathChange, list[PathChange]] = {}  # By the outermost such folder.
        for each in self.leaves:
            outermost = next((whole[p] for p in reversed(each.path.parents) if p in whole), each)
            self._groups.setdefault(outermost, []).append(each)

    def label(self, path: Path) -> str:
        return f"`{name_of(path, self._folder)}`"

    def deeds(self) -> Iterator[Deed]:
        renamed = self._renamed()
        targets = set(renamed.values())
        for top, leaves in self._groups.items():
            if top in renamed:
                yield Deed("moved", f"{self.label(top.path)} to {self.label(renamed[top].path)}")
            elif top in targets:
                continue
            elif len(leaves) > 1:
                yield Deed("wrote" if top.after else "deleted", self._folder_label(top, leaves))
            else:
                yield Deed(_verb_for(leaves[0]), self.label(leaves[0].path))

    def told(self, moves: Mapping[PathChange, Move]) -> Iterator[Move]:
        """In a folder whose files fared differently, each that did not move is named."""
        for top, leaves in self._groups.items():
            due = [each for each in leaves if each in moves]
            alike = [each for each in due if moves[each].fate == Fate.MOVED]
            if due == leaves and len({(moves[each].fate, moves[each].why) for each in due}) == 1:
                alike = due
            if len(alike) > 1:
                yield replace(moves[alike[0]], what=self._folder_label(top, alike))
                named = set(alike)
                due = [each for each in due if each not in named]
            yield from (moves[each] for each in due)
        folders = moves.keys() - set(self.leaves)
        yield from (m for each, m in moves.items() if each in folders and m.fate != Fate.MOVED)

    def _folder_label(self, top: PathChange, leaves: Sequence[PathChange]) -> str:
        files = sum(not _is_a_folder(each) for each in leaves)
        return f"`{name_of(top.path, self._folder)}/` ({count(files, 'file')})"

    def _renamed(self) -> dict[PathChange, PathChange]:
        """Each file or folder that has gone, with the new one that holds just what it held."""
        new = {self._held_by(top): top for top in self._groups if not top.before}
        gone = {self._held_by(top): top for top in self._groups if not top.after}
        return {top: new[held] for held, top in gone.items() if held and held in new}

    def _held_by(self, top: PathChange) -> frozenset[tuple[Path, FileContent]]:
        return frozenset(
            (each.path.relative_to(top.path), version.content)
            for each in self._groups[top]
            if (version := each.before or each.after) and not version.is_folder
        )


def _is_a_folder(change: PathChange) -> bool:
    return all(each.is_folder for each in (change.before, change.after) if each)


def _came_or_went(change: PathChange) -> bool:
    return _is_a_folder(change) and not (change.before and change.after)


def _verb_for(change: PathChange) -> str:
    if change.after and change.after.is_folder:
        return "changed" if change.before else "made"
    return "wrote" if change.after else "deleted"
