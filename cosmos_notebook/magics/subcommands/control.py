"""Subcommands that control a conversation and its agent."""

from functools import partial

from ...agents.discovery import refreshed
from ...agents.interface import Description
from ...agents.models import NO_MODEL, find_model
from ...agents.optional import Compacts, KeepsSessions
from ...agents.servers import Server
from ...app.flags import THINKING_LEVELS
from ...conversation.conversation import Conversation
from ...display.reports import Report
from ...errors import SetupError, UsageError, suggest
from ...jobs.job import Job
from ...text import dollars
from ...turns.actions import ReadsCells, RunsPython
from ...turns.turn import Turn
from ...turns.usage import Usage
from .declaring import Addresses, Flag, subcommand
from .invocation import Invocation


@subcommand("Show each conversation, its model and its agent. This is the default.")
def status(call: Invocation) -> None:
    app = call.app
    rows = [
        _status_row(conversation, app.profile(conversation).model)
        for conversation in app.conversations.values()
    ]
    report = Report().table(["Conversation", "Model", "Turns", "Agent"], rows)
    approve = app.settings.approve_mode(flag=None)
    replay = app.settings.replay_mode()
    folder = app.profile(call.conversation).folder
    report.say(f"Approval: {approve} · replay: {replay} · folder: {folder}")
    if rights := ", ".join(sorted(app.consents.rights)):
        report.say(f"Always allowed: {rights}. `%auggie revoke` takes that back.")
    call.show(report)


@subcommand("Ask again for a tool that is always allowed, or with no name for all.", words="TOOL")
def revoke(call: Invocation) -> None:
    rights = call.app.consents.rights  # What the user has chosen to allow always.
    if call.text in ("", "all"):
        chosen = set(rights)
    else:  # A right is named in full, or by its first word, which is the tool.
        chosen = {right for right in rights if call.text in (right, right.split()[0])}
        if not chosen:
            raise UsageError(f"{call.text} is not always allowed. `%auggie status` lists what is.")
    call.app.consents.revoke(chosen)
    if chosen:
        call.say(f"The agent will ask again for: {', '.join(sorted(chosen))}.")
    else:
        call.say("Nothing is always allowed.")


def _status_row(conversation: Conversation, chosen_model: str) -> list[object]:
    """Return a conversation's name, model, number of turns and the state of its agent."""
    agent = conversation.agent.describe()
    jobs = len(conversation.queue.jobs)  # The running one, and those that wait.
    state: str = agent.state
    if agent.state == "running":
        state = f"{'busy' if jobs else 'idle'}, process {agent.process_id}"
    if jobs > 1:
        state += f", {jobs - 1} waiting"
    name = conversation.name
    if isinstance(conversation.agent, KeepsSessions):
        title = conversation.agent.place().title  # As `%auggie name` sets it.
        if title not in (None, name):
            name += f" ({title})"
    return [name, chosen_model or _model_of(agent) or "none yet", len(conversation.turns), state]


def _model_of(agent: Description) -> str:
    return agent.abilities.model.full_name if agent.abilities.model else ""


@subcommand(
    "Choose the conversation's model, by name or from a list.",
    words="NAME",
    may_open=True,
    sets_up_a_model=True,
)
def model(call: Invocation) -> None:
    if call.app.servers:
        _refresh_servers(call)
    agent = call.describe_agent()
    if not agent.models:
        raise SetupError(NO_MODEL)
    in_use = call.conversation.model or _model_of(agent)
    # The model in use comes first, and the others keep their order.
    names = sorted((each.full_name for each in agent.models), key=lambda name: name != in_use)
    typed = call.text or call.pick("Model", names)
    if typed:
        call.conversation.model = find_model(agent.models, typed).full_name
        call.app.prestart(call.conversation)
        call.say(f"The model is now {call.conversation.model}.")


def _refresh_servers(call: Invocation) -> None:
    """Ask each connected server again for its models, and report any that fails."""
    servers = call.app.servers
    in_use = call.app.profile(call.conversation).model  # It stays first in its server's list.

    def refresh(server: Server) -> Server:
        # "Aside" is outside the conversation's queue, so this waits for no background turn.
        return call.perform_aside(
            lambda _: refreshed(server, in_use), doing="Asking the server for its models"
        )

    for server in list(servers.values()):
        try:
            servers[server.name] = refresh(server)
        except SetupError as problem:  # The other providers' models can still be chosen.
            call.say(str(problem))


@subcommand(
    "Choose the conversation's thinking level.", words="LEVEL", may_open=True, sets_up_a_model=True
)
def thinking(call: Invocation) -> None:
    level = call.text.lower() or call.pick("Thinking level", THINKING_LEVELS)
    if not level:
        return
    if level not in THINKING_LEVELS:
        hint = suggest(level, THINKING_LEVELS)
        raise UsageError(f"The levels are {', '.join(THINKING_LEVELS)}.{hint}")
    call.conversation.thinking = level
    call.app.prestart(call.conversation)
    call.say(f"The thinking level is now {level}, or the nearest that the model has.")


