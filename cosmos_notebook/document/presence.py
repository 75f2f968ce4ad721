"""What we show in the open pages besides a cell's own output, and bring back after a reload."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Set
from dataclasses import dataclass, field
from typing import Any

from ..outputs.collecting import Output
from ..turns.places import is_in_panel
from .cell_log import CellLog, CellRun
from .cells import same_source
from .channel import Channel, Page
from .unsaved import CHANGES, UnsavedChanges

RUN_STALE = "Run the cells that may be stale"
_MAX_RESTORED = 50
Place = tuple[str, str]
Stop = Callable[[bool], None]  # Takes whether the cell is to end without an error.
Actions = dict[str, Callable[[Page], object]]


@dataclass
class _CellOutputs:
    """A cell's turns. `page` ran the cell, and so gets their output in the ordinary way."""

    page: Page | None
    source: str
    after: str | None
    stop: Stop
    began: float = field(default_factory=time.time)
    outputs: dict[str, Output] = field(default_factory=dict)
    changed: float = 0
    waiting: str = ""
    running: bool = False


class Presence:
    """Jobs and the main thread share it, under its lock. A place is a notebook and a cell's id."""

    def __init__(self, channel: Channel, log: CellLog) -> None:
        self._channel = channel
        self._log = log
        self._shown: dict[Place, _CellOutputs] = {}
        self._offers: dict[Place, Actions] = {}
        self._rewritten: dict[tuple[str, str], tuple[int, str]] = {}
        self._stale: dict[str, frozenset[str]] = {}
        self._lock = threading.RLock()
        self._unsaved: defaultdict[str, UnsavedChanges] = defaultdict(UnsavedChanges)
        channel.listeners |= {
            "hello": self._welcome,
            "act": self._act,
            "stop": self._stop,
            "lost": self._show_again,
        }
        log.before_cell.append(self._before_cell)

    def begin(self, place: Place, page: Page | None, source: str, stop: Stop) -> None:
        after = self._log.stamp.get("after")
        with self._lock:
            for old in [p for p, each in self._shown.items() if not each.running][:-_MAX_RESTORED]:
                del self._shown[old]
            self._shown.setdefault(place, _CellOutputs(page, source, after, stop)).stop = stop

    def show(self, place: Place, key: str, output: Output, *, running: bool) -> None:
        with self._lock:
            if not (shown := self._shown.get(place)):
                return
            shown.outputs[key] = output
            shown.changed = time.time()
            for page in self._channel.pages(place[0]):
                self._restore(page, place[1], shown)
            if running != shown.running:
                shown.running = running
                self._tell_all(place, "turn", running=running)

    def note_change(self, page: Page, op: str, fields: dict[str, Any]) -> None:
        if op == "place":  # The page has taken its buttons away.
            self.offer((page.notebook, fields["cell"]), {})
        if op in CHANGES and not page.shared:
            with self._lock:
                self._unsaved[page.notebook].note(op, fields)

    def wait(self, place: Place, title: str) -> None:
        """Announce a dialog while it is out of sight. An empty title ends that."""
        with self._lock:
            if shown := self._shown.get(place):
                shown.waiting = title
                self._tell_all(place, "waiting", title=title)

    def offer(self, place: Place, actions: Actions) -> None:
        """Buttons under a cell, until one is pressed or the cell runs again."""
        with self._lock:
            if actions or self._offers.get(place):
                self._tell_all(place, "offer", labels=list(actions))
            self._offers[place] = actions
            if not actions:
                del self._offers[place]

    def add_offer(self, place: Place, label: str, action: Callable[[Page], object]) -> None:
        with self._lock:
            self.offer(place, self._offers.get(place, {}) | {label: action})

    def withdraw(self, label: str, only_at: Place | None = None) -> None:
        with self._lock:
            for place, actions in list(self._offers.items()):
                if label in actions and only_at in (None, place):
                    self.offer(place, {k: v for k, v in actions.items() if k != label})

    def stale(self, notebook: str) -> frozenset[str]:
        return self._stale.get(notebook, frozenset())

    def mark_stale(self, notebook: str, stale: Set[str], fresh: Set[str]) -> None:
        with self._lock:
            self._stale[notebook] = frozenset((self.stale(notebook) - fresh) | stale)
            for page in self._channel.pages(notebook):
                self._channel.tell(page, "stale", cells=list(self.stale(notebook)))
            if not self.stale(notebook):
                self.withdraw(RUN_STALE)

    def carry(self, place: Place, occurrence: int, turn: str | None) -> None:
        self._tell_all(place, "carry", occurrence=occurrence, turn=turn)

    def rewrote(self, page: Page, cell: str, source: str) -> None:
        self._rewritten[page.id, cell] = (page.edits, source)

    def present_source(self, lines: list[str]) -> list[str]:
        """An input transformer. Run All has queued each cell's text before we could change it."""
        queued = self._log.request.get("content", {}).get("code", "") if self._rewritten else ""
        source = self._newer_source() if queued and same_source("".join(lines), queued) else None
        return lines if source is None else f"{source}\n".splitlines(keepends=True)

    def _newer_source(self) -> str | None:
        stamp = self._log.stamp
        edits, source = self._rewritten.get(
            (stamp.get("page", ""), self._log.cell_id or ""), (0, "")
        )
        return source if stamp.get("edits", 0) < edits else None

    def _before_cell(self, run: CellRun) -> None:
        place = (self._log.notebook, run.id)
        self._channel.page_of(self._log.stamp)
        if self._rewritten and (source := self._newer_source()) is not None:
            run.source = source
        with self._lock:
            self.offer(place, {})
            if run.id in self.stale(place[0]):
                self.mark_stale(place[0], set(), {run.id})
            if (last := self._shown.pop(place, None)) and last.running:
                self._tell_all(place, "turn", running=False)
            for gone in self._log.books[place[0]].deleted:
                self._shown.pop((place[0], gone), None)

    def _act(self, page: Page, news: dict[str, Any]) -> None:
        place = (page.notebook, news["cell"])
        if action := self._offers.get(place, {}).get(news["label"]):
            self.offer(place, {})
            action(page)

    def _stop(self, page: Page, news: dict[str, Any]) -> None:
        shown = self._shown.get((page.notebook, news["cell"]))
        if shown and shown.running:
            if news["quietly"] and not is_in_panel(news["cell"]):
                shown.page = page  # It runs the cell again, and has no use for the old output.
            shown.stop(news["quietly"])

    def _show_again(self, page: Page, news: dict[str, Any]) -> None:
        with self._lock:
            shown = self._shown.get((page.notebook, news["cell"]))
            if shown and shown.running:
                if shown.page is page or page.shared:
                    shown.page = None
                for each in self._channel.pages(page.notebook):
                    self._restore(each, news["cell"], shown)

    def _welcome(self, page: Page, news: dict[str, Any]) -> None:
        saved = news["saved"]
        with self._lock:
            here = {
                cell: each for (book, cell), each in self._shown.items() if book == page.notebook
            }
            for cell, shown in here.items():
                if shown.page is page and shown.running:
                    shown.page = None  # Its connection broke, so it has missed messages.
                if shown.running or shown.changed > saved:
                    self._restore(page, cell, shown, newer=shown.began > saved)
                self._channel.tell(page, "turn", cell=cell, running=shown.running)
                self._channel.tell(page, "waiting", cell=cell, title=shown.waiting)
            if news.get("first") and (changes := self._unsaved[page.notebook].since(saved)):
                running = any(each.running for each in here.values())
                self._channel.tell(page, "unsaved", changes=changes, running=running)
            self._channel.tell(page, "stale", cells=list(self.stale(page.notebook)))
            for (notebook, cell), actions in self._offers.items():
                if notebook == page.notebook:
                    self._channel.tell(page, "offer", cell=cell, labels=list(actions))

    def _restore(self, page: Page, cell: str, shown: _CellOutputs, *, newer: bool = False) -> None:
        if page is shown.page:
            return
        if page.shared and not is_in_panel(cell):  # One page writes for all.
            writers = [each for each in [shown.page, *self._channel.pages(page.notebook)] if each]
            if page is not next(each for each in writers if each.present):
                return
        place = {"cell": cell, "source": shown.source, "after": shown.after, "newer": newer}
        self._channel.tell(page, "restore", outputs=list(shown.outputs.values()), **place)

    def _tell_all(self, place: Place, op: str, **fields: Any) -> None:
        for page in self._channel.pages(place[0]):
            self._channel.tell(page, op, cell=place[1], **fields)
