"""What we show in the open pages besides a cell's own output, and bring back after a reload.

An offer is a cell's buttons. A stale cell's output may rest on something that a turn has changed
since. News is the data of a message from a page. A page is one browser tab, and is shared if
real-time collaboration keeps it in step with others. A stamp is what it adds to a run's request.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Set
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..outputs.collecting import Output
from ..turns.places import is_in_panel
from .cell_log import CellLog, CellRun
from .cells import same_source
from .channel import Channel, Page
from .flow import names_of, names_with_turns
from .unsaved import CHANGES, UnsavedChanges

RUN_STALE = "Run stale cells"
_MAX_RESTORED = 50  # How many finished cells' outputs are kept.
Place = tuple[str, str]  # A notebook's key, and a cell's id.
Stop = Callable[[bool], None]  # Takes whether the cell is to end without an error.
Actions = dict[str, Callable[[Page], object]]  # What each button does, by its label.


class _Rewrite(NamedTuple):
    """The source that a turn gave a cell."""

    edits: int  # The page's count of our changes, once this one was made.
    source: str


class _Save(NamedTuple):
    file_time: float
    seconds: float  # How long it took.


@dataclass
class _ShownCell:
    """What a cell's turns have shown, kept for the pages that did not get it from the kernel."""

    page: Page | None  # The page that ran the cell, while it gets the output in the ordinary way.
    source: str
    after: str | None  # The id of the cell above, by which a page can put this one back.
    stop: Stop
    began: float = field(default_factory=time.time)
    outputs: dict[str, Output] = field(default_factory=dict)  # The latest under each key.
    changed: float = 0  # When an output last changed.
    waiting: str = ""  # The title of the dialog that is waiting for the user, if any.
    running: bool = False


