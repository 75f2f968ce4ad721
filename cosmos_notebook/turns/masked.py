"""A turn as it may be saved."""

from dataclasses import replace

from ..masking.known import Masker
from .actions import (
    Action,
    ChangesCell,
    Edits,
    Replacement,
    RunsCommand,
    RunsPython,
    Searches,
    Writes,
)
from .turn import Block, Notice, Proposal, ShownValue, Text, ToolCall, Turn


def masked_turn(turn: Turn, mask: Masker) -> Turn:
    """Return a copy of a turn with no secret in what is shown of it."""
    return replace(
        turn,
        prompt=mask(turn.prompt),
        text=mask(turn.text),
        error=_masked_if_any(turn.error, mask),
        blocks=[masked_block(block, mask) for block in turn.blocks],
        panels={slot: mask(text) for slot, text in turn.panels.items()},
        footnotes=[type(note)(mask(note)) for note in turn.footnotes],  # An Aside stays an Aside.
        shown_value=masked_value(turn.shown_value, mask) if turn.shown_value else None,
    )


def masked_value(value: ShownValue, mask: Masker) -> ShownValue:
    """Return the value as it is if it holds no secret, or else as masked text with no HTML.

    Tags can part a secret from the name that gives it away, so masked HTML could still leak.
    """
    text = mask(value.text)
    has_secret = text != value.text or mask(value.html) != value.html
    return ShownValue(text) if has_secret else value


def masked_block(block: Block, mask: Masker) -> Block:
    """Return a copy of a block with its texts masked. A call's rich results stay as they are."""
    match block:
        case Text():
            return replace(block, text=mask(block.text))
        case Notice():
            return replace(block, text=mask(block.text), detail=mask(block.detail))
        case Proposal():
            return replace(block, code=mask(block.code))
        case ToolCall():
            return replace(
                block,
                arguments=mask.data(block.arguments),
                action=_masked_action(block.action, mask),
                output=mask(block.output),
                diff=_masked_if_any(block.diff, mask),
                decision=_masked_if_any(block.decision, mask),
                code=_masked_if_any(block.code, mask),
            )


def _masked_if_any(text: str | None, mask: Masker) -> str | None:
    return mask(text) if text else text


def _masked_action(action: Action, mask: Masker) -> Action:
    """Return an action with its code, content or pattern masked. Paths stay as they are."""
    match action:
        case RunsCommand():
            return replace(action, command=mask(action.command))
        case RunsPython():
            return replace(action, code=mask(action.code))
        case ChangesCell():
            return replace(action, source=mask(action.source))
        case Searches():
            return replace(action, pattern=mask(action.pattern))
        case Writes():
            return replace(action, content=mask(action.content))
        case Edits():
            masked = (Replacement(mask(each.old), mask(each.new)) for each in action.replacements)
            return replace(action, replacements=tuple(masked))
        case _:
            return action
