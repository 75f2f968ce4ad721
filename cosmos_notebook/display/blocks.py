"""A Turn's blocks as HTML, Markdown and text, and the three forms that a notebook saves."""

import json
import re
from typing import Any

from ..outputs.collecting import CHARTS
from ..text import cut_middle, fenced, html_as_text, neutralised, one_line, without_controls
from ..turns.actions import ChangesCell, ReadsCells, RunsCommand, RunsPython, Writes
from ..turns.subjects import call_subject
from ..turns.turn import Block, Mark, Notice, Proposal, ShownValue, Text, ToolCall, Turn
from . import markup
from .captions import call_line, call_state, footer
from .layout import layout_of
from .markdown import to_html
from .summaries import cell_link, closing_html, sign_html, steps_summary

MAX_SHOWN_OUTPUT = 6000
MAX_SHOWN_CODE = 20_000
_BLANK_LINE = re.compile(r"\n(?=[ \t]*+\n)")  # In exported Markdown it would end the HTML.
_NOTICES = {
    "info": ("", markup.MUTED),
    "warning": ("⚠ ", f"color:{markup.AMBER}"),
    "error": ("✗ ", f"color:{markup.RED}"),
}


def saved_forms(turn: Turn, *, show_error: bool = False) -> dict[str, str]:
    """Return a finished turn as HTML, Markdown and plain text, by MIME type.

    With `show_error` its error is shown too, which is for an error that no cell will raise.
    """
    blocks = list(turn.blocks)
    if show_error and turn.error:
        blocks.append(Notice(turn.error, "error"))
    notes = [*filter(None, turn.panels.values()), *turn.footnotes, footer(turn)]
    value = turn.shown_value.text if turn.shown_value else ""
    markdown = [*map(_block_markdown, blocks), fenced(value) if value else "", *notes]
    plain = [*map(block_text, blocks), value, *notes]
    return {
        "text/html": _BLANK_LINE.sub("&#10;", markup.frame(_finished_html(turn, blocks))),
        "text/markdown": neutralised("\n\n".join(filter(None, markdown))),
        "text/plain": without_controls("\n".join(filter(None, plain))),
    }


def _finished_html(turn: Turn, blocks: list[Block]) -> str:
    """Show warnings, the answer, what calls drew, the folded work and the footer, in that order."""
    layout = layout_of(blocks)
    warnings = "".join(map(block_html, layout.warnings))
    page = [*map(block_html, layout.answer)]
    if turn.shown_value:
        page.append(_value_html(turn.shown_value))
    page += map(drawn_html, turn.tool_calls)
    page += [_work_html(layout.work), closing_html(turn)]
    if Mark.UNDONE in turn.marks:
        return warnings + f'<div style="opacity:0.5">{"".join(page)}</div>'
    return warnings + "".join(page)


def _value_html(value: ShownValue) -> str:
    """Show a value as HTML, or as text if it has no HTML or that is all script and style."""
    if value.html and html_as_text(value.html):
        return markup.rich(value.html)
    return markup.code(value.text)


def _work_html(work: list[Text | ToolCall]) -> str:
    """Fold a turn's calls, thinking and passing remarks into one line, which opens to them all."""
    calls = [block for block in work if isinstance(block, ToolCall)]
    if not calls:
        thoughts = "".join(thinking_html(block) for block in work if isinstance(block, Text))
        return markup.folded(markup.muted("Thinking"), thoughts) if thoughts else ""
    if len(calls) == 1:
        words = "".join(block_html(block) for block in work if isinstance(block, Text))
        return step_html(calls[0], words)
    steps = (step_html(each) if isinstance(each, ToolCall) else block_html(each) for each in work)
    return markup.folded(steps_summary(calls), "".join(steps))


def block_html(block: Block) -> str:
    match block:
        case Text(kind="text"):
            return to_html(block.text)
        case Text():
            return markup.folded(markup.muted("Thinking"), thinking_html(block))
        case ToolCall():
            return step_html(block) + drawn_html(block)
        case Proposal():
            return markup.line(_proposal_heading(block)) + markup.code(block.code, block.language)
        case _:
            return _notice_html(block)


