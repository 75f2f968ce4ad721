"""What turns that the conversation no longer holds have left in the kernel and on disk."""

from collections.abc import Iterable

from ..tools.effects import TurnEffects
from .history import PastTurn

_MAX_NAMED = 50


class RewoundEffects:
    """`variables` were set by such turns. `news` is what the agent has yet to be told.

    The conversation's running job owns this.
    """

    def __init__(self) -> None:
        self.variables: set[str] = set()
        self.news: list[str] = []

    def from_set_aside(self, exchanges: list[PastTurn]) -> list[str]:
        """Take note of rewound turns, and return a line for the user."""
        variables = {name for each in exchanges for name in each.variables}
        files = {name for each in exchanges for name in each.files}
        self.variables |= variables | {each.output for each in exchanges if each.output}
        if not (changed := _listed([*sorted(variables), *sorted(files)])):
            return []
        self.news.append(
            f"Turns that you no longer see changed these variables and files: {changed}."
        )
        return [f"Changed by earlier runs, and not undone: {changed}."]

    def from_abandoned_replay(self, effects: TurnEffects) -> list[str]:
        """Take note of calls that ran before a replay was given up, and return a line likewise."""
        self.variables |= effects.bound
        if not (changed := _listed(sorted(effects.changed))):
            return []
        self.news.append(f"An abandoned replay of this turn has already changed: {changed}.")
        return [f"Already changed by the replay that was abandoned: {changed}."]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(list(names)[:_MAX_NAMED])
