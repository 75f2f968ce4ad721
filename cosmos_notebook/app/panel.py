"""What the side panel shows besides a running turn, and what its buttons do."""

import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..conversation.conversation import MAIN, Conversation
from ..display.blocks import charts_of, saved_forms
from ..document.cell_log import CellRun
from ..document.channel import Page, PageError
from ..document.flow import first_to_need, names_in
from ..document.front_end import FrontEnd
from ..document.sources import cells_of
from ..errors import AgentMissing, CosmosError, UsageError
from ..jobs.job import Job
from ..masking.known import Masker
from ..recordings.store import Stored
from ..recordings.talk import Entry, stored_form
from ..text import dollars, some_of
from ..tools.workspace import Workspace
from ..turns.actions import RunsPython
from ..turns.masked import masked_turn
from ..turns.turn import Notice, Turn
from ..turns.usage import Usage
from .app import App
from .reruns import Request
from .talks import OpenTalk

KEEP = "Keep as a cell"
MAKE_A_CELL = "Make its Python a cell"
_AT_ONCE = 25
_MAY_SET_US_UP = re.compile(r"^\s*%(?:auggie|config|env)\b", re.MULTILINE)
_NO_MODEL = "The agent has no model yet. Give it a provider's key, or a server such as Ollama."


@dataclass(frozen=True)
class Panel:
    """One notebook's. It has no state of its own."""

    app: App
    front_end: FrontEnd
    notebook: str

    @property
    def _opened(self) -> OpenTalk | None:
        return self.app.talks.get(self.notebook)

    @property
    def _conversation(self) -> Conversation:
        return self.app.conversation(MAIN, self.notebook)

    def open(self, page: Page, news: dict[str, Any]) -> None:
        opened = self.app.talks.open(self.notebook, Path(news["path"]).name, news["cells"])
        opened.is_shown = True
        self._send(page, opened, opened.talk.entries)
        self.app.talks.remind(opened, self._conversation)
        self.look_at_agent()

    def send_earlier(self, page: Page, news: dict[str, Any]) -> None:
        if opened := self._opened:
            ids = [each.id for each in opened.talk.entries]
            end = ids.index(news["before"]) if news["before"] in ids else 0
            self._send(page, opened, opened.talk.entries[:end])

    def after_cell(self, run: CellRun) -> None:
        if not (opened := self._opened):
            return
        if opened.is_shown and _MAY_SET_US_UP.search(run.source):
            self.look_at_agent()
        elif opened.is_shown and "auggie" in run.source:
            self._tell_status()
        if opened.made:
            names = names_in(run.source)
            for name in names.reads & opened.made.keys():
                entry = opened.made[name]
                make = partial(self._make_a_cell, entry)
                label = f"Add the panel's Python that made {name}"
                self.front_end.presence.add_offer((self.notebook, run.id), label, make)
            for name in names.sets - names.reads:
                opened.made.pop(name, None)

    def look_at_agent(self) -> None:
        """And tell the panel, now and once the agent has started."""
        conversation = self._conversation
        job = Job(Turn())

        def start() -> None:
            try:
                has_model = conversation.look_at_agent(job, self.app.profile(conversation)).model
            except CosmosError as error:
                self._advise("agent" if isinstance(error, AgentMissing) else "", str(error))
            else:
                self._advise("" if has_model else "model", "" if has_model else _NO_MODEL)

        self._tell_status()
        if not conversation.queue.jobs:
            conversation.queue.submit(job, start)

    def _advise(self, lacks: str, advice: str) -> None:
        if opened := self._opened:
            opened.lacks = lacks
            opened.advice = advice
        self._tell_status()

    def note_turn(self, entry: Entry, mask: Masker, turn: Turn) -> None:
        """When it has ended, and whenever it is undone or redone."""
        if not (opened := self._opened):
            return
        shown = masked_turn(turn, mask)
        entry = entry.model_copy(update={"turn": stored_form(shown), "source": mask(entry.source)})
        opened.talk.add(entry, lasting=self.app.settings.replay_mode() != "off")
        self._forget_what_it_made(entry)
        if stored := opened.talk.recordings_of([entry]).get(entry.id):
            self._offer(entry, stored)
            if _python_of(stored) and not stored.recording.undone:
                opened.made |= dict.fromkeys(stored.recording.bound, entry)
        self._tell_status()

    def _send(self, page: Page, opened: OpenTalk, entries: Sequence[Entry]) -> None:
        latest = entries[-_AT_ONCE:]
        shown = [
            {"id": each.id, "source": each.source, "outputs": _outputs_of(each)} for each in latest
        ]
        self.front_end.channel.tell(page, "talk", entries=shown, more=len(entries) > len(latest))
        recordings = opened.talk.recordings_of(latest)
        for entry in (each for each in latest if each.id in recordings):
            stored = recordings[entry.id]
            self._offer(entry, stored)
            if _python_of(stored) and not stored.recording.undone:  # A restart has lost these.
                lost = set(stored.recording.bound) - self.app.live_kernel.variables.namespace.keys()
                opened.made |= dict.fromkeys(lost, entry)

    def _offer(self, entry: Entry, stored: Stored) -> None:
        presence = self.front_end.presence
        place = (self.notebook, entry.id)
        if stored.recording.undone:
            presence.withdraw(KEEP, place)
            presence.withdraw(MAKE_A_CELL, place)
            return
        if _python_of(stored):
            presence.add_offer(place, MAKE_A_CELL, partial(self._make_a_cell, entry))
        presence.add_offer(place, KEEP, partial(self._keep, entry))

    def _stored(self, entry: Entry) -> Stored | None:
        return self._opened.talk.recordings_of([entry]).get(entry.id) if self._opened else None

    def _keep(self, entry: Entry, page: Page) -> None:
        if stored := self._stored(entry):
            cell = str(uuid.uuid4())
            self.app.reruns.request((self.notebook, cell), Request(adopts=stored))
            self._forget_what_it_made(entry)
            self.front_end.channel.tell(
                page, "keep", cell=cell, source=entry.source, after=entry.after or ""
            )

    def _make_a_cell(self, entry: Entry, page: Page) -> None:
        """Above the first cell that needs it. It is not run, since the kernel has its work."""
        if not (stored := self._stored(entry)):
            return
        try:
            cells = cells_of(self.front_end.channel.ask(page, "look"))
        except PageError:
            return
        needing = first_to_need(cells, set(stored.recording.bound)).values()
        first = min(map(cells.index, needing), default=None)
        after: str | None = entry.after or ""
        if first is not None:
            after = cells[first - 1].id if first else None
        content = {"id": str(uuid.uuid4()), "cell_type": "code", "source": _python_of(stored)}
        self.front_end.channel.change(page, "insert", after=after, content=content)
        self.front_end.channel.tell(page, "reveal", cell=content["id"])
        self.front_end.presence.withdraw(MAKE_A_CELL, (self.notebook, entry.id))
        self._forget_what_it_made(entry)

    def _forget_what_it_made(self, entry: Entry) -> None:
        if opened := self._opened:
            opened.made = {name: each for name, each in opened.made.items() if each.id != entry.id}

    def _tell_status(self) -> None:
        if not (opened := self._opened):
            return
        conversation = self._conversation
        running = conversation.agent.describe().abilities.model
        model = conversation.model or self.app.settings.model or (running and running.full_name)
        facts = [conversation.agent.kind, model or "no model"]
        with suppress(UsageError):  # A turn says what is wrong with the setting.
            facts.append(f"approval: {self.app.settings.approve_mode(None)}")
        facts.append(cost_so_far(conversation.spent))
        advice = opened.advice or opened.talk.problem
        channel = self.front_end.channel
        for page in channel.pages(self.notebook):
            channel.tell(page, "status", facts=facts, problem=opened.lacks, advice=advice)


