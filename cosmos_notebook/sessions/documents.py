"""The MongoDB documents for an entry and for a session's totals."""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import bson

from ..text import cut_middle, well_formed
from .entries import Entry, MessageEntry, ModelChange
from .redaction import RedactionPolicy, redact_fields
from .spend import spend_of

# Format 2 adds `undone`, `withheld` and `copyOf`. A document with none of them is still of format
# 1, and a rollup is of the latest format among its session's documents.
FORMAT = 2
_UNMARKED_FORMAT = 1
_LINKS = ("type", "id", "parentId", "timestamp")
ROLLUP = "session-rollup"
_MAX_BYTES = 15 * 2**20  # MongoDB allows 16 MiB for the whole update.
_MAX_DEPTH = 80  # MongoDB allows 100.
_CUT_TO = 100_000
_INT64 = range(-(2**63), 2**63)
_KEY_ESCAPES = str.maketrans({"%": "%25", "$": "%24", ".": "%2E", "\0": "%00"})


def entry_document(session_id: str, entry: Entry, policy: RedactionPolicy) -> dict[str, Any]:
    fields = redact_fields(entry.to_wire(), policy)
    document: dict[str, Any] = {
        "format": _UNMARKED_FORMAT,
        "sessionId": session_id,
        "entryId": entry.id,
        "parentId": entry.parent_id,
        "entryType": entry.type,
        "timestamp": entry.timestamp,
        "entry": fields,
    }
    if isinstance(entry, ModelChange):
        document["model"] = f"{entry.provider}/{entry.model_id}"
    if isinstance(entry, MessageEntry) and (tool := _tool_name(entry)):
        document["toolName"] = tool
    if spend := spend_of(entry):
        document |= {"model": spend.model, "spendId": spend.id}
        document["usage"] = {
            "input": spend.usage.input,
            "output": spend.usage.output,
            "cacheRead": spend.usage.cache_read,
            "cacheWrite": spend.usage.cache_write,
            "totalTokens": spend.tokens,
            "cost": spend.cost or 0.0,
        }
        if spend.cost is None:
            document["costUnknown"] = True
    document = dict(_storable(document))
    if len(bson.encode(document)) > _MAX_BYTES:
        kept = {key: document["entry"].get(key) for key in _LINKS}
        payload = cut_middle(json.dumps(fields), _CUT_TO)
        document |= {"entry": kept | {"payload": payload}, "truncated": True}
    return document


def as_undone(document: dict[str, Any]) -> dict[str, Any]:
    return document | {"format": FORMAT, "undone": True}


def as_withheld(document: dict[str, Any]) -> dict[str, Any]:
    """What an undone entry cost, without what it said."""
    links = {key: document["entry"].get(key) for key in _LINKS}
    kept = {key: value for key, value in document.items() if key not in ("toolName", "truncated")}
    return as_undone(kept) | {"entry": links, "withheld": True}


def copies_pipeline(session_id: str) -> list[dict[str, Any]]:
    """For each request that is counted more than once, its entries' ids, the oldest first."""
    return [
        {"$match": {"sessionId": session_id, "usage": {"$exists": True}}},
        {"$project": {"spendId": 1, "entryId": 1, "timestamp": 1}},
        {"$sort": {"timestamp": 1, "entryId": 1}},
        {"$group": {"_id": "$spendId", "entryIds": {"$push": "$entryId"}}},
        {"$match": {"_id": {"$ne": None}, "entryIds.1": {"$exists": True}}},
    ]


def copy_update(original_id: str) -> dict[str, Any]:
    """A copy has no `usage`, so that any sum over a session counts its request once."""
    return {
        "$set": {"format": FORMAT, "copyOf": original_id},
        "$unset": {"usage": "", "costUnknown": ""},
    }


def totals_pipeline(session_id: str) -> list[dict[str, Any]]:
    return [
        {"$match": {"sessionId": session_id, "kind": {"$exists": False}}},
        {
            "$group": {
                "_id": {"$cond": [{"$ifNull": ["$usage", False]}, "$model", None]},
                "entries": {"$sum": 1},
                "format": {"$max": "$format"},
                "cost": {"$sum": "$usage.cost"},
                "tokens": {"$sum": "$usage.totalTokens"},
            }
        },
        {"$sort": {"_id": 1}},
    ]


def rollup_fields(groups: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """A rollup's totals, from the result of `totals_pipeline`."""
    count = 0
    latest_format = _UNMARKED_FORMAT
    per_model = []
    for group in groups:
        count += group["entries"]
        latest_format = max(latest_format, group["format"] or _UNMARKED_FORMAT)
        if model := group["_id"]:
            provider, _, model_id = model.partition("/")
            spent = {"cost": group["cost"], "tokens": group["tokens"]}
            per_model.append({"model": model, "provider": provider, "modelId": model_id, **spent})
    return {
        "format": latest_format,
        "entryCount": count,
        "totalCost": sum(each["cost"] for each in per_model),
        "totalTokens": _storable(sum(each["tokens"] for each in per_model)),
        "perModel": per_model,
    }


def _tool_name(entry: MessageEntry) -> str | None:
    called = (part.name for part in entry.message.parts if part.type == "toolCall")
    return entry.message.tool_name or next(called, None)


@lru_cache(maxsize=1024)
def _storable_key(key: str) -> str:
    return well_formed(key.translate(_KEY_ESCAPES))


def _storable(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else well_formed(value)
    if isinstance(value, dict | list) and depth >= _MAX_DEPTH:
        return json.dumps(value)
    if isinstance(value, dict):
        return {_storable_key(key): _storable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_storable(item, depth + 1) for item in value]
    return str(value) if isinstance(value, int) and value not in _INT64 else value
