"""Sorts a finished turn's blocks into what is read first and what is folded away."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..turns.turn import Block, Notice, Text, ToolCall

_LONGEST_REMARK = 240


@dataclass
class Layout:
    """Each part keeps the order in which its blocks came."""

    warnings: list[Notice] = field(default_factory=list)
    answer: list[Block] = field(default_factory=list)
    work: list[Text | ToolCall] = field(default_factory=list)


def layout_of(blocks: Sequence[Block]) -> Layout:
    calls = [at for at, block in enumerate(blocks) if isinstance(block, ToolCall)]
    said = [at for at, block in enumerate(blocks) if _is_speech(block)]
    # The last words are the answer even if a call follows them.
    answer_from = min(max(calls, default=0), max(said, default=0))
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
    """Such as "Let me look." A model may also give its findings, make a call, and say "Done"."""
    return len(text) <= _LONGEST_REMARK and "\n" not in text.strip()
