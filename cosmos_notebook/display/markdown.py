"""A model's markdown, made safe: as HTML, and as markdown for converters."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin

from ..text import ACTIVE_TEX, without_controls
from . import markup
from .math import inline_math, with_math_kept_whole

_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_TABLE_STYLE = "margin:8px 0;border-collapse:collapse"


def to_html(text: str) -> str:
    rendered: str = _parser().render(with_math_kept_whole(without_controls(text)))
    return rendered


def _math(_renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    tex = tokens[at].content
    inline = tokens[at].type == "math_inline"
    if ACTIVE_TEX.search(tex) or re.search(r"(?<!\\)(?:\\\\)*+\\[)\]]", tex):
        return f"<code>{markup.escape(tex)}</code>"
    wrapped = markup.escape(f"\\({tex}\\)" if inline else f"\\[{tex}\\]")
    return f'<span class="mathjax_process tex2jax_process">{wrapped}</span>'


def _fence(_renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    return markup.code(tokens[at].content, (tokens[at].info.split() or [""])[0])


def _image_as_text(_renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    return markup.escape(f"[image: {tokens[at].content} {tokens[at].attrs.get('src')}]")


def _link(_renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    target = markup.escape(str(tokens[at].attrs.get("href")))
    return f'<a href="{target}" title="{target}" target="_blank" rel="noopener noreferrer">'


def _line_break(state: StateInline, silent: bool) -> bool:
    """The one tag that models need, because a table's cell has no other way."""
    if not (found := _BREAK.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("hardbreak", "br", 0)
    state.pos = found.end()
    return True


def _table_cell(_renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    """Jupyter would align every cell to the right, and wrap a long one at 150 pixels."""
    alignment = tokens[at].attrs.get("style") or "text-align:left"
    width = ";max-width:none" if len(tokens[at + 1].content) > 15 else ""
    return f'<{tokens[at].tag} style="{alignment}{width}">'


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("js-default", {"html": False, "maxNesting": 20})
    parser.use(dollarmath_plugin, allow_labels=False)
    parser.inline.ruler.at("math_inline", inline_math)
    parser.inline.ruler.push("line_break", _line_break)
    parser.validateLink = lambda url: url.lower().startswith(("http://", "https://", "mailto:"))  # type: ignore[method-assign]
    for rule in ("math_inline", "math_inline_double", "math_block"):
        parser.add_render_rule(rule, _math)
    parser.add_render_rule("fence", _fence)
    parser.add_render_rule("code_block", _fence)
    parser.add_render_rule("image", _image_as_text)
    parser.add_render_rule("link_open", _link)
    parser.add_render_rule("table_open", lambda *_: f'<table style="{_TABLE_STYLE}">')
    for rule in ("th_open", "td_open"):
        parser.add_render_rule(rule, _table_cell)
    return parser
