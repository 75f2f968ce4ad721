"""What the calls of an agent's own tools do, from all that it has said of them."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...turns.actions import Action, Edits, Other, Reads, Replacement, RunsCommand, Searches, Writes
from ...turns.paths import name_of, read_path
from ...turns.turn import ToolCall
from .connection import Message
from .tool_server import NAME

_PATH_KEYS = ("file_path", "filePath", "filepath", "path", "notebook_path")
_INDEXING = re.compile(r"(?i)(?=.*(?:workspace|codebase|folder))(?=.*(?:index|upload))")


@dataclass
class AgentCall:
    """One call, as its updates and its request for permission have described it."""

    fields: Message = field(default_factory=dict)  # ACP's fields for the call, the latest of each.
    # How the turn shows it: once for each file that it changes, or else just once.
    shown: list[ToolCall] = field(default_factory=list)
    was_asked: bool = False  # The agent has asked permission for it.

    def merge(self, update: Message) -> None:
        """Take in an update. An empty value never replaces what we know."""
        meta = {**_dict(self.fields.get("_meta")), **_dict(update.get("_meta"))}
        self.fields |= {key: value for key, value in update.items() if value not in (None, [], {})}
        self.fields["_meta"] = meta

    @property
    def kind(self) -> str:
        return str(self.fields.get("kind") or "other")

    @property
    def title(self) -> str:
        return str(self.fields.get("title") or "")

    @property
    def arguments(self) -> Message:
        return _dict(self.fields.get("rawInput"))

    @property
    def asks_to_upload(self) -> bool:
        """Whether this is no ordinary tool call, but a request to index or upload the folder."""
        if self.kind not in ("other", "fetch"):
            return False
        return bool(_INDEXING.match(f"{self.fields.get('toolCallId')} {self.title}"))

    def is_ours(self, tools: Sequence[str]) -> bool:
        """Whether this is a call of one of our `tools`, which each agent marks in its own way.

        The title counts only as a last resort, since a command's title is the model's own text.
        """
        meta = _dict(self.fields.get("_meta"))
        server = _dict(_dict(meta.get("gemini-cli")).get("mcp")).get("server_name")
        is_a_wrapper = self.arguments.keys() == {"server", "tool", "arguments"}
        if server == NAME or (is_a_wrapper and self.arguments["server"] == NAME):
            return True
        names = [self.fields.get("name"), meta.get("toolName")]
        names.append(_dict(meta.get("claudeCode")).get("toolName"))
        if not any(names) and self.kind == "other":
            names = [self.title]
        spellings = (f"mcp__{NAME}__{{}}", f"{NAME}_{{}}", f"{NAME}-{{}}", f"{{}}_{NAME}")
        return any(spelling.format(tool) in names for spelling in spellings for tool in tools)

    def as_calls(self, folder: Path) -> list[ToolCall]:
        """Return a ToolCall for each file that this changes, or a single one if it changes none."""
        call_id = str(self.fields.get("toolCallId"))
        actions = list(self._changes(folder)) or [self._action(folder)]
        arguments = self.arguments or {"what": self.title}
        return [
            ToolCall(f"{call_id}:{index}", self._name_for(action), arguments, action=action)
            for index, action in enumerate(actions)
        ]

    def output(self) -> str:
        """Return the text of the call's content, or else of its raw output."""
        texts = [_dict(item.get("content")).get("text") for item in self._content]
        if any(texts):
            return "\n".join(str(text) for text in texts if text)
        raw = self.fields.get("rawOutput")
        if isinstance(raw, dict):
            raw = raw.get("formatted_output") or raw.get("aggregated_output") or raw.get("output")
        return raw if isinstance(raw, str) else ""

    @property
    def _content(self) -> list[Message]:
        content = self.fields.get("content")
        return [*map(_dict, content)] if isinstance(content, list) else []

    def _name_for(self, action: Action) -> str:
        """Return the tool name to show.

        Rights go by it, so one action has one name on every agent.
        """
        names = {
            Reads: "read",
            Searches: "search",
            Writes: "write",
            Edits: "edit",
            RunsCommand: "bash",
        }
        name = self.fields.get("name") or self.title.partition("(")[0][:40] or self.kind
        return names.get(type(action)) or f"the agent's {name}"

    def _changes(self, folder: Path) -> Iterator[Action]:
        for item in self._content:
            if item.get("type") == "diff" and item.get("path"):
                path = _named(item["path"], folder)
                old = str(item.get("oldText") or "")
                new = str(item.get("newText") or "")
                yield Edits(path, (Replacement(old, new),)) if old else Writes(path, new)

    def _action(self, folder: Path) -> Action:
        """Return what a call with no diff does, going by its kind, command and path."""
        path = self._first_path()
        command = self.arguments.get("command") or self.arguments.get("cmd")
        if self.kind == "execute" or (command and self.kind in ("read", "search")):
            words = shlex.join(map(str, command)) if isinstance(command, list) else command
            return RunsCommand(str(words or self.title))
        if self.kind == "read" and path:
            return Reads(_named(path, folder))
        if self.kind == "search" and path:
            return Searches(_named(path, folder), str(self.arguments.get("pattern") or ""))
        return Other()

    def _first_path(self) -> object:
        """Return the first path in the call's locations, or else in its arguments, or None."""
        locations = self.fields.get("locations")
        paths = []
        if isinstance(locations, list):
            paths += [_dict(location).get("path") for location in locations]
        paths += [self.arguments.get(key) for key in _PATH_KEYS]
        return next(filter(None, paths), None)


def _named(path: object, folder: Path) -> str:
    return name_of(read_path(str(path), folder), folder)


def _dict(value: Any) -> Message:
    return value if isinstance(value, dict) else {}
