"""Tells recordings that this user made or approved from all others."""

import hmac
import json
import secrets
from typing import Any

from ..agents.home import cosmos_home
from ..agents.locks import Lock
from ..files import write_atomically


def sign(content: dict[str, Any]) -> str:
    """Return the signature of `content` by this user's key, which is made on first use.

    Raises OSError where there is no key and none can be made.
    """
    path = cosmos_home() / "signing-key"
    if not path.exists():
        lock = Lock(path.with_suffix(".lock"))
        lock.acquire(timeout=10)
        try:
            if not path.exists():  # Another process may have made it while we waited.
                write_atomically(path, secrets.token_hex(32))
        finally:
            lock.release()
    message = json.dumps(content, sort_keys=True).encode()
    return hmac.new(path.read_bytes(), message, "sha256").hexdigest()


def is_signed(content: dict[str, Any], signature: object) -> bool:
    try:
        return hmac.compare_digest(sign(content).encode(), str(signature).encode())
    except OSError:
        return False
