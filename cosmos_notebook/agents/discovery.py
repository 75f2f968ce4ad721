"""Asks a model server what it has: its chat models, their real context, tools and vision."""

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
_UNREADABLE = (OSError, HTTPException, ValueError, LookupError, TypeError, AttributeError)
_NOT_FOR_CHAT = re.compile(r"embed|rerank|whisper|\b(?:bge|e5|gte|minilm|tts)\b", re.IGNORECASE)


def discover(url: str, key: str = "", wanted: str = "", *, in_use: str = "") -> Server:
    """The server's chat models, with the one to use first.

    That is `wanted`, or else the model whose full name is `in_use`, if the server still has it.
    """
    server = Server(re.sub(r"\W+", "-", urlsplit(url).netloc).strip("-"), url, (), key)
    try:
        listed = _listed_by(server)
        server = replace(server, listed=frozenset(listed))
    except _UNREADABLE as error:
        # A server may chat and have no list, but one that is down or locked will not.
        if not wanted or not isinstance(error, HTTPError) or error.code in (401, 403):
            raise SetupError(_no_list(server, error)) from None
        listed = {wanted: {}}
    if not listed and not wanted:
        raise SetupError(f"{url} has no models. Load one there, as with `ollama pull NAME`.")
    wanted = wanted or next((name for name in listed if f"{server.name}/{name}" == in_use), "")
    if wanted:
        wanted = next((n for n in listed if n.lower() == f"{wanted.lower()}:latest"), wanted)
        listed = {wanted: listed.get(wanted, {})} | listed
    server = _from_ollama(server, list(listed), wanted) or _from_others(server, listed, wanted)
    if wanted and wanted not in (names := [model.id for model in server.models]):
        raise SetupError(f"{url} has no chat model {wanted!r}.{suggest(wanted, names)}")
    if not server.models:
        raise SetupError(f"{url} has no models that chat, only {', '.join(listed)}. Load one.")
    return server


def refreshed(server: Server, in_use: str) -> Server:
    """With the models that it has now. One that gives no list keeps those that it had."""
    try:
        if _listed_by(server).keys() == server.listed:
            return server
    except _UNREADABLE:
        return server
    found = discover(server.url, server.key, in_use=in_use)
    return found.as_told(server.given_window, server.given_images, server.max_tokens)


def _listed_by(server: Server) -> dict[str, Any]:
    entries = _get(server, "/models", timeout=_LISTING_TIMEOUT)["data"]
    return {str(each["id"]): each for each in entries or ()}


def _from_ollama(server: Server, names: list[str], wanted: str) -> Server | None:
    try:
        _get(server, "/api/version")["version"]
    except _UNREADABLE:
        return None
    models: list[ServedModel] = []
    fixed: set[str] = set()  # These set their own context.
    for name in names:
        with suppress(*_UNREADABLE):
            shown = _get(server, "/api/show", {"model": name})
            can = shown.get("capabilities", ["completion", "tools"])
            facts = shown["model_info"]
            window = facts.get(f"{facts.get('general.architecture')}.context_length")
            if own := re.search(r"num_ctx\s+(\d+)", shown.get("parameters", "")):
                window = int(own[1])
                fixed = fixed | {name}
            if "completion" in can:
                sees = "vision" in can
                models.append(ServedModel(name, window or ASSUMED_WINDOW, "tools" in can, sees))
    models.sort(key=lambda model: (model.id != wanted, not model.tools))
    # It says what context it runs only once a model is loaded.
    in_use = 4096
    with suppress(*_UNREADABLE):
        _get(server, "/api/generate", {"model": models[0].id}, _LOADING_TIMEOUT)
        loaded = {
            each["name"]: each["context_length"] for each in _get(server, "/api/ps")["models"]
        }
        in_use = in_use if models[0].id in fixed else loaded[models[0].id]
    sized = (m if m.id in fixed else replace(m, window=min(m.window, in_use)) for m in models)
    fix = f"Restart Ollama with OLLAMA_CONTEXT_LENGTH={ASSUMED_WINDOW}"
    return replace(server, models=tuple(sized), more_context=fix)


def _from_others(server: Server, listed: dict[str, Any], wanted: str) -> Server:
    window = ASSUMED_WINDOW
    images = False
    if any("max_model_len" in each for each in listed.values()):
        server = replace(server, more_context=f"Restart vLLM with --max-model-len {window}")
    with suppress(*_UNREADABLE):
        properties = _get(server, "/props")
        window = int(properties["default_generation_settings"]["n_ctx"]) or window
        images = bool(properties.get("modalities", {}).get("vision"))
        server = replace(server, more_context=f"Restart llama-server with -c {ASSUMED_WINDOW}")
    models = (
        ServedModel(name, _window_in(each) or window, images=images)
        for name, each in listed.items()
        if name == wanted or not _NOT_FOR_CHAT.search(name)
    )
    return replace(server, models=tuple(models))


def _window_in(entry: dict[str, Any]) -> int | None:
    sizes = map(entry.get, ("max_model_len", "context_length", "context_window"))
    return next((size for size in sizes if isinstance(size, int) and size > 0), None)


def _get(server: Server, path: str, body: Any = None, timeout: float = _TIMEOUT) -> Any:
    root = server.url if path == "/models" else server.url.removesuffix("/v1")
    request = Request(root + path, body and json.dumps(body).encode())
    if server.key:
        request.add_unredirected_header("Authorization", f"Bearer {server.key}")
    opener = build_opener(ProxyHandler({} if is_loopback(server.url) else None))
    with opener.open(request, timeout=timeout) as reply:
        return json.loads(reply.read(_MAX_REPLY_BYTES))


def _no_list(server: Server, error: Exception) -> str:
    url = server.url
    if isinstance(error, HTTPError) and error.code in (401, 403):
        if server.key:
            return f"{url} refused that key. Check it, then run this again and type it anew."
        return f"{url} wants a key. Add --key, and type it when asked."
    if isinstance(error, OSError) and not isinstance(error, HTTPError):
        return (
            f"Nothing answers at {url}. Check that the server is running (for Ollama: "
            "`ollama serve`), and that this is its address."
        )
    return f"{url}/models gave no list of models. Check the URL, or name the model after it."
