"""Pictures and other files that a cell holds in base64. A model gets a short name for each."""

import re

from ..digests import text_digest
from ..turns.refusal import Refusal

_DATA = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]{100,}")
_NAME = re.compile(r"(?<=;base64,)embedded-file-[0-9a-f]{6}")
_UNKNOWN = (
    "That names an embedded file which this cell does not hold, so the file would be lost. "
    "Keep its name as you read it, in its own cell, or ask the user to move it."
)


def with_files_named(source: str) -> str:
    """Replace each long run of base64 in a cell's source with its short name."""
    return _DATA.sub(lambda found: _name_of(found[0]), source)


def with_files_put_back(edited: str, source: str) -> str:
    """Replace the short names in a model's rewrite of `source` with their base64.

    Raises Refusal for a name that `source` has no file for.
    """
    # A name that the source itself spells out stands for no file, and stays as it is.
    files = {name: name for name in _NAME.findall(source)}
    files |= {_name_of(data): data for data in _DATA.findall(source)}
    if any(name not in files for name in _NAME.findall(edited)):
        raise Refusal(_UNKNOWN)
    return _NAME.sub(lambda found: files[found[0]], edited)


def _name_of(data: str) -> str:
    return f"embedded-file-{text_digest(data)[:6]}"
