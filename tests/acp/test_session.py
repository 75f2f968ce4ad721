"""A session's choices, in memory."""

from concurrent.futures import Future

from cosmos_notebook.agents.acp.dialects import Dialect
from cosmos_notebook.agents.acp.session import AcpSession
from cosmos_notebook.jobs.job import Job
from cosmos_notebook.turns.turn import Turn


class Wire:
    def __init__(self):
        self.values = []

    def request(self, _method, **params):
        self.values.append(params["value"])
        reply = Future()
        reply.set_result({})
        return reply


def test_a_level_of_thinking_lasts_only_while_it_is_chosen():
    levels = [{"value": each} for each in ("low", "medium", "high")]
    option = {"id": "t", "category": "thought_level", "currentValue": "medium", "options": levels}
    wire = Wire()
    session = AcpSession(Dialect("acp", "An agent"), wire, {"configOptions": [option]}, None)
    for level in ("", "high", "high", "low", "", ""):
        session.choose(Job(Turn()), "", level)
    assert wire.values == ["high", "low", "medium"]
