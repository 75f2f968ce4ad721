"""The approval and replay modes. This loads with the extension, so it imports little."""

import os

from .errors import UsageError

APPROVE_MODES = ("ask", "auto", "read-only")
TOOL_SETS = ("all", "kernel", "none")
REPLAY_MODES = ("auto", "off", "only", "strict")


def mode_from_environment(variable: str, modes: tuple[str, ...]) -> str:
    """The first mode is the default."""
    return checked_mode(os.environ.get(variable, "").strip() or modes[0], modes, variable)


def checked_mode(typed: str, modes: tuple[str, ...], what: str) -> str:
    if typed.lower() not in modes:
        raise UsageError(f"{what} is {typed!r}. Use one of: {', '.join(modes)}.")
    return typed.lower()


CHECK_VARIABLE = "COSMOS_IN_CHECK"


def is_in_a_check() -> bool:
    """Whether this process is the new kernel of a check, or was started from it."""
    return bool(os.environ.get(CHECK_VARIABLE))
