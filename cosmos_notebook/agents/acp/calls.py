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
from .tool_server import SERVER_NAME

_PATH_KEYS = ("file_path", "filePath", "filepath", "path", "notebook_path")
_INDEXING = re.compile(r"(?i)(?=.*(?:workspace|codebase|folder))(?=.*(?:index|upload))")


@dataclass
class AgentCall:
    """One call, as its updates and its request for permission have described it."""

    fields: Message = field(default_factory=dict)  # ACP's fields for the call, the latest of each.
    # How the turn shows it: once for each file that it changes, or else just once.
    parts: list[ToolCall] = field(default_factory=list)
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

        Such a call is let through, to be approved when it reaches our server. So the model must
        not be able to forge the mark.
        """
        meta = _dict(self.fields.get("_meta"))
        geminis_meta = _dict(_dict(meta.get("gemini-cli")).get("mcp"))
        if geminis_meta.get("server_name") == SERVER_NAME or self._is_codexs_call_of_ours:
            return True
        claudes_meta = _dict(meta.get("claudeCode"))
        names = [self.fields.get("name"), meta.get("toolName"), claudes_meta.get("toolName")]
        # opencode gives a tool's name only as the title. A title that the model wrote, such as a
        # command's, comes with a kind of its own.
        if not any(names) and self.kind == "other":
            names = [self.title]
        return any(spelling in names for tool in tools for spelling in _spellings_of(tool))

    @property
    def _is_codexs_call_of_ours(self) -> bool:
        """Codex wraps the model's arguments, and names the server both there and in the title."""
        wrapper = self.arguments
        if wrapper.keys() != {"server", "tool", "arguments"} or wrapper["server"] != SERVER_NAME:
            return False
        return self.title == f"{SERVER_NAME}: {wrapper['tool']}"

    def latest_parts(self, folder: Path) -> list[ToolCall]:
        """Make a ToolCall for each of this call's diffs, or a single one if it has none.

        They are made anew from `fields`. The caller uses them to bring `parts` up to date.
        """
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

        The user's lasting approvals go by that name, so an action has the same one on every agent.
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
        """Yield an action for each diff in the call. One with no old text writes a whole file."""
        for item in self._content:
            if item.get("type") == "diff" and item.get("path"):
                path = _action_path(item["path"], folder)
                old = str(item.get("oldText") or "")
                new = str(item.get("newText") or "")
                yield Edits(path, (Replacement(old, new),)) if old else Writes(path, new)

    def _action(self, folder: Path) -> Action:
        """Return what a call with no diff does, going by its kind, command and path."""
        path = self._first_path()
        command = self.arguments.get("command") or self.arguments.get("cmd")
        # A read or a search that is done by a shell command counts as that command.
        if self.kind == "execute" or (command and self.kind in ("read", "search")):
            words = shlex.join(map(str, command)) if isinstance(command, list) else command
            return RunsCommand(str(words or self.title))
        if self.kind == "read" and path:
            return Reads(_action_path(path, folder))
        if self.kind == "search" and path:
            return Searches(_action_path(path, folder), str(self.arguments.get("pattern") or ""))
        return Other()

    def _first_path(self) -> object:
        """Return the first path in the call's locations, or else in its arguments, or None."""
        locations = self.fields.get("locations")
        paths = []
        if isinstance(locations, list):
            paths += [_dict(location).get("path") for location in locations]
        paths += [self.arguments.get(key) for key in _PATH_KEYS]
        return next(filter(None, paths), None)


def _spellings_of(tool: str) -> tuple[str, ...]:
    """Return the ways in which agents join our server's name to a tool's."""
    return (
        f"mcp__{SERVER_NAME}__{tool}",
        f"{SERVER_NAME}_{tool}",
        f"{SERVER_NAME}-{tool}",
        f"{tool}_{SERVER_NAME}",
    )


def _action_path(path: object, folder: Path) -> str:
    """Return the agent's path as an action has it: relative to `folder` if it is inside that."""
    return name_of(read_path(str(path), folder), folder)


def _dict(value: Any) -> Message:
    return value if isinstance(value, dict) else {}
