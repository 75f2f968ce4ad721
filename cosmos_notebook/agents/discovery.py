"""Asks a model server what it has: its chat models, their real context, tools and vision.

A window is the size of a model's context, in tokens. `listed` is the server's `/models` list, by
model id. `wanted` is the id of the model to use, and is empty if any will do. A server's
`more_context` tells the user how to get a larger window.
"""

import json
import re
from contextlib import suppress
from dataclasses import replace
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from ..errors import SetupError, suggest
from .servers import ASSUMED_WINDOW, ServedModel, Server, is_loopback

_TIMEOUT = 10
_LISTING_TIMEOUT = 5
_LOADING_TIMEOUT = 300
_MAX_REPLY_BYTES = 2**24
_OLLAMAS_DEFAULT_WINDOW = 4096
_KEY_REFUSED = (401, 403)
# What a failed request raises, or a reply of another shape than we expect.
_UNREADABLE = (OSError, HTTPException, ValueError, LookupError, TypeError, AttributeError)
_NOT_FOR_CHAT = re.compile(r"embed|rerank|whisper|\b(?:bge|e5|gte|minilm|tts)\b", re.IGNORECASE)


def discover(url: str, key: str = "", wanted: str = "", *, in_use: str = "") -> Server:
    """Ask the server at `url` for its chat models, and return a Server that lists them.

    The model to use comes first. That is `wanted`, or else the one whose full name is `in_use`, if
    the server still has it.
    """
    server_name = re.sub(r"\W+", "-", urlsplit(url).netloc).strip("-")
    server = Server(server_name, url, models=(), key=key)
    try:
        listed = _listed_by(server)
        server = replace(server, listed=frozenset(listed))
    except _UNREADABLE as error:
        # A server may chat and have no list, but one that is down or locked will not.
        may_chat = isinstance(error, HTTPError) and error.code not in _KEY_REFUSED
        if not (wanted and may_chat):
            raise SetupError(_why_no_list(server, error)) from None
        listed = {wanted: {}}
    if not listed and not wanted:
        raise SetupError(f"{url} has no models. Load one there, as with `ollama pull NAME`.")
    if not wanted:
        wanted = next((name for name in listed if f"{server.name}/{name}" == in_use), "")
    if wanted:
        wanted = _spelt_as_listed(wanted, listed)
        listed = {wanted: listed.get(wanted, {})} | listed  # This puts it first.
    server = _from_ollama(server, list(listed), wanted) or _from_others(server, listed, wanted)
    _require_chat_model(server, listed, wanted)
    return server


def _spelt_as_listed(wanted: str, listed: dict[str, Any]) -> str:
    """Return `NAME:latest` if the server lists the model so, as Ollama does, or else `wanted`."""
    tagged = f"{wanted.lower()}:latest"
    return next((name for name in listed if name.lower() == tagged), wanted)


def _require_chat_model(server: Server, listed: dict[str, Any], wanted: str) -> None:
    """Raise SetupError if `wanted` is not among the server's chat models, or if it has none."""
    url = server.url
    chat_names = [model.id for model in server.models]
    if wanted and wanted not in chat_names:
        raise SetupError(f"{url} has no chat model {wanted!r}.{suggest(wanted, chat_names)}")
    if not server.models:
        raise SetupError(f"{url} has no models that chat, only {', '.join(listed)}. Load one.")


def refreshed(server: Server, in_use: str) -> Server:
    """Return the server with the models that it has now, or unchanged if it gives no list.

    The model whose full name is `in_use` stays first. The flags that the user gave to
    `%auggie connect` still apply.
    """
    try:
        if _listed_by(server).keys() == server.listed:
            return server
    except _UNREADABLE:
        return server
    rediscovered = discover(server.url, server.key, in_use=in_use)
    return rediscovered.with_overrides(server.given_window, server.given_images, server.max_tokens)


def _listed_by(server: Server) -> dict[str, Any]:
    """Return the entries of the server's `/models` list, by model id."""
    entries = _fetch_json(server, "/models", timeout=_LISTING_TIMEOUT)["data"]
    return {str(entry["id"]): entry for entry in entries or ()}


def _from_ollama(server: Server, names: list[str], wanted: str) -> Server | None:
    """Return the server with its chat models as Ollama describes them. None if it is not Ollama."""
    try:
        _fetch_json(server, "/api/version")["version"]  # Raises on any server but Ollama.
    except _UNREADABLE:
        return None
    models, with_own_window = _ollamas_chat_models(server, names)
    # The wanted model goes first, and then those that can call tools.
    models.sort(key=lambda model: (model.id != wanted, not model.tools))
    server_window = _ollamas_window(server, models, with_own_window)
    sized = (
        model
        if model.id in with_own_window
        else replace(model, window=min(model.window, server_window))
        for model in models
    )
    advice = f"Restart Ollama with OLLAMA_CONTEXT_LENGTH={ASSUMED_WINDOW}"
    return replace(server, models=tuple(sized), more_context=advice)


