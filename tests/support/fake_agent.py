"""An agent in memory whose tools are not pi's, and a user who answers dialogs from a list.

This file is all that the agent needs: it is what an adapter has to do.
"""

from concurrent.futures import Future
from itertools import count

from cosmos_notebook.agents.interface import Abilities, Description, TurnReport
from cosmos_notebook.agents.models import ModelInfo
from cosmos_notebook.errors import CosmosError
from cosmos_notebook.jobs.job import View
from cosmos_notebook.turns.actions import Other, Reads, RunsCommand, Writes
from cosmos_notebook.turns.paths import name_of, read_path
from cosmos_notebook.turns.transcript import Transcript, entries_of
from cosmos_notebook.turns.turn import Text, ToolCall

ABILITIES = Abilities(ModelInfo("fake", "model"))


class FakeAgent:
    """Each turn makes the calls in `plan`, and then says words that it has never said."""

    kind = "fake"
    _numbers = count()

    def __init__(self, _permits=None):
        self.plan = []
        self.prompts = []
        self.history = []

    def start(self, job, profile):
        self.folder = profile.folder
        return ABILITIES

    def describe(self):
        return Description("running", abilities=ABILITIES)

    def set_history(self, job, transcripts):
        self.history = [[speech.text for speech in each.retold()] for each in transcripts]

    def run(self, job, prompt, host):
        turn = job.turn
        self.prompts.append(prompt)
        failure = None
        try:
            while self.plan:
                self._call(job, prompt, host, *self.plan.pop(0))
            turn.text = f"Answer {next(self._numbers)}."
            turn.blocks.append(Text(turn.text))
            turn.status = "completed"
        except CosmosError as error:
            failure = error
            turn.status = "failed"
            turn.error = str(error)
        turn.model = "fake/model"
        turn.context = prompt.context
        return TurnReport(Transcript(entries_of([turn]), self.kind), failure)

    def _call(self, job, prompt, host, name, arguments):
        call = ToolCall(name, name, arguments, action=self._action_of(name, arguments))
        job.turn.blocks.append(call)
        permission = Future()
        host.permit(call, [], permission.set_result)
        if not job.wait(permission).allowed:
            return
        if name in [tool["name"] for tool in prompt.tools]:
            ran = Future()
            host.run(call, ran.set_result)
            job.wait(ran)
            return
        action = permission.result().change or call.action
        if isinstance(action, Reads):
            call.output = host.mask((self.folder / action.path).read_text())
        elif isinstance(action, Writes):
            (self.folder / action.path).write_text(action.content)
        call.status = "done"

    def _action_of(self, name, arguments):
        path = name_of(read_path(arguments.get("filePath", "."), self.folder), self.folder)
        if name == "View":
            return Reads(path)
        if name == "Write":
            return Writes(path, arguments["text"])
        return RunsCommand(arguments["line"]) if name == "Shell" else Other()

    def take_outside_turns(self):
        return []

    def messages_in(self, transcript):
        return []

    def prepare(self, profile):
        pass

    def begin_conversation(self, title):
        pass

    def abort(self):
        pass

    def close(self):
        pass


class User(View):
    attended = True

    def __init__(self, *replies):
        self.replies = list(replies)
        self.asked = []

    def open(self, dialog):
        self.asked.append(dialog)
        dialog.reply(self.replies.pop(0))
