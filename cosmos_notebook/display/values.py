"""Draws a typed answer. This runs the object's own code, so it belongs on the main thread."""

from typing import Any

from ..kernel.secrets import secrets_held_by
from ..masking.known import Masker
from ..text import cut_middle
from ..turns.masked import masked_value
from ..turns.turn import ShownValue

_MAX_ITEMS = 30
_MAX_TEXT = 3000
_MAX_HTML = 60_000


def shown_value(value: Any, mask: Masker) -> ShownValue:
    """Masked before it is cut, since half a secret would not be recognised."""
    mask.learn(secrets_held_by([(None, value)]))  # No variable has held them yet.
    whole = masked_value(ShownValue(_text_of(value), _html_of(value)), mask)
    return ShownValue(cut_middle(whole.text, _MAX_TEXT), whole.html)


def _text_of(value: Any) -> str:
    try:
        from IPython.lib.pretty import pretty

        return str(pretty(value, max_seq_length=_MAX_ITEMS))
    except Exception as error:
        return f"<{type(value).__name__}, whose repr raised {type(error).__name__}>"


def _html_of(value: Any) -> str:
    try:
        page = value._repr_html_()
    except Exception:  # Most values have none, and a broken one must not cost the answer.
        return ""
    return page if isinstance(page, str) and len(page) <= _MAX_HTML else ""
