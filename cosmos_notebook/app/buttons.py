"""The buttons that the front-end extension draws under a cell, and what they do.

To "offer" a button is to show it, and to "withdraw" it is to remove it. A "place" is a notebook and
a cell's id. A "marked" turn is a replayed answer that may be out of date. A "move" is an undo or a
redo. "Deeds" are Python that changed files or ran programs, which a replay skips. A cell is
"stale" if its output may rest on something that a turn has changed.
"""

from dataclasses import dataclass
from functools import partial

from ..changes.change import Side
from ..conversation.conversation import Conversation
from ..conversation.marked import MarkedTurn
from ..display.views import Mirror
from ..document.channel import Page
from ..document.front_end import FrontEnd
from ..document.presence import RUN_STALE, Actions, Place, Presence
from ..jobs.job import Job
from ..outputs.collecting import Output
from ..turns.turn import Mark, Turn
from .reruns import RerunRequest, Reruns

UNDO = "Undo this turn"
REDO = "Redo this turn"
ASK_AGAIN = "Ask again"
ASK_ALL_AGAIN = "Run All and refresh answers"
ACCEPT_ALL = "Accept all"
ACCEPT = "Accept as current"
RUN_DEEDS = "Run its Python anyway"
_CAN_BE_ASKED_AGAIN = {Mark.OUT_OF_DATE, Mark.NOT_REPEATED, Mark.ALREADY_DONE, Mark.UNDONE}


@dataclass
class PageMirror(Mirror):
    """Passes a turn's output on to the notebook's open pages, so that it survives a reload."""

    presence: Presence
    place: Place

    def show(self, key: str, output: Output, *, running: bool) -> None:
        self.presence.show(self.place, key, output, running=running)

    def announce_dialog(self, title: str) -> None:
        self.presence.announce_dialog(self.place, title)


class TurnButtons:
    """Offers a turn's buttons. Jobs make the offers, and clicks come on the main thread."""

    def __init__(self, front_end: FrontEnd, reruns: Reruns) -> None:
        self._reruns = reruns
        self._presence = front_end.presence
        self._channel = front_end.channel

    def withdraw_undo(self) -> None:
        self._presence.withdraw(UNDO)
        self._presence.withdraw(REDO)

    def offer_moves(self, conversation: Conversation, notebook: str) -> None:
        """After an undo or a redo, put those buttons under the turns that would move next."""
        self.withdraw_undo()
        if not conversation.undoing:
            return
        for label, to in ((UNDO, Side.BEFORE), (REDO, Side.AFTER)):
            next_turn = conversation.undoing.next_to_move(to)
            if next_turn and next_turn.origin.cell:
                move = partial(self._move, conversation, to)
                self._presence.add_offer((notebook, next_turn.origin.cell), label, move)

    def offer(self, conversation: Conversation, turn: Turn, place: Place) -> None:
        """Replace a cell's buttons with those that suit its ending turn, whose job calls this."""
        past = conversation.latest
        if not past or past.turn is not turn:  # It failed before it could be remembered.
            return
        notebook, _ = place
        has_changes = conversation.undoing and conversation.undoing.latest_has_changes
        actions: Actions = {}
        if _CAN_BE_ASKED_AGAIN.intersection(turn.marks):
            actions[ASK_AGAIN] = partial(self._run_again, place, RerunRequest(fresh=True))
        if past.skipped_deeds:
            with_deeds = RerunRequest(with_side_effects=True)
            actions[RUN_DEEDS] = partial(self._run_again, place, with_deeds)
        if marked := [each for each in conversation.marked if each.past is past]:
            actions[ACCEPT] = partial(self._accept, conversation, marked)
            if len(conversation.marked) > 1:
                for_all = self._actions_for_all_marked(conversation, notebook)
                actions |= for_all
                self._offer_under_first_of_two(conversation, notebook, for_all)
        is_live = not turn.replayed_from
        self.withdraw_undo()  # Only the latest turn has that button.
        if is_live and has_changes:
            actions[UNDO] = partial(self._move, conversation, Side.BEFORE)
        if is_live and turn.tool_calls and self._presence.stale(notebook):
            self._presence.withdraw(RUN_STALE, notebook)  # From under earlier turns.
            other_buttons = dict(actions)
            actions[RUN_STALE] = partial(self._run_stale, place, other_buttons)
        self._presence.offer(place, actions)

    def withdraw(self, place: Place) -> None:
        """Remove all the buttons under a cell."""
        self._presence.offer(place, {})

    def ask_marked_again(self, conversation: Conversation, notebook: str, page: Page | None) -> int:
        """Have each marked cell ask the model on its next run, and return how many there are.

        With a `page`, start Run All, so that each cell sees the variables as those above left them.
        """
        cells = {each.cell for each in conversation.marked if each.cell}
        for cell in cells:
            self._reruns.request((notebook, cell), RerunRequest(fresh=True))
        if page:
            self._channel.tell(page, "runAll")
        return len(cells)

    def _actions_for_all_marked(self, conversation: Conversation, notebook: str) -> Actions:
        """Return the two buttons that act on all marked turns at once."""

        def accept_all(page: Page) -> None:
            for cell in filter(None, (each.cell for each in conversation.marked)):
                self.withdraw((notebook, cell))
            self._accept(conversation, list(conversation.marked), page)

        return {
            ASK_ALL_AGAIN: partial(self.ask_marked_again, conversation, notebook),
            ACCEPT_ALL: accept_all,
        }

    def _offer_under_first_of_two(
        self, conversation: Conversation, notebook: str, for_all: Actions
    ) -> None:
        """When a second turn is marked, give the first the `for_all` buttons that it lacked."""
        if len(conversation.marked) != 2:
            return
        first_cell = conversation.marked[0].cell
        if first_cell:
            for label, action in for_all.items():
                self._presence.add_offer((notebook, first_cell), label, action)

    def _run_stale(self, place: Place, others: Actions, page: Page) -> None:
        """Have the page run the stale cells. A click removes all buttons, so restore `others`."""
        self._presence.offer(place, others)
        self._channel.tell(page, "runStale")

    def _run_again(self, place: Place, request: RerunRequest, page: Page) -> None:
        """Have the page run the cell, whose turn then follows `request`."""
        _, cell_id = place
        self._reruns.request(place, request)
        self._channel.tell(page, "run", cell=cell_id)

    def _accept(self, conversation: Conversation, marked: list[MarkedTurn], _page: Page) -> None:
        """Queue a job that takes these marked answers as current."""
        conversation.queue.submit(Job(Turn()), lambda: conversation.accept(marked))

    def _move(self, conversation: Conversation, to: Side, page: Page) -> None:
        """Queue a job that undoes a turn (`to` is BEFORE) or redoes one (AFTER)."""

        def work() -> None:
            assert conversation.undoing
            # Else the click would retry an earlier move that failed, and not move this turn.
            conversation.undoing.give_up_on_failed()
            try:
                conversation.move(job, to)
            finally:
                self.offer_moves(conversation, page.notebook)

        job = Job(Turn(), main_thread=conversation.main_thread.add)
        conversation.queue.submit(job, work)