def cost_so_far(spent: Sequence[Usage]) -> str:
    total = sum(spent, Usage()).dollars
    if total is None:
        return dollars(total)
    is_partial = any(each.dollars is None for each in spent)
    return f"{'at least ' if is_partial else ''}{dollars(total)} so far"


def notice_of_its_python(conversation: Conversation, workspace: Workspace) -> Notice | None:
    """For the turn of the panel that has just ended."""
    past = conversation.latest
    calls = past.turn.tool_calls if past else []
    if not past or not any(isinstance(each.action, RunsPython) for each in calls):
        return None
    needed = workspace.first_to_need(past.variables)
    if not needed:
        return None
    uses = some_of(f"{cell} needs `{name}`" for name, cell in sorted(needed.items()))
    return Notice(f"Run All will not repeat this Python, and {uses}.", "warning")


def _python_of(stored: Stored) -> str:
    """Empty unless it changed variables."""
    recording = stored.recording
    calls = [each for at, each in recording.calls.items() if at not in recording.cell_runs]
    done = [each.action for each in calls if each.status == "done"]
    code = [each.code.strip() for each in done if isinstance(each, RunsPython)]
    return "\n\n".join(code) if recording.bound or recording.mutated else ""


def _outputs_of(entry: Entry) -> list[dict[str, Any]]:
    if entry.turn is None:
        forms = [{"text/plain": "A new conversation began here."}]
    else:
        try:
            turn = entry.shown()
            forms = [saved_forms(turn, show_error=True), *charts_of(turn)]
        except ValueError:
            forms = [{"text/plain": "This turn's file is damaged."}]
    return [{"output_type": "display_data", "data": each, "metadata": {}} for each in forms]
