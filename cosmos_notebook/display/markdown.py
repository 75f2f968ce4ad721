"""A model's markdown, made safe: as HTML, and as markdown for converters."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin

from ..text import ACTIVE_TEX, without_controls
from . import markup

_TABLE_STYLE = "margin:8px 0;border-collapse:collapse"


def to_html(text: str) -> str:
    rendered: str = _parser().render(without_controls(text))
    return rendered


def _math(_renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    tex, inline = tokens[at].content, tokens[at].type == "math_inline"
    if ACTIVE_TEX.search(tex) or re.search(r"\\[)\]]|\$", tex):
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


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("js-default", {"html": False, "maxNesting": 20})
    parser.use(
        dollarmath_plugin,
        allow_labels=False,
        allow_space=False,
        allow_digits=False,
        double_inline=True,
    )
    parser.validateLink = lambda url: url.lower().startswith(("http://", "https://", "mailto:"))  # type: ignore[method-assign]
    for rule in ("math_inline", "math_inline_double", "math_block"):
        parser.add_render_rule(rule, _math)
    parser.add_render_rule("fence", _fence)
    parser.add_render_rule("code_block", _fence)
    parser.add_render_rule("image", _image_as_text)
    parser.add_render_rule("link_open", _link)
    parser.add_render_rule("table_open", lambda *_: f'<table style="{_TABLE_STYLE}">')
    return parser
