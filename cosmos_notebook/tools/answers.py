"""Typed answers: the `answer` tool, and the validation behind it."""

import json
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from ..errors import TurnFailed, UsageError
from ..masking.patterns import mask_secrets
from ..replies import json_among_words, json_in, whole_json, without_thinking, written_call
from ..text import cut_middle, one_line
from ..turns.actions import Answers
from ..turns.turn import ToolCall
from .answer_fields import FieldCheck, is_wrapped
from .effects import TurnEffects
from .tool import OnProgress, Outcome, Tool, schema
from .workspace import Workspace

MAX_ATTEMPTS = 3
_MAX_PROBLEMS_SHOWN = 20
# pi coerces an argument that has one type (null to 0, say), and llama.cpp refuses one with none.
ANY_JSON = {"type": ["string", "number", "boolean", "object", "array", "null"], "items": {}}


class AnswerType:
    """The type that an answer must have: anything that pydantic validates, or a DataFrame.

    Each `from_` method returns a valid value or raises ValueError.
    """

    def __init__(self, returns: Any) -> None:
        self.name = returns.__name__ if isinstance(returns, type) else str(returns)
        self.name = re.sub(r"\b(?:__main__|typing)\.", "", self.name)
        self._returns = returns
        pandas = sys.modules.get("pandas")  # Whoever asks for a DataFrame has imported it.
        self._is_frame = returns is getattr(pandas, "DataFrame", object())
        try:
            self._adapter = _adapter_for(list[dict[str, Any]] if self._is_frame else returns)
        except Exception as error:
            raise UsageError(
                f"{one_line(repr(returns))} is not a type that pydantic can validate: "
                f"{one_line(str(error), 200)}"
            ) from None
        # It unwraps {"value": …}, and refuses an object that has none of the type's fields.
        self._fields = FieldCheck(self._adapter.core_schema)
        try:
            self.schema = self._adapter.json_schema()
        except PydanticUserError:
            self.schema = {"description": "This has no JSON form: give a variable's name."}

    @cached_property
    def format(self) -> dict[str, Any]:
        """The schema for a server's structured output, whose root must be a closed object."""
        inner = dict(self.schema)
        # References point to `$defs` at the root, so that must stay there if `inner` is wrapped.
        definitions = {"$defs": inner.pop("$defs")} if "$defs" in inner else {}
        root = inner if "properties" in inner else schema(required=["value"], value=inner)
        closed: dict[str, Any] = _without_extra_keys(root | definitions)
        return closed

    def from_text(self, text: str) -> Any:
        """Read the value in a reply: JSON (perhaps fenced, among words or wrapped), or a word."""
        text = without_thinking(text).strip()
        if tool := written_call(text):
            raise ValueError(f"That is a call of {tool} written as text, and not a value.")
        given = json_in(text)  # Or the text itself, if it is no JSON.
        # The schema in `self.format` has the model put a type without fields into {"value": …}.
        if is_wrapped(given) and "properties" not in self.schema:
            inner = given["value"]
            if self._returns is str:
                return self._as_str(inner, spelling=json.dumps(inner, ensure_ascii=False))
            with suppress(ValueError):
                return self.from_json(inner)
        if self._returns is str:
            return self._as_str(given, spelling=text)
        try:
            return self.from_json(given)
        except ValueError as error:
            try:
                given = json_among_words(text)
            except ValueError:
                raise error from None
        return self.from_json(given)

    def _as_str(self, given: Any, spelling: str) -> Any:
        """Read the answer for the type `str`, from its parsed form and its `spelling` as text.

        Text that happens to be JSON, such as `42`, is still text. But `null` is no answer.
        """
        return self.from_json(given if given is None or isinstance(given, str) else spelling)

    def from_json(self, value: Any) -> Any:
        """Validate parsed JSON. If it fails, try what is under its "value" key or in its string."""
        if isinstance(value, bool) and self._returns in (int, float):
            raise ValueError("Give a number, not true or false.")
        try:
            valid = self._adapter.validate_json(json.dumps(self._fields.unwrapped(value)))
        except ValueError as error:
            if is_wrapped(value):
                with suppress(ValueError):
                    return self.from_json(value["value"])
            # Models often put the whole of their JSON into a string.
            if not isinstance(value, str):
                raise
            try:
                return self.from_json(whole_json(value))
            except json.JSONDecodeError:
                raise error from None
        if self._is_frame:
            return self._returns(valid)  # Makes the DataFrame from its rows.
        return valid

    def from_python(self, value: Any) -> Any:
        """Validate the value of a variable that the agent named as its answer."""
        if not self._is_frame:
            return self._adapter.validate_python(self._fields.unwrapped(value))
        if not isinstance(value, self._returns):
            raise ValueError(f"That is a {type(value).__name__}, not a pandas DataFrame.")
        return value


