"""Subcommands that control a conversation and its agent."""

from ...agent.models import NO_MODEL, find_model
from ...agent.session import AgentSession
from ...client.turn import Turn
from ...display.reports import Report
from ...errors import SetupError, UsageError, suggest
from ...jobs.job import Job
from ...text import dollars
from ..arguments import THINKING_LEVELS
from ..chat import Chat
from .call import Call


def status(call: Call) -> None:
    notebook = call.notebook
    rows = [
        _status_row(conversation, notebook.profile(conversation).model)
        for conversation in notebook.conversations.values()
    ]
    report = Report().table(["Conversation", "Model", "Turns", "Agent"], rows)
    approve = notebook.settings.approve_mode(None)
    replay = notebook.settings.replay_mode()
    folder = notebook.profile(call.conversation).folder
    report.say(f"Approval: {approve} · replay: {replay} · folder: {folder}")
    if rights := ", ".join(sorted(notebook.consents.rights)):
        report.say(f"Always allowed: {rights}. `%auggie revoke` takes that back.")
    call.show(report)


def revoke(call: Call) -> None:
    rights = call.notebook.consents.rights
    chosen = {right for right in rights if call.text in ("", "all", right, right.split()[0])}
    if not chosen and call.text not in ("", "all"):
        raise UsageError(f"{call.text} is not always allowed. `%auggie status` lists what is.")
    rights -= chosen
    call.say(
        f"The agent will ask again for: {', '.join(sorted(chosen))}."
        if chosen
        else "Nothing is always allowed."
    )


def undo(call: Call) -> None:
    if call.conversation.queue.jobs and any(
        job.in_background for job in call.conversation.queue.jobs
    ):
        raise UsageError("A turn is still running. Wait for it, or stop it with `%auggie abort`.")
    undone = call.notebook.runner.perform(call.conversation, call.conversation.undo, "Undoing")
    if call.notebook.actions:
        call.notebook.actions.withdraw_undo()
    call.say("\n".join(["Undid the last turn. The agent no longer remembers it.", *undone.lines()]))


def _status_row(conversation: Chat, chosen: str) -> list[object]:
    supervisor = conversation.agent.supervisor
    file = conversation.agent.file
    state = "starting" if supervisor.starting else "not running"
    if agent := supervisor.ready:
        state = f"{'busy' if conversation.queue.jobs else 'idle'}, process {agent.process.pid}"
    state += (
        f", {len(conversation.queue.jobs) - 1} waiting" if len(conversation.queue.jobs) > 1 else ""
    )
    running = supervisor.agent and supervisor.agent.model and supervisor.agent.model.full_name
    title = f" ({file.title})" if file.title not in (None, conversation.name) else ""
    return [
        conversation.name + title,
        chosen or running or "none yet",
        len(conversation.history.turns),
        state,
    ]


def model(call: Call) -> None:
    agent = call.agent()
    if not agent.models:
        raise SetupError(NO_MODEL)
    now = call.conversation.model or (agent.model.full_name if agent.model else "")
    names = sorted((each.full_name for each in agent.models), key=lambda name: name != now)
    if typed := call.text or call.pick("Model", names):
        call.conversation.model = find_model(agent.models, typed).full_name
        call.notebook.prestart(call.conversation)
        call.say(f"The model is now {call.conversation.model}.")


def thinking(call: Call) -> None:
    level = call.text.lower() or call.pick("Thinking level", THINKING_LEVELS)
    if level and level not in THINKING_LEVELS:
        hint = suggest(level, THINKING_LEVELS)
        raise UsageError(f"The levels are {', '.join(THINKING_LEVELS)}.{hint}")
    if level:
        call.conversation.thinking = level
        call.notebook.prestart(call.conversation)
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
    def work(job: Job, agent: AgentSession) -> float | None:
        call.conversation.history.told = {}
        return agent.compact(job, call.text)

    if call.notebook.settings.replay_mode() == "only":
        call.say("Not compacted: COSMOS_REPLAY=only never calls a model.")
        return
    call.say(f"Compacted the conversation ({dollars(call.with_agent(work))}).")


def new(call: Call) -> None:
    call.start_afresh()
    call.say("The next turn starts a new conversation.")


def name(call: Call) -> None:
    agent = call.conversation.agent
    title = call.text.strip("\"'")
    if not title:
        raise UsageError("Give the name, as in `%auggie name churn analysis`.")
    agent.file.title = title
    if agent.supervisor.ready or agent.file.path:
        call.with_agent(lambda job, _: agent.rename(job))
    call.say(f"The conversation is now called {title}.")


def steer(call: Call) -> None:
    if not call.text:
        raise UsageError("Give the message, as in `%auggie steer use the 2025 data`.")
    if not (jobs := list(call.conversation.queue.jobs)):
        raise UsageError("No turn is running, so there is nothing to steer. Use %%auggie.")
    jobs[0].steer(call.text)
    call.say("Passed to the running turn, whose output shows when the agent has read it.")


def abort(call: Call) -> None:
    jobs = list(call.conversation.queue.jobs)
    for job in reversed(jobs):
        job.cancel()
    if not jobs:
        call.conversation.agent.abort()
    call.notebook.runner.perform(call.conversation, lambda _: None)
    call.say("Stopped." if jobs else "No turn was running.")


def restart(call: Call) -> None:
    call.conversation.close()
    agent = call.with_agent(lambda _, agent: agent.process)
    call.say(f"The agent restarted as process {agent.process.pid}, on the same conversation.")


def logs(call: Call) -> None:
    agent = call.conversation.agent.supervisor.agent
    log = "\n".join(
        filter(
            None,
            [
                call.conversation.agent.supervisor.bridge_problem,
                agent.process.stderr if agent else "",
            ],
        )
    )
    call.show(Report().code(call.masker(log)) if log else Report().say("The log is empty."))


def code(call: Call) -> None:
    turn = call.conversation.last or Turn()
    ran = [c for c in turn.tool_calls if c.name == "python" and c.status == "done"]
    if not ran:
        raise UsageError("The last turn ran no Python successfully, so there is no code to keep.")
    source = "\n\n".join(str(each.arguments.get("code")).strip() for each in ran)
    call.notebook.shell.set_next_input(source)
    call.show(Report().code(source, "python"))


def sent(call: Call) -> None:
    turns = call.conversation.history.turns
    if not turns:
        raise UsageError("This conversation has no turn yet, so nothing has been sent.")
    report = Report()
    for past in turns if call.flags.all else turns[-1:]:
        reads = [each for each in past.turn.tool_calls if each.name == "read_cells"]
        report.say(f"With the prompt: {call.masker(past.prompt)}")
        report.code(past.turn.context or "Nothing of the notebook.").pictures(
            past.turn.context_images
        )
        for read in reads:
            report.code(read.output).pictures(read.images)
    call.show(report)
