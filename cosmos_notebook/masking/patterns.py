"""Masks the secrets that a text gives away by their shape or their surroundings, in linear time.

Every search starts at a literal, and repeats possessively or within a bound, so no stretch of text
is scanned more than a fixed number of times.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import Any

from .assignments import assigned_secrets, ends_of_names
from .commands import secret_arguments
from .formats import formatted_secrets
from .frames import framed_secrets
from .keys import vendor_keys
from .names import is_secret, is_secret_name
from .syntax import Span, lowercase, with_plain_breaks
from .tables import tabled_secrets

__all__ = ["PLACEHOLDER", "Hide", "is_secret", "is_secret_name", "mask_secrets", "mask_values"]

Hide = Callable[[str], str]
PLACEHOLDER = re.compile(r"\[redacted\]|\*\*\*|sha256:[0-9a-f]{16}")
_STARS = "***"
_MOST_SEARCHES = 8
# Most strings in JSON are a short word, an id or a time, and they need no search.
_TOO_PLAIN = re.compile(r"[\w./-]{0,19}+|[\d:.+ TZ-]++")


def mask_secrets(text: str, hide: Hide = lambda _: "***") -> str:
    """The text with each secret replaced, in order, and everything else kept exactly."""
    if _TOO_PLAIN.fullmatch(text):
        return text
    spans = _spans_to_hide(text)
    return _replaced(text, spans, hide) if spans else text


def _spans_to_hide(text: str) -> list[Span]:
    """Searches again with stars for all that is hidden, so that masking twice finds no more."""
    spans = []
    if _STARS in text or "[redacted]" in text or "sha256:" in text:
        spans = [found.span() for found in PLACEHOLDER.finditer(text)]
    for _ in range(_MOST_SEARCHES):
        found = _search(_starred(text, spans))
        if not found:
            break
        widened = _merged(spans + _in_original(found, spans))
        if widened == spans:
            break
        spans = widened
    return spans


def _search(text: str) -> list[Span]:
    text = with_plain_breaks(text)
    lowered = lowercase(text)
    name_ends = ends_of_names(lowered)
    return [
        *vendor_keys(text),
        *formatted_secrets(lowered),
        *secret_arguments(text),
        *assigned_secrets(text, name_ends),
        *tabled_secrets(text, name_ends),
        *framed_secrets(text, name_ends),
    ]


def _starred(text: str, spans: list[Span]) -> str:
    if not spans:
        return text
    starts = [0, *(end for _, end in spans)]
    ends = [*(start for start, _ in spans), len(text)]
    return _STARS.join(text[start:end] for start, end in zip(starts, ends, strict=True))


def _replaced(text: str, spans: list[Span], hide: Hide) -> str:
    pieces = []
    done = 0
    for start, end in spans:
        secret = text[start:end]
        pieces += [text[done:start], secret if PLACEHOLDER.fullmatch(secret) else hide(secret)]
        done = end
    return "".join([*pieces, text[done:]])


def _in_original(found: list[Span], hidden: list[Span]) -> list[Span]:
    """Moves spans of the starred text to the original. One that cuts into stars takes them all."""
    star_starts = []
    shifts = [0]  # How much longer the original is, after each number of hidden spans.
    for start, end in hidden:
        star_starts.append(start - shifts[-1])
        shifts.append(shifts[-1] + end - start - len(_STARS))
    star_ends = [start + len(_STARS) for start in star_starts]
    moved = []
    for start, end in found:
        first = bisect_right(star_ends, start)
        last = bisect_left(star_starts, end)
        if first < last:
            start = min(start, star_starts[first])
            end = max(end, star_ends[last - 1])
        moved.append((start + shifts[first], end + shifts[last]))
    return moved


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif start < end:
            merged.append((start, end))
    return merged


def mask_values(value: Any, hide: Hide = lambda _: "***") -> Any:
    """A copy of JSON data with every secret masked, whether text or its key gives it away."""
    if isinstance(value, str):
        return value if len(value) < 6 else mask_secrets(value, hide)
    if isinstance(value, list):
        return [mask_values(item, hide) for item in value]
    if not isinstance(value, dict):
        return value
    masked = {}
    for key, item in value.items():
        if key == "data" and "image" in str(value.get("mimeType") or value.get("mime_type")):
            masked[key] = item
        elif type(item) in (str, int) and item != "" and is_secret(key, item):
            masked[key] = item if PLACEHOLDER.fullmatch(str(item)) else hide(str(item))
        else:
            masked[mask_values(key, hide) if len(key) > 19 else key] = mask_values(item, hide)
    return masked
