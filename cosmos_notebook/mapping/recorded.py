"""A map's answers on disk. Those of one answer type and options share a file, a line each.

A line is `{"format": 2, "key", "model", "said", "inputs"}`, and may have `"checkable"`. It
replaces any earlier line with the same key and model. An answer's *inputs* are what its agent
read, each with its fingerprint at the time.
"""

import codecs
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
_UNUSED_SECONDS = 60  # A file that changed more lately may have another kernel writing to it.
ByModel = dict[str, ItemAnswer]  # One item's answers, with the latest last.


class RecordedAnswers:
    """The stored answers that a map with the settings in `template` may replay, and adds to.

    The dispatching thread owns it. Other kernels may append to the same file.
    """

    def __init__(self, store: RecordingStore, template: Question, warn: Warn, mask: Mask) -> None:
        self._store = store
        self._template = template
        self._warn = cache(warn)  # So each warning is given once.
        self._mask = mask
        self._path = store.map_file(template.key)
        self._has_written = False
        self._fingerprint: Callable[[Input], str] = cache(self._present_fingerprint)
        self._stored: dict[str, ByModel] = {}  # By the item's key.
        # A file that a newer release has written in is left alone. Ours goes beside it.
        while not self._load(self._path):
            self._warn(str(NewerFormat(f"The map's file of answers {self._path.name}")))
            self._path = self._path.with_stem(self._path.stem + "0")

    def find(self, items: Sequence[Item]) -> dict[Item, list[ItemAnswer]]:
        """Return the stored answers whose inputs are unchanged, for the items that have any.

        They are of any model, and the latest comes first.
        """
        answers_by_item = {}
        # Only a map with all tools can use the answers of the first release.
        old_folder = former_map_folder(self._store.root) if self._template.tools == "all" else None
        for item in items:
            answers = [*reversed(self._stored.get(item.key, {}).values())]
            if item.former_key:
                answers += reversed(self._stored.get(item.former_key, {}).values())
            if old_folder and not item.images:
                answers += self._first_release_answers(item, old_folder)
            if current := [answer for answer in answers if self._inputs_are_unchanged(answer)]:
                answers_by_item[item] = current
        return answers_by_item

    def can_check(self, answer: ItemAnswer) -> bool:
        """Tell whether we would know if anything that the answer's agent read had changed."""
        if OPAQUE in answer.inputs.values():  # Something that it read has no fingerprint.
            return False
        if answer.checkable is None:  # Its line does not say. Doubt it if it could run a shell.
            return self._template.tools == "none" or self._template.approve != "auto"
        return answer.checkable

    def add(self, item: Item, answer: ItemAnswer) -> None:
        """Append an answer to the file. Warn instead if it holds a secret or cannot be written."""
        contents = [answer.said, _parsed_reply(answer), *map(str, answer.inputs)]
        if holds_a_secret(contents, self._mask):
            self._warn(
                "An answer that looks like a secret is not recorded, and is asked each time."
            )
            return
        try:
            self._append(_line(item.key, answer))
        except OSError as error:
            self._has_written = False
            self._warn(f"Some answers were not recorded, so they will be asked again: {error}")

    def _append(self, line: str) -> None:
        """Open the file anew for each line, since another kernel may have compacted it."""
        if not self._has_written:
            self._store.prepare()
            self._path.parent.mkdir(exist_ok=True)
            line = f"\n{line}"  # The last writer may have ended in the middle of one.
        descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, line.encode())
        finally:
            os.close(descriptor)
        self._has_written = True

    def _load(self, path: Path) -> bool:
        """Add a file's answers to `_stored`, and compact the file if most lines are of no use.

        Returns False if a newer release has written in it. Lines in our format are still taken.
        """
        in_file: dict[str, ByModel] = {}
        line_count = 0
        has_newer_lines = False
        with suppress(OSError), path.open("rb") as file:
            for line in filter(bytes.strip, file):
                # A line may be cut short, by a kill or a full disk.
                with suppress(ValueError, KeyError, TypeError):
                    fields = from_json(line.removeprefix(codecs.BOM_UTF8))
                    line_count += 1
                    if is_newer(fields, FORMAT):
                        has_newer_lines = True
                    elif fields["format"] == FORMAT:
                        answer = _answer_in(fields)
                        _put_last(in_file.setdefault(fields["key"], {}), answer)
        answer_count = sum(map(len, in_file.values()))
        if not has_newer_lines and line_count > 2 * answer_count:
            _rewrite_if_unused(path, in_file)
        for key, answers in in_file.items():
            for answer in answers.values():
                _put_last(self._stored.setdefault(key, {}), answer)
        return not has_newer_lines

    def _first_release_answers(self, item: Item, folder: Path) -> Iterator[ItemAnswer]:
        """Yield an item's answers in `folder`, where the first release kept a recording of each."""
        _, options, answer_type = self._template.identity
        key = former_question((item.prompt, options, answer_type), previous_digest="")
        subfolder = folder / digest(item.prompt)[:2]
        for path in Listing(subfolder).of_prompt(item.prompt, key):
            stored = read_recording(path, self._warn)
            if not stored or stored.recording.question != key or stored.recording.masked:
                continue
            recording = stored.recording
            calls = [block for block in recording.blocks if isinstance(block, ToolCall)]
            yield ItemAnswer(
                model=recording.model or "",
                said=said_in(calls, recording.text),
                inputs={} if recording.unrepeatable else recording.inputs,
                checkable=are_checkable(calls),
            )

    def _inputs_are_unchanged(self, answer: ItemAnswer) -> bool:
        return all(self._fingerprint(read) == then for read, then in answer.inputs.items())

    def _present_fingerprint(self, read: Input) -> str:
        """Return an input's fingerprint now. Only a file or the approval mode can have one."""
        if read.kind == InputKind.FILE:
            return file_fingerprint(self._template.profile.folder / read.name)
        return self._template.approve if read == APPROVAL_MODE else ABSENT


