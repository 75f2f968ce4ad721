"""Small pieces of HTML. Every text that goes in is escaped here.

An untrusted notebook keeps only literal inline styles, so these are mid-tones and translucent
greys that read on a light and on a dark page.
"""

import base64
import html
import re
from functools import lru_cache
from itertools import groupby

import nh3
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token, _TokenType
from pygments.util import ClassNotFound

from ..text import without_controls
from ..turns.turn import Image

MUTED = "color:#808080"
GREEN = "#2f9e4f"
RED = "#e5484d"
AMBER = "#bf7d0a"
BLUE = "#3584e4"
RULE = "rgba(128,128,128,0.35)"
MAX_HIGHLIGHTED = 20_000
_LINE = "margin:2px 0;font-size:12px;white-space:pre-wrap"
_CODE_SPAN = re.compile(r"`([^`\n]{1,300})`")
_CODE_BOX = (
    "margin:4px 0;padding:6px 10px;border-radius:4px;background-color:rgba(128,128,128,0.1);"
    "white-space:pre-wrap;word-break:break-word;font-size:13px;line-height:1.4"
)
_COLOURS: dict[_TokenType, str] = {
    Token.Keyword: "#a162e8",
    Token.Operator.Word: "#a162e8",
    Token.Literal.String: GREEN,
    Token.Literal.Number: AMBER,
    Token.Comment: "#808080",
    Token.Name.Function: BLUE,
    Token.Name.Class: BLUE,
    Token.Name.Builtin: BLUE,
    Token.Name.Tag: BLUE,
    Token.Generic.Inserted: GREEN,
    Token.Generic.Deleted: RED,
    Token.Generic.Subheading: BLUE,
}
_RICH = nh3.Cleaner(
    tags=nh3.ALLOWED_TAGS - {"img", "map", "area", "details", "summary"},
    attributes={"a": {"href"}, "td": {"colspan", "rowspan"}, "th": {"colspan", "rowspan"}},
    url_schemes={"http", "https", "mailto"},
)


def escape(text: str) -> str:
    return html.escape(without_controls(text))


def frame(content: str) -> str:
    """Wrap HTML in our outermost element, which keeps MathJax from running any TeX in the text."""
    style = "line-height:1.5;overflow-wrap:break-word"
    return f'<div class="auggie mathjax_ignore tex2jax_ignore" style="{style}">{content}</div>'


def line(text: str, style: str = MUTED) -> str:
    return f'<div style="{_LINE};{style}">{escape(text)}</div>'


def muted(text: str) -> str:
    return f'<span style="{MUTED}">{escape(text)}</span>'


def words(text: str) -> str:
    """Escape a message of ours, and show what it has in backticks as code."""
    return _CODE_SPAN.sub(r'<code style="font-size:inherit">\1</code>', escape(text))


def note(text: str, style: str = MUTED) -> str:
    """Show a message of ours as a small line. Unlike `line`, it takes backticks for code."""
    return f'<div style="{_LINE};{style}">{words(text)}</div>'


def drawing(svg: str) -> str:
    """Show SVG as an image, in which no script runs and nothing loads."""
    data = base64.b64encode(svg.encode(errors="replace")).decode()
    return _image(f"data:image/svg+xml;base64,{data}")


def folded(summary_html: str, body_html: str) -> str:
    summary = f'<summary style="cursor:pointer;font-size:12px">{summary_html}</summary>'
    return f'<details style="margin:2px 0">{summary}{indented(body_html)}</details>'


def indented(body_html: str) -> str:
    style = f"margin-left:4px;padding-left:10px;border-left:2px solid {RULE}"
    return f'<div style="{style}">{body_html}</div>'


def code(source: str, language: str = "") -> str:
    """Show code in a box, highlighted if its language is known and it is not too long."""
    source = without_controls(source).rstrip("\n")
    lexer = _lexer_for(language.lower()) if len(source) <= MAX_HIGHLIGHTED else None
    tokens = lexer.get_tokens(source + "\n") if lexer else [(Token.Text, source)]
    spans = []
    for colour, run in groupby(tokens, lambda token: _colour_of(token[0])):
        text = html.escape("".join(piece for _kind, piece in run), quote=False)
        spans.append(f'<span style="color:{colour}">{text}</span>' if colour else text)
    return f'<pre style="{_CODE_BOX}">{"".join(spans)}</pre>'


def image(picture: Image) -> str:
    if not re.fullmatch(r"image/(png|jpeg|gif|webp)", picture.mime_type):
        return line("An image of a kind that is not shown.")
    return _image(f"data:{picture.mime_type};base64,{escape(picture.data)}")


def _image(source: str) -> str:
    return f'<div><img alt="An image from a tool" style="max-width:100%" src="{source}"></div>'


def rich(untrusted_html: str) -> str:
    """HTML from a tool, less everything that runs, loads or styles."""
    return f'<div style="overflow-x:auto">{_RICH.clean(without_controls(untrusted_html))}</div>'


@lru_cache(maxsize=64)
def _lexer_for(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False, ensurenl=False) if language else None
    except ClassNotFound:
        return None


@lru_cache(maxsize=512)
def _colour_of(kind: _TokenType) -> str:
    """Return the colour for a kind of token or for a kind that it belongs to, or "" for none."""
    return next((colour for parent, colour in _COLOURS.items() if parent in kind.split()), "")
