"""What the side panel shows besides a running turn, and what its buttons do.

A "talk" is the panel's history, and an "entry" is one turn of it. A "page" is a browser tab that
has the notebook open, and `news` is a message from one. An "offer" is a button.
`stored` is an entry's recording. "Panel variables" are those that the Python of an entry has set
and no cell has, so that Run All would lack them.
"""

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
from ..document.cells import Cell
from ..document.channel import Page, PageError
from ..document.flow import first_to_need, names_in
from ..document.front_end import FrontEnd
from ..document.sources import cells_of
from ..errors import AgentMissing, CosmosError, UsageError
from ..jobs.job import Job
from ..masking.known import Masker
from ..recordings.store import Stored
from ..recordings.talk import TalkEntry, stored_form
from ..text import dollars, some_of
from ..tools.workspace import Workspace
from ..turns.actions import RunsPython
from ..turns.masked import masked_turn
from ..turns.turn import Notice, Turn
from ..turns.usage import Usage
from .app import App
from .reruns import RerunRequest
from .talks import OpenTalk

KEEP = "Keep as a cell"
MAKE_A_CELL = "Make its Python a cell"
_ENTRIES_PER_MESSAGE = 25
# A cell with one of these magics may have changed the agent or the model.
_MAY_SET_US_UP = re.compile(r"^\s*%(?:auggie|config|env)\b", re.MULTILINE)
_NO_MODEL = "The agent has no model yet. Give it a provider's key, or a server such as Ollama."


