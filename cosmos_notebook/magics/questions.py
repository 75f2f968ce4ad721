"""Makes a Question of a prompt, its flags and the settings."""

import sys
from typing import Any

from ..agent.launch import Profile
from ..conversation.conversation import MAIN
from ..conversation.question import MAX_PROMPT, Question, tidy_prompt
from ..errors import UsageError
from ..modes import TOOL_SETS, checked_mode
from ..recordings.store import RecordingStore
from ..tools.workspace import Origin
from ..workspace.notebook import NotebookWorkspace
from ..workspace.script import ScriptWorkspace
from .arguments import THINKING_LEVELS, amount
from .chat import Chat
from .notebook import Notebook


def question_of(notebook: Notebook, conversation: Chat, prompt: str, **given: Any) -> Question:
    """`given` has the flags or arguments, and None where the settings decide."""
    settings = notebook.settings
    model = given.pop("model")
    thinking = given.pop("thinking")
    if not isinstance(prompt, str) or not prompt.strip():
        raise UsageError("The prompt is empty. Write it on the lines below %%auggie.")
    if len(prompt) > MAX_PROMPT:
        raise UsageError(f"The prompt is over {MAX_PROMPT:,} characters. Put the text in a file.")
    if thinking and thinking not in THINKING_LEVELS:
        raise UsageError(f"thinking must be one of: {', '.join(THINKING_LEVELS)}.")
    question = Question(tidy_prompt(prompt), **given)
    question.profile = notebook.profile(conversation, model, thinking)
    question.approve = settings.approve_mode(given["approve"])
    question.replay = settings.replay_mode()
    question.tools = checked_mode(given.get("tools") or settings.tools or "", TOOL_SETS, "tools")
    question.store = None if question.replay == "off" else RecordingStore(notebook.folder)
    question.silence_limit = settings.silence_limit
    limit = question.max_cost
    try:
        question.max_cost = settings.max_cost if limit is None else amount(limit)
    except ValueError:
        raise UsageError(f"max_cost is {limit!r}. Give dollars, such as 0.50.") from None
    options = {
        "model": model,
        "thinking": thinking,
        "tools": given.get("tools") and question.tools != "all" and question.tools,
        "session": conversation.name != MAIN and conversation.name,
        "scripted": notebook.on_stand_in(conversation, model),
    }
    question.options = {name: value for name, value in options.items() if value}
    return question


def situate(notebook: Notebook, question: Question) -> None:
    """Give a question its cell and its workspace."""
    mask = notebook.masker(question.profile)
    if not notebook.front_end:
        question.workspace = ScriptWorkspace(notebook.live_kernel, mask)
        return
    run = notebook.front_end.log.run
    place = notebook.screen.place
    settings = notebook.settings
    budget = min(settings.context_budget, _window(question.profile) // 2) if settings.context else 0
    question.origin = Origin(place and place[1], run.source, run.mark)
    question.workspace = NotebookWorkspace(
        notebook.live_kernel, notebook.document(), question.prompt, budget, mask
    )


def _window(profile: Profile) -> int:
    """A small model's whole context must not go on the notebook."""
    served = {(s.name, m.id): m.window for s in profile.servers for m in s.models}
    chosen = (n for name, n in served.items() if profile.model in ("/".join(name), name[1]))
    return next(chosen, sys.maxsize)
