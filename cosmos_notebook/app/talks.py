"""Each notebook's talk in the side panel, as this kernel knows it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..conversation.conversation import Conversation
from ..document.sources import Document
from ..jobs.job import Job
from ..recordings.store import RecordingStore
from ..recordings.talk import Entry, Talk
from ..turns.turn import Turn


@dataclass
class OpenTalk:
    talk: Talk
    is_shown: bool = False  # A page has opened its panel.
    lacks: str = ""  # "agent" or "model", as the panel names what it can help to set up.
    advice: str = ""
    recalled: set[str] = field(default_factory=set)  # The conversations that have been told it.
    # The variables that only its Python has set, each with the turn that did.
    made: dict[str, Entry] = field(default_factory=dict)


class Talks:
    """The main thread owns it. Notebooks go by the keys of the cell log."""

    def __init__(self, folder: Path) -> None:
        self._store = RecordingStore(folder)
        self._open: dict[str, OpenTalk] = {}

    def get(self, notebook: str) -> OpenTalk | None:
        return self._open.get(notebook)

    def open(self, notebook: str, name: str, cells: Sequence[str]) -> OpenTalk:
        if notebook not in self._open:
            self._open[notebook] = OpenTalk(Talk(self._store, name, cells))
        self._open[notebook].talk.follow(name, cells)
        return self._open[notebook]

    def find(self, document: Document) -> OpenTalk | None:
        """Even before its panel has been opened."""
        if not document.page:
            return None
        if document.page.notebook in self._open or not self._store.talk_files():
            return self.get(document.page.notebook)
        snapshot = document.look()
        return self.open(document.page.notebook, snapshot.name, [c.id for c in snapshot.cells])

    def remind(self, opened: OpenTalk, conversation: Conversation) -> None:
        """Of what was said before this kernel started. Its later jobs wait for that."""
        if conversation.name in opened.recalled:
            return
        opened.recalled.add(conversation.name)
        if entries := opened.talk.since_the_start_of(conversation.name):
            said = opened.talk.recordings_of(entries).values()
            job = Job(Turn())
            conversation.queue.submit(job, lambda: conversation.recall(said))
            if conversation.queue.jobs == [job]:
                job.done.exception()  # Or a background turn would take it for one to wait for.
