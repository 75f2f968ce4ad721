"""A tool, its outcome, and the workspace that offers tools."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..client.turn import Image
from ..text import without_addresses
from .effects import ABSENT, TurnEffects, digest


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

    @property
    def digest(self) -> str:
        return digest(
            without_addresses(self.text if self.steady is None else self.steady), self.failed
        )


class Ours:
    """A base for our own objects in the user's namespace. Replay knows them by `label` alone."""

    label: str


Progress = Callable[[str], None]


@dataclass(frozen=True)
class Tool:
    """A tool that runs in Python. A safe one needs no approval."""

    name: str
    description: str
    parameters: dict[str, Any]
    run: Callable[[dict[str, Any], TurnEffects, Progress], Outcome]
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
    told: dict[str, object] = field(default_factory=dict)


class Workspace:
    """What a conversation needs of the user's kernel. This one is a place with no kernel.

    Whatever touches the user's objects is called on the main thread.
    """

    system_prompt = "You work for a Python program. Be brief, and keep to what was asked."

    def tools(self) -> list[Tool]:
        return []

    def briefing(
        self, prompt: str, since: int, cell: str | None, told: dict[str, object]
    ) -> Briefing:
        return Briefing()

    def fingerprint(self, key: str) -> str:
        return ABSENT

    def variable(self, name: str, effects: TurnEffects) -> Any:
        raise KeyError(name)

    def imported_from(self, path: Path) -> str | None:
        """The name of the module that the kernel loaded from this file."""
        return None

    def modules_edited_since(self, moment: float) -> list[str]:
        return []


def stale_module_note(modules: list[str]) -> str:
    return (
        f"The kernel still holds the old {', '.join(modules)}. Use importlib.reload, or restart "
        "the kernel, to get the edited code."
    )
