"""Which tool calls need a yes. Live turns, replays and maps all decide here.

A right is what the user grants: a tool's name, or that name and a path that needs caution.
"""

from collections.abc import Iterable, Set
from pathlib import Path
from typing import Literal

from ..masking.files import holds_secrets
from ..turns.actions import FileChange, OnAPath
from ..turns.turn import ToolCall

# This right needs no yes: adding a cell takes nothing away and runs nothing.
TO_ADD_A_CELL = "add_cell"
NOBODY_TO_APPROVE = (
    "{what} needs approval, and nobody is here to give it. To run unattended, set "
    "COSMOS_APPROVE=auto or add --approve auto."
)
Decision = Literal["allow", "ask", "deny"]


class Consents:
    """What the user has agreed to for the life of the kernel. Any job may add to it."""

    def __init__(self) -> None:
        self.rights: frozenset[str] = frozenset()
        self.caveats: frozenset[str] = frozenset()  # Accepted warnings that an agent acts unasked.

    def grant(self, rights: Iterable[str]) -> None:
        self.rights = self.rights.union(rights)

    def revoke(self, rights: Iterable[str]) -> None:
        self.rights = self.rights.difference(rights)

    def agree_to(self, caveat: str) -> None:
        self.caveats |= {caveat}


def decide(rights: Set[str], mode: str, allowed: Set[str]) -> Decision:
    """Decide on a call that needs `rights`, by the approval mode and the rights `allowed`."""
    if not rights or mode == "auto":
        return "allow"
    if mode == "read-only":
        return "deny"
    return "allow" if rights <= {TO_ADD_A_CELL, *allowed} else "ask"


def rights_needed(call: ToolCall, folder: Path) -> frozenset[str]:
    """Return the rights that the user must grant for this call.

    Reading an ordinary file in the working folder needs none, and changing one needs the right to
    the tool. Any other path needs a right of its own.
    """
    action = call.action
    if not isinstance(action, OnAPath):
        return frozenset({call.name})
    if caution_about(action, folder):
        return frozenset({f"{call.name} {action.path}"})
    return frozenset({call.name}) if isinstance(action, FileChange) else frozenset()


def caution_about(action: OnAPath, folder: Path) -> str:
    """Return why a path needs a yes of its own, or "" if it does not."""
    path = folder / action.path
    # The path is not `certain` if the agent might open another file by that name.
    if not (action.certain and _is_inside(path, folder)):
        return "This path may lie outside the working folder."
    if holds_secrets(path):
        return "This file may hold secrets. Those that we recognise are masked for the model."
    return ""


def _is_inside(path: Path, folder: Path) -> bool:
    try:
        return path.resolve().is_relative_to(folder)
    except (OSError, RuntimeError, ValueError):
        return False
