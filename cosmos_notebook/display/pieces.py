"""A running turn as a list of HTML pieces, of which few change from one frame to the next.

Redrawing a piece closes its `<details>`. So what still grows lies in the piece after one, and the
live view's stylesheet hides that piece while the `<details>` is closed.
"""

from typing import NamedTuple

from ..turns.turn import Block, Text, ToolCall, Turn
from . import markup
from .blocks import block_html, call_html, output_html, thinking_html
from .chunks import Chunker
from .markdown import to_html

PAGE = 32  # The live view puts this many pieces into each box of widgets.
STYLESHEET = """<style>
.auggie-piece:has(details:not([open])) + .auggie-piece:has(.auggie-growing) {display: none}
.auggie-piece > .widget-htmlmath-content {flex: 1; min-width: 0; line-height: 1.5}
.auggie-piece .jp-RenderedHTMLCommon > .auggie {margin: 0}
.auggie-piece .auggie table {margin-left: 0}
.auggie-piece .auggie td {text-align: left}
.auggie-piece .auggie > details {margin-top: 0 !important}
</style>"""
_GROWING_LIMIT = 2000


class _Drawn(NamedTuple):
    block: Block  # Held so that no other block gets its `id`.
    version: object
    pieces: list[str]


class Pieces:
    """Draws one turn frame after frame, and redraws only the blocks that have changed."""

    def __init__(self) -> None:
        # Both are by the `id` of a block.
        self._drawn: dict[int, _Drawn] = {}
        self._streams: dict[int, tuple[Chunker, list[str]]] = {}  # With its frozen chunks' HTML.

    def of(self, turn: Turn) -> list[str]:
        """Return the turn as it is now. An empty piece only holds a place."""
        pieces: list[str] = []
        for block in turn.blocks:
            version = _version_of(block)
            drawn = self._drawn.get(id(block))
            if drawn is None or drawn.version != version:
                drawn = _Drawn(block, version, self._draw(block))
                self._drawn[id(block)] = drawn
            if len(drawn.pieces) == 2 and len(pieces) % PAGE == PAGE - 1:
                pieces.append("")  # The stylesheet joins a pair only if both are on one page.
            pieces += drawn.pieces
        return pieces

    def _draw(self, block: Block) -> list[str]:
        """Return a block's pieces. A call or thinking has two: its line, and what still grows."""
        if isinstance(block, ToolCall) and block.status in ("running", "waiting"):
            return [_framed(call_html(block, "")), _growing(output_html(block, _GROWING_LIMIT))]
        if isinstance(block, ToolCall):
            return [_framed(block_html(block)), ""]
        if not isinstance(block, Text):
            return [_framed(block_html(block))]
        if block.kind == "thinking":
            head = block_html(Text(kind="thinking"))
            return [_framed(head), _growing(thinking_html(block, _GROWING_LIMIT))]
        return self._draw_in_chunks(block)

    def _draw_in_chunks(self, block: Text) -> list[str]:
        """Return a piece for each frozen chunk, which is rendered once, and one for the rest."""
        chunker, frozen = self._streams.get(id(block), (None, []))
        if chunker is None or not chunker.accepts(block.text):
            chunker = Chunker()
            frozen = []
            self._streams[id(block)] = (chunker, frozen)
        tail = chunker.advance(block.text)
        frozen += [_prose(chunk) for chunk in chunker.frozen[len(frozen) :]]
        return [*frozen, _prose(tail)]


def _version_of(block: Block) -> object:
    """Return a value that changes whenever the block must be drawn again."""
    if isinstance(block, ToolCall):
        return (block.status, block.decision, block.output, id(block.arguments), block.action)
    return block.text if isinstance(block, Text) else None


def _prose(markdown: str) -> str:
    """Render Markdown as a piece. Table cells lose their style, which the stylesheet gives them."""
    return _framed(to_html(markdown).replace('<td style="text-align:left">', "<td>"))


def _framed(content: str) -> str:
    return f'<div class="jp-RenderedHTMLCommon rendered_html">{markup.frame(content)}</div>'


def _growing(content: str) -> str:
    """Make the piece that is hidden while the `<details>` before it is closed."""
    if not content:
        return ""
    return _framed(f'<div class="auggie-growing">{markup.indented(content)}</div>')
