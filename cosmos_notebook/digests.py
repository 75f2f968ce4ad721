"""Short texts that stand for longer things, and are equal when those are."""

import hashlib
import json
from pathlib import Path
from typing import Any

ABSENT = "absent"
OPAQUE = "no fingerprint"
MAX_FINGERPRINT_BYTES = 2**30


def is_opaque(fingerprint: str) -> bool:
    """Whether it says nothing of the thing's content. It may still name its type."""
    return fingerprint.startswith(OPAQUE)


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def text_digest(text: str) -> str:
    """In full, for the caller to shorten. The user's text may hold half of a surrogate pair."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def file_fingerprint(path: Path) -> str:
    try:
        if not path.exists():
            return ABSENT
        if path.is_dir():
            return digest(sorted(each.name for each in path.iterdir() if each.name[0] != "."))
        if not path.is_file() or path.stat().st_size > MAX_FINGERPRINT_BYTES:
            return OPAQUE
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except (OSError, ValueError):
        return OPAQUE
