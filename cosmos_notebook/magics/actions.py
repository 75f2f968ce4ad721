"""The buttons that the front-end extension draws under a cell, and what they do."""

from dataclasses import dataclass
from functools import partial

from ..client.turn import Turn
from ..conversation.history import PastTurn
from ..conversation.question import Question
from ..display.views import Mirror
from ..document.channel import Page
from ..document.front_end import FrontEnd
from ..document.presence import Actions, Place, Presence
from ..jobs.job import Job
from ..outputs import Output
from .chat import Chat

UNDO = "Undo this turn"
ASK_AGAIN = "Ask again"
ACCEPT = "Accept as current"


@dataclass
class PageMirror(Mirror):
    presence: Presence
    place: Place

    def show(self, key: str, output: Output, *, running: bool) -> None:
        self.presence.show(self.place, key, output, running=running)

    def wait(self, title: str) -> None:
        self.presence.wait(self.place, title)


class TurnActions:
    """`fresh` has the cells whose next run asks again. Jobs make offers, and clicks come on the
    main thread.
    """

    def __init__(self, front_end: FrontEnd) -> None:
        self.fresh: set[Place] = set()
        self._presence = front_end.presence
        self._channel = front_end.channel

    def withdraw_undo(self) -> None:
        self._presence.withdraw(UNDO)

    def offer(self, conversation: Chat, question: Question, place: Place) -> None:
        """On the turn's job, as it ends."""
        past, attempt = conversation.latest or (None, None)
        if not past or not attempt or attempt.question is not question:
            return
        actions: Actions = {}
        if past in conversation.marked:
            actions[ASK_AGAIN] = partial(self._ask_again, place)
            actions[ACCEPT] = partial(self._accept, conversation, past)
        self.withdraw_undo()
        if attempt.effects.undo and not attempt.job.turn.replayed_from:
            actions[UNDO] = partial(self._undo, conversation)
        self._presence.offer(place, actions)

    def withdraw(self, place: Place) -> None:
        self._presence.offer(place, {})

    def _ask_again(self, place: Place, page: Page) -> None:
        self.fresh.add(place)
        self._channel.tell(page, "run", cell=place[1])

    def _accept(self, conversation: Chat, past: PastTurn, _page: Page) -> None:
        conversation.queue.submit(Job(Turn()), lambda: conversation.accept([past]))

    def _undo(self, conversation: Chat, _page: Page) -> None:
        job = Job(Turn(), main_thread=conversation.main_thread.add)
        conversation.queue.submit(job, partial(conversation.undo, job))
