"""The user's variables, as the agent may see them."""

from __future__ import annotations

import inspect
import os
import re
import sys
from typing import TYPE_CHECKING, Any

from ..sessions.secrets import is_secret_name
from ..text import one_line
from ..tools.effects import ABSENT, digest
from ..tools.tool import Ours
from .description import type_name
from .fingerprints import fingerprint

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

_HISTORY_NAME = re.compile(r"_+|_i+|_i?\d+|_[dio]h|__\w+__|In|Out")
_MIN_SECRET = 8
_SHAPED = (
    ("pandas", "DataFrame"),
    ("pandas", "Series"),
    ("polars", "DataFrame"),
    ("numpy", "ndarray"),
)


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
        """IPython's own names, such as `Out` and `exit`, are not the user's."""
        if self._shell is None or name not in self.namespace or _HISTORY_NAME.fullmatch(name):
            return False
        return self._shell.user_ns_hidden.get(name, self) is not self.namespace[name]

    def fingerprint(self, name: str) -> str:
        if name not in self:
            return ABSENT
        value = self.namespace[name]
        return digest(value.label) if issubclass(type(value), Ours) else fingerprint(value)

    def without_secrets(self, text: str) -> str:
        """Mask what a secret's name holds, here or in the environment, even standing bare."""
        for name, value in [*self.namespace.items(), *os.environ.items()]:
            long_enough = type(value) is str and _MIN_SECRET <= len(value) <= len(text)
            if long_enough and is_secret_name(str(name)):
                text = text.replace(value, "***")
        return text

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
        shaped = tuple(k for m, name in _SHAPED if (k := getattr(sys.modules.get(m), name, None)))
        lines = {}
        for name, value in reversed(list(self.namespace.items())):
            if str(name)[:1] != "_" and str(name) in self:
                kind = f"module {value.__name__}" if inspect.ismodule(value) else type_name(value)
                kind = value.label if issubclass(type(value), Ours) else kind
                lines[name] = f"{name}: {kind}" + (
                    f" {value.shape}" if type(value) in shaped else ""
                )
        return lines


def _within(lines: list[str], budget: int) -> list[str]:
    for at, line in enumerate(lines):
        budget -= len(line) + 1
        if budget < 40:
            return [*lines[:at], f"… and {len(lines) - at:,} more"]
    return lines
