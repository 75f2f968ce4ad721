"""The user's variables, as the agent may see them."""

from __future__ import annotations

import inspect
import os
import re
import sys
from typing import TYPE_CHECKING, Any

from ..conversation.ledger import ABSENT, digest
from ..sessions.secrets import is_secret_name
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
        is_ours = str(type(value).__module__).startswith("cosmos_notebook.magics")
        return digest(type_name(value)) if is_ours else fingerprint(value)

    def without_secrets(self, text: str) -> str:
        """Mask what a secret's name holds, here or in the environment, even standing bare."""
        for name, value in [*self.namespace.items(), *os.environ.items()]:
            long_enough = type(value) is str and _MIN_SECRET <= len(value) <= len(text)
            if long_enough and is_secret_name(str(name)):
                text = text.replace(value, "***")
        return text

    def listing(self, budget: int) -> str:
        """Names and types, the newest first, as many as fit."""
        names = [n for n in reversed(list(self.namespace)) if str(n)[:1] != "_" and str(n) in self]
        shaped = tuple(k for m, name in _SHAPED if (k := getattr(sys.modules.get(m), name, None)))
        lines: list[str] = []
        for name in names:
            value = self.namespace[name]
            kind = f"module {value.__name__}" if inspect.ismodule(value) else type_name(value)
            line = f"{name}: {kind}" + (f" {value.shape}" if type(value) in shaped else "")
            budget -= len(line) + 1
            if budget < 40:
                lines.append(f"… and {len(names) - len(lines):,} more")
                break
            lines.append(line)
        return "\n".join(lines)
