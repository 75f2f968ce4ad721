"""A Turn's blocks as HTML, and the whole Turn in the three forms that a notebook saves."""

import json
import re
from typing import Any
from urllib.parse import quote

from ..outputs.collecting import CHARTS
from ..text import cut_middle, fenced, neutralised, one_line, without_controls
from ..turns.actions import ChangesCell, ReadsCells, RunsCommand, RunsPython, Writes
from ..turns.subjects import call_subject
from ..turns.turn import Block, Notice, Proposal, Text, ToolCall, Turn
from . import markup
from .captions import SIGNS, call_line, call_state, footer
from .markdown import to_html

MAX_SHOWN_OUTPUT = 6000
MAX_SHOWN_CODE = 20_000
_BLANK_LINE = re.compile(r"\n(?=[ \t]*+\n)")  # In exported Markdown it would end the HTML.
_SIGN_COLOURS = {"done": markup.GREEN, "failed": markup.RED, "denied": markup.AMBER}
_NOTICES = {
    "info": ("", markup.MUTED),
    "warning": ("⚠ ", f"color:{markup.AMBER}"),
    "error": ("✗ ", f"color:{markup.RED}"),
}


def saved_forms(turn: Turn, *, show_error: bool = False) -> dict[str, str]:
    """`show_error` is for a turn whose error no cell will raise."""
    blocks = [*turn.blocks, *([Notice(turn.error, "error")] if show_error and turn.error else [])]
    notes = [*filter(None, turn.panels.values()), *turn.footnotes, footer(turn)]
    page = [*map(block_html, blocks), _context_html(turn), *map(markup.note, notes)]
    markdown = [*map(_block_markdown, blocks), *notes]
    plain = [*map(block_text, blocks), *notes]
    return {
        "text/html": _BLANK_LINE.sub("&#10;", markup.frame("".join(page))),
        "text/markdown": neutralised("\n\n".join(filter(None, markdown))),
        "text/plain": without_controls("\n".join(filter(None, plain))),
    }


def block_html(block: Block) -> str:
    match block:
        case Text(kind="text"):
            return to_html(block.text)
        case Text():
            return markup.folded(_muted("Thinking"), thinking_html(block))
        case ToolCall(action=ReadsCells(), status="done"):
            size = f"{len(block.output):,} characters of cells. `%auggie sent` shows them."
            return call_html(block, markup.note(size))
        case ToolCall():
            pictures = "".join(map(markup.image, block.images))
            displays = "".join(map(_display_html, block.displays))
            return call_html(block, output_html(block)) + displays + pictures
        case Proposal():
            return markup.line(_offer(block)) + markup.code(block.code, block.language)
        case _:
            sign, style = _NOTICES[block.level]
            words = sign + cut_middle(block.text, MAX_SHOWN_OUTPUT)
            if not block.detail:
                return markup.note(words, style)
            summary = f'<span style="{style}">{markup.words(words)}</span>'
            detail = cut_middle(block.detail, MAX_SHOWN_OUTPUT)
            language = "diff" if block.mark else ""
            return markup.folded(summary, markup.code(detail, language))


def thinking_html(block: Text, limit: int = MAX_SHOWN_CODE) -> str:
    return markup.line(cut_middle(block.text.strip(), limit))


def call_html(call: ToolCall, below_arguments: str) -> str:
    colour = _SIGN_COLOURS.get(call.status, markup.BLUE)
    state = call_state(call)
    summary = (
        f'<span style="color:{colour}">{SIGNS[call.status]}</span> '
        f"<b>{markup.escape(call.name[:80])}</b> "
        f'<span style="font-family:monospace">{markup.escape(call_subject(call))}</span>'
    )
    summary += _muted(f" · {state}") if state else ""
    if call.cell:
        target = quote(call.cell, safe="", errors="replace")
        link = f'<a href="#cell-id={target}" style="color:{markup.BLUE}">go to cell</a>'
        summary += _muted(" · ") + link
    return markup.folded(summary, _arguments_html(call) + below_arguments)


def output_html(call: ToolCall, limit: int = MAX_SHOWN_OUTPUT) -> str:
    text = markup.code(cut_middle(call.output, limit)) if call.output.strip() else ""
    if not call.html:
        return text
    return "".join(map(markup.rich, call.html)) + markup.folded(_muted("As text"), text)


def _context_html(turn: Turn) -> str:
    """Only a summary, because a report that leaves the cells out must not quote them."""
    if not turn.context:
        return ""
    chart = " and a picture" if turn.context_images else ""
    size = f"{len(turn.context):,} characters{chart}"
    return markup.note(f"Sent from the notebook: {size}. `%auggie sent` shows it.")


def _display_html(data: dict[str, Any]) -> str:
    """An interactive chart is an output of its own."""
    if "text/html" in data:
        return markup.rich(str(data["text/html"]))
    if "image/svg+xml" in data:
        return markup.drawing(str(data["image/svg+xml"]))
    if "text/markdown" in data:
        return to_html(str(data["text/markdown"]))
    return "" if data.keys() & {*CHARTS} else markup.code(str(data.get("text/plain", "")))


def charts_of(turn: Turn) -> list[dict[str, Any]]:
    """Only their data, which a front end draws with its own code."""
    return [
        {mime: data[mime], "text/plain": without_controls(str(data.get("text/plain", "")))}
        for call in turn.tool_calls
        for data in call.displays
        for mime in CHARTS
        if isinstance(data.get(mime), dict)
    ]


def _offer(proposal: Proposal) -> str:
    kind = "Markdown cell" if proposal.language == "markdown" else "cell"
    return f"Proposed {kind}, {proposal.place}:" if proposal.place else f"Proposed {kind}:"


def block_text(block: Block) -> str:
    match block:
        case Text():
            return block.text if block.kind == "text" else ""
        case ToolCall():
            return call_line(block)
        case Proposal():
            return f"{_offer(block)}\n{block.code}"
        case _:
            detail = f": {one_line(block.detail, 200)}" if block.detail and not block.mark else ""
            return _NOTICES[block.level][0] + block.text + detail


def _block_markdown(block: Block) -> str:
    if isinstance(block, Proposal):
        return f"{_offer(block)}\n\n{fenced(block.code, block.language)}"
    return fenced(call_line(block)) if isinstance(block, ToolCall) else block_text(block)


def _arguments_html(call: ToolCall) -> str:
    source, language = _code_of(call)
    return markup.code(cut_middle(source, MAX_SHOWN_CODE), language) if call.arguments else ""


def _code_of(call: ToolCall) -> tuple[str, str]:
    """What the call opens to, and its language."""
    if call.diff:
        return call.diff, "diff"
    if call.code:
        return call.code, "python"
    match action := call.action:
        case Writes():
            return "\n".join(f"+{line}" for line in action.content.splitlines()), "diff"
        case RunsPython():
            return action.code, "python"
        case RunsCommand():
            return action.command, "bash"
        case ChangesCell() if action.source:
            return action.source, action.language
        case _:
            return json.dumps(call.arguments, indent=1, ensure_ascii=False), "json"


def _muted(text: str) -> str:
    return f'<span style="{markup.MUTED}">{markup.escape(text)}</span>'
