"""Every command, written once. A blocking client returns its reply; an async one, a coroutine."""

import os
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate, Generic, Literal, ParamSpec, TypeVar, overload

from ..protocol import responses as data
from ..protocol.messages import Model
from ..protocol.responses import Response
from ..turns.turn import Image

P = ParamSpec("P")
T = TypeVar("T")
Images = Sequence[Image | Mapping[str, Any]]
QueueMode = Literal["all", "one-at-a-time"]
FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Call(Generic[T]):
    """A command that has not been sent yet, with the model of its reply."""

    wire: Mapping[str, Any]
    shape: type[Response[T]]
    timeout: float | None


def _call(kind: str, shape: type[Response[T]], timeout: float | None, **fields: Any) -> Call[T]:
    given = {key: value for key, value in fields.items() if value is not None}
    return Call({"type": kind, **given}, shape, timeout)


def message_fields(message: str, images: Images | None) -> dict[str, Any]:
    pictures = [each.to_wire() if isinstance(each, Image) else dict(each) for each in images or ()]
    return {"message": message, **({"images": pictures} if pictures else {})}


class Blocking:
    def _perform(self, call: Call[T]) -> Response[T]:
        raise NotImplementedError


class Awaiting:
    async def _perform(self, call: Call[T]) -> Response[T]:
        raise NotImplementedError


