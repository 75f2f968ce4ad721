"""One call of map: what replays, what is asked, and how it ends."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..conversation.question import Question
from ..conversation.replay import NoReplay
from ..errors import Interrupted, SetupError, UsageError
from ..replies import without_thinking
from ..text import count
from .as_given import as_given, has_a_wrapped_part
from .dispatch import Dispatcher
from .engine import Engine, ItemAnswer, Result
from .items import Item
from .pace import Pace
from .progress import Progress
from .recorded import RecordedAnswers
from .template import Mask


class MapRun:
    """The caller's thread owns it. `notes` are for the user, when it has ended."""

    def __init__(self, engine: Engine, template: Question, progress: Progress, mask: Mask) -> None:
        self.notes: list[str] = []
        self._answers: dict[Item, ItemAnswer] = {}
        self._engine = engine
        self._template = template
        self._progress = progress
        store = template.store
        self._recorded = store and RecordedAnswers(store, template, self.notes.append, mask)
        self._can_ask = template.replay != "only"
        self.advice = "Run it again to ask only for the rest." if store else "Recording is off."

    def answer(self, items: list[Item], pace: Pace) -> None:
        template = self._template
        progress = self._progress
        dispatcher = Dispatcher(self._engine, template, pace, progress, self._accept)
        try:
            if template.replay == "only" or not template.fresh:
                self._replay(items)
            left = [item for item in items if item not in progress.values]
            if template.replay != "only":
                dispatcher.run(left)
            for item in left if template.replay == "only" else ():
                progress.fail(item, NoReplay().refusal)
        except KeyboardInterrupt:
            progress.stop("Interrupted.")
            dispatcher.abandon()
            raise Interrupted(f"{progress.tally()} {self.advice}") from None
        finally:
            progress.close()
            if self._recorded:
                self._recorded.close()

    def for_freezing(self, item: Item | None) -> Any:
        """A row's answer as it was given, or its value if only its type can read that."""
        wanted = self._template.answer_type
        if not (item and wanted and item in self._answers):
            return None
        given = as_given(self._answers[item].said, wanted)
        return self._progress.values[item] if has_a_wrapped_part(given) else given

    def _replay(self, items: list[Item]) -> None:
        if not self._recorded:
            return
        found = self._recorded.find(items)
        fits = self._choice_among({each.model for answers in found.values() for each in answers})
        unchecked = 0
        for item, answers in found.items():
            if not (fitting := fits(answers)):
                continue
            is_checked = self._recorded.can_check(fitting[0])
            if is_checked or not self._can_ask:
                with suppress(Exception):  # It is no longer valid, so it is asked again.
                    self._take(item, fitting[0])
            if not is_checked:
                unchecked += 1
        self._progress.replayed()
        if unchecked:
            fate = "Asked again" if self._can_ask else "Replayed, but may be out of date"
            self.notes.append(
                f"{fate}: {count(unchecked, 'item')} whose shell commands or other reading "
                "cannot be checked."
            )

    def _choice_among(self, models: set[str]) -> Callable[[list[ItemAnswer]], list[ItemAnswer]]:
        """Only the present model's answers count. With no model at all, any do."""
        typed = self._template.profile.model.lower()
        name = None
        try:
            if self._can_ask and models and typed not in map(str.lower, models):
                name = self._engine.model(self._template)
        except SetupError:
            self._can_ask = False
        except UsageError:  # It has no key here, but what it once said still holds.
            pass
        exact = {each for each in models if each == name or (not name and each.lower() == typed)}
        wanted = exact if name or exact else {each for each in models if typed in each.lower()}
        return lambda answers: (
            [a for a in answers if a.model in wanted] or ([] if self._can_ask else answers)
        )

    def _accept(self, item: Item, result: Result) -> None:
        assert result.answer
        self._take(item, result.answer)
        if self._recorded:
            self._recorded.add(item, result.answer)

    def _take(self, item: Item, answer: ItemAnswer) -> None:
        self._progress.values[item] = self._value_of(answer)
        self._answers[item] = answer

    def _value_of(self, answer: ItemAnswer) -> Any:
        wanted = self._template.answer_type
        said = answer.said
        if not wanted:
            return without_thinking(said["text"])
        return (
            wanted.from_json(said["value"]) if "value" in said else wanted.from_text(said["text"])
        )
