"""Draws a typed answer. This runs the object's own code, so it belongs on the main thread."""

from itertools import islice
from pprint import pformat
from typing import Any

from ..masking.known import Masker, secrets_among
from ..masking.names import is_secret_name
from ..text import cut_middle
from .masked import masked_value
from .turn import ShownValue

_MAX_ITEMS = 30
_MAX_TEXT = 3000
_MAX_HTML = 60_000


def shown_value(value: Any, mask: Masker) -> ShownValue:
    """Return a value as text and HTML, with no secret in either.

    It is masked before it is cut, since half a secret would not be recognised.
    """
    mask.learn(_secrets_in_columns(value))
    whole = masked_value(ShownValue(_text_of(value, mask), _html_of(value)), mask)
    return ShownValue(cut_middle(whole.text, _MAX_TEXT), whole.html)


def _secrets_in_columns(frame: Any) -> list[str]:
    """Return the secrets that a data frame could show, in columns with names such as `password`.

    The masker does not know them yet if no variable has held the frame.
    """
    try:
        names = [name for name in frame.columns if isinstance(name, str) and is_secret_name(name)]
        if not names:
            return []
        ends = [frame.head(_MAX_ITEMS), frame.tail(_MAX_ITEMS)]  # The rows that may be shown.
        cells = ((name, cell) for rows in ends for name in names for cell in rows[name])
        return list(secrets_among(cells))
    except Exception:  # It is no frame.
        return []


def _text_of(value: Any, mask: Masker) -> str:
    """Pretty-print a value, with only the first items of a long collection. Nothing is masked.

    A value in which `mask` finds a secret gets its plain repr, so that the caller can mask it.
    """
    kind = type(value)
    rest = ""
    if kind in (list, tuple, set, dict) and len(value) > _MAX_ITEMS:
        rest = f"\n… and {len(value) - _MAX_ITEMS:,} more"
        value = kind(islice(value.items() if kind is dict else value, _MAX_ITEMS))
    try:
        unbroken = repr(value)
        if mask(unbroken) != unbroken:  # A line break could fall inside the secret.
            return unbroken + rest
        return pformat(value, compact=True, sort_dicts=False) + rest
    except Exception as error:
        return f"<{kind.__name__}, whose repr raised {type(error).__name__}>"


def _html_of(value: Any) -> str:
    """Return a value's own HTML, or an empty string if it has none or too much."""
    try:
        page = value._repr_html_()
    except Exception:  # Most values have none, and a broken one must not cost the answer.
        return ""
    return page if isinstance(page, str) and len(page) <= _MAX_HTML else ""
