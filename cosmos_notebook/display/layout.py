"""Sorts a finished turn's blocks into what is read first and what is folded away."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..turns.turn import Block, Notice, Text, ToolCall

_LONGEST_REMARK = 240


@dataclass
class Layout:
    """A turn's blocks in three groups, each in the order in which they came."""

    warnings: list[Notice] = field(default_factory=list)
    answer: list[Block] = field(default_factory=list)
    # Folded away: calls, thinking and remarks.
    work: list[Text | ToolCall] = field(default_factory=list)


def layout_of(blocks: Sequence[Block]) -> Layout:
    last_call = max((at for at, b in enumerate(blocks) if isinstance(b, ToolCall)), default=0)
    last_speech = max((at for at, b in enumerate(blocks) if _is_speech(b)), default=0)
    # The last words are the answer even if a call follows them.
    answer_from = min(last_call, last_speech)
    layout = Layout()
    for at, block in enumerate(blocks):
        match block:
            case Notice() if block.mark or block.level != "info":
                layout.warnings.append(block)
            case ToolCall() | Text(kind="thinking"):
                layout.work.append(block)
            case Text() if at < answer_from and _is_remark(block.text):
                layout.work.append(block)
            case _:
                layout.answer.append(block)
    return layout


def _is_speech(block: Block) -> bool:
    return isinstance(block, Text) and block.kind == "text" and bool(block.text.strip())


def _is_remark(text: str) -> bool:
    """Tell whether words before a call are a passing remark, such as "Let me look". Longer ones are
    not folded away: a model may give its findings, make a call, and say "Done".
    """
    return len(text) <= _LONGEST_REMARK and "\n" not in text.strip()
