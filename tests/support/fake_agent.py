"""An Agent in memory, and a user who answers its dialogs from a list."""

from concurrent.futures import Future
from itertools import count

from cosmos_notebook.agent.calls import action_of
from cosmos_notebook.agent.interface import Abilities, Report
from cosmos_notebook.client.turn import Text, ToolCall
from cosmos_notebook.errors import CosmosError
from cosmos_notebook.jobs.job import View


class FakeAgent:
    """Each turn makes the calls in `plan`, and then says words that it has never said."""

    _numbers = count()

    def __init__(self):
        self.plan, self.prompts, self.history = [], [], []

    def start(self, job, profile):
        self.folder = profile.folder
        return Abilities("fake/model")

    def set_history(self, job, exchanges):
        self.history = [each.messages[0]["content"] for each in exchanges]

    def run(self, job, prompt, host):
        turn, report = job.turn, Report(briefed=True)
        self.prompts.append(prompt)
        plan, self.plan = self.plan, []
        try:
            for name, arguments in plan:
                turn.blocks.append(call := ToolCall(name, name, arguments))
                call.action = action_of(name, arguments, self.folder)
                host.permit(call, [], (permission := Future()).set_result)
                if job.wait(permission).allowed and name in [t["name"] for t in prompt.tools]:
                    host.run(call, (ran := Future()).set_result)
                    job.wait(ran)
                call.status = "done" if call.status == "running" else call.status
            turn.text, turn.status = f"Answer {next(self._numbers)}.", "completed"
            turn.blocks.append(Text(turn.text))
        except CosmosError as error:
            turn.status, turn.error = "failed", str(error)
        report.exchange.messages = [{"role": "user", "content": prompt.text}]
        return report

    def take_unseen(self):
        return []

    def close(self):
        pass


class User(View):
    attended = True

    def __init__(self, *replies):
        self.replies, self.asked = list(replies), []

    def open(self, dialog):
        self.asked.append(dialog)
        dialog.reply(self.replies.pop(0))