@dataclass(frozen=True)
class Panel:
    """One notebook's side panel. Its state is in the notebook's OpenTalk, and not here."""

    app: App
    front_end: FrontEnd
    notebook: str

    @property
    def _opened(self) -> OpenTalk | None:
        """The notebook's talk, or None if this kernel has not read it."""
        return self.app.talks.get(self.notebook)

    @property
    def _conversation(self) -> Conversation:
        return self.app.conversation(MAIN, self.notebook)

    def open(self, page: Page, news: dict[str, Any]) -> None:
        """Answer a page that has opened the panel: send it the talk, and start the agent."""
        # The cells' ids find the talk if the notebook has been renamed.
        opened = self.app.talks.open(self.notebook, Path(news["path"]).name, news["cells"])
        opened.is_shown = True
        self._send(page, opened, opened.talk.entries)
        self.app.talks.remind(opened, self._conversation)  # Of the talk from before this kernel.
        self.look_at_agent()

    def send_earlier(self, page: Page, news: dict[str, Any]) -> None:
        """Send a page the entries that come before the one whose id is `news["before"]`."""
        if opened := self._opened:
            ids = [each.id for each in opened.talk.entries]
            end = ids.index(news["before"]) if news["before"] in ids else 0
            self._send(page, opened, opened.talk.entries[:end])

    def after_cell(self, run: CellRun) -> None:
        """Bring the panel's status up to date after a cell has run, and see what the cell used."""
        if not (opened := self._opened):
            return
        if opened.is_shown and _MAY_SET_US_UP.search(run.source):
            self.look_at_agent()
        elif opened.is_shown and "auggie" in run.source:  # It may have added to the cost.
            self._tell_status()
        if opened.panel_variables:
            self._note_use_of_variables(opened, run)

    def _note_use_of_variables(self, opened: OpenTalk, run: CellRun) -> None:
        """Under a cell that reads a variable from the panel, offer to add the code that set it."""
        names = names_in(run.source)
        for name in names.reads & opened.panel_variables.keys():
            entry = opened.panel_variables[name]
            make = partial(self._make_a_cell, entry)
            label = f"Add the panel's Python that made {name}"
            self.front_end.presence.add_offer((self.notebook, run.id), label, make)
        for name in names.sets - names.reads:  # The notebook now sets these by itself.
            opened.panel_variables.pop(name, None)

    def look_at_agent(self) -> None:
        """Send the status now. If the agent is idle, start it, and then say what it lacks."""
        conversation = self._conversation
        job = Job(Turn())

        def start() -> None:
            try:
                abilities = conversation.look_at_agent(job, self.app.profile(conversation))
            except CosmosError as error:
                lacks = "agent" if isinstance(error, AgentMissing) else ""
                self._advise(lacks, advice=str(error))
                return
            if abilities.model:
                self._advise(lacks="", advice="")
            else:
                self._advise(lacks="model", advice=_NO_MODEL)

        self._tell_status()
        if not conversation.queue.jobs:
            conversation.queue.submit(job, start)

    def _advise(self, lacks: str, advice: str) -> None:
        """Show advice in the panel, or clear it. `lacks` is "agent", "model" or empty."""
        if opened := self._opened:
            opened.lacks = lacks
            opened.advice = advice
        self._tell_status()

    def note_turn(self, entry: TalkEntry, mask: Masker, turn: Turn) -> None:
        """Save a turn in the talk, with its secrets masked, and update its buttons.

        It is called when the turn has ended, and whenever it is undone or redone.
        """
        if not (opened := self._opened):
            return
        shown = masked_turn(turn, mask)
        entry = entry.model_copy(update={"turn": stored_form(shown), "source": mask(entry.source)})
        is_recording = self.app.settings.replay_mode() != "off"
        opened.talk.add(entry, lasting=is_recording)
        self._forget_variables_of(entry)
        if stored := opened.talk.recordings_of([entry]).get(entry.id):
            self._offer(entry, stored)
            opened.panel_variables |= dict.fromkeys(_variables_set_by(stored), entry)
        self._tell_status()

    def _send(self, page: Page, opened: OpenTalk, entries: Sequence[TalkEntry]) -> None:
        """Send a page the last of `entries`, with their buttons, and say whether there are more.

        Any variable that they set and this kernel lacks is noted as a panel variable.
        """
        latest = entries[-_ENTRIES_PER_MESSAGE:]
        shown = [
            {"id": each.id, "source": each.source, "outputs": _outputs_of(each)} for each in latest
        ]
        self.front_end.channel.tell(page, "talk", entries=shown, more=len(entries) > len(latest))
        recordings = opened.talk.recordings_of(latest)
        for entry in latest:
            if entry.id not in recordings:
                continue
            stored = recordings[entry.id]
            self._offer(entry, stored)
            if variables := _variables_set_by(stored):
                namespace = self.app.live_kernel.variables.namespace
                lost_in_a_restart = set(variables) - namespace.keys()
                opened.panel_variables |= dict.fromkeys(lost_in_a_restart, entry)

    def _offer(self, entry: TalkEntry, stored: Stored) -> None:
        """Show the buttons that move an entry into the notebook, or remove them if it is undone."""
        presence = self.front_end.presence
        place = (self.notebook, entry.id)
        if stored.recording.undone:
            presence.withdraw(KEEP, *place)
            presence.withdraw(MAKE_A_CELL, *place)
            return
        if _python_of(stored):
            presence.add_offer(place, MAKE_A_CELL, partial(self._make_a_cell, entry))
        presence.add_offer(place, KEEP, partial(self._keep, entry))

    def _stored(self, entry: TalkEntry) -> Stored | None:
        """Read an entry's recording. Returns None if it has none."""
        return self._opened.talk.recordings_of([entry]).get(entry.id) if self._opened else None

    def _keep(self, entry: TalkEntry, page: Page) -> None:
        """Have the page add an entry as a prompt cell, whose first run reuses its recording.

        It goes below `entry.after`, which was the notebook's last cell when the entry was asked.
        """
        if stored := self._stored(entry):
            cell = str(uuid.uuid4())
            self.app.reruns.request((self.notebook, cell), RerunRequest(adopts=stored))
            self._forget_variables_of(entry)
            self.front_end.channel.tell(
                page, "keep", cell=cell, source=entry.source, after=entry.after or ""
            )

    def _make_a_cell(self, entry: TalkEntry, page: Page) -> None:
        """Insert an entry's Python as a cell, above the first cell that needs its variables.

        The cell is not run, since the panel has already run that code.
        """
        if not (stored := self._stored(entry)):
            return
        try:
            cells = cells_of(self.front_end.channel.ask(page, "look"))  # The notebook as it is now.
        except PageError:
            return
        last_cell_when_asked = entry.after or ""
        after = _cell_to_follow(cells, set(stored.recording.bound), default=last_cell_when_asked)
        content = {"id": str(uuid.uuid4()), "cell_type": "code", "source": _python_of(stored)}
        self.front_end.channel.change(page, "insert", after=after, content=content)
        self.front_end.channel.tell(page, "reveal", cell=content["id"])
        self.front_end.presence.withdraw(MAKE_A_CELL, self.notebook, entry.id)
        self._forget_variables_of(entry)

    def _forget_variables_of(self, entry: TalkEntry) -> None:
        """Stop tracking the variables that this entry's Python set."""
        if opened := self._opened:
            opened.panel_variables = {
                name: setter
                for name, setter in opened.panel_variables.items()
                if setter.id != entry.id
            }

    def _tell_status(self) -> None:
        """Send the notebook's pages the agent, model, approval mode, cost and any advice."""
        if not (opened := self._opened):
            return
        conversation = self._conversation
        agents_model = conversation.agent.describe().abilities.model
        model = conversation.model or self.app.settings.model
        if not model and agents_model:
            model = agents_model.full_name
        facts = [conversation.agent.kind, model or "no model"]
        with suppress(UsageError):  # A turn says what is wrong with the setting.
            facts.append(f"approval: {self.app.settings.approve_mode(flag=None)}")
        facts.append(cost_so_far(conversation.spent))
        why_talk_is_unsaved = opened.talk.problem
        advice = opened.advice or why_talk_is_unsaved
        channel = self.front_end.channel
        for page in channel.pages(self.notebook):
            channel.tell(page, "status", facts=facts, problem=opened.lacks, advice=advice)


