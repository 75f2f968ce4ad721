"""A map's answers on disk. Those of one answer type and options share a file, a line each.

A line is `{"format": 2, "key", "model", "said", "inputs"}`. Format 1 has a file for each prompt.
"""

import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from pydantic_core import from_json

from ..client.turn import ToolCall
from ..conversation.question import Question
from ..files import write_atomically
from ..masking.patterns import mask_values
from ..recordings.store import RecordingStore, Warn, read_recording
from ..tools.effects import ABSENT, READ_ONLY_INPUT, file_fingerprint
from .engine import Answer
from .items import Item

FORMAT = 2
_UNUSED_SECONDS = 60


class RecordedAnswers:
    """The dispatching thread owns it. Other kernels may append to the same file."""

    def __init__(self, store: RecordingStore, template: Question, warn: Warn) -> None:
        self._store, self._template, self._warn = store, template, cache(warn)
        self._path = store.map_file(template.key_after())
        self._descriptor: int | None = None
        self._fingerprint: Callable[[str], str] = cache(self._present)

    def find(self, items: Sequence[Item]) -> dict[Item, list[Answer]]:
        """Those whose inputs are unchanged, of any model, the latest first."""
        stored, found = self._read(), {}
        has_format_1 = self._store.has_format_1_maps and self._template.tools == "all"
        for item in items:
            answers = [*reversed(stored[item.key].values())] if item.key in stored else []
            answers += self._in_format_1(item) if has_format_1 and not item.images else []
            if current := [each for each in answers if self._holds(each)]:
                found[item] = current
        return found

    def add(self, item: Item, answer: Answer) -> None:
        if mask_values(answer.said) != answer.said:
            self._warn(
                "An answer that looks like a secret is not recorded, and is asked each time."
            )
            return
        try:
            line = _line(item.key, answer)
            if self._descriptor is None:
                self._store.prepare()
                self._path.parent.mkdir(exist_ok=True)
                self._descriptor = os.open(
                    self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600
                )
                line = f"\n{line}"  # The last writer may have ended in the middle of one.
            os.write(self._descriptor, line.encode())
        except OSError as error:
            self.close()
            self._warn(f"Some answers were not recorded, so they will be asked again: {error}")

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = None

    def _read(self) -> dict[str, dict[str, Answer]]:
        stored: dict[str, dict[str, Answer]] = {}
        lines, all_known = 0, True
        with suppress(OSError), self._path.open("rb") as file:
            for line in filter(bytes.strip, file):
                with suppress(
                    ValueError, KeyError, TypeError
                ):  # Cut short, by a kill or a full disk.
                    fields, lines = from_json(line.removeprefix(b"\xef\xbb\xbf")), lines + 1
                    if fields["format"] != FORMAT:
                        all_known = False
                        self._warn(
                            "Some recorded answers need a later cosmos-notebook. Upgrade it."
                        )
                        continue
                    answer = Answer(str(fields["model"]), {**fields["said"]}, {**fields["inputs"]})
                    of_item = stored.setdefault(fields["key"], {})
                    of_item.pop(answer.model, None)
                    of_item[answer.model] = answer
        if all_known and lines > 2 * sum(map(len, stored.values())):
            self._drop_replaced(stored)
        return stored

    def _drop_replaced(self, stored: dict[str, dict[str, Answer]]) -> None:
        with suppress(OSError):
            if time.time() - self._path.stat().st_mtime > _UNUSED_SECONDS:
                lines = (_line(key, each) for key in stored for each in stored[key].values())
                write_atomically(self._path, "".join(lines))

    def _in_format_1(self, item: Item) -> Iterator[Answer]:
        """It has one answer for all the items that are equal."""
        question = replace(self._template, prompt=item.prompt)
        question.answer_type = self._template.answer_type
        for path in self._store.of_format_1_map(item.prompt, key := question.key_after("")):
            stored = read_recording(path, self._warn)
            if stored and (old := stored.recording).question == key and not old.masked:
                calls = [block for block in old.blocks if isinstance(block, ToolCall)]
                inputs = {} if old.unrepeatable else old.inputs
                yield Answer(old.model or "", said_in(calls, old.text), inputs)

    def _holds(self, answer: Answer) -> bool:
        return not answer.inputs or all(self._fingerprint(k) == v for k, v in answer.inputs.items())

    def _present(self, key: str) -> str:
        if key.startswith("file "):
            return file_fingerprint(self._template.profile.folder / key.removeprefix("file "))
        return self._template.approve if key == READ_ONLY_INPUT else ABSENT


def said_in(calls: Sequence[ToolCall], text: str) -> dict[str, Any]:
    given = [call for call in calls if call.name == "answer" and call.status == "done"]
    return {"value": given[-1].arguments.get("value")} if given else {"text": text}


def _line(key: str, answer: Answer) -> str:
    fields = {"model": answer.model, "said": answer.said, "inputs": answer.inputs}
    return json.dumps({"format": FORMAT, "key": key, **fields}, separators=(",", ":")) + "\n"
