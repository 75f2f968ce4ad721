"""Whether a recorded turn can be frozen, and its words."""

from ..display.math import in_jupyters_markdown
from ..recordings.recording import Recording
from ..recordings.rule import AskAgain, Circumstances, rule
from ..text import fenced, neutralised
from ..turns.turn import Proposal, Text
from .values import NotFrozen


def check_it_can_be_kept(recording: Recording, *, binds: bool) -> None:
    """A frozen notebook is one that only ever replays."""
    ruling = rule(recording, Circumstances("only", binds))
    if isinstance(ruling, AskAgain):
        raise NotFrozen(ruling.reason)


def markdown_of(prompt: str, recording: Recording | None) -> str:
    parts = ["\n".join(f"> {line}" for line in neutralised(prompt).replace("$`", "`").split("\n"))]
    for block in recording.blocks if recording else ():
        if isinstance(block, Text) and block.kind == "text":
            parts.append(neutralised(block.text))
        elif isinstance(block, Proposal):
            parts.append(neutralised(fenced(block.code, block.language)))
    if recording:
        parts.append(neutralised(f"*Answered by {recording.model} on {recording.recorded[:10]}.*"))
    return "\n\n".join(map(in_jupyters_markdown, parts))
