"""A map's answers on disk. Those of one answer type and options share a file, a line each.

A line is `{"format": 2, "key", "model", "said", "inputs"}`, and may have `"checkable"`.
"""

import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from ..conversation.question import Question
from ..digests import ABSENT, OPAQUE, digest, file_fingerprint
from ..errors import NewerFormat
from ..files import is_newer, write_atomically
from ..recordings import map_results
from ..recordings.map_results import holds_a_secret
from ..recordings.store import Listing, RecordingStore, Warn, read_recording
from ..recordings.upgrading import former_map_folder, former_question
from ..tools.answers import said_in
from ..tools.inputs import APPROVAL_MODE, Input, InputKind
from ..turns.actions import Answers, FileChange, Reads
from ..turns.turn import ToolCall
from .engine import ItemAnswer
from .items import Item
from .template import Mask

FORMAT = 2
_UNUSED_SECONDS = 60
ByModel = dict[str, ItemAnswer]


class RecordedAnswers:
    """The dispatching thread owns it. Other kernels may append to the same file."""

    def __init__(self, store: RecordingStore, template: Question, warn: Warn, mask: Mask) -> None:
        self._store = store
        self._template = template
        self._warn = cache(warn)
        self._mask = mask
        self._path = store.map_file(template.key)
        self._descriptor: int | None = None
        self._fingerprint: Callable[[Input], str] = cache(self._present)
        self._stored: dict[str, ByModel] = {}
        while not self._read(self._path):
            self._warn(str(NewerFormat(f"The map's file of answers {self._path.name}")))
            self._path = self._path.with_stem(self._path.stem + "0")

    def find(self, items: Sequence[Item]) -> dict[Item, list[ItemAnswer]]:
        """Those whose known inputs are unchanged, of any model, the latest first."""
        found = {}
        former = former_map_folder(self._store.root) if self._template.tools == "all" else None
        for item in items:
            answers = [*reversed(self._stored.get(item.key, {}).values())]
            if item.former_key:
                answers += reversed(self._stored.get(item.former_key, {}).values())
            if former and not item.images:
                answers += self._as_recordings(item, former)
            if current := [each for each in answers if self._holds(each)]:
                found[item] = current
        return found

    def can_check(self, answer: ItemAnswer) -> bool:
        """Whether we would know if anything that it read had changed."""
        if OPAQUE in answer.inputs.values():
            return False
        if answer.checkable is None:  # Only a map that may run a shell is in doubt.
            return self._template.tools == "none" or self._template.approve != "auto"
        return answer.checkable

    def add(self, item: Item, answer: ItemAnswer) -> None:
        if holds_a_secret([answer.said, _decoded(answer), *map(str, answer.inputs)], self._mask):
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

    def _as_recordings(self, item: Item, folder: Path) -> Iterator[ItemAnswer]:
        """Those that the first release stored."""
        _, options, wanted = self._template.identity
        key = former_question((item.prompt, options, wanted), "")
        for path in Listing(folder / digest(item.prompt)[:2]).of_prompt(item.prompt, key):
            stored = read_recording(path, self._warn)
            if stored and stored.recording.question == key and not stored.recording.masked:
                old = stored.recording
                calls = [block for block in old.blocks if isinstance(block, ToolCall)]
                inputs = {} if old.unrepeatable else old.inputs
                yield ItemAnswer(
                    old.model or "", said_in(calls, old.text), inputs, are_checkable(calls)
                )

    def _holds(self, answer: ItemAnswer) -> bool:
        return all(self._fingerprint(read) == then for read, then in answer.inputs.items())

    def _present(self, read: Input) -> str:
        if read.kind == InputKind.FILE:
            return file_fingerprint(self._template.profile.folder / read.name)
        return self._template.approve if read == APPROVAL_MODE else ABSENT


def are_checkable(calls: Sequence[ToolCall]) -> bool:
    """What a shell, a search or an unknown tool saw has no fingerprint."""
    return all(
        isinstance(call.action, Reads | FileChange | Answers)
        for call in calls
        if call.status != "denied"
    )


def _decoded(answer: ItemAnswer) -> Any:
    """A reply that is JSON may hold a secret with escapes in it."""
    try:
        return from_json(answer.said.get("text", "null"), allow_inf_nan=False)
    except ValueError:
        return None


def _put_last(answers: ByModel, answer: ItemAnswer) -> None:
    answers.pop(answer.model, None)
    answers[answer.model] = answer


def _drop_replaced(path: Path, stored: dict[str, ByModel]) -> None:
    with suppress(OSError):
        if time.time() - path.stat().st_mtime > _UNUSED_SECONDS:
            lines = (_line(key, each) for key in stored for each in stored[key].values())
            write_atomically(path, "".join(lines))


def _answer_in(fields: dict[str, Any]) -> ItemAnswer:
    model = str(fields["model"])
    inputs = {Input.stored_as(key): then for key, then in {**fields["inputs"]}.items()}
    return ItemAnswer(model, {**fields["said"]}, inputs, fields.get("checkable"))


def _line(key: str, answer: ItemAnswer) -> str:
    inputs = {str(read): then for read, then in answer.inputs.items()}
    fields = {"format": FORMAT, "key": key, "model": answer.model, "said": answer.said}
    fields |= {"inputs": inputs, "checkable": answer.checkable}
    return json.dumps(fields, separators=(",", ":")) + "\n"


def is_newer_map_file(path: Path) -> bool:
    """For either of a map's two kinds of file."""
    known = map_results.FORMAT if path.name.startswith(map_results.PREFIX) else FORMAT
    with suppress(OSError), path.open("rb") as file:
        for line in file if path.suffix == ".jsonl" else ():
            with suppress(ValueError):
                if is_newer(json.loads(line), known):
                    return True
    return False
