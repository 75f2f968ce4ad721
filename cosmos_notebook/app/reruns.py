"""What it means when a cell asks again in the same kernel.

An execution is the serial number of a cell's run in this kernel. A run is "by hand" if the user ran
that cell alone, and not by a button or by Run All.
"""

from dataclasses import dataclass, field

from ..changes.taken_back import TakenBack
from ..conversation.past_turn import PastTurn
from ..conversation.question import Rerun
from ..document.presence import Place
from ..document.sources import Document
from ..kernel.tools import Kernel
from ..recordings.store import Stored
from ..turns.turn import Mark, Turn


@dataclass
class _LastRun:
    """The latest execution of a cell that took turns, and those turns."""

    execution: int
    turns: list[PastTurn] = field(default_factory=list)


@dataclass(frozen=True)
class RerunRequest:
    """What a button or a subcommand wants of a cell's next run."""

    fresh: bool = False  # Ask the model, and do not replay.
    # A replay also runs the Python that changed files or ran programs.
    with_side_effects: bool = False
    adopts: Stored | None = None  # A turn of the panel, which the cell is to keep as its own.


class Reruns:
    """Remembers each cell's last turns, and what has been requested of its next run.

    The main thread owns it. A turn's job only adds that turn, as it ends.
    """

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._last: dict[Place, _LastRun] = {}
        self._requests: dict[Place, RerunRequest] = {}
        self._taken_back: dict[Place, TakenBack] = {}  # By each cell's rerun that is under way.

    def request(self, place: Place, request: RerunRequest) -> None:
        self._requests[place] = request

    def note_cell_ran(self, place: Place | None) -> None:
        """Drop any request for the cell, since a request holds for one run only."""
        if place:
            self._requests.pop(place, None)

    def note_turn(self, place: Place, execution: int, past: PastTurn) -> None:
        """Remember a turn that has ended, in place of those of the cell's earlier executions.

        Those stay if it did no work, since their changes are then still the ones to take back.
        """
        last = self._last.setdefault(place, _LastRun(execution))
        if last.execution != execution and past.turn.has_done_work:
            last.turns = []
        last.execution = execution
        last.turns.append(past)

    def forget(self) -> None:
        self._last.clear()

    def begin(self, place: Place, document: Document) -> tuple[Rerun, RerunRequest]:
        """Work out how a cell comes to ask, and take back the variables that its last run set.

        Returns that Rerun, and the request for this run. If there was no request, one is made up,
        which is `fresh` only if the cell is run by hand and its answer was out of date.

        Call this before reading the prompt's references, which must not see what the last run set.
        """
        request = self._requests.get(place)
        last = self._last.get(place)
        # Then the later turns stand: the rerun is `in_place`. A stale prompt is run for the sake of
        # its variables, as a button would run it.
        is_requested = request is not None or document.run.was_stale
        if not last or last.execution == document.run.execution:  # No earlier execution has asked.
            request = request or RerunRequest()
            return Rerun(in_place=is_requested, adopts=request.adopts), request
        by_hand = not is_requested and _is_run_alone(document, since=last.execution)
        was_out_of_date = any(Mark.OUT_OF_DATE in past.turn.marks for past in last.turns)
        taken_back = self._take_back(last, document)
        self._taken_back[place] = taken_back
        rerun = Rerun(by_hand=by_hand, in_place=is_requested, taken_back=taken_back)
        return rerun, request or RerunRequest(fresh=by_hand and was_out_of_date)

    def end(self, place: Place | None, rerun: Rerun, turn: Turn) -> None:
        """Give back what `begin` took, unless the rerun's `turn` was live and did some work.

        Nothing is given back if the cell has meanwhile begun yet another run.
        """
        if not place or self._taken_back.get(place) is not rerun.taken_back:
            return
        del self._taken_back[place]
        replaces_last_run = turn.has_done_work and not turn.replayed_from
        if not replaces_last_run:
            rerun.taken_back.put_back()

    def _take_back(self, last: _LastRun, document: Document) -> TakenBack:
        """Undo the last run's changes to variables, but for those that cells have set since.

        If its turns ran cells, nothing is undone, because those cells still show their outputs.
        """
        # Only a call that ran a cell has `code`.
        ran_cells = any(call.code for past in last.turns for call in past.turn.tool_calls)
        if ran_cells:
            return TakenBack()
        changes = [change for each in last.turns for change in each.changes.of_variables]
        if not changes:
            return TakenBack()
        later_runs = [run for run in document.runs.by_id.values() if run.execution > last.execution]
        set_since = {name for run in later_runs for name in self._kernel.names_set_by(run.source)}
        return TakenBack(changes, kept=set_since)  # Making it does the undoing.


def _is_run_alone(document: Document, since: int) -> bool:
    """Whether the running cell was run by itself, and not in a new pass through the notebook.

    It is a new pass if every cell above that has run has done so after the execution `since`.
    """
    if document.runs_with_others():
        return False
    executions_above = [cell.execution for cell in document.look().above if cell.execution]
    return not executions_above or min(executions_above) < since
