"""A model's Markdown as HTML in which nothing runs or loads.

The functions that take `tokens` and `at` are markdown-it's render rules. Each returns the HTML for
the token `tokens[at]`.
"""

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
_CLOSES_MATH = re.compile(r"(?<!\\)(?:\\\\)*+\\[)\]]")  # An unescaped \) or \].
_LONGEST_SHORT_CELL = 15
_TABLE_STYLE = "margin:8px 0;border-collapse:collapse"


def to_html(text: str) -> str:
    rendered: str = _parser().render(with_math_kept_whole(without_controls(text)))
    return rendered


def _math(_renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    """Render TeX for MathJax, or as code if it could link, style, define or end the math."""
    tex = tokens[at].content
    inline = tokens[at].type == "math_inline"
    if ACTIVE_TEX.search(tex) or _CLOSES_MATH.search(tex):
        return f"<code>{markup.escape(tex)}</code>"
    wrapped = markup.escape(f"\\({tex}\\)" if inline else f"\\[{tex}\\]")
    return f'<span class="mathjax_process tex2jax_process">{wrapped}</span>'


def _fence(_renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    info = tokens[at].info.split()
    language = info[0] if info else ""
    return markup.code(tokens[at].content, language)


def _image_as_text(_renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    """Name an image and do not show it, since loading it would send a request to its address."""
    return markup.escape(f"[image: {tokens[at].content} {tokens[at].attrs.get('src')}]")


def _link(_renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    target = markup.escape(str(tokens[at].attrs.get("href")))
    return f'<a href="{target}" title="{target}" target="_blank" rel="noopener noreferrer">'


def _line_break(state: StateInline, silent: bool) -> bool:
    """Parse `<br>`, as an inline rule for markdown-it, and return whether it is there.

    It is the one tag that models need, because a table's cell has no other way to break a line.
    """
    found = _BREAK.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    if not silent:
        state.push("hardbreak", "br", 0)
    state.pos = found.end()
    return True


def _table_cell(_renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    """Open a table's cell, in a style that stops Jupyter's right alignment and narrow wrapping."""
    alignment = tokens[at].attrs.get("style") or "text-align:left"
    content = tokens[at + 1].content
    width = ";max-width:none" if len(content) > _LONGEST_SHORT_CELL else ""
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
