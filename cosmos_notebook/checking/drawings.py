"""Checksums of charts and SVG pictures, whose words say too little to compare them by."""

import re
import zlib
from contextlib import suppress
from typing import Any

from ..outputs.chart_values import MAX_VALUES, Series, listed, plotly_series, vega_series
from ..outputs.collecting import PLOTLY, vega_spec_of
from ..outputs.pages import MAX_HTML

_ALL = 2**31
# What differs between two drawings of one figure: the date, and ids that are made up at random.
_SVG_NOISE = re.compile(
    r'<metadata>.*?</metadata>|\bid="[^"]*"|(?<=url\()#[^)]*|href="#[^"]*"', re.S
)


def checksum_of_drawing(data: dict[str, Any], *, whole: bool) -> int | None:
    """Return a checksum of the chart or SVG in a MIME bundle, or None if it has neither.

    Unless `whole`, it covers only as much as a page sends.
    """
    with suppress(AttributeError, TypeError, ValueError):  # Any code can display a malformed one.
        if series := _series_in(data, _ALL if whole else MAX_VALUES):
            return _checksum("\n".join(listed(values) for _name, values in series))
    svg = data.get("image/svg+xml")
    if not isinstance(svg, str):
        return None
    if not whole and len(svg) > MAX_HTML:
        svg = svg[: MAX_HTML // 2]
    return _checksum(" ".join(_SVG_NOISE.sub("", svg).split()))


def _series_in(data: dict[str, Any], length: int) -> list[Series]:
    if figure := data.get(PLOTLY):
        return list(plotly_series(figure, _ALL, length))
    spec = vega_spec_of(data)
    return list(vega_series(spec, _ALL, length)) if spec else []


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))