def _ollamas_chat_models(server: Server, names: list[str]) -> tuple[list[ServedModel], set[str]]:
    """Return the named models that chat, and the names of the models that set their own context."""
    models: list[ServedModel] = []
    with_own_window: set[str] = set()
    for name in names:
        with suppress(*_UNREADABLE):
            details = _fetch_json(server, "/api/show", body={"model": name})
            capabilities = details.get("capabilities", ["completion", "tools"])
            info = details["model_info"]
            window = info.get(f"{info.get('general.architecture')}.context_length")
            if num_ctx := re.search(r"num_ctx\s+(\d+)", details.get("parameters", "")):
                window = int(num_ctx[1])
                with_own_window.add(name)
            if "completion" in capabilities:
                tools = "tools" in capabilities
                images = "vision" in capabilities
                models.append(ServedModel(name, window or ASSUMED_WINDOW, tools, images))
    return models, with_own_window


def _ollamas_window(server: Server, models: list[ServedModel], with_own_window: set[str]) -> int:
    """Return the context that Ollama gives to a model which does not set its own.

    Ollama tells that only of a loaded model, so this loads the first. If that fails, or that model
    sets its own context, we assume Ollama's default.
    """
    with suppress(*_UNREADABLE):
        first = models[0].id
        _fetch_json(server, "/api/generate", body={"model": first}, timeout=_LOADING_TIMEOUT)
        loaded = _fetch_json(server, "/api/ps")["models"]
        windows: dict[str, int] = {model["name"]: model["context_length"] for model in loaded}
        if first not in with_own_window:
            return windows[first]
    return _OLLAMAS_DEFAULT_WINDOW


def _from_others(server: Server, listed: dict[str, Any], wanted: str) -> Server:
    """Return the server with its chat models, for any server but Ollama.

    A model is taken to chat unless its name suggests otherwise and it is not the wanted one.
    vLLM gives each model's context in the list, and llama-server gives one for all at `/props`.
    """
    window = ASSUMED_WINDOW
    images = False
    if any("max_model_len" in entry for entry in listed.values()):
        server = replace(server, more_context=f"Restart vLLM with --max-model-len {window}")
    with suppress(*_UNREADABLE):
        properties = _fetch_json(server, "/props")
        window = int(properties["default_generation_settings"]["n_ctx"]) or window
        images = bool(properties.get("modalities", {}).get("vision"))
        server = replace(server, more_context=f"Restart llama-server with -c {ASSUMED_WINDOW}")
    models = (
        ServedModel(name, _window_in(entry) or window, images=images)
        for name, entry in listed.items()
        if name == wanted or not _NOT_FOR_CHAT.search(name)
    )
    return replace(server, models=tuple(models))


def _window_in(entry: dict[str, Any]) -> int | None:
    """Return the context size in a `/models` entry, under any of its usual names, or None."""
    sizes = map(entry.get, ("max_model_len", "context_length", "context_window"))
    return next((size for size in sizes if isinstance(size, int) and size > 0), None)


def _fetch_json(server: Server, path: str, *, body: Any = None, timeout: float = _TIMEOUT) -> Any:
    """Return the JSON at a path of the server. With a `body`, the request is a POST."""
    # Only `/models` belongs to OpenAI's API. A server's own paths are outside `/v1`.
    root = server.url if path == "/models" else server.url.removesuffix("/v1")
    data = json.dumps(body).encode() if body else None
    request = Request(root + path, data)
    if server.key:
        request.add_unredirected_header("Authorization", f"Bearer {server.key}")
    proxies: dict[str, str] | None = {} if is_loopback(server.url) else None  # None: the system's.
    opener = build_opener(ProxyHandler(proxies))
    with opener.open(request, timeout=timeout) as reply:
        return json.loads(reply.read(_MAX_REPLY_BYTES))


def _why_no_list(server: Server, error: Exception) -> str:
    url = server.url
    if isinstance(error, HTTPError) and error.code in _KEY_REFUSED:
        if server.key:
            return f"{url} refused that key. Check it, then run this again and type it anew."
        return f"{url} wants a key. Add --key, and type it when asked."
    if isinstance(error, OSError) and not isinstance(error, HTTPError):
        return (
            f"Nothing answers at {url}. Check that the server is running (for Ollama: "
            "`ollama serve`), and that this is its address."
        )
    return f"{url}/models gave no list of models. Check the URL, or name the model after it."
