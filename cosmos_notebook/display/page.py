"""A conversation as a web page of its own, in the look that its turns have in a notebook."""

from collections.abc import Sequence

from ..turns.turn import Turn
from . import markup
from .blocks import block_html
from .captions import footer

SIGNATURE = '<meta name="generator" content="cosmos-notebook">'
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = f"""
:root {{color-scheme: light dark}}
body {{font: 15px system-ui, sans-serif; max-width: 52em; margin: 2em auto; padding: 0 1em}}
h1 {{font-size: 20px; margin-bottom: 0}}
section {{margin: 2em 0}}
th, td {{padding: 3px 10px; border-bottom: 1px solid {markup.RULE}}}
.prompt {{white-space: pre-wrap; font-weight: 600; padding: 6px 12px; margin-bottom: 8px;
  border-left: 3px solid {markup.BLUE}; background: rgba(128,128,128,0.1)}}
"""


def conversation_page(title: str, remark: str, turns: Sequence[Turn]) -> str:
    heading = markup.escape(title)
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
{SIGNATURE}
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width">
<title>{heading}</title>
<style>{_STYLE}</style>
<h1>{heading}</h1>
{markup.note(remark)}
{"".join(map(_section, turns))}
</html>
"""


def _section(turn: Turn) -> str:
    prompt = f'<div class="prompt">{markup.escape(turn.prompt)}</div>'
    work = "".join(map(block_html, turn.blocks)) + markup.note(footer(turn))
    return f"<section>{prompt}{markup.frame(work)}</section>\n"