@subcommand("List the agent's own /commands, skills and templates.")
def commands(call: Invocation) -> None:
    rows = [(f"/{c.name}", c.source, c.description) for c in call.describe_agent().commands]
    if rows:
        call.show(Report().table(["Command", "From", "What it does"], rows))
    else:
        call.say("The agent has listed no commands, skills or templates so far.")


@subcommand(
    "Replace the older part of the conversation with a summary.",
    words="INSTRUCTIONS",
    free_text=True,
)
def compact(call: Invocation) -> None:
    agent = call.agent_that(
        Compacts, lacks="cannot compact a conversation. `%auggie new` starts another"
    )
    if call.conversation.is_just_compacted:
        call.say("The conversation is already compacted up to here.")
        return
    if call.app.settings.replay_mode() == "only":
        call.say("Not compacted: COSMOS_REPLAY=only never calls a model.")
        return

    def compact_and_get_cost(job: Job) -> float | None:
        compaction, usage = agent.compact(job, call.text)
        call.conversation.note_compaction(compaction, usage or Usage())
        return usage.dollars if usage else None

    cost = call.perform_with_agent(compact_and_get_cost)
    call.say(f"Compacted the conversation ({dollars(cost)}).")


@subcommand("Start an empty conversation.", may_open=True)
def new(call: Invocation) -> None:
    call.perform(lambda _: call.conversation.start_afresh())
    call.app.end_talk(call.conversation)  # In the side panel's history too.
    call.say("The next turn starts a new conversation.")


@subcommand("Name the conversation.", words="NAME", free_text=True, may_open=True)
def name(call: Invocation) -> None:
    title = call.text.strip("\"'")
    if not title:
        raise UsageError("Give the name, as in `%auggie name churn analysis`.")
    sessions = call.sessions
    rename = partial(sessions.rename, title=title)
    if sessions.place().path:  # With no session file yet, the agent need not be started.
        call.perform_with_agent(rename)
    else:
        call.perform(rename)
    call.say(f"The conversation is now called {title}.")


@subcommand(
    "Send a message to the running turn.",
    words="MESSAGE",
    free_text=True,
    addresses=Addresses.RUNNING,
)
def steer(call: Invocation) -> None:
    if not call.text:
        raise UsageError("Give the message, as in `%auggie steer use the 2025 data`.")
    jobs = list(call.conversation.queue.jobs)
    if not jobs:
        raise UsageError("No turn is running, so there is nothing to steer. Use %%auggie.")
    running = jobs[0]
    running.steer(call.text)
    call.say("Passed to the running turn, whose output shows when the agent has read it.")


@subcommand("Stop the running turn, and those that wait for it.", addresses=Addresses.RUNNING)
def abort(call: Invocation) -> None:
    jobs = list(call.conversation.queue.jobs)
    for job in reversed(jobs):  # Last first, so that none starts as the one before it stops.
        job.cancel()
    if not jobs:
        call.conversation.agent.abort()  # `auggie.client` can set it to work without a job.
    call.perform(lambda _: None)  # An empty job, to wait until the others have ended.
    call.say("Stopped." if jobs else "No turn was running.")


@subcommand("Start a new agent process on the same conversation.")
def restart(call: Invocation) -> None:
    call.conversation.close()  # Ends the agent's process, and keeps the history.
    process = call.perform_with_agent(lambda _: call.conversation.agent.describe().process_id)
    call.say(f"The agent restarted as process {process}, on the same conversation.")


@subcommand("Show the end of the agent's log.")
def logs(call: Invocation) -> None:
    log = call.conversation.agent.describe().log
    call.show(Report().code(call.masker(log)) if log else Report().say("The log is empty."))


@subcommand("Put the last turn's successful Python into a new cell.", addresses=Addresses.LATEST)
def code(call: Invocation) -> None:
    turn = call.conversation.last or Turn()
    succeeded = [each.action for each in turn.tool_calls if each.status == "done"]
    ran = [action.code.strip() for action in succeeded if isinstance(action, RunsPython)]
    if not ran:
        raise UsageError("The last turn ran no Python successfully, so there is no code to keep.")
    source = "\n\n".join(ran)
    call.app.shell.set_next_input(source)
    call.show(Report().code(source, "python"))


@subcommand(
    "Show what the last turn was sent of the notebook.",
    flags=[Flag("--all", "For every turn of the conversation.")],
    addresses=Addresses.LATEST,
)
def sent(call: Invocation) -> None:
    turns = call.conversation.turns
    if not turns:
        raise UsageError("This conversation has no turn yet, so nothing has been sent.")
    report = Report()
    if not call.flags.all:
        turns = turns[-1:]
    for past in turns:
        reads = [each for each in past.turn.tool_calls if isinstance(each.action, ReadsCells)]
        report.say(f"With the prompt: {call.masker(past.prompt)}")
        report.code(past.turn.context or "Nothing of the notebook.")
        report.pictures(past.turn.context_images)
        for read in reads:
            report.code(read.output).pictures(read.images)
    call.show(report)
