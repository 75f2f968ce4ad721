"""Tab completion for subcommands, flags, models and the agent's /commands."""

from typing import Any

from IPython.core import completer
from IPython.core.getipython import get_ipython

from ..app.flags import THINKING_LEVELS, cell_parser
from ..modes import APPROVE_MODES, TOOL_SETS


def complete(context: "completer.CompletionContext") -> Any:
    line = context.text_until_cursor
    words = line.split()
    typed = words.pop() if words and not line[-1].isspace() else ""
    in_prompt = context.full_text.lstrip().startswith("%%auggie") and context.cursor_line > 0
    options = _options(words, typed, in_prompt)
    matches = [
        completer.SimpleCompletion(each, type="param") for each in options if each.startswith(typed)
    ]
    return {"completions": matches, "suppress": bool(matches), "matched_fragment": typed}


def matchers() -> list[Any]:
    """IPython 7 has no way to complete a cell's lines."""
    decorator = getattr(completer, "context_matcher", None)
    return [decorator(priority=100)(complete)] if decorator else []


def _options(words: list[str], typed: str, in_prompt: bool) -> list[str]:
    if in_prompt:
        return _known("commands") if not words and typed.startswith("/") else []
    if not words or words[0] not in ("%auggie", "%%auggie"):
        return []
    from .subcommands import SUBCOMMANDS

    if words == ["%auggie"]:
        return list(SUBCOMMANDS)
    match words[-1].removeprefix("--"):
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
    return SUBCOMMANDS[words[1]].parser.flags if words[1] in SUBCOMMANDS else []


def _known(kind: str) -> list[str]:
    """Only what has already been learnt: completion never waits for the agent."""
    from ..agents.keys import KEY_VARIABLES
    from ..agents.optional import LogsIn

    magics = get_ipython().magics_manager.registry.get("AuggieMagics")  # type: ignore[union-attr]
    conversations = magics.started.conversations if magics and magics.started else {}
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
