"""The buttons that the front-end extension draws under a cell, and what they do."""

from dataclasses import dataclass
from functools import partial

from ..changes.change import Side
from ..conversation.conversation import Conversation
from ..conversation.history import PastTurn
from ..display.views import Mirror
from ..document.channel import Page
from ..document.front_end import FrontEnd
from ..document.presence import Actions, Place, Presence
from ..jobs.job import Job
from ..outputs.collecting import Output
from ..turns.turn import Turn

UNDO = "Undo this turn"
REDO = "Redo this turn"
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


class TurnButtons:
    """Jobs make offers, and clicks come on the main thread."""

    def __init__(self, front_end: FrontEnd) -> None:
        self._to_ask_again: set[Place] = set()
        self._presence = front_end.presence
        self._channel = front_end.channel

    def asks_again(self, place: Place | None) -> bool:
        """Whether this run of the cell comes from its button."""
        return place in self._to_ask_again

    def note_cell_ran(self, place: Place | None) -> None:
        self._to_ask_again -= {place}

    def withdraw_undo(self) -> None:
        self._presence.withdraw(UNDO)
        self._presence.withdraw(REDO)

    def offer_moves(self, conversation: Conversation, notebook: str) -> None:
        """After an undo or a redo: the next step back, and the next step forward."""
        self.withdraw_undo()
        for label, to in ((UNDO, Side.BEFORE), (REDO, Side.AFTER)):
            taken = conversation.undoing and conversation.undoing.next_to_move(to)
            if taken and taken.origin.cell:
                move = partial(self._move, conversation, to)
                self._presence.add_offer((notebook, taken.origin.cell), label, move)

    def offer(self, conversation: Conversation, turn: Turn, place: Place) -> None:
        """On the turn's job, as it ends."""
        past = conversation.latest
        if not past or past.turn is not turn:
            return
        has_changes = conversation.undoing and conversation.undoing.latest_has_changes
        actions: Actions = {}
        if past in conversation.marked:
            actions[ASK_AGAIN] = partial(self._ask_again, place)
            actions[ACCEPT] = partial(self._accept, conversation, past)
        self.withdraw_undo()
        if has_changes and not turn.replayed_from:
            actions[UNDO] = partial(self._move, conversation, Side.BEFORE)
        self._presence.offer(place, actions)

    def withdraw(self, place: Place) -> None:
        self._presence.offer(place, {})

    def _ask_again(self, place: Place, page: Page) -> None:
        self._to_ask_again.add(place)
        self._channel.tell(page, "run", cell=place[1])

    def _accept(self, conversation: Conversation, past: PastTurn, _page: Page) -> None:
        conversation.queue.submit(Job(Turn()), lambda: conversation.accept([past]))

    def _move(self, conversation: Conversation, to: Side, page: Page) -> None:
        def work() -> None:
            assert conversation.undoing
            conversation.undoing.give_up_on_failed()  # The button is for this turn, and no other.
            try:
                conversation.move(job, to)
            finally:
                self.offer_moves(conversation, page.notebook)

        job = Job(Turn(), main_thread=conversation.main_thread.add)
        conversation.queue.submit(job, work)
