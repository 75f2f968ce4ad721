"""$`expr` in a prompt, and `--image`."""

import os
import re
from collections.abc import Iterator
from typing import Any

from ..client.turn import Image
from ..conversation.question import Question
from ..errors import UsageError
from ..images import picture_of
from ..masking.patterns import mask_secrets
from ..noise import without_noise
from ..text import fence_after, one_line, without_addresses
from ..tools.effects import FORMAT, OPAQUE, digest
from .description import safely_describe, signature_of, type_name
from .fingerprints import fingerprint

MAX_REFERENCES = 50
# Inline code is matched too, only to be passed over: `US$` or `EUR`.
_REFERENCE = re.compile(r"\$`([^`]++)`|``.{1,200}?``|`[^`]++`")


def references_in(prompt: str) -> list[str]:
    found = (match.strip() for line in _unfenced(prompt) for match in _REFERENCE.findall(line))
    return list(dict.fromkeys(filter(None, found)))


def attach(question: Question, images: list[Any], namespace: dict[str, Any]) -> None:
    """Evaluate each reference once, and put what it shows into the question."""
    expressions = references_in(question.prompt)
    mask = question.workspace.mask
    if len(expressions) + len(images) > MAX_REFERENCES:
        raise UsageError(f"A prompt can have {MAX_REFERENCES} references and images. Use fewer.")
    sections = []
    shown = []
    for expression in expressions:
        value = evaluate(expression, namespace, f"$`{expression}`")
        shown.append((expression, value, described := safely_describe(value, expression)))
        if isinstance(described, Image):
            question.images.append(described)
            described = f"See attached image {len(question.images)}."
        sections.append(f"The value of $`{expression}`:\n{mask(described)}")
    for number, source in enumerate(images, 1):
        question.images.append(_image_from(source, namespace))
        question.inputs[f"image {number}"] = digest(question.images[-1].data)
    pictures = dict(question.inputs)
    question.old_inputs = lambda: pictures | _inputs(shown, 1)
    question.inputs |= _inputs(shown, FORMAT)
    question.attached = "\n\n".join(sections)


def _inputs(shown: list[tuple[str, Any, str | Image]], recording_format: int) -> dict[str, str]:
    inputs: dict[str, str] = {}
    for expression, value, described in shown:
        if isinstance(described, Image):
            seen = digest(described.data)
        elif recording_format == 1:
            seen = digest(
                fingerprint(value, 1), without_addresses(_as_in_format_1(value, described))
            )
        else:
            content = fingerprint(value)
            seen = digest(content, without_noise(described) if content.startswith(OPAQUE) else "")
        key = f"reference {mask_secrets(expression)}"
        inputs[key] = digest(inputs.get(key), seen)
    return inputs


def _as_in_format_1(value: Any, described: str) -> str:
    if described.startswith("A DuckDB connection"):
        return f"{type_name(value)}, lazy and not computed"
    if described.startswith(("A SQLite connection", "A SQLAlchemy connection")):
        return f"{type_name(value)}: {value!r}"
    in_a_cell = issubclass(type(value), type) and value.__module__ == "__main__"
    return str(safely_describe(value, describer=signature_of)) if in_a_cell else described


def evaluate(expression: str, namespace: dict[str, Any], written_as: str) -> Any:
    try:
        return eval(expression, namespace)
    except (Exception, SystemExit) as error:
        raise UsageError(
            f"{one_line(written_as)} failed, so nothing was sent. "
            f"{type(error).__name__}: {one_line(str(error), 300)}"
        ) from None


def _image_from(source: Any, namespace: dict[str, Any]) -> Image:
    label = one_line(str(source)) if isinstance(source, str | os.PathLike) else "An image"
    if isinstance(source, str) and not _is_file(source):
        source = evaluate(source, namespace, f"--image {source} is no file, and as Python it")
    try:
        is_file = isinstance(source, str | os.PathLike | bytes)
        image = picture_of(source) if is_file else safely_describe(source)
    except (OSError, ValueError) as error:
        raise UsageError(f"{label} cannot be sent as an image: {error}.") from None
    if not isinstance(image, Image):
        raise UsageError(f"{label} is not an image. Give a path, a figure or a PIL image.")
    return image


def _is_file(text: str) -> bool:
    return os.path.isfile(os.path.expanduser(text))  # noqa: PTH111, PTH113 (Path would raise)


def _unfenced(prompt: str) -> Iterator[str]:
    fence = ""
    for line in prompt.split("\n"):
        before = fence
        fence = fence_after(line, fence)
        if not before and not fence:
            yield line
