"""What a conversation needs of the user's kernel. The base class is a place without one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..client.turn import Image
from .ledger import ABSENT, Ledger


@dataclass
class Outcome:
    """A tool's result. `steady` is the part that a replay must reproduce, if not all of `text`.

    A call that `acted` on files or ran a program is never run again by a replay.
    """

    text: str
    failed: bool = False
    images: list[Image] = field(default_factory=list)
    html: list[str] = field(default_factory=list)
    proposal: str | None = None
    steady: str | None = None
    acted: bool = False


Progress = Callable[[str], None]


@dataclass(frozen=True)
class Tool:
    """A tool that runs in Python. A safe one needs no approval."""

    name: str
    description: str
    parameters: dict[str, Any]
    run: Callable[[dict[str, Any], Ledger, Progress], Outcome]
    safe: bool = False

    def to_wire(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}


def schema(required: list[str], **properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}


@dataclass
class Briefing:
    """What has happened since a mark, the inputs that this shows, and the mark for now.

    `possible_inputs` count only for a turn that has no other input.
    """

    text: str = ""
    inputs: dict[str, str] = field(default_factory=dict)
    mark: int = 0
    possible_inputs: dict[str, str] = field(default_factory=dict)
    variables_told: dict[str, object] = field(default_factory=dict)


class Workspace:
    """Every method but `imported_from` is called as an errand, on the user's own thread."""

    system_prompt = "You work for a Python program. Be brief, and keep to what was asked."

    def tools(self) -> list[Tool]:
        return []

    def briefing(
        self, prompt: str, since: int, cell: str | None, told: dict[str, object]
    ) -> Briefing:
        return Briefing()

    def fingerprint(self, key: str) -> str:
        return ABSENT

    def variable(self, name: str, ledger: Ledger) -> Any:
        raise KeyError(name)

    def imported_from(self, path: Path) -> str | None:
        """The name of the module that the kernel loaded from this file."""
        return None

    def modules_edited_since(self, moment: float) -> list[str]:
        return []
