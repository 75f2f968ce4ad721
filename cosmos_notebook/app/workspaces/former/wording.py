"""Outputs as text, worded as they were when formats 1 and 2 took their digests."""

import re

from ....outputs.charts import describe_plotly, describe_vega
from ....outputs.collecting import PLOTLY, Output, picture_in, text_of
from ....text import html_as_text, without_controls
from ....tools.tool import Outcome

_REDRAWN_LINE = re.compile(r"\r[^\n]*")


def former_text_of(output: Output) -> str:
    """Return an output as the old formats worded it.

    The wording of errors, pictures and SVG has not changed, so today's `text_of` gives it.
    """
    if output.get("output_type") == "stream":
        printed = _REDRAWN_LINE.sub("", str(output.get("text")).replace("\r\n", "\n"))
        return without_controls(printed).strip("\n")
    if output.get("output_type") == "error" or picture_in(output) is not None:
        return text_of(output)
    data = output.get("data", {})
    for mime, value in data.items():
        if mime == PLOTLY and isinstance(value, dict):
            return describe_plotly(value)
        if "vega" in mime and isinstance(value, dict):
            return describe_vega(value)
    if data.get("image/svg+xml"):
        return text_of(output)
    text = str(data.get("text/markdown") or data.get("text/latex") or data.get("text/plain") or "")
    if "text/html" in data and (not text or text.startswith("<IPython.")):
        text = html_as_text(str(data["text/html"]))
    return without_controls(text)


def former_steady_text(outcome: Outcome) -> str:
    """Return the text of a tool's result that the old formats digested."""
    return outcome.reworded(former_text_of) if outcome.reworded else outcome.steady_text