def _notice_html(notice: Notice) -> str:
    sign, style = _NOTICES[notice.level]
    words = sign + cut_middle(notice.text, MAX_SHOWN_OUTPUT)
    if not notice.detail:
        return markup.note(words, style)
    summary = f'<span style="{style}">{markup.words(words)}</span>'
    detail = cut_middle(notice.detail, MAX_SHOWN_OUTPUT)
    language = "diff" if notice.mark else ""  # A replay's mark says what has changed.
    return markup.folded(summary, markup.code(detail, language))


def thinking_html(block: Text, limit: int = MAX_SHOWN_CODE) -> str:
    return markup.line(cut_middle(block.text.strip(), limit))


def step_html(call: ToolCall, above_arguments: str = "") -> str:
    """Show a call as a line that opens to its arguments and output, without what it drew."""
    if isinstance(call.action, ReadsCells) and call.status == "done":
        size = f"{len(call.output):,} characters of cells. `%auggie sent` shows them."
        return call_html(call, markup.note(size), above_arguments)
    if call.code and call.cell:  # It ran a cell.
        return call_html(call, markup.note("The output is under the cell."), above_arguments)
    return call_html(call, output_html(call), above_arguments)


def drawn_html(call: ToolCall) -> str:
    """Show a call's figures and other displays, unless a cell of the notebook already has them."""
    if isinstance(call.action, ReadsCells) or (call.code and call.cell):
        return ""
    return "".join([*map(_display_html, call.displays), *map(markup.image, call.images)])


def call_html(call: ToolCall, below_arguments: str, above_arguments: str = "") -> str:
    """Show a call as a line that opens to its arguments, with the given HTML around those."""
    state = call_state(call)
    summary = (
        f"{sign_html(call.status)} "
        f"<b>{markup.escape(call.name[:80])}</b> "
        f'<span style="font-family:monospace">{markup.escape(call_subject(call))}</span>'
    )
    summary += markup.muted(f" · {state}") if state else ""
    if call.cell:
        summary += cell_link(call.cell, "go to cell")
    return markup.folded(summary, above_arguments + _arguments_html(call) + below_arguments)


def output_html(call: ToolCall, limit: int = MAX_SHOWN_OUTPUT) -> str:
    text = markup.code(cut_middle(call.output, limit)) if call.output.strip() else ""
    if not call.html:
        return text
    return "".join(map(markup.rich, call.html)) + markup.folded(markup.muted("As text"), text)


def _display_html(data: dict[str, Any]) -> str:
    """Show a display in its richest safe form. An interactive chart is left to `charts_of`."""
    if "text/html" in data:
        return markup.rich(str(data["text/html"]))
    if "image/svg+xml" in data:
        return markup.drawing(str(data["image/svg+xml"]))
    if "text/markdown" in data:
        return to_html(str(data["text/markdown"]))
    return "" if data.keys() & {*CHARTS} else markup.code(str(data.get("text/plain", "")))


def charts_of(turn: Turn) -> list[dict[str, Any]]:
    """Return the turn's interactive charts, each to be published as an output of its own.

    Only their data is kept, which a front end draws with its own code.
    """
    return [
        {mime: data[mime], "text/plain": without_controls(str(data.get("text/plain", "")))}
        for call in turn.tool_calls
        for data in call.displays
        for mime in CHARTS
        if isinstance(data.get(mime), dict)
    ]


def _proposal_heading(proposal: Proposal) -> str:
    kind = "Markdown cell" if proposal.language == "markdown" else "cell"
    return f"Proposed {kind}, {proposal.place}:" if proposal.place else f"Proposed {kind}:"


def block_text(block: Block) -> str:
    match block:
        case Text():
            return block.text if block.kind == "text" else ""
        case ToolCall():
            return call_line(block)
        case Proposal():
            return f"{_proposal_heading(block)}\n{block.code}"
        case _:
            detail = f": {one_line(block.detail, 200)}" if block.detail and not block.mark else ""
            sign, _style = _NOTICES[block.level]
            return sign + block.text + detail


def _block_markdown(block: Block) -> str:
    if isinstance(block, Proposal):
        return f"{_proposal_heading(block)}\n\n{fenced(block.code, block.language)}"
    return fenced(call_line(block)) if isinstance(block, ToolCall) else block_text(block)


def _arguments_html(call: ToolCall) -> str:
    source, language = _code_of(call)
    return markup.code(cut_middle(source, MAX_SHOWN_CODE), language) if call.arguments else ""


def _code_of(call: ToolCall) -> tuple[str, str]:
    """Return the diff, code or arguments that a call's line opens to, and their language."""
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