def _cell_to_follow(cells: list[Cell], variables: set[str], default: str) -> str | None:
    """The id of the cell just above the first that needs one of `variables`.

    None means the top of the notebook. If no cell needs them, this is `default`.
    """
    needing = first_to_need(cells, variables).values()
    if not needing:
        return default
    first = min(map(cells.index, needing))
    return cells[first - 1].id if first > 0 else None


def cost_so_far(spent: Sequence[Usage]) -> str:
    """Word the total cost for the status line. It says "at least" if a part is unknown."""
    total = sum(spent, Usage()).dollars
    if total is None:
        return dollars(total)
    is_partial = any(each.dollars is None for each in spent)
    return f"{'at least ' if is_partial else ''}{dollars(total)} so far"


def warning_of_panel_python(conversation: Conversation, workspace: Workspace) -> Notice | None:
    """Make a warning if cells need variables that the panel's latest turn set with Python.

    The panel's turns are not in the notebook, so Run All would not set those variables.
    """
    past = conversation.latest
    if not past or not any(isinstance(call.action, RunsPython) for call in past.turn.tool_calls):
        return None
    needed = workspace.first_to_need(past.variables)
    if not needed:
        return None
    uses = some_of(f"{cell} needs `{name}`" for name, cell in sorted(needed.items()))
    return Notice(f"Run All will not repeat this Python, and {uses}.", "warning")


def _variables_set_by(stored: Stored) -> list[str]:
    """List the variables that a turn set, if it ran Python outside cells and is not undone."""
    if _python_of(stored) and not stored.recording.undone:
        return list(stored.recording.bound)
    return []


def _python_of(stored: Stored) -> str:
    """Join the Python that a turn ran outside cells. It is empty if no variable changed."""
    recording = stored.recording
    calls = [call for at, call in recording.calls.items() if at not in recording.cell_runs]
    succeeded = [call.action for call in calls if call.status == "done"]
    code = [action.code.strip() for action in succeeded if isinstance(action, RunsPython)]
    return "\n\n".join(code) if recording.bound or recording.mutated else ""


def _outputs_of(entry: TalkEntry) -> list[dict[str, Any]]:
    """Render an entry as notebook outputs, which the panel draws as a cell would."""
    if entry.turn is None:
        bundles = [{"text/plain": "A new conversation began here."}]
    else:
        try:
            turn = entry.shown()
            bundles = [saved_forms(turn, show_error=True), *charts_of(turn)]
        except ValueError:
            bundles = [{"text/plain": "This turn's file is damaged."}]
    return [{"output_type": "display_data", "data": each, "metadata": {}} for each in bundles]
