"""Each notebook's talk, which is the history of its side panel, as this kernel knows it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..conversation.conversation import Conversation
from ..document.sources import Document
from ..jobs.job import Job
from ..recordings.store import RecordingStore
from ..recordings.talk import Talk, TalkEntry
from ..turns.turn import Turn


@dataclass
class OpenTalk:
    """A talk that has been read from its file, with this kernel's state for its panel."""

    talk: Talk
    is_shown: bool = False  # A page has opened its panel.
    lacks: str = ""  # "agent" or "model", as the panel names what it can help to set up.
    advice: str = ""  # What the panel says of a problem with the agent or the model.
    # The names of the conversations that `Talks.remind` has dealt with.
    recalled: set[str] = field(default_factory=set)
    # The variables that the panel's Python has set and no cell has, each with the turn that did.
    panel_variables: dict[str, TalkEntry] = field(default_factory=dict)


class Talks:
    """The open talks, by the cell log's key for each notebook. The main thread owns it."""

    def __init__(self, folder: Path) -> None:
        self._store = RecordingStore(folder)
        self._open: dict[str, OpenTalk] = {}

    def get(self, notebook: str) -> OpenTalk | None:
        return self._open.get(notebook)

    def open(self, notebook: str, name: str, cells: Sequence[str]) -> OpenTalk:
        """Return a notebook's talk, reading it on first use.

        `notebook` is the cell log's key for it, and `name` is its file name. `cells` are its cells'
        ids, by which the talk is found after a rename.
        """
        if notebook not in self._open:
            self._open[notebook] = OpenTalk(Talk(self._store, name, cells))
        self._open[notebook].talk.follow(name, cells)  # Moves its file, after a rename.
        return self._open[notebook]

    def find(self, document: Document) -> OpenTalk | None:
        """Return the document's talk, reading it even if its panel has not been opened.

        Returns None if no browser page shows the document, or if the talk has not been read yet and
        the folder has no saved talks.
        """
        if not document.page:
            return None
        notebook = document.page.notebook
        if notebook in self._open or not self._store.talk_files():
            return self.get(notebook)
        snapshot = document.look()
        return self.open(notebook, snapshot.name, [cell.id for cell in snapshot.cells])

    def remind(self, opened: OpenTalk, conversation: Conversation) -> None:
        """Give a conversation, once, the panel's turns from before this kernel started.

        This is queued as a job, so the conversation's later jobs wait for it.
        """
        if conversation.name in opened.recalled:
            return
        opened.recalled.add(conversation.name)
        # A conversation starts anew at each `%auggie new`.
        entries = opened.talk.since_the_start_of(conversation.name)
        if entries:
            recordings = opened.talk.recordings_of(entries).values()
            job = Job(Turn())
            conversation.queue.submit(job, lambda: conversation.recall(recordings))
            is_the_only_job = conversation.queue.jobs == [job]
            if is_the_only_job:
                # Wait for it, or a background turn would think that it is queued behind a turn.
                job.done.exception()  # Unlike `result`, this waits without raising the job's error.
