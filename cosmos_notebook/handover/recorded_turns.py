"""Whether a recorded turn can be frozen, and its words."""

from ..display.math import in_jupyters_markdown
from ..recordings.recording import Recording
from ..recordings.rule import AskAgain, Circumstances, rule
from ..text import fenced, neutralised
from ..turns.turn import Proposal, Text
from .values import NotFrozen


def check_it_can_be_kept(recording: Recording, *, binds: bool) -> None:
    """Raise NotFrozen if the replay rule would ask this turn again.

    A frozen notebook only ever replays, so it goes by the rule for that mode. `binds` says that the
    answer flows into code.
    """
    ruling = rule(recording, Circumstances("only", binds))
    if isinstance(ruling, AskAgain):
        raise NotFrozen(ruling.reason)


def markdown_of(prompt: str, recording: Recording | None) -> str:
    """Return the prompt as a quotation, and then any recorded words, proposed cells and model."""
    prompt_lines = neutralised(prompt).replace("$`", "`").split("\n")
    parts = ["\n".join(f"> {line}" for line in prompt_lines)]
    if recording:
        for block in recording.blocks:
            if isinstance(block, Text) and block.kind == "text":
                parts.append(neutralised(block.text))
            elif isinstance(block, Proposal):
                parts.append(neutralised(fenced(block.code, block.language)))
        parts.append(neutralised(f"*Answered by {recording.model} on {recording.recorded[:10]}.*"))
    return "\n\n".join(map(in_jupyters_markdown, parts))
