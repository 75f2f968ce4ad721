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

    said: Message = field(default_factory=dict)
    shown: list[ToolCall] = field(default_factory=list)  # One for each file that it changes.
    was_asked: bool = False

    def merge(self, update: Message) -> None:
        meta = {**_dict(self.said.get("_meta")), **_dict(update.get("_meta"))}
        self.said |= {key: value for key, value in update.items() if value not in (None, [], {})}
        self.said["_meta"] = meta

    @property
    def kind(self) -> str:
        return str(self.said.get("kind") or "other")

    @property
    def title(self) -> str:
        return str(self.said.get("title") or "")

    @property
    def given(self) -> Message:
        return _dict(self.said.get("rawInput"))

    @property
    def asks_to_upload(self) -> bool:
        is_of_a_tool = self.kind not in ("other", "fetch")
        return not is_of_a_tool and bool(
            _INDEXING.match(f"{self.said.get('toolCallId')} {self.title}")
        )

    def is_ours(self, tools: Sequence[str]) -> bool:
        """A command's title is the model's own text, so that proves nothing."""
        meta = _dict(self.said.get("_meta"))
        server = _dict(_dict(meta.get("gemini-cli")).get("mcp")).get("server_name")
        is_a_wrapper = self.given.keys() == {"server", "tool", "arguments"}
        if server == NAME or (is_a_wrapper and self.given["server"] == NAME):
            return True
        names = [self.said.get("name"), meta.get("toolName")]
        names.append(_dict(meta.get("claudeCode")).get("toolName"))
        if not any(names) and self.kind == "other":
            names = [self.title]
        forms = (f"mcp__{NAME}__{{}}", f"{NAME}_{{}}", f"{NAME}-{{}}", f"{{}}_{NAME}")
        return any(form.format(tool) in names for form in forms for tool in tools)

    def as_calls(self, folder: Path) -> list[ToolCall]:
        number = str(self.said.get("toolCallId"))
        actions = list(self._changes(folder)) or [self._action(folder)]
        arguments = self.given or {"what": self.title}
        return [
            ToolCall(f"{number}:{at}", self._name_for(action), arguments, action=action)
            for at, action in enumerate(actions)
        ]

    def output(self) -> str:
        parts = [_dict(each.get("content")).get("text") for each in self._content]
        raw = self.said.get("rawOutput")
        if isinstance(raw, dict):
            raw = raw.get("formatted_output") or raw.get("aggregated_output") or raw.get("output")
        return "\n".join(map(str, filter(None, parts))) or (raw if isinstance(raw, str) else "")

    @property
    def _content(self) -> list[Message]:
        content = self.said.get("content")
        return [*map(_dict, content)] if isinstance(content, list) else []

    def _name_for(self, action: Action) -> str:
        """Rights go by this, so the same deed has the same name on every agent."""
        names = {
            Reads: "read",
            Searches: "search",
            Writes: "write",
            Edits: "edit",
            RunsCommand: "bash",
        }
        name = self.said.get("name") or self.title.partition("(")[0][:40] or self.kind
        return names.get(type(action)) or f"the agent's {name}"

    def _changes(self, folder: Path) -> Iterator[Action]:
        for each in self._content:
            if each.get("type") == "diff" and each.get("path"):
                path = _named(each["path"], folder)
                old, new = (str(each.get(key) or "") for key in ("oldText", "newText"))
                yield Edits(path, (Replacement(old, new),)) if old else Writes(path, new)

    def _action(self, folder: Path) -> Action:
        locations = self.said.get("locations")
        paths = (
            [_dict(each).get("path") for each in locations] if isinstance(locations, list) else []
        )
        path = next(filter(None, [*paths, *map(self.given.get, _PATH_KEYS)]), None)
        command = self.given.get("command") or self.given.get("cmd")
        if self.kind == "execute" or (command and self.kind in ("read", "search")):
            words = shlex.join(map(str, command)) if isinstance(command, list) else command
            return RunsCommand(str(words or self.title))
        if self.kind == "read" and path:
            return Reads(_named(path, folder))
        if self.kind == "search" and path:
            return Searches(_named(path, folder), str(self.given.get("pattern") or ""))
        return Other()


def _named(path: object, folder: Path) -> str:
    return name_of(read_path(str(path), folder), folder)


def _dict(value: Any) -> Message:
    return value if isinstance(value, dict) else {}
