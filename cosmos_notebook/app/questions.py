"""Makes a Question, and its workspace, of a prompt, its flags and the settings."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..agents.profile import Profile
from ..conversation.conversation import MAIN, Conversation
from ..conversation.question import MAX_PROMPT, Question, tidy_prompt
from ..errors import UsageError
from ..modes import TOOL_SETS, checked_mode
from ..recordings.store import RecordingStore
from ..tools.workspace import Origin, Workspace
from .app import App
from .flags import THINKING_LEVELS, amount
from .workspaces.notebook import NotebookWorkspace
from .workspaces.script import ScriptWorkspace


@dataclass(frozen=True)
class Flags:
    """The options given to `%%auggie` or to `ask`. None leaves one to the settings."""

    returns: Any = None  # The type that the answer must have.
    output: str | None = None  # The variable for the answer.
    images: Sequence[Any] = ()
    model: str | None = None
    thinking: str | None = None
    approve: str | None = None
    tools: str | None = None
    max_cost: float | None = None
    fresh: bool = False  # Ask the model, even if the turn could replay.
    rerun: bool = False  # A replay also runs the Python that changed files or ran programs.
    append: bool = False  # Keep the cell's earlier turns when it runs again.
    background: bool = False
    binds: bool = True  # The answer flows into code, and is not only read.
    line: str | None = None  # The flags as typed after `%%auggie`. None for a call of `ask`.


def question_of(app: App, conversation: Conversation, prompt: str, flags: Flags) -> Question:
    """Check the prompt and flags, and fill in from the settings what the flags leave open."""
    _check(prompt, flags)
    settings = app.settings
    tools = checked_mode(flags.tools or settings.tools or "", TOOL_SETS, "tools")
    replay = settings.replay_mode()
    # These are part of a recording's key, so one that is at its default is left out below.
    options = {
        "model": flags.model,
        "thinking": flags.thinking,
        "tools": tools if flags.tools and tools != "all" else None,
        "session": conversation.name if conversation.name != MAIN else None,
        "scripted": app.on_stand_in(conversation, flags.model),  # An example's model would answer.
    }
    return Question(
        tidy_prompt(prompt),
        app.profile(conversation, flags.model, flags.thinking),
        returns=flags.returns,
        options={name: value for name, value in options.items() if value},
        approve=settings.approve_mode(flags.approve),
        tools=tools,
        max_cost=settings.max_cost if flags.max_cost is None else _dollars(flags.max_cost),
        silence_limit=settings.silence_limit,
        replay=replay,
        store=None if replay == "off" else RecordingStore(app.folder),
        fresh=flags.fresh,
        with_side_effects=flags.rerun,
        binds=flags.binds,
        origin=_origin(app),
        append=flags.append,
        # In the background, the variable gets a Handle from the cell, and not the answer.
        output=None if flags.background else flags.output,
    )


def workspace_for(app: App, profile: Profile, prompt: str = "") -> Workspace:
    """Make the workspace for one turn: a notebook's, or a script's if there is no notebook."""
    mask = app.masker(profile)
    if not app.front_end:
        return ScriptWorkspace(app.live_kernel, mask)
    settings = app.settings
    budget = 0  # The characters of the notebook that the model may be sent.
    if settings.context:  # A small model's whole context must not go on the notebook.
        # The window is in tokens, of several characters each, so this is well under half of it.
        budget = min(settings.context_budget, _context_window(profile) // 2)
    return NotebookWorkspace(
        app.live_kernel, app.document(), prompt, budget=budget, mask=mask, history=app.history
    )


def _check(prompt: str, flags: Flags) -> None:
    if not isinstance(prompt, str) or not prompt.strip():
        raise UsageError("The prompt is empty. Write it on the lines below %%auggie.")
    if len(prompt) > MAX_PROMPT:
        raise UsageError(f"The prompt is over {MAX_PROMPT:,} characters. Put the text in a file.")
    if flags.thinking and flags.thinking not in THINKING_LEVELS:
        raise UsageError(f"thinking must be one of: {', '.join(THINKING_LEVELS)}.")


def _dollars(limit: object) -> float:
    try:
        return amount(limit)
    except ValueError:
        raise UsageError(f"max_cost is {limit!r}. Give dollars, such as 0.50.") from None


def _origin(app: App) -> Origin:
    """Identify the execution of the cell that is asking. For a script, the origin is empty."""
    if not app.cell_log:
        return Origin()
    run = app.cell_log.run
    cell_id = run.id if app.screen.place else None  # Some front ends give cells no ids.
    return Origin(cell=cell_id, source=run.source, execution=run.execution)


def _context_window(profile: Profile) -> int:
    """The model's context in tokens, if it is on a connected server. Else there is no limit."""
    windows = {
        (server.name, model.id): model.window
        for server in profile.servers
        for model in server.models
    }
    for (server_name, model_id), window in windows.items():
        if profile.model in (f"{server_name}/{model_id}", model_id):
            return window
    return sys.maxsize
