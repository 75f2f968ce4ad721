"""What code shows, as a notebook stores it and as a model reads it."""

import base64
import html
import re
from typing import Any

from ..text import cut_middle, html_as_text, one_line, without_controls
from .charts import describe_plotly, describe_vega
from .printed import Printed, format_error

Output = dict[str, Any]
PLOTLY = "application/vnd.plotly.v1+json"
VEGA_LITE = "application/vnd.vegalite.v5+json"
CHARTS = (PLOTLY, VEGA_LITE)
_MAX_OUTPUTS = 200
_SVG_MARKUP = re.compile(r"<(metadata|style|script)\b.*?</\1>|<!--|-->|<[^<>]*>", re.DOTALL)
_REDRAWN_LINE = re.compile(r"\r[^\n]*")  # A progress bar.


class Outputs:
    """Collects one run's outputs. Each stretch of printed text keeps `limit` characters."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._items: list[Output] = []
        self._streams: dict[str, Printed] = {}

    def write(self, name: str, text: str) -> None:
        follows_itself = self._items and self._items[-1].get("name") == name
        if name not in self._streams or (not follows_itself and len(self._items) < _MAX_OUTPUTS):
            self._streams[name] = Printed(self._limit)
            self._items.append({"output_type": "stream", "name": name, "text": self._streams[name]})
        self._streams[name].write(text)

    def display(self, data: dict[str, Any], metadata: Any = None, *_: Any, **options: Any) -> None:
        """Takes the arguments of IPython's `publish`."""
        data = {
            mime: base64.b64encode(value).decode() if isinstance(value, bytes) else value
            for mime, value in data.items()
        }
        place = (options.get("transient") or {}).get("display_id")
        output = {"output_type": "display_data", "data": data, "metadata": metadata or {}}
        if options.get("update"):
            for each in self._items:
                each |= output if place and each.get("place") == place else {}
        elif len(self._items) < _MAX_OUTPUTS:
            self._items.append(output | {"place": place})

    def error(self, error: BaseException) -> None:
        summary = {"ename": type(error).__name__, "traceback": format_error(error).splitlines()}
        try:
            value = cut_middle(str(error), self._limit)
        except Exception:
            value = ""
        self._items.append({"output_type": "error", "evalue": value, **summary})

    def clear(self, *_: Any, **__: Any) -> None:
        self._items = []
        self._streams = {}

    def as_list(self) -> list[Output]:
        return [
            {
                k: v.getvalue() if isinstance(v, Printed) else v
                for k, v in item.items()
                if k != "place"
            }
            for item in list(self._items)
        ]


def picture_in(output: Output) -> str | None:
    """In base64. It is empty where it was not fetched."""
    data = output.get("data", {})
    return next((str(data[mime]) for mime in ("image/png", "image/jpeg") if mime in data), None)


def text_of(output: Output) -> str:
    if output.get("output_type") == "stream":
        printed = _REDRAWN_LINE.sub("", str(output.get("text")).replace("\r\n", "\n"))
        return without_controls(printed).strip("\n")
    if output.get("output_type") == "error":
        lines = output.get("traceback") or [f"{output.get('ename')}: {output.get('evalue')}"]
        return without_controls("\n".join(lines)).strip()
    return "(A picture.)" if picture_in(output) is not None else _words_for(output.get("data", {}))


def _words_for(data: dict[str, Any]) -> str:
    for mime, value in data.items():
        if mime == PLOTLY and isinstance(value, dict):
            return describe_plotly(value)
        if "vega" in mime and isinstance(value, dict):
            return describe_vega(value)
    if svg := data.get("image/svg+xml"):
        # Matplotlib draws its text as shapes, and keeps the words in comments.
        words = html.unescape(_SVG_MARKUP.sub(" ", svg))
        return f"An SVG picture with the words: {one_line(' '.join(words.split()), 600) or 'none'}"
    text = str(data.get("text/markdown") or data.get("text/latex") or data.get("text/plain") or "")
    if "text/html" in data and (not text or text.startswith("<IPython.")):
        text = html_as_text(str(data["text/html"]))
    return without_controls(text)
