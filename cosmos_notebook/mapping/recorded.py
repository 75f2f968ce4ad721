"""A map's answers on disk. Those of one answer type and options share a file, a line each.

A line is `{"format": 2, "key", "model", "said", "inputs"}`, and may have `"checkable"`. Format 1
has a file for each prompt.
"""

import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from ..client.turn import ToolCall
from ..conversation.question import Question
from ..errors import NewerFormat
from ..files import is_newer, write_atomically
from ..recordings.map_results import holds_a_secret
from ..recordings.store import RecordingStore, Warn, read_recording
from ..tools.effects import ABSENT, OPAQUE, READ_ONLY_INPUT, file_fingerprint
from ..turns.actions import FileChange, Reads
from .engine import Answer
from .items import Item
from .template import Mask

FORMAT = 2
_UNUSED_SECONDS = 60
ByModel = dict[str, Answer]


class RecordedAnswers:
    """The dispatching thread owns it. Other kernels may append to the same file."""

    def __init__(self, store: RecordingStore, template: Question, warn: Warn, mask: Mask) -> None:
        self._store = store
        self._template = template
        self._warn = cache(warn)
        self._mask = mask
        self._path = store.map_file(template.key_after())
        self._descriptor: int | None = None
        self._fingerprint: Callable[[str], str] = cache(self._present)
        self._stored: dict[str, ByModel] = {}
        while not self._read(self._path):
            self._warn(str(NewerFormat(f"The map's file of answers {self._path.name}")))
            self._path = self._path.with_stem(self._path.stem + "0")

    def find(self, items: Sequence[Item]) -> dict[Item, list[Answer]]:
        """Those whose known inputs are unchanged, of any model, the latest first."""
        found = {}
        has_format_1 = self._store.has_format_1_maps and self._template.tools == "all"
        for item in items:
            answers = [*reversed(self._stored.get(item.key, {}).values())]
            if item.former_key:
                answers += reversed(self._stored.get(item.former_key, {}).values())
            answers += self._in_format_1(item) if has_format_1 and not item.images else []
            if current := [each for each in answers if self._holds(each)]:
                found[item] = current
        return found

    def can_check(self, answer: Answer) -> bool:
        """Whether we would know if anything that it read had changed."""
        if OPAQUE in answer.inputs.values():
            return False
        if answer.checkable is None:  # Only a map that may run a shell is in doubt.
            return self._template.tools == "none" or self._template.approve != "auto"
        return answer.checkable

    def add(self, item: Item, answer: Answer) -> None:
        if holds_a_secret([answer.said, _decoded(answer), *answer.inputs], self._mask):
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

    def _read(self, path: Path) -> bool:
        """Take the lines that we know. False if a newer release has written in the file."""
        stored: dict[str, ByModel] = {}
        lines = 0
        is_ours = True
        with suppress(OSError), path.open("rb") as file:
            for line in filter(bytes.strip, file):
                # A line may be cut short, by a kill or a full disk.
                with suppress(ValueError, KeyError, TypeError):
                    fields = from_json(line.removeprefix(b"\xef\xbb\xbf"))
                    lines += 1
                    if is_newer(fields, FORMAT):
                        is_ours = False
                    elif fields["format"] == FORMAT:
                        answer = _answer_in(fields)
                        _put_last(stored.setdefault(fields["key"], {}), answer)
        if is_ours and lines > 2 * sum(map(len, stored.values())):
            _drop_replaced(path, stored)
        for key, answers in stored.items():
            for answer in answers.values():
                _put_last(self._stored.setdefault(key, {}), answer)
        return is_ours

    def _in_format_1(self, item: Item) -> Iterator[Answer]:
        """It has one answer for all the items that are equal."""
        question = replace(self._template, prompt=item.prompt)
        question.answer_type = self._template.answer_type
        for path in self._store.of_format_1_map(item.prompt, key := question.key_after("")):
            stored = read_recording(path, self._warn)
            if stored and (old := stored.recording).question == key and not old.masked:
                calls = [block for block in old.blocks if isinstance(block, ToolCall)]
                inputs = {} if old.unrepeatable else old.inputs
                yield Answer(
                    old.model or "", said_in(calls, old.text), inputs, are_checkable(calls)
                )

    def _holds(self, answer: Answer) -> bool:
        return not answer.inputs or all(self._fingerprint(k) == v for k, v in answer.inputs.items())

    def _present(self, key: str) -> str:
        if key.startswith("file "):
            return file_fingerprint(self._template.profile.folder / key.removeprefix("file "))
        return self._template.approve if key == READ_ONLY_INPUT else ABSENT


def said_in(calls: Sequence[ToolCall], text: str) -> dict[str, Any]:
    given = [call for call in calls if call.name == "answer" and call.status == "done"]
    return {"value": given[-1].arguments.get("value")} if given else {"text": text}


def are_checkable(calls: Sequence[ToolCall]) -> bool:
    """What a shell, a search or an unknown tool saw has no fingerprint."""
    return all(
        isinstance(call.action, Reads | FileChange) or call.name == "answer"
        for call in calls
        if call.status != "denied"
    )


def _decoded(answer: Answer) -> Any:
    """A reply that is JSON may hold a secret with escapes in it."""
    try:
        return from_json(answer.said.get("text", "null"), allow_inf_nan=False)
    except ValueError:
        return None


def _put_last(answers: ByModel, answer: Answer) -> None:
    answers.pop(answer.model, None)
    answers[answer.model] = answer


def _drop_replaced(path: Path, stored: dict[str, ByModel]) -> None:
    with suppress(OSError):
        if time.time() - path.stat().st_mtime > _UNUSED_SECONDS:
            lines = (_line(key, each) for key in stored for each in stored[key].values())
            write_atomically(path, "".join(lines))


def _answer_in(fields: dict[str, Any]) -> Answer:
    model = str(fields["model"])
    return Answer(model, {**fields["said"]}, {**fields["inputs"]}, fields.get("checkable"))


def _line(key: str, answer: Answer) -> str:
    fields = {"format": FORMAT, "key": key, **asdict(answer)}
    return json.dumps(fields, separators=(",", ":")) + "\n"
