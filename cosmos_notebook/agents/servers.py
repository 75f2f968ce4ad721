"""OpenAI-compatible model servers, which the bridge offers to the agent as providers."""

import ipaddress
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

from ..errors import UsageError

ASSUMED_WINDOW = 32_768
# pi compacts 16,384 tokens before the end and keeps 20,000, so below this it would on every turn.
_SMALLEST_COMPACTED_WINDOW = 49_152
_NEVER_FULL = 10_000_000


@dataclass(frozen=True)
class ServedModel:
    """A chat model on a server."""

    id: str
    window: int = ASSUMED_WINDOW  # The context that the server runs it with, in tokens.
    tools: bool = True  # It can call tools.
    images: bool = False  # It can see images.

    @property
    def slides(self) -> bool:
        """Whether the bridge leaves out old turns, in place of the agent's compaction."""
        return self.window < _SMALLEST_COMPACTED_WINDOW


@dataclass(frozen=True)
class Server:
    """A server from `%auggie connect`. The first of its `models` is the one to use."""

    name: str  # Its name as a provider, made from its host and port.
    url: str
    models: tuple[ServedModel, ...]
    key: str = field(default="", repr=False)
    max_tokens: int = 4096  # The limit on one answer.
    more_context: str = "Give the server a larger context"  # Advice for the user.
    listed: frozenset[str] = frozenset()  # Every model that it listed, chat model or not.
    given_window: int | None = None  # What the user said of every model, which beats the server.
    given_images: bool = False  # The user said that every model sees images.

    def with_overrides(self, window: int | None, images: bool, max_tokens: int) -> "Server":
        """Return a copy with the user's flags to `%auggie connect` applied to every model.

        With None for `window`, or False for `images`, each model keeps what the server reported.
        """
        models = tuple(
            replace(model, window=window or model.window, images=images or model.images)
            for model in self.models
        )
        return replace(
            self, models=models, max_tokens=max_tokens, given_window=window, given_images=images
        )

    def provider_config(self) -> dict[str, Any]:
        """Return the server as the bridge registers it with pi.

        A model whose old turns the bridge leaves out claims a huge context, so that pi never
        compacts.
        """
        models = [
            {
                "id": model.id,
                "name": model.id,
                "reasoning": False,
                "input": ["text", "image"] if model.images else ["text"],
                "cost": {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0},
                "contextWindow": _NEVER_FULL if model.slides else model.window,
                "maxTokens": self.max_tokens,
                # The oldest form of the API, which every local server understands.
                "compat": {
                    "supportsStore": False,
                    "supportsDeveloperRole": False,
                    "maxTokensField": "max_tokens",
                },
            }
            for model in self.models
        ]
        # The real key goes to the bridge separately, because in this field pi would expand a `$`,
        # and would run a key that starts with `!` as a command.
        api = {"baseUrl": self.url, "apiKey": "none", "api": "openai-completions"}
        return api | {"models": models}


def api_root(typed: str) -> str:
    """Complete a typed address: `localhost:11434` becomes `http://localhost:11434/v1`."""
    try:
        parts = urlsplit(typed if "://" in typed else f"http://{typed}")
    except ValueError as error:
        raise UsageError(f"That is not a URL: {error}.") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise UsageError("Give an http or https URL, such as http://localhost:11434.")
    if parts.username or parts.password:
        raise UsageError("Leave credentials out of the URL. Add --key to be asked for one.")
    path = parts.path.rstrip("/") or "/v1"
    return f"{parts.scheme}://{parts.netloc}{path.removesuffix('/chat/completions')}"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
