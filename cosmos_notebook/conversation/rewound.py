"""What turns that the conversation no longer holds have left in the kernel and on disk."""

from collections.abc import Iterable, Sequence, Set

from ..changes.turn import TurnChanges
from .history import PastTurn

_MAX_NAMED = 50


class RewoundEffects:
    """The conversation's running job owns this."""

    def __init__(self) -> None:
        self._variables: set[str] = set()
        self._news: dict[object, str] = {}

    @property
    def variables(self) -> Set[str]:
        """Those that such turns set."""
        return self._variables

    @property
    def news(self) -> Sequence[str]:
        """What the agent has yet to be told."""
        return [each for each in self._news.values() if each]

    def tell_agent(self, news: str, about: object = None) -> None:
        """It takes the place of earlier news `about` the same thing. Empty news says nothing."""
        self._news[about or news] = news

    def drop_news(self) -> None:
        self._news = {}

    def set_anew(self, names: Iterable[str]) -> None:
        self._variables.difference_update(names)

    def from_set_aside(self, turns: list[PastTurn], taken_back: Set[str]) -> list[str]:
        """Take note of rewound turns, and return a line for the user."""
        variables = {name for each in turns for name in each.variables} - taken_back
        files = {name for each in turns for name in each.files}
        self._variables |= variables | {each.output for each in turns if each.output}
        if not (changed := _listed([*sorted(variables), *sorted(files)])):
            return []
        self.tell_agent(
            f"Turns that you no longer see changed these variables and files: {changed}."
        )
        return [f"Changed by earlier runs, and not undone: {changed}."]

    def from_abandoned_replay(self, changes: TurnChanges, taken_back: Set[str]) -> list[str]:
        """Take note of calls that ran before a replay was given up, and return a line likewise."""
        self._variables |= changes.bound - taken_back
        variables = sorted((changes.bound | changes.mutated) - taken_back)
        if not (changed := _listed([*variables, *changes.written])):
            return []
        self.tell_agent(f"An abandoned replay of this turn has already changed: {changed}.")
        return [f"Already changed by the replay that was abandoned: {changed}."]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(list(names)[:_MAX_NAMED])
