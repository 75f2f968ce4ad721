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

_NOT_SET = object()
_ROOM_FOR_THE_COUNT = 40  # The characters that are kept for a listing's last line, "… and 9 more".
# The names under which IPython keeps past inputs and results, and dunder names.
_HISTORY_NAME = re.compile(r"_+|_i+|_i?\d+|_[dio]h|__\w+__|In|Out")


class Variables:
    """A view of the kernel's namespace without IPython's own names. With no shell it is empty."""

    def __init__(self, shell: InteractiveShell | None) -> None:
        self._shell = shell

    @property
    def namespace(self) -> dict[str, Any]:
        """The whole live namespace, with IPython's own names. With no shell, that of `__main__`."""
        namespace: dict[str, Any] = (
            self._shell.user_ns if self._shell else vars(sys.modules["__main__"])
        )
        return namespace

    def __contains__(self, name: str) -> bool:
        if name not in self.namespace:
            return False
        return bool(self._of_the_user({name: self.namespace[name]}))

    def as_dict(self) -> dict[str, Any]:
        return self._of_the_user(self.namespace.copy())  # Another thread may be adding to it.

    def _of_the_user(self, entries: dict[str, Any]) -> dict[str, Any]:
        """Return the entries that are the user's, without IPython's own, such as `Out` or `_i3`."""
        if self._shell is None:
            return {}
        set_by_ipython = self._shell.user_ns_hidden
        return {
            name: value
            for name, value in entries.items()
            if set_by_ipython.get(name, _NOT_SET) is not value  # The user may have rebound it.
            if type(name) is str and not _HISTORY_NAME.fullmatch(name)
        }

    def fingerprint(self, name: str, fingerprint_of: Fingerprinter = fingerprint) -> str:
        """Return a variable's fingerprint, or ABSENT. An object of ours is known by its label."""
        if name not in self:
            return ABSENT
        value = self.namespace[name]
        is_ours = issubclass(type(value), Ours)
        return digest(value.label) if is_ours else fingerprint_of(value)

    def secrets(self) -> list[str]:
        """Return the secrets that the variables, past results and the environment hold."""
        set_by_ipython = self._shell.user_ns_hidden if self._shell else {}
        newest_first = reversed(self.namespace.copy().items())
        searched = [
            (name, value)
            for name, value in newest_first
            if set_by_ipython.get(name) is not value
            # Of IPython's entries, only past sources and results (`_i3`, `_3`) are searched. Their
            # names give no secret away, so a text among them can show one only in a URL.
            or ((type(value) is not str or "://" in value) and name[:1] == "_")
        ]
        return secrets_held_by(searched)

    def listing(self, budget: int) -> str:
        """List the variables and their types, the newest first, in about `budget` characters."""
        return "\n".join(_lines_that_fit(list(self._lines_by_name().values()), budget))

    def news(self, last_state: dict[str, object], budget: int) -> tuple[str, dict[str, object]]:
        """Tell the model which variables are new, changed or gone, in lists of `budget` characters.

        Returns the text, and the state to pass as `last_state` next time. A state has each
        variable's line and its object's id, and is empty at first.
        """
        # `auggie` is our own object, and not one of the user's.
        lines = {name: line for name, line in self._lines_by_name().items() if name != "auggie"}
        state: dict[str, object] = {name: (lines[name], id(self.namespace[name])) for name in lines}
        changed = [lines[name] for name in state if last_state.get(name) != state[name]]
        shown = _lines_that_fit(changed, budget)
        heading = "Variables that are new or changed:" if last_state else "Variables:"
        text = [heading, *shown] if shown else []
        if gone := sorted(last_state.keys() - state.keys()):
            text.append(one_line(f"Variables that are gone: {', '.join(gone)}", budget))
        return "\n".join(text), state

    def _lines_by_name(self) -> dict[str, str]:
        """Return a line such as "n: int" for each variable, newest first, but no `_private` one."""
        return {
            name: f"{name}: {tried(partial(_type_in_words, value), 'object')}"
            for name, value in reversed(self.as_dict().items())
            if name[:1] != "_"
        }


def shape_of(value: Any) -> tuple[int, ...] | None:
    """Return the shape of a pandas table, a polars frame or a NumPy array, and else None."""
    if type(value).__name__ not in ("DataFrame", "Series", "ndarray"):
        return None
    has_a_shape = (
        is_a(value, "pandas", "DataFrame", "Series")
        or is_a(value, "polars", "DataFrame")
        or is_a(value, "numpy", "ndarray")
    )
    return tuple(value.shape) if has_a_shape else None


def _type_in_words(value: Any) -> str:
    """Return what a listing says of a value, as in "module numpy" or "pandas.DataFrame (8, 2)"."""
    if issubclass(type(value), Ours):
        return str(value.label)
    if issubclass(type(value), types.ModuleType):
        return f"module {value.__name__}"
    name = type_name(value)
    shape = shape_of(value)
    return name if shape is None else f"{name} {shape}"


def _lines_that_fit(lines: list[str], budget: int) -> list[str]:
    """Return the first lines that fit in `budget` characters, and then a count of any others."""
    for position, line in enumerate(lines):
        budget -= len(line) + 1
        if budget < _ROOM_FOR_THE_COUNT:
            return [*lines[:position], f"… and {len(lines) - position:,} more"]
    return lines