def are_checkable(calls: Sequence[ToolCall]) -> bool:
    """Tell whether all that these calls saw has a fingerprint.

    What a shell, a search or an unknown tool saw has none.
    """
    return all(
        isinstance(call.action, Reads | FileChange | Answers)
        for call in calls
        if call.status != "denied"
    )


def _parsed_reply(answer: ItemAnswer) -> Any:
    """Return the reply parsed as JSON, or None. In the raw text, escapes could hide a secret."""
    try:
        return from_json(answer.said.get("text", "null"), allow_inf_nan=False)
    except ValueError:
        return None


def _put_last(answers: ByModel, answer: ItemAnswer) -> None:
    """Add an answer as the latest, in place of any earlier one of its model."""
    answers.pop(answer.model, None)
    answers[answer.model] = answer


def _rewrite_if_unused(path: Path, stored: dict[str, ByModel]) -> None:
    """Replace a file by one with just these answers, unless it was lately written to."""
    with suppress(OSError):
        if time.time() - path.stat().st_mtime > _UNUSED_SECONDS:
            lines = (_line(key, answer) for key in stored for answer in stored[key].values())
            write_atomically(path, "".join(lines))


def _answer_in(fields: dict[str, Any]) -> ItemAnswer:
    """Read a parsed line. `{**x}` raises TypeError for a damaged one, where `x` is no object."""
    model = str(fields["model"])
    inputs = {Input.stored_as(key): then for key, then in {**fields["inputs"]}.items()}
    return ItemAnswer(model, {**fields["said"]}, inputs, fields.get("checkable"))


def _line(key: str, answer: ItemAnswer) -> str:
    """Return the line that stores an answer under an item's key."""
    inputs = {str(read): then for read, then in answer.inputs.items()}
    fields = {"format": FORMAT, "key": key, "model": answer.model, "said": answer.said}
    fields |= {"inputs": inputs, "checkable": answer.checkable}
    return json.dumps(fields, separators=(",", ":")) + "\n"


def is_newer_map_file(path: Path) -> bool:
    """Tell whether a newer release wrote in a map's file, either of answers or of a result."""
    if path.suffix != ".jsonl":
        return False
    is_a_result = path.name.startswith(map_results.PREFIX)
    our_format = map_results.FORMAT if is_a_result else FORMAT
    with suppress(OSError), path.open("rb") as file:
        for line in file:
            with suppress(ValueError):
                if is_newer(json.loads(line), our_format):
                    return True
    return False
