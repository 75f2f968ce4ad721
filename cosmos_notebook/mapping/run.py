"""One call of map: what replays, what is asked, and how it ends."""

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
    """Gets each item's value into `progress`, from a recorded answer or else from the engine.

    `template` has the settings that all items share. The caller's thread owns this.
    """

    def __init__(self, engine: Engine, template: Question, progress: Progress, mask: Mask) -> None:
        store = template.store
        self.notes: list[str] = []  # For the user, when the map has ended.
        # What to tell the user if the map ends with items unanswered.
        self.advice = "Run it again to ask only for the rest." if store else "Recording is off."
        self._answers: dict[Item, ItemAnswer] = {}  # As they were before validation.
        self._engine = engine
        self._template = template
        self._progress = progress
        self._recorded = (
            RecordedAnswers(store, template, warn=self.notes.append, mask=mask) if store else None
        )
        self._can_ask = template.replay != "only"  # Also False once no model proves to be set up.

    def answer(self, items: list[Item], pace: Pace) -> None:
        """Replay the items that have a recorded answer, and ask for the rest if that is allowed."""
        template = self._template
        progress = self._progress
        dispatcher = Dispatcher(self._engine, template, pace, progress, accept=self._accept)
        only_replays = template.replay == "only"
        try:
            if only_replays or not template.fresh:
                self._replay(items)
            unanswered = [item for item in items if item not in progress.values]
            if only_replays:
                for item in unanswered:
                    progress.fail(item, NoReplay().refusal)
            else:
                dispatcher.run(unanswered)
        except KeyboardInterrupt:
            progress.stop("Interrupted.")
            dispatcher.abandon()
            raise Interrupted(f"{progress.tally()} {self.advice}") from None
        finally:
            progress.close()

    def for_freezing(self, item: Item | None) -> Any:
        """Return an item's answer as the JSON that the model gave, or None if it has no typed one.

        Where the model put a part under "value", which only the type can judge, return the
        validated value instead.
        """
        wanted = self._template.answer_type
        if not (item and wanted and item in self._answers):
            return None
        given = as_given(self._answers[item].said, wanted)
        return self._progress.values[item] if has_a_wrapped_part(given) else given

    def _replay(self, items: list[Item]) -> None:
        """Take each item's latest recorded answer from the present model, if it is still valid.

        If no model can be asked, another model's answer will do, and so will one whose agent read
        things that may have changed unnoticed.
        """
        if not self._recorded:
            return
        answers_by_item = self._recorded.find(items)
        recorded_models = {
            answer.model for answers in answers_by_item.values() for answer in answers
        }
        present_models = self._present_models_among(recorded_models)
        uncheckable = 0
        for item, answers in answers_by_item.items():
            answer = self._answer_to_replay(answers, present_models)
            if not answer:
                continue
            is_checkable = self._recorded.can_check(answer)
            if is_checkable or not self._can_ask:
                with suppress(Exception):  # It is no longer valid, so it is asked again.
                    self._validate_and_keep(item, answer)
            if not is_checkable:
                uncheckable += 1
        self._progress.count_as_replayed()
        if uncheckable:
            fate = "Asked again" if self._can_ask else "Replayed, but may be out of date"
            self.notes.append(
                f"{fate}: {count(uncheckable, 'item')} whose shell commands or other reading "
                "cannot be checked."
            )

    def _answer_to_replay(
        self, answers: list[ItemAnswer], present_models: set[str]
    ) -> ItemAnswer | None:
        """Return the first answer of a present model, or else of any if none can be asked."""
        for answer in answers:
            if answer.model in present_models:
                return answer
        return None if self._can_ask else answers[0]

    def _present_models_among(self, recorded_models: set[str]) -> set[str]:
        """Return the recorded model names that stand for the model which the user has chosen.

        The user may have typed only a part of its name, or nothing. If the engine cannot tell the
        full name, every name with that part counts.
        """
        typed = self._template.profile.model.lower()
        same_as_typed = {model for model in recorded_models if model.lower() == typed}
        if same_as_typed or not recorded_models:  # No agent need be started.
            return same_as_typed
        if full_name := self._ask_engine_for_model():
            return recorded_models & {full_name}
        return {model for model in recorded_models if typed in model.lower()}

    def _ask_engine_for_model(self) -> str | None:
        """Return the present model's full name, or None. Clears `_can_ask` if none is set up."""
        if not self._can_ask:
            return None
        try:
            return self._engine.model(self._template)
        except SetupError:
            self._can_ask = False
        except UsageError:  # The model has no key here, but what it once said still holds.
            pass
        return None

    def _accept(self, item: Item, result: Result) -> None:
        """Keep and record a new answer. Raises if it is no valid value."""
        assert result.answer
        self._validate_and_keep(item, result.answer)
        if self._recorded:
            self._recorded.add(item, result.answer)

    def _validate_and_keep(self, item: Item, answer: ItemAnswer) -> None:
        self._progress.values[item] = self._value_of(answer)
        self._answers[item] = answer

    def _value_of(self, answer: ItemAnswer) -> Any:
        """Return an answer as the type asked for, or as text if none was. Raises if invalid."""
        wanted = self._template.answer_type
        said = answer.said
        if not wanted:
            return without_thinking(said["text"])
        if "value" in said:
            return wanted.from_json(said["value"])
        return wanted.from_text(said["text"])