class command(Generic[P, T]):
    """Turns a method that builds a Call into one that performs it, in its client's manner."""

    def __init__(self, build: Callable[Concatenate[Any, P], Call[T]]) -> None:
        @wraps(build)
        def perform(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return client._perform(build(client, *args, **kwargs))

        self._method = perform

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, Response[T]]: ...
    @overload
    def __get__(
        self, client: Awaiting, owner: type
    ) -> Callable[P, Coroutine[Any, Any, Response[T]]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return self._method.__get__(client, owner)


class Commands:
    """Each method takes `timeout`, in seconds, and raises CommandRefused on a failure."""

    @command
    def send(self, wire: Mapping[str, Any], *, timeout: float | None = None) -> Call[Any]:
        """Send any command, such as `{"type": "get_state"}`."""
        return Call(wire, Response[Any], timeout)

    @command
    def prompt(
        self,
        message: str,
        *,
        images: Images | None = None,
        streaming_behavior: Literal["steer", "followUp"] | None = None,
        timeout: float | None = None,
    ) -> Call[data.Accepted | None]:
        """Start a run, and return when the agent has accepted it."""
        fields = message_fields(message, images) | {"streamingBehavior": streaming_behavior}
        return _call("prompt", Response[data.Accepted | None], timeout, **fields)

    @command
    def steer(
        self, message: str, *, images: Images | None = None, timeout: float | None = None
    ) -> Call[data.Accepted | None]:
        """Queue a message for the model's next request in this run."""
        fields = message_fields(message, images)
        return _call("steer", Response[data.Accepted | None], timeout, **fields)

    @command
    def follow_up(
        self, message: str, *, images: Images | None = None, timeout: float | None = None
    ) -> Call[data.Accepted | None]:
        """Queue a message for when the run would otherwise end."""
        fields = message_fields(message, images)
        return _call("follow_up", Response[data.Accepted | None], timeout, **fields)

    @command
    def abort(self, *, timeout: float | None = None) -> Call[Any]:
        """Cancel open dialogs and stop the run. A queued steer stays queued."""
        return _call("abort", Response[Any], timeout)

    @command
    def clear_queue(self, *, timeout: float | None = None) -> Call[data.ClearedQueue]:
        """Drop queued messages (pi 1.11)."""
        return _call("clear_queue", Response[data.ClearedQueue], timeout)

    @command
    def new_session(
        self, *, parent_session: str | None = None, timeout: float | None = None
    ) -> Call[data.Switched]:
        """Start an empty conversation."""
        return _call("new_session", Response[data.Switched], timeout, parentSession=parent_session)

    @command
    def get_state(self, *, timeout: float | None = None) -> Call[data.State]:
        """The model, the session and whether a run is under way."""
        return _call("get_state", Response[data.State], timeout)

    @command
    def set_model(
        self, provider: str, model_id: str, *, timeout: float | None = None
    ) -> Call[Model]:
        """Change the model. pi 0.74.2 also saves this in the user's settings."""
        return _call("set_model", Response[Model], timeout, provider=provider, modelId=model_id)

    @command
    def cycle_model(self, *, timeout: float | None = None) -> Call[data.CycledModel | None]:
        """Move to the next model."""
        return _call("cycle_model", Response[data.CycledModel | None], timeout)

    @command
    def get_available_models(self, *, timeout: float | None = None) -> Call[data.Models]:
        """The models that have a key."""
        return _call("get_available_models", Response[data.Models], timeout)

    @command
    def set_thinking_level(self, level: str, *, timeout: float | None = None) -> Call[Any]:
        """Change the thinking level. pi 0.74.2 also saves this in the user's settings."""
        return _call("set_thinking_level", Response[Any], timeout, level=level)

    @command
    def cycle_thinking_level(self, *, timeout: float | None = None) -> Call[data.Level | None]:
        """Move to the next thinking level."""
        return _call("cycle_thinking_level", Response[data.Level | None], timeout)

    @command
    def get_available_thinking_levels(self, *, timeout: float | None = None) -> Call[data.Levels]:
        """The levels that the model has (pi 1.11)."""
        return _call("get_available_thinking_levels", Response[data.Levels], timeout)

    @command
    def set_steering_mode(self, mode: QueueMode, *, timeout: float | None = None) -> Call[Any]:
        """Deliver steers together or singly. pi saves this in the user's settings."""
        return _call("set_steering_mode", Response[Any], timeout, mode=mode)

    @command
    def set_follow_up_mode(self, mode: QueueMode, *, timeout: float | None = None) -> Call[Any]:
        """Deliver follow-ups together or singly. pi saves this in the user's settings."""
        return _call("set_follow_up_mode", Response[Any], timeout, mode=mode)

    @command
    def compact(
        self, custom_instructions: str | None = None, *, timeout: float | None = None
    ) -> Call[data.Compacted]:
        """Replace the older part of the conversation with a summary."""
        shape = Response[data.Compacted]
        return _call("compact", shape, timeout, customInstructions=custom_instructions)

    @command
    def set_auto_compaction(self, enabled: bool, *, timeout: float | None = None) -> Call[Any]:
        """Turn compaction on or off. pi saves this in the user's settings."""
        return _call("set_auto_compaction", Response[Any], timeout, enabled=enabled)

    @command
    def set_auto_retry(self, enabled: bool, *, timeout: float | None = None) -> Call[Any]:
        """Turn retries on or off. pi saves this in the user's settings."""
        return _call("set_auto_retry", Response[Any], timeout, enabled=enabled)

    @command
    def abort_retry(self, *, timeout: float | None = None) -> Call[Any]:
        """Give up a retry during its back-off."""
        return _call("abort_retry", Response[Any], timeout)

    @command
    def bash(self, command: str, *, timeout: float | None = None) -> Call[data.BashResult]:
        """Run a shell command, with no approval, and add it to the conversation."""
        return _call("bash", Response[data.BashResult], timeout, command=command)

    @command
    def abort_bash(self, *, timeout: float | None = None) -> Call[Any]:
        """Stop a `bash` command."""
        return _call("abort_bash", Response[Any], timeout)

    @command
    def get_session_stats(self, *, timeout: float | None = None) -> Call[data.SessionStats]:
        """The agent's own count of messages, tokens and cost."""
        return _call("get_session_stats", Response[data.SessionStats], timeout)

    @command
    def export_html(
        self, output_path: FilePath | None = None, *, timeout: float | None = None
    ) -> Call[data.Exported]:
        """Write the conversation as a page. It is not redacted."""
        path = output_path and os.fspath(output_path)
        return _call("export_html", Response[data.Exported], timeout, outputPath=path)

    @command
    def switch_session(
        self, session_path: FilePath, *, timeout: float | None = None
    ) -> Call[data.Switched]:
        """Continue the conversation in a session file."""
        path = os.fspath(session_path)
        return _call("switch_session", Response[data.Switched], timeout, sessionPath=path)

    @command
    def fork(self, entry_id: str, *, timeout: float | None = None) -> Call[data.Forked]:
        """Start a new session file from just before a user message."""
        return _call("fork", Response[data.Forked], timeout, entryId=entry_id)

    @command
    def clone(self, *, timeout: float | None = None) -> Call[data.Switched]:
        """Copy the current branch to a new session file (pi)."""
        return _call("clone", Response[data.Switched], timeout)

    @command
    def get_fork_messages(self, *, timeout: float | None = None) -> Call[data.ForkMessages]:
        """The user messages that `fork` can start from."""
        return _call("get_fork_messages", Response[data.ForkMessages], timeout)

    @command
    def get_entries(
        self, since: str | None = None, *, timeout: float | None = None
    ) -> Call[data.Entries]:
        """The session's entries, or those after the id `since` (pi 1.11)."""
        return _call("get_entries", Response[data.Entries], timeout, since=since)

    @command
    def get_tree(self, *, timeout: float | None = None) -> Call[data.Tree]:
        """The session's entries as a tree (pi 1.11)."""
        return _call("get_tree", Response[data.Tree], timeout)

    @command
    def get_last_assistant_text(self, *, timeout: float | None = None) -> Call[data.LastText]:
        """The model's last words."""
        return _call("get_last_assistant_text", Response[data.LastText], timeout)

    @command
    def set_session_name(self, name: str, *, timeout: float | None = None) -> Call[Any]:
        """Name the conversation."""
        return _call("set_session_name", Response[Any], timeout, name=name)

    @command
    def get_messages(self, *, timeout: float | None = None) -> Call[data.Messages]:
        """The messages that the model sees."""
        return _call("get_messages", Response[data.Messages], timeout)

    @command
    def get_commands(self, *, timeout: float | None = None) -> Call[data.SlashCommands]:
        """The agent's own /commands, skills and templates."""
        return _call("get_commands", Response[data.SlashCommands], timeout)
