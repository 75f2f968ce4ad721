"""Tells recordings that this user made or approved from all others."""

import hmac
import json
import secrets
from typing import Any

from filelock import FileLock

from ..agents.home import cosmos_home
from ..files import write_atomically


def sign(content: dict[str, Any]) -> str:
    """Raises OSError where there is no key and none can be made."""
    path = cosmos_home() / "signing-key"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock"), timeout=10):
            if not path.exists():
                write_atomically(path, secrets.token_hex(32))
    signed = json.dumps(content, sort_keys=True).encode()
    return hmac.new(path.read_bytes(), signed, "sha256").hexdigest()


def is_signed(content: dict[str, Any], signature: object) -> bool:
    try:
        return hmac.compare_digest(sign(content).encode(), str(signature).encode())
    except OSError:
        return False
