"""The user's variables, as the agent may see them."""

from __future__ import annotations

import re
import sys
import types
from functools import partial
from typing import TYPE_CHECKING, Any

from ..digests import ABSENT, digest
from ..text import one_line
from ..tools.tool import Ours
from .caution import is_a, tried
from .description import type_name
from .fingerprints import Fingerprinter, fingerprint
from .secrets import secrets_held_by

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

_HISTORY_NAME = re.compile(r"_+|_i+|_i?\d+|_[dio]h|__\w+__|In|Out")


class Variables:
    def __init__(self, shell: InteractiveShell | None) -> None:
        self._shell = shell

    @property
    def namespace(self) -> dict[str, Any]:
        namespace: dict[str, Any] = (
            self._shell.user_ns if self._shell else vars(sys.modules["__main__"])
        )
        return namespace

    def __contains__(self, name: str) -> bool:
        return name in self.namespace and bool(self._of_the_user([(name, self.namespace[name])]))

    def as_dict(self) -> dict[str, Any]:
        return self._of_the_user(list(self.namespace.items()))

    def _of_the_user(self, entries: list[tuple[str, Any]]) -> dict[str, Any]:
        """IPython's own names, such as `Out` and `exit`, are not. It adds one with each cell."""
        if self._shell is None:
            return {}
        hidden = self._shell.user_ns_hidden
        return {
            name: value
            for name, value in entries
            if hidden.get(name, self) is not value
            if type(name) is str and not _HISTORY_NAME.fullmatch(name)
        }

    def fingerprint(self, name: str, of: Fingerprinter = fingerprint) -> str:
        if name not in self:
            return ABSENT
        value = self.namespace[name]
        is_ours = issubclass(type(value), Ours)
        return digest(value.label) if is_ours else of(value)

    def secrets(self) -> list[str]:
        """What a secret's name holds, here or in the environment."""
        hidden = self._shell.user_ns_hidden if self._shell else {}
        newest_first = reversed(list(self.namespace.items()))
        # IPython keeps each cell's source and result under a name such as `_i3` or `_3`. Such a
        # name gives nothing away, so its text can hold a secret only as part of a URL.
        searched = [
            (name, value)
            for name, value in newest_first
            if hidden.get(name) is not value
            or ((type(value) is not str or "://" in value) and name[:1] == "_")
        ]
        return secrets_held_by(searched)

    def listing(self, budget: int) -> str:
        """Names and types, the newest first, as many as fit."""
        return "\n".join(_within(list(self._lines().values()), budget))

    def news(self, told: dict[str, object], budget: int) -> tuple[str, dict[str, object]]:
        """What is new, changed or gone since `told`, and what has then been told."""
        lines = {name: line for name, line in self._lines().items() if name != "auggie"}
        now: dict[str, object] = {name: (lines[name], id(self.namespace[name])) for name in lines}
        shown = _within([lines[name] for name in now if told.get(name) != now[name]], budget)
        heading = "Variables that are new or changed:" if told else "Variables:"
        text = [heading, *shown] if shown else []
        if gone := sorted(told.keys() - now.keys()):
            text.append(one_line(f"Variables that are gone: {', '.join(gone)}", budget))
        return "\n".join(text), now

    def _lines(self) -> dict[str, str]:
        return {
            name: f"{name}: {tried(partial(_kind_of, value), 'object')}"
            for name, value in reversed(self.as_dict().items())
            if name[:1] != "_"
        }


def shape_of(value: Any) -> tuple[int, ...] | None:
    """Of a table or an array."""
    shaped = type(value).__name__ in ("DataFrame", "Series", "ndarray") and (
        is_a(value, "pandas", "DataFrame", "Series")
        or is_a(value, "polars", "DataFrame")
        or is_a(value, "numpy", "ndarray")
    )
    return tuple(value.shape) if shaped else None


def _kind_of(value: Any) -> str:
    if issubclass(type(value), Ours):
        return str(value.label)
    if issubclass(type(value), types.ModuleType):
        return f"module {value.__name__}"
    return type_name(value) + ("" if (shape := shape_of(value)) is None else f" {shape}")


def _within(lines: list[str], budget: int) -> list[str]:
    for at, line in enumerate(lines):
        budget -= len(line) + 1
        if budget < 40:
            return [*lines[:at], f"… and {len(lines) - at:,} more"]
    return lines
