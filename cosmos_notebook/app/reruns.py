"""What it means when a cell asks again in the same kernel."""

from dataclasses import dataclass, field

from ..changes.taken_back import TakenBack
from ..conversation.history import PastTurn
from ..conversation.question import Rerun
from ..document.presence import Place
from ..document.sources import Document
from ..kernel.tools import Kernel
from ..recordings.store import Stored
from ..turns.turn import Mark


@dataclass
class _LastRun:
    execution: int
    turns: list[PastTurn] = field(default_factory=list)


@dataclass(frozen=True)
class Request:
    """What a button or a subcommand wants of a cell's next run."""

    fresh: bool = False
    with_deeds: bool = False
    adopts: Stored | None = None


class Reruns:
    """The main thread owns it. A turn's job only adds that turn, as it ends."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._last: dict[Place, _LastRun] = {}
        self._requests: dict[Place, Request] = {}

    def request(self, place: Place, request: Request) -> None:
        self._requests[place] = request

    def note_cell_ran(self, place: Place | None) -> None:
        if place:
            self._requests.pop(place, None)

    def note_turn(self, place: Place, execution: int, past: PastTurn) -> None:
        if place not in self._last or self._last[place].execution != execution:
            self._last[place] = _LastRun(execution)
        self._last[place].turns.append(past)

    def forget(self) -> None:
        self._last.clear()

    def begin(self, place: Place, document: Document) -> tuple[Rerun, Request]:
        """Before its references are read, for they must see the variables as they first were."""
        request = self._requests.get(place)
        last = self._last.get(place)
        if not last or last.execution == document.run.mark:
            adopts = request.adopts if request else None
            return Rerun(in_place=bool(request), adopts=adopts), request or Request()
        by_hand = not request and _is_run_alone(document, since=last.execution)
        was_marked = any(Mark.OUT_OF_DATE in each.turn.marks for each in last.turns)
        rerun = Rerun(by_hand, bool(request), taken_back=self._take_back(last, document))
        return rerun, request or Request(fresh=by_hand and was_marked)

    def _take_back(self, last: _LastRun, document: Document) -> TakenBack:
        """What a cell did, when the turn ran it, stands with that cell's output."""
        if any(call.code for each in last.turns for call in each.turn.tool_calls):
            return TakenBack()
        changes = [change for each in last.turns for change in each.changes.of_variables]
        if not changes:
            return TakenBack()
        since = [run for run in document.runs.by_id.values() if run.mark > last.execution]
        set_since = {name for run in since for name in self._kernel.names_set_by(run.source)}
        return TakenBack(changes, set_since)


def _is_run_alone(document: Document, since: int) -> bool:
    """And not as a step in going through the notebook again."""
    if document.runs_with_others():
        return False
    above = [cell.mark for cell in document.look().above if cell.mark]
    return not above or min(above) < since