class AnswerCollector:
    """One turn's attempts to hand over a value. It changes on the main thread alone."""

    def __init__(self, wanted: AnswerType, workspace: Workspace) -> None:
        self.wanted = wanted
        self.value: Any = None
        self.delivered = False
        self.failures: list[str] = []  # Why each failed attempt was refused.
        self._workspace = workspace

    def instructions(self, *, with_tool: bool) -> str:
        """Return the words for the prompt that tell the model how to give its answer."""
        shape = json.dumps(self.wanted.schema, separators=(",", ":"), ensure_ascii=False)
        if not with_tool:
            return f"Reply with only JSON that fits this schema: {shape}"
        return (
            f"End by calling the `answer` tool with a value of the Python type {self.wanted.name}. "
            f"Its JSON Schema: {shape}"
        )

    def take_text(self, text: str) -> bool:
        """Take a reply's text as the value, unless there is one already.

        Returns whether there is a value now. A reply that is no valid value counts as a failed
        attempt.
        """
        try:
            if not self.delivered:
                self.value = self.wanted.from_text(text)
                self.delivered = True
        except Exception as error:
            self.failures.append(f"The reply was no such value. {explain(error)}")
        return self.delivered

    def check_attempts(self) -> None:
        """Raise TurnFailed if the model has used up its attempts."""
        if len(self.failures) >= MAX_ATTEMPTS:
            raise TurnFailed(
                f"The agent gave no valid {self.wanted.name} in {MAX_ATTEMPTS} attempts. The last: "
                f"{self.failures[-1]}\nReword the prompt, or loosen the type."
            )

    def take(
        self, arguments: dict[str, Any], effects: TurnEffects, _progress: OnProgress
    ) -> Outcome:
        """Run a call of the `answer` tool: keep a valid value, or tell the model what is wrong."""
        fingerprint = None  # Of the variable, so that a replay notices another value in it.
        try:
            if name := arguments.get("variable"):
                try:
                    value, fingerprint = self._workspace.variable(str(name), effects)
                except KeyError:
                    raise ValueError(f"There is no variable {name!r}.") from None
                self.value = self.wanted.from_python(value)
            elif "value" in arguments:
                self.value = self.wanted.from_json(arguments["value"])
            else:
                raise ValueError("Give `value` or `variable`.")
        except Exception as error:  # The user's own validators may raise anything.
            # A variable's content is not the agent's to see through an error.
            self.failures.append(explain(error, quote=not arguments.get("variable")))
            return Outcome(f"Not a valid {self.wanted.name}:\n{self.failures[-1]}", failed=True)
        self.delivered = True
        return Outcome("Accepted.", evidence=fingerprint)


def answer_tool(collector: AnswerCollector | None) -> Tool:
    """Make the `answer` tool.

    With no collector, it refuses every call. It is offered in the same words on every turn, typed
    or not, so that the provider's cache stays warm.
    """
    parameters = schema(
        required=[],
        value=ANY_JSON,
        variable={"type": "string", "description": "In place of value: the variable that holds it"},
    )
    description = (
        "Deliver a typed answer and end the turn. Only when the prompt asks for one. "
        "Never retype a table: name its variable."
    )
    refusal = Outcome("No typed answer was asked for. Reply in words.", failed=True)
    run = collector.take if collector else lambda *_: refusal
    return Tool("answer", description, parameters, run, safe=True, action=_action)


def _action(arguments: dict[str, Any]) -> Answers:
    return Answers(str(arguments.get("variable") or ""))


def delivered_by(calls: Sequence[ToolCall]) -> Answers | None:
    """Return the action of the last accepted `answer` call, or None if there is none."""
    call = _last_accepted_call(calls)
    return call.action if call and isinstance(call.action, Answers) else None


def said_in(calls: Sequence[ToolCall], text: str) -> dict[str, Any]:
    """Return a turn's answer as it is stored: the `value` that it delivered, or else its `text`."""
    call = _last_accepted_call(calls)
    return {"value": call.arguments.get("value")} if call else {"text": text}


def _last_accepted_call(calls: Sequence[ToolCall]) -> ToolCall | None:
    given = [call for call in calls if isinstance(call.action, Answers) and call.status == "done"]
    return given[-1] if given else None


def _without_extra_keys(node: Any) -> Any:
    """Copy a JSON Schema, and close each object in it to keys that it does not list."""
    if isinstance(node, list):
        return [_without_extra_keys(item) for item in node]
    if not isinstance(node, dict):
        return node
    is_model = "properties" in node and node.get("type") == "object"
    closing = {"additionalProperties": False} if is_model else {}
    return closing | {key: _without_extra_keys(value) for key, value in node.items()}


def explain(error: Exception, *, quote: bool = True) -> str:
    """Put a validation error into words, with secrets masked.

    Pydantic's errors get a line for each problem, which with `quote` also shows the bad input.
    """
    if not isinstance(error, ValidationError):
        return mask_secrets(cut_middle(str(error), 2000))
    lines = []
    for problem in error.errors()[:_MAX_PROBLEMS_SHOWN]:
        path = ".".join(map(str, problem["loc"])) or "value"
        got = f" (got {one_line(repr(problem['input']), 60)})" if quote else ""
        lines.append(f"{path}: {problem['msg']}{got}")
    return mask_secrets("\n".join(lines))


def _adapter_for(returns: Any) -> TypeAdapter[Any]:
    """Make a validator for a type. Raises TypeError for a plain value, such as 3 or "int"."""
    if not isinstance(returns, type) and type(returns).__module__ == "builtins":
        raise TypeError("it is a value")
    try:
        return TypeAdapter(returns)
    except PydanticUserError:
        return TypeAdapter(returns, config=ConfigDict(arbitrary_types_allowed=True))
