"""A Turn's blocks as HTML, and the whole Turn in the three forms that a notebook saves."""

import json
import re

from ..client.turn import Block, Notice, Proposal, Text, ToolCall, Turn
from ..text import cut_middle, one_line, without_controls
from ..tools.wording import call_subject
from . import markup
from .markdown import neutralised, to_html
from .wording import SIGNS, call_line, call_state, footer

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
    page = [*map(block_html, blocks), _context_html(turn), *map(markup.line, notes)]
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
        case ToolCall():
            pictures = "".join(map(markup.image, block.images))
            return call_html(block, output_html(block)) + pictures
        case Proposal():
            return markup.line("Proposed cell:") + markup.code(block.code, "python")
        case _:
            sign, style = _NOTICES[block.level]
            words = sign + cut_middle(block.text, MAX_SHOWN_OUTPUT)
            if not block.detail:
                return markup.line(words, style)
            summary = f'<span style="{style}">{markup.escape(words)}</span>'
            return markup.folded(summary, markup.code(cut_middle(block.detail, MAX_SHOWN_OUTPUT)))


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
    return markup.folded(summary, _arguments_html(call) + below_arguments)


def output_html(call: ToolCall, limit: int = MAX_SHOWN_OUTPUT) -> str:
    text = markup.code(cut_middle(call.output, limit)) if call.output.strip() else ""
    if not call.html:
        return text
    return "".join(map(markup.rich, call.html)) + markup.folded(_muted("As text"), text)


def _context_html(turn: Turn) -> str:
    if not turn.context:
        return ""
    summary = _muted(f"Sent from the notebook: {len(turn.context):,} characters")
    return markup.folded(summary, markup.code(turn.context))


def block_text(block: Block) -> str:
    match block:
        case Text():
            return block.text if block.kind == "text" else ""
        case ToolCall():
            return call_line(block)
        case Proposal():
            return f"Proposed cell:\n{block.code}"
        case _:
            detail = f": {one_line(block.detail, 200)}" if block.detail else ""
            return _NOTICES[block.level][0] + block.text + detail


def _block_markdown(block: Block) -> str:
    if isinstance(block, Proposal):
        return f"Proposed cell:\n\n{_fenced(block.code, 'python')}"
    return _fenced(call_line(block)) if isinstance(block, ToolCall) else block_text(block)


def _arguments_html(call: ToolCall) -> str:
    arguments = call.arguments
    if call.diff:
        source, language = call.diff, "diff"
    elif call.name == "write" and isinstance(arguments.get("content"), str):
        source, language = "\n".join(f"+{s}" for s in arguments["content"].splitlines()), "diff"
    elif isinstance(arguments.get("code"), str):
        source, language = arguments["code"], "python"
    elif call.name == "bash" and isinstance(arguments.get("command"), str):
        source, language = arguments["command"], "bash"
    else:
        source, language = json.dumps(arguments, indent=1, ensure_ascii=False), "json"
    return markup.code(cut_middle(source, MAX_SHOWN_CODE), language) if arguments else ""


def _fenced(source: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", source))])
    return f"{fence}{language}\n{source}\n{fence}"


def _muted(text: str) -> str:
    return f'<span style="{markup.MUTED}">{markup.escape(text)}</span>'
