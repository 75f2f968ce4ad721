"""A running turn as a list of HTML pieces, of which few change from one frame to the next.

Redrawing a piece closes its `<details>`. So what still grows lies in the piece after one, and the
live view's stylesheet hides that piece while the `<details>` is closed.
"""

from ..turns.turn import Block, Text, ToolCall, Turn
from . import markup
from .blocks import block_html, call_html, output_html, thinking_html
from .chunks import Chunker
from .markdown import to_html

PAGE = 32
STYLESHEET = """<style>
.auggie-piece:has(details:not([open])) + .auggie-piece:has(.auggie-growing) {display: none}
.auggie-piece > .widget-htmlmath-content {flex: 1; min-width: 0; line-height: 1.5}
.auggie-piece .jp-RenderedHTMLCommon > .auggie {margin: 0}
.auggie-piece .auggie table {margin-left: 0}
.auggie-piece .auggie td {text-align: left}
.auggie-piece .auggie > details {margin-top: 0 !important}
</style>"""
_GROWING_LIMIT = 2000


class Pieces:
    def __init__(self) -> None:
        self._drawn: dict[int, tuple[Block, object, list[str]]] = {}
        self._streams: dict[int, tuple[Chunker, list[str]]] = {}

    def of(self, turn: Turn) -> list[str]:
        pieces: list[str] = []
        for block in turn.blocks:
            version = _version_of(block)
            drawn = self._drawn.get(id(block))
            if drawn is None or drawn[1] != version:
                drawn = self._drawn[id(block)] = (block, version, self._draw(block))
            if len(drawn[2]) == 2 and len(pieces) % PAGE == PAGE - 1:
                pieces.append("")  # The stylesheet can join only two pieces on one page.
            pieces += drawn[2]
        return pieces

    def _draw(self, block: Block) -> list[str]:
        if isinstance(block, ToolCall) and block.status in ("running", "waiting"):
            return [_framed(call_html(block, "")), _growing(output_html(block, _GROWING_LIMIT))]
        if isinstance(block, ToolCall):
            return [_framed(block_html(block)), ""]
        if not isinstance(block, Text):
            return [_framed(block_html(block))]
        if block.kind == "thinking":
            head = block_html(Text(kind="thinking"))
            return [_framed(head), _growing(thinking_html(block, _GROWING_LIMIT))]
        if id(block) not in self._streams or not self._streams[id(block)][0].accepts(block.text):
            self._streams[id(block)] = (Chunker(), [])
        chunker, frozen = self._streams[id(block)]
        tail = chunker.advance(block.text)
        frozen += [_prose(chunk) for chunk in chunker.frozen[len(frozen) :]]
        return [*frozen, _prose(tail)]


def _version_of(block: Block) -> object:
    if isinstance(block, ToolCall):
        return (block.status, block.decision, block.output, id(block.arguments), block.action)
    return block.text if isinstance(block, Text) else None


def _prose(markdown: str) -> str:
    """The stylesheet aligns a table's cells, in far fewer bytes."""
    return _framed(to_html(markdown).replace('<td style="text-align:left">', "<td>"))


def _framed(content: str) -> str:
    return f'<div class="jp-RenderedHTMLCommon rendered_html">{markup.frame(content)}</div>'


def _growing(content: str) -> str:
    return (
        _framed(f'<div class="auggie-growing">{markup.indented(content)}</div>') if content else ""
    )
