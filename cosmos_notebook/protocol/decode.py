"""One record's bytes to its model. No input raises."""

import json
import re
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import from_json

from .events import Event, KnownEvent, UnknownEvent
from .framing import MAX_RECORD_BYTES, Oversized, repair
from .responses import Response
from .ui import KnownRequest

Record = Event | Response[Any]
MAX_DEPTH = 200  # pydantic's own limit

_ENVELOPE_FIELD = re.compile(rb'[{,]\s*"(type|id|command)"\s*:\s*"([\w.:-]+)"')


@cache
def _validator() -> Callable[[bytes], Record]:
    requests = Annotated[KnownRequest, Field(discriminator="method")]
    records = Annotated[KnownEvent | requests | Response[Any], Field(discriminator="type")]
    adapter: TypeAdapter[Record] = TypeAdapter(records)
    return adapter.validator.validate_json


def decode(line: bytes, warn: Callable[[str], None]) -> Record | None:
    """The typed record; else an UnknownEvent and a warning; else None and a warning."""
    if isinstance(line, Oversized):
        warn(f"Dropped the content of a record over {MAX_RECORD_BYTES >> 20} MiB.")
        return _envelope(line)
    try:
        return _validator()(line)
    except ValidationError:
        return _decode_odd(line, warn) if line.strip() else None


def _decode_odd(line: bytes, warn: Callable[[str], None]) -> Record | None:
    try:
        line = repair(line)
        fields = from_json(line)
        return _validator()(line)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
    except json.JSONDecodeError:
        warn(f"Skipped a line that is not JSON: {line[:80]!r}")
        return _envelope(line)
    except (ValueError, RecursionError):
        warn(f"Dropped the content of a record nested over {MAX_DEPTH} deep.")
        return _envelope(line)
    if not isinstance(fields, dict) or not isinstance(fields.get("type"), str):
        warn(f"Skipped a record with no type: {line[:80]!r}")
        return None
    if problem["type"] == "union_tag_invalid" and not problem["loc"]:
        warn(f"The agent sent a record of unknown type {fields['type'][:80]!r}.")
    else:
        where = ".".join(map(str, problem["loc"]))
        warn(f"The agent sent a record of an odd shape, at {where}: {problem['msg'][:200]}")
    return UnknownEvent.model_validate(fields)


def _envelope(line: bytes) -> UnknownEvent | None:
    """What an unreadable record was, so that nothing waits for it for ever."""
    own_fields = line[:256].lstrip()[1:].split(b"{")[0]
    fields = {k.decode(): v.decode() for k, v in _ENVELOPE_FIELD.findall(b"{" + own_fields)}
    return UnknownEvent.model_validate(fields) if "type" in fields else None
