"""What code shows, as a notebook stores it and as a model reads it."""

import base64
import html
import json
import re
from contextlib import suppress
from typing import Any

from ..text import cut_middle, one_line, without_controls
from .chart_values import plotly_values, vega_in, vega_values
from .charts import describe_plotly, describe_vega
from .pages import page_as_text
from .printed import format_error
from .redrawing import RedrawnText, as_it_ended

Output = dict[str, Any]  # One output of a cell, in nbformat's form.
PLOTLY = "application/vnd.plotly.v1+json"
VEGA_LITE = "application/vnd.vegalite.v5+json"
CHARTS = (PLOTLY, VEGA_LITE)
_MAX_OUTPUTS = 200
_SVG_MARKUP = re.compile(r"<(metadata|style|script)\b.*?</\1>|<!--|-->|<[^<>]*>", re.DOTALL)
_MAX_CHART_TEXT = 3000
_MAX_JSON_TEXT = 20_000
_BARE_REPR = re.compile(r"<[\w.]+(?: object)?(?: at 0x\w+)?>|<IPython\..*")


class Outputs:
    """Collects one run's outputs. Each stretch of printed text keeps `limit` characters."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._items: list[Output] = []
        self._streams: dict[
            str, RedrawnText
        ] = {}  # The latest stretch of "stdout" and of "stderr".

    def write(self, name: str, text: str) -> None:
        """Add text to the stream `name`, in a new output if another has come since its last."""
        is_the_last_output = bool(self._items) and self._items[-1].get("name") == name
        has_room = len(self._items) < _MAX_OUTPUTS
        if name not in self._streams or (has_room and not is_the_last_output):
            self._streams[name] = RedrawnText(self._limit)
            self._items.append({"output_type": "stream", "name": name, "text": self._streams[name]})
        self._streams[name].write(text)

    def display(self, data: dict[str, Any], metadata: Any = None, *_: Any, **options: Any) -> None:
        """Add a display, or update those that have its id.

        The arguments are IPython's `publish`'s.
        """
        data = {
            mime: base64.b64encode(value).decode() if isinstance(value, bytes) else value
            for mime, value in data.items()
        }
        display_id = (options.get("transient") or {}).get("display_id")
        output = {"output_type": "display_data", "data": data, "metadata": metadata or {}}
        if options.get("update"):
            for item in self._items:
                if display_id and item.get("place") == display_id:
                    item.update(output)
        elif len(self._items) < _MAX_OUTPUTS:
            self._items.append(output | {"place": display_id})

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

    def as_list(self, *, redrawn: bool = True) -> list[Output]:
        """Return the outputs as a notebook stores them.

        Printed text is as it ended on the screen or, without `redrawn`, as it was written.
        """
        outputs = []
        for item in list(self._items):
            output = dict(item)
            output.pop("place", None)  # The display id, which a notebook does not store.
            screen = output.get("text")
            if isinstance(screen, RedrawnText):
                output["text"] = screen.ended() if redrawn else screen.getvalue()
            outputs.append(output)
        return outputs


def picture_in(output: Output) -> str | None:
    """Return an output's PNG or JPEG in base64, or None if it has neither.

    It is an empty string if the output has a picture that was not fetched from the page.
    """
    data = output.get("data", {})
    return next((str(data[mime]) for mime in ("image/png", "image/jpeg") if mime in data), None)


def text_of(output: Output) -> str:
    """Return any output as the text that a model reads."""
    if output.get("output_type") == "stream":
        return without_controls(as_it_ended(str(output.get("text")))).strip("\n")
    if output.get("output_type") == "error":
        lines = output.get("traceback") or [f"{output.get('ename')}: {output.get('evalue')}"]
        return without_controls("\n".join(lines)).strip()
    return "(A picture.)" if picture_in(output) is not None else words_for(output.get("data", {}))


def words_for(data: dict[str, Any]) -> str:
    """Put a display's MIME bundle into words: a chart's values, an SVG's labels, or its text."""
    with suppress(AttributeError, TypeError, ValueError):  # Any code can display a malformed one.
        if chart := _chart_in(data):
            return without_controls(cut_middle("\n".join(chart), _MAX_CHART_TEXT))
    if svg := data.get("image/svg+xml"):
        # Matplotlib draws its text as shapes, and keeps the words in comments.
        words = html.unescape(_SVG_MARKUP.sub(" ", svg))
        return f"An SVG picture with the words: {one_line(' '.join(words.split()), 600) or 'none'}"
    return without_controls(best_text(data))


def _chart_in(data: dict[str, Any]) -> list[str]:
    """Return lines that describe the chart in a MIME bundle, or none if it has no chart."""
    if figure := data.get(PLOTLY):
        return [describe_plotly(figure), *plotly_values(figure)]
    spec = vega_spec_of(data)
    return [describe_vega(spec), *vega_values(spec)] if spec else []


def vega_spec_of(data: dict[str, Any]) -> dict[str, Any] | None:
    """Return the Vega specification in a MIME bundle, or None if it has none."""
    specs = (value for mime, value in data.items() if "vega" in mime)
    return next(specs, None) or vega_in(str(data.get("text/html", "")))


def best_text(data: dict[str, Any], *, in_full: bool = False) -> str:
    """Choose the form in a MIME bundle that tells most. Only with `in_full` is none of it cut.

    HTML and JSON are read only where the plain text is missing or is a bare repr, such as `<Foo at
    0x1>`.
    """
    plain = str(data.get("text/plain") or "")
    says_nothing = not plain or _BARE_REPR.fullmatch(plain)
    if data.get("text/markdown"):
        return str(data["text/markdown"])
    if "text/html" in data:
        if says_nothing:
            return page_as_text(str(data["text/html"]), in_full=in_full) or plain
        return plain
    if "application/json" in data and says_nothing:
        text = _json_text(data["application/json"])
        return text if in_full else cut_middle(text, _MAX_JSON_TEXT)
    return str(data.get("text/latex") or plain)


def _json_text(value: Any) -> str:
    """Write JSON so that it reads the same from the kernel, the browser and a saved file.

    The browser writes 1.0 as 1, and a file sorts the keys, so this does both.
    """

    def number(text: str) -> float:
        return int(float(text)) if float(text).is_integer() else float(text)

    plain = json.loads(json.dumps(value, default=str, skipkeys=True), parse_float=number)
    return json.dumps(plain, ensure_ascii=False, sort_keys=True)
