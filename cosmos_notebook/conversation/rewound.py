"""What turns that the conversation no longer holds have left in the kernel and on disk."""

from collections.abc import Iterable, Sequence, Set

from ..changes.turn import TurnChanges
from .past_turn import PastTurn

_MAX_NAMED = 50


class RewoundEffects:
    """What forgotten turns have left behind, and the news of it for the model.

    The conversation's running job owns this.
    """

    def __init__(self) -> None:
        self._variables: set[str] = set()
        self._news: dict[object, str] = {}

    @property
    def variables(self) -> Set[str]:
        """The variables that such turns set, and that no later turn has set anew."""
        return self._variables

    @property
    def news(self) -> Sequence[str]:
        """What the agent has yet to be told."""
        return [each for each in self._news.values() if each]

    def tell_agent(self, news: str, about: object = None) -> None:
        """Keep news for the next live turn, in place of earlier news `about` the same thing."""
        self._news[about or news] = news

    def drop_news(self) -> None:
        self._news = {}

    def note_set_anew(self, names: Iterable[str]) -> None:
        """A turn that stands has set these variables, so they are no longer left behind."""
        self._variables.difference_update(names)

    def note_set_aside(self, turns: list[PastTurn], taken_back: Set[str]) -> list[str]:
        """Note what turns leave behind as they are forgotten, and keep the news for the agent.

        `taken_back` are the variables whose changes have already been undone. Returns a footnote,
        unless the turns have left nothing but the variables that hold their answers.
        """
        variables = {name for each in turns for name in each.variables} - taken_back
        files = {name for each in turns for name in each.files}
        answer_variables = {each.output for each in turns if each.output}
        self._variables |= variables | answer_variables
        changed = _listed([*sorted(variables), *sorted(files)])
        if not changed:
            return []
        self.tell_agent(
            f"Turns that you no longer see changed these variables and files: {changed}."
        )
        return [f"Changed by earlier runs, and not undone: {changed}."]

    def note_abandoned_replay(self, changes: TurnChanges, taken_back: Set[str]) -> list[str]:
        """Note what a replay changed before it was given up, and keep the news for the agent.

        `taken_back` are the variables whose changes have already been undone. Returns a footnote if
        any change remains.
        """
        # `bound` were assigned or deleted. `mutated` were only changed in place, and so not set.
        self._variables |= changes.bound - taken_back
        variables = sorted((changes.bound | changes.mutated) - taken_back)
        changed = _listed([*variables, *changes.written])
        if not changed:
            return []
        self.tell_agent(f"An abandoned replay of this turn has already changed: {changed}.")
        return [f"Already changed by the replay that was abandoned: {changed}."]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(list(names)[:_MAX_NAMED])
