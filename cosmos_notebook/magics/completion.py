"""Tab completion for subcommands, flags, models and the agent's /commands."""

from typing import Any

from IPython.core import completer
from IPython.core.getipython import get_ipython

from ..app.flags import THINKING_LEVELS, cell_parser
from ..modes import APPROVE_MODES, TOOL_SETS


def complete(context: "completer.CompletionContext") -> Any:
    """Give IPython the completions at the cursor. If we have any, its own are suppressed."""
    line = context.text_until_cursor
    words = line.split()
    is_in_a_word = words and not line[-1].isspace()
    typed = words.pop() if is_in_a_word else ""
    in_prompt = context.full_text.lstrip().startswith("%%auggie") and context.cursor_line > 0
    options = _options(words, typed, in_prompt=in_prompt)
    matches = [
        completer.SimpleCompletion(each, type="param") for each in options if each.startswith(typed)
    ]
    return {"completions": matches, "suppress": bool(matches), "matched_fragment": typed}


def matchers() -> list[Any]:
    """Return the matchers to register. IPython 7 gets none: it cannot complete a cell's lines."""
    decorator = getattr(completer, "context_matcher", None)
    return [decorator(priority=100)(complete)] if decorator else []


def _options(words: list[str], typed: str, *, in_prompt: bool) -> list[str]:
    """List what could follow `words`, the finished words of the line.

    `typed` is the start of the next word. `in_prompt` is true in the body of a `%%auggie` cell.
    """
    if in_prompt:
        is_a_slash_command = not words and typed.startswith("/")
        return _known("commands") if is_a_slash_command else []
    if not words or words[0] not in ("%auggie", "%%auggie"):
        return []
    from .subcommands import SUBCOMMANDS

    if words == ["%auggie"]:
        return list(SUBCOMMANDS)
    match words[-1].removeprefix("--"):  # A flag or a subcommand, whose value comes next.
        case "model" | "session" | "login" as kind if not typed.startswith("-"):
            return _known(kind)
        case "thinking":
            return list(THINKING_LEVELS)
        case "approve":
            return list(APPROVE_MODES)
        case "tools":
            return list(TOOL_SETS)
        case "-o" | "as" | "image" | "mongo":
            return []  # Python's own completion knows these best.
    if words[0] == "%%auggie":
        return cell_parser().flags
    command = SUBCOMMANDS.get(words[1])
    return command.parser.flags if command else []


def _known(kind: str) -> list[str]:
    """List the known providers ("login"), conversations ("session"), models or commands.

    It uses only what the agents have already said, so completion never waits for one.
    """
    from ..agents.keys import KEY_VARIABLES
    from ..agents.optional import LogsIn

    magics = get_ipython().magics_manager.registry.get("AuggieMagics")  # type: ignore[union-attr]
    app = magics.started if magics else None  # None until the extension is first used.
    conversations = app.conversations if app else {}
    agents = [conversation.agent for conversation in conversations.values()]
    described = [agent.describe() for agent in agents]
    providers = [name for each in agents if isinstance(each, LogsIn) for name in each.providers()]
    known = {
        "login": [*KEY_VARIABLES, *providers],
        "session": list(conversations),
        "model": [model.full_name for agent in described for model in agent.models],
        "commands": [f"/{each.name}" for agent in described for each in agent.commands],
    }
    return list(dict.fromkeys(known[kind]))
