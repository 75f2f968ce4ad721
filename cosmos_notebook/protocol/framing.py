"""Bytes to records and back. Only LF ends a record: U+2028 is legal inside a string."""

import json
from collections.abc import Mapping
from typing import Any

MAX_RECORD_BYTES = 256 * 2**20
_HEAD_BYTES = 256


class Oversized(bytes):
    """The first bytes of a record that passed the limit."""


class Framer:
    """Splits a byte stream into lines, holding at most one record's worth."""

    def __init__(self, limit: int = MAX_RECORD_BYTES) -> None:
        self._limit = limit
        self._parts: list[bytes] = []
        self._size = 0

    def feed(self, data: bytes) -> list[bytes]:
        records = []
        start = 0
        # find() uses memchr, and is several times as fast as split() on long records.
        while (end := data.find(b"\n", start)) >= 0:
            record = data[start:end]
            if self._size or len(record) > self._limit:
                self._hold(record)
                record = self._release()
            records.append(record)
            start = end + 1
        if start < len(data):
            self._hold(data[start:])
        return records

    def _hold(self, part: bytes) -> None:
        self._size += len(part)
        self._parts.append(part)
        if self._size > self._limit:
            self._parts = [b"".join(held[:_HEAD_BYTES] for held in self._parts)[:_HEAD_BYTES]]

    def _release(self) -> bytes:
        record = b"".join(self._parts)
        oversized = self._size > self._limit
        self._parts = []
        self._size = 0
        return Oversized(record) if oversized else record


def encode(record: Mapping[str, Any]) -> bytes:
    return json.dumps(record, separators=(",", ":"), allow_nan=False).encode() + b"\n"


def repair(line: bytes) -> bytes:
    """Rewrite JSON that JavaScript allows and pydantic does not: half of a surrogate pair."""
    value = json.loads(line.decode(errors="replace"))
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")