class Presence:
    """Keeps every open page up to date on turns, offers, stale cells and unsaved changes.

    Jobs and the main thread share it, under its lock.
    """

    def __init__(self, channel: Channel, log: CellLog) -> None:
        self._channel = channel
        self._log = log
        self._shown: dict[Place, _ShownCell] = {}
        self._offers: dict[Place, Actions] = {}
        self._rewritten: dict[tuple[str, str], _Rewrite] = {}  # By the ids of page and cell.
        self._stale: dict[str, frozenset[str]] = {}  # The ids of the stale cells, by notebook.
        self._lock = threading.RLock()
        self._unsaved: defaultdict[str, UnsavedChanges] = defaultdict(UnsavedChanges)
        self._last_saves: dict[str, _Save] = {}  # By notebook.
        channel.listeners |= {
            "hello": self._welcome,
            "saved": self._note_save,
            "act": self._press_button,
            "stop": self._stop_turn,
            "lost": self._show_again,
        }
        log.before_cell.append(self._before_cell)

    def begin(self, place: Place, page: Page | None, source: str, stop: Stop) -> None:
        """Start to follow a turn in a cell that `page` ran, and forget the oldest finished cells.

        A cell's later turns share its entry, and only replace `stop`.
        """
        cell_above = self._log.stamp.get("after")
        with self._lock:
            finished = [old for old, shown in self._shown.items() if not shown.running]
            for old in finished[:-_MAX_RESTORED]:
                del self._shown[old]
            if place in self._shown:
                self._shown[place].stop = stop
            else:
                self._shown[place] = _ShownCell(page, source, after=cell_above, stop=stop)

    def show(self, place: Place, key: str, output: Output, *, running: bool) -> None:
        """Keep a turn's latest output under `key`, and send it to the pages that would miss it."""
        notebook, cell = place
        with self._lock:
            shown = self._shown.get(place)
            if not shown:
                return
            shown.outputs[key] = output
            shown.changed = time.time()
            for page in self._channel.pages(notebook):
                self._send_outputs(page, cell, shown)
            if running != shown.running:
                shown.running = running
                self._tell_all_pages(place, "turn", running=running)

    def note_change(self, page: Page, op: str, fields: dict[str, Any]) -> None:
        """Note an operation that a page has done. A change is kept for a page that opens later.

        A shared page's change is not kept, since collaboration brings it to the others.
        """
        if op == "place":  # Outputs were placed, which takes the cell's buttons away.
            self.offer((page.notebook, fields["cell"]), actions={})
        if op in CHANGES and not page.shared:
            with self._lock:
                self._unsaved[page.notebook].note(op, fields)

    def announce_dialog(self, place: Place, title: str) -> None:
        """Have the pages show a notice of a cell's dialog while that is out of sight.

        An empty `title` removes the notice.
        """
        with self._lock:
            if shown := self._shown.get(place):
                shown.waiting = title
                self._tell_all_pages(place, "waiting", title=title)

    def offer(self, place: Place, actions: Actions) -> None:
        """Put these buttons under a cell, in place of any that it has. No actions clears them.

        They stay until one is pressed or the cell runs again.
        """
        with self._lock:
            if actions or self._offers.get(place):
                self._tell_all_pages(place, "offer", labels=list(actions))
            self._offers[place] = actions
            if not actions:
                del self._offers[place]

    def add_offer(self, place: Place, label: str, action: Callable[[Page], object]) -> None:
        """Add one button to those under a cell."""
        with self._lock:
            self.offer(place, self._offers.get(place, {}) | {label: action})

    def withdraw(self, label: str, notebook: str | None = None, cell: str | None = None) -> None:
        """Take away the button with this label: everywhere, in one notebook, or from one cell."""
        with self._lock:
            for place, actions in list(self._offers.items()):
                in_notebook, under_cell = place
                is_meant = notebook in (None, in_notebook) and cell in (None, under_cell)
                if is_meant and label in actions:
                    others = {text: action for text, action in actions.items() if text != label}
                    self.offer(place, others)

    def stale(self, notebook: str) -> frozenset[str]:
        """Return the ids of the notebook's stale cells."""
        return self._stale.get(notebook, frozenset())

    def mark_stale(self, notebook: str, stale: Set[str], fresh: Set[str]) -> None:
        """Mark the cells with the ids `stale`, unmark those in `fresh`, and tell the pages."""
        with self._lock:
            self._stale[notebook] = frozenset((self.stale(notebook) - fresh) | stale)
            for page in self._channel.pages(notebook):
                self._channel.tell(page, "stale", cells=list(self.stale(notebook)))
            if not self.stale(notebook):
                self.withdraw(RUN_STALE, notebook)

    def carry(self, place: Place, occurrence: int, turn: str | None) -> None:
        """Have the pages store a recording in a cell's metadata, or remove it if `turn` is None.

        `occurrence` says which of that cell's turns it is.
        """
        self._tell_all_pages(place, "carry", occurrence=occurrence, turn=turn)

    def rewrote(self, page: Page, cell: str, source: str) -> None:
        """Note a cell's new source, for `swap_queued_source` to use if the old one is queued."""
        self._rewritten[page.id, cell] = _Rewrite(page.edits, source)

    def swap_queued_source(self, lines: list[str]) -> list[str]:
        """Swap a queued cell's text for the source that a turn has given it since, if any.

        It is an IPython input transformer. Run All queues each cell's text before a turn above
        can change it.
        """
        if not self._rewritten:
            return lines
        requested = self._log.request.get("content", {}).get("code", "")
        if not (requested and same_source("".join(lines), requested)):
            return lines  # It is other code, which the requested cell is running.
        source = self._newer_source()
        return lines if source is None else f"{source}\n".splitlines(keepends=True)

    def _newer_source(self) -> str | None:
        """Return the requested cell's source, if a turn rewrote it after the request was sent."""
        stamp = self._log.stamp
        rewrite = self._rewritten.get((stamp.get("page", ""), self._log.cell_id or ""))
        edits_when_sent = stamp.get("edits", 0)  # How many changes we had made in that page.
        if rewrite and edits_when_sent < rewrite.edits:
            return rewrite.source
        return None

    def _before_cell(self, run: CellRun) -> None:
        """Clear the buttons and kept output of a cell that is about to run, and renew its mark."""
        notebook = self._log.notebook
        place = (notebook, run.id)
        self._channel.page_of(self._log.stamp)  # So that the channel knows of the page.
        newer_source = self._newer_source() if self._rewritten else None
        if newer_source is not None:
            run.source = newer_source  # The log must have what `swap_queued_source` makes it run.
        with self._lock:
            self.offer(place, actions={})
            run.was_stale = run.id in self.stale(notebook)
            if self._reads_from_a_stale_cell(run):
                self.mark_stale(notebook, stale={run.id}, fresh=set())
            elif run.was_stale:
                self.mark_stale(notebook, stale=set(), fresh={run.id})
            previous = self._shown.pop(place, None)
            if previous and previous.running:
                self._tell_all_pages(place, "turn", running=False)
            for deleted_id in self._log.runs_by_notebook[notebook].deleted:
                self._shown.pop((notebook, deleted_id), None)

    def _reads_from_a_stale_cell(self, run: CellRun) -> bool:
        """Whether the code about to run reads a variable that a stale cell above has set."""
        notebook = self._log.notebook
        runs = self._log.runs_by_notebook[notebook].by_id
        # The page says which were stale when it sent the request. Some may have run since.
        stale_above = self.stale(notebook).intersection(self._log.stamp.get("staleAbove", ()))
        for cell_id in stale_above & runs.keys():
            above = names_with_turns(runs[cell_id].as_cell())
            if names_of(run.as_cell()).reads & (above.sets | above.changes):
                return True
        return False

    def _press_button(self, page: Page, news: dict[str, Any]) -> None:
        """Take away a cell's buttons and do the pressed one's action, if it is still offered."""
        place = (page.notebook, news["cell"])
        if action := self._offers.get(place, {}).get(news["label"]):
            self.offer(place, actions={})
            action(page)

    def _stop_turn(self, page: Page, news: dict[str, Any]) -> None:
        """Stop a cell's running turn, as a page asks."""
        shown = self._shown.get((page.notebook, news["cell"]))
        if shown and shown.running:
            if news["quietly"] and not is_in_panel(news["cell"]):
                # Outside the panel, a quiet stop means that the page is to run the cell again.
                # Making it `shown.page` keeps `_send_outputs` from sending it the old output.
                shown.page = page
            shown.stop(news["quietly"])

    def _show_again(self, page: Page, news: dict[str, Any]) -> None:
        """Send a running turn's output again, when a page says that it has lost it."""
        with self._lock:
            shown = self._shown.get((page.notebook, news["cell"]))
            if shown and shown.running:
                if shown.page is page or page.shared:
                    # Else `_send_outputs` would count on the kernel's own output to reach this
                    # page, directly or by collaboration.
                    shown.page = None
                for open_page in self._channel.pages(page.notebook):
                    self._send_outputs(open_page, news["cell"], shown)

    def _note_save(self, page: Page, news: dict[str, Any]) -> None:
        self._last_saves[page.notebook] = _Save(news["saved"], news["seconds"])

    def _start_of_save(self, notebook: str, file_time: float) -> float:
        """Return when the save began that gave a notebook's file the time `file_time`.

        A change after that may be missing from the file. For an unknown save, it is `file_time`.
        """
        save = self._last_saves.get(notebook)
        return file_time - save.seconds if save and save.file_time == file_time else file_time

    def _welcome(self, page: Page, news: dict[str, Any]) -> None:
        """Bring a page that has just opened or reconnected up to date."""
        file_time = news["saved"]
        with self._lock:
            shown_cells = {
                cell: shown
                for (notebook, cell), shown in self._shown.items()
                if notebook == page.notebook
            }
            for cell, shown in shown_cells.items():
                self._catch_up_on_cell(page, cell, shown, file_time)
            has_just_opened = news.get("first")
            if has_just_opened:
                running = any(shown.running for shown in shown_cells.values())
                self._send_unsaved_changes(page, file_time, running=running)
            self._channel.tell(page, "stale", cells=list(self.stale(page.notebook)))
            for (notebook, cell), actions in self._offers.items():
                if notebook == page.notebook:
                    self._channel.tell(page, "offer", cell=cell, labels=list(actions))

    def _send_unsaved_changes(self, page: Page, file_time: float, *, running: bool) -> None:
        """Send a page our changes that its file lacks, if any, and whether a turn is `running`."""
        changes = self._unsaved[page.notebook].since(self._start_of_save(page.notebook, file_time))
        if changes:
            self._channel.tell(page, "unsaved", changes=changes, running=running)

    def _catch_up_on_cell(self, page: Page, cell: str, shown: _ShownCell, file_time: float) -> None:
        """Send a page the state of a cell's turn, with any output that the saved file lacks."""
        if shown.page is page and shown.running:
            shown.page = None  # Its connection broke, so it has missed messages.
        if shown.running or shown.changed > self._start_of_save(page.notebook, file_time):
            # A newer prompt replaces the file's text, so it must be newer than all of the save.
            self._send_outputs(page, cell, shown, newer=shown.began > file_time)
        self._channel.tell(page, "turn", cell=cell, running=shown.running)
        self._channel.tell(page, "waiting", cell=cell, title=shown.waiting)

    def _send_outputs(
        self, page: Page, cell: str, shown: _ShownCell, *, newer: bool = False
    ) -> None:
        """Send a cell's kept outputs to a page, unless it gets them in another way.

        `newer` says that the cell was run after the notebook was last saved.
        """
        if page is shown.page:
            return
        if page.shared and not is_in_panel(cell):
            # Collaboration copies outputs between pages, so the first open one writes for all.
            candidates = [shown.page, *self._channel.pages(page.notebook)]
            writer = next(other for other in candidates if other and other.present)
            if page is not writer:
                return
        where = {"cell": cell, "source": shown.source, "after": shown.after, "newer": newer}
        self._channel.tell(page, "restore", outputs=list(shown.outputs.values()), **where)

    def _tell_all_pages(self, place: Place, op: str, **fields: Any) -> None:
        """Send an operation on a cell to every page that has its notebook open."""
        notebook, cell = place
        for page in self._channel.pages(notebook):
            self._channel.tell(page, op, cell=cell, **fields)
