"""Subcommands that control a conversation and its agent."""

from __future__ import annotations

from ...agent.models import NO_MODEL, find_model
from ...agent.process import Agent
from ...client.turn import Turn
from ...conversation.history import History
from ...conversation.job import Job
from ...display.reports import Report
from ...errors import SetupError, UsageError, suggest
from ...sessions.secrets import mask_secrets
from ..arguments import THINKING_LEVELS
from ..notebook import MAIN, Seat
from .call import Call

_COMPACTION_DEADLINE = 900


def status(call: Call) -> None:
    notebook = call.notebook
    rows = [_status_row(seat, notebook.profile(seat).model) for seat in notebook.seats.values()]
    report = Report().table(["Conversation", "Model", "Turns", "Agent"], rows)
    approve, replay = notebook.settings.approve_mode(None), notebook.settings.replay_mode()
    folder = notebook.profile(call.seat).folder
    call.show(report.say(f"Approval: {approve} · replay: {replay} · folder: {folder}"))


def _status_row(seat: Seat, chosen: str) -> list[object]:
    slot, history = seat.link.slot, seat.link.history
    state = "starting" if slot.starting else "not running"
    if agent := slot.ready:
        state = f"{'busy' if seat.jobs else 'idle'}, process {agent.process.pid}"
    state += f", {len(seat.jobs) - 1} waiting" if len(seat.jobs) > 1 else ""
    running = slot.agent and slot.agent.model and slot.agent.model.full_name
    title = f" ({history.title})" if history.title not in (None, seat.name) else ""
    return [seat.name + title, chosen or running or "none yet", len(history.exchanges), state]


def model(call: Call) -> None:
    agent = call.agent()
    if not agent.models:
        raise SetupError(NO_MODEL)
    now = call.seat.model or (agent.model.full_name if agent.model else "")
    names = sorted((each.full_name for each in agent.models), key=lambda name: name != now)
    if typed := call.text or call.pick("Model", names):
        call.seat.model = find_model(agent.models, typed).full_name
        call.notebook.prestart(call.seat)
        call.say(f"The model is now {call.seat.model}.")


def thinking(call: Call) -> None:
    level = call.text.lower() or call.pick("Thinking level", THINKING_LEVELS)
    if level and level not in THINKING_LEVELS:
        hint = suggest(level, THINKING_LEVELS)
        raise UsageError(f"The levels are {', '.join(THINKING_LEVELS)}.{hint}")
    if level:
        call.seat.thinking = level
        call.notebook.prestart(call.seat)
        call.say(f"The thinking level is now {level}, or the nearest that the model has.")


def commands(call: Call) -> None:
    rows = [
        (f"/{c.name}", c.source or "", c.description or "") for c in call.agent().slash_commands
    ]
    if rows:
        call.show(Report().table(["Command", "From", "What it does"], rows))
    else:
        call.say("The agent has no commands, skills or templates.")


def compact(call: Call) -> None:
    def work(job: Job, agent: Agent) -> None:
        wire = {"type": "compact"} | ({"customInstructions": call.text} if call.text else {})
        try:
            job.wait(agent.connection.request(wire), _COMPACTION_DEADLINE)
        except BaseException:
            if job.cancelled:
                agent.close()  # pi 0.74.2 cannot abort a compaction.
            raise

    if call.notebook.settings.replay_mode() == "only":
        call.say("Not compacted: COSMOS_REPLAY=only never calls a model.")
        return
    call.with_agent(work, "Compacting the conversation")
    call.seat.link.history.variables_told = {}
    call.say("Compacted the conversation.")


def new(call: Call) -> None:
    history = History()
    history.title, history.agrees = None if call.seat.name == MAIN else call.seat.name, False
    call.notebook.perform(call.seat, lambda _: call.seat.continue_with(history))
    call.say("The next turn starts a new conversation.")


def name(call: Call) -> None:
    link, title = call.seat.link, call.text.strip("\"'")
    if not title:
        raise UsageError("Give the name, as in `%auggie name churn analysis`.")
    link.history.title = title
    if link.slot.ready:
        call.with_agent(lambda job, agent: link.command(job, agent, "set_session_name", name=title))
    call.say(f"The conversation is now called {title}.")


def steer(call: Call) -> None:
    if not call.text:
        raise UsageError("Give the message, as in `%auggie steer use the 2025 data`.")
    if not (jobs := list(call.seat.jobs)):
        raise UsageError("No turn is running, so there is nothing to steer. Use %%auggie.")
    jobs[0].steer(call.text)
    call.say("Passed to the running turn, whose output shows when the agent has read it.")


def abort(call: Call) -> None:
    jobs = list(call.seat.jobs)
    for job in reversed(jobs):
        job.cancel()
    if not jobs and (agent := call.seat.link.slot.ready):
        agent.connection.request({"type": "abort"})
    call.notebook.perform(call.seat, lambda _: None)
    call.say("Stopped." if jobs else "No turn was running.")


def restart(call: Call) -> None:
    call.seat.close()
    agent = call.with_agent(lambda _, agent: agent)
    call.say(f"The agent restarted as process {agent.process.pid}, on the same conversation.")


def logs(call: Call) -> None:
    agent = call.seat.link.slot.agent
    log = "\n".join(
        filter(None, [call.seat.link.slot.bridge_problem, agent.process.stderr if agent else ""])
    )
    call.show(Report().code(mask_secrets(log)) if log else Report().say("The log is empty."))


def code(call: Call) -> None:
    turn = call.seat.last or Turn()
    ran = [c for c in turn.tool_calls if c.name == "python" and c.status == "done"]
    if not ran:
        raise UsageError("The last turn ran no Python successfully, so there is no code to keep.")
    source = "\n\n".join(str(each.arguments.get("code")).strip() for each in ran)
    call.notebook.shell.set_next_input(source)
    call.show(Report().code(source, "python"))
