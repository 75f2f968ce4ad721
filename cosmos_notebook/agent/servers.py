"""OpenAI-compatible model servers, which the bridge offers to the agent as providers."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from ..errors import SetupError, UsageError

_TIMEOUT = 10
_MAX_LIST_BYTES = 2**24


@dataclass(frozen=True)
class Server:
    name: str
    url: str
    models: tuple[str, ...]
    key: str = field(default="", repr=False)
    context_window: int = 32_768
    max_tokens: int = 4096
    images: bool = False

    def provider_config(self) -> dict[str, Any]:
        model = {
            "reasoning": False,
            "input": ["text", "image"] if self.images else ["text"],
            "cost": {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0},
            "contextWindow": self.context_window,
            "maxTokens": self.max_tokens,
            # The oldest form of the API, which every local server understands.
            "compat": {
                "supportsStore": False,
                "supportsDeveloperRole": False,
                "maxTokensField": "max_tokens",
            },
        }
        return {
            "baseUrl": self.url,
            "apiKey": self.key or "none",
            "api": "openai-completions",
            "models": [{"id": name, "name": name, **model} for name in self.models],
        }


def api_root(typed: str) -> str:
    """`localhost:11434` to `http://localhost:11434/v1`."""
    try:
        parts = urlsplit(typed if "://" in typed else f"http://{typed}")
    except ValueError as error:
        raise UsageError(f"That is not a URL: {error}.") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise UsageError("Give an http or https URL, such as http://localhost:11434.")
    if parts.username or parts.password:
        raise UsageError("Leave credentials out of the URL. Add --key to be asked for one.")
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/') or '/v1'}"


def list_models(url: str, key: str = "") -> tuple[str, ...]:
    request = Request(f"{url}/models")
    if key:
        request.add_unredirected_header("Authorization", f"Bearer {key}")
    try:
        with urlopen(request, timeout=_TIMEOUT) as reply:
            models = tuple(str(m["id"]) for m in json.loads(reply.read(_MAX_LIST_BYTES))["data"])
    except (OSError, HTTPException, ValueError, KeyError, TypeError) as error:
        raise SetupError(
            f"{url}/models gave no list of models ({error}). Check that the server is running, "
            "add --key if it needs one, or name the model after the URL."
        ) from None
    if not models:
        raise SetupError(f"{url} has no models. Load one there, or name it after the URL.")
    return models
